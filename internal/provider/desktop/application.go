package desktop

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"actionplane/internal/provider"
	"actionplane/internal/provider/builtin"
	"actionplane/internal/provider/desktop/x11"
	"actionplane/internal/sandbox/jail"
)

// application is a listed program that has been opened.
type application struct {
	*program
	// client is the first to have shown a window after it started.
	client x11.Client
}

type named struct {
	Application string `json:"application"`
}

func (k desktop) open(t *turn, in named) (provider.Answer, error) {
	command, listed := k.applications[in.Application]
	if !listed {
		return provider.Answer{}, builtin.Refuse("%q is not among the desktop's applications", in.Application)
	}
	before := t.arrange()
	if err := t.failed(); err != nil {
		return provider.Answer{}, builtin.Refuse("%w", err)
	}
	if at := slices.IndexFunc(before, func(w window) bool { return w.Application == in.Application && !w.Popup }); at >= 0 {
		t.front(before[at], before)
		return t.result()
	}
	if earlier := t.applications[in.Application]; earlier != nil { // it has no window left
		earlier.end()
		delete(t.applications, in.Application)
	}
	started, err := startProgram(t.call.Sandbox, jail.Command{Args: command, Env: t.env})
	if errors.Is(err, jail.ErrNotFound) {
		return provider.Answer{}, builtin.Refuse("the environment has no program %s; the operator must install it", command[0])
	} else if err != nil {
		return provider.Answer{}, builtin.Refuse("%s could not be started: %w", in.Application, err)
	}
	client, found := t.awaitWindow(started, before)
	if !found {
		started.end()
		if err := t.failed(); err != nil {
			return provider.Answer{}, err
		}
		return provider.Answer{}, fmt.Errorf("%s showed no window: %s", in.Application, started.lastWords())
	}
	for _, other := range t.applications {
		if other.client == client { // the server gives an ended client's number out again
			other.client = 0
		}
	}
	t.applications[in.Application] = &application{started, client}
	return t.result()
}

// awaitWindow waits for a window that was not there before.
func (t *turn) awaitWindow(p *program, before []window) (x11.Client, bool) {
	// A launcher ends at once, and leaves the application to follow.
	const launchWait = 5 * time.Second
	for start := time.Now(); time.Since(start) < startWait && t.pause(); {
		for _, w := range t.windows() {
			if !w.Popup && !slices.ContainsFunc(before, func(old window) bool { return old.id == w.id }) {
				return t.x.Client(w.id), true
			}
		}
		if p.ended() && (p.Wait() != jail.Exit{} || time.Since(start) > launchWait) {
			break
		}
	}
	return 0, false
}

func closeApplication(t *turn, in named) (provider.Answer, error) {
	app := t.applications[in.Application]
	if app == nil {
		return provider.Answer{}, builtin.Refuse("%s is not open", in.Application)
	}
	app.Signal(syscall.SIGTERM)
	select {
	case <-app.Done():
	case <-time.After(time.Second):
	}
	app.end()
	delete(t.applications, in.Application)
	return t.result()
}
