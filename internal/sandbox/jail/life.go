//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"actionplane/internal/sandbox/jail/helper"
)

// Jail is safe for concurrent use.
type Jail struct {
	spec                  Spec
	env                   []string
	helper                *os.Process
	control, work, events *helper.Conn
	// exited is closed once the helper has gone, with status; done, once all is cleared up.
	exited, done chan struct{}
	status       string
	cgroups      *cgroups
	tree         *tree
	terms        map[string]Term
	storage      *storage
	gauges       []*gauge

	// starting keeps the commands in the order of their ids.
	starting sync.Mutex
	mu       sync.Mutex
	// running is nil once the jail has ended.
	running map[int]*Process
	// last is the latest command to start. It is idle too when no process is left.
	last, idle int
	// breaches counts the times that a quota was passed, and breach is the latest.
	breaches int
	breach   *QuotaError
}

// The user and group of commands, with namespaces. They stand for the owner's own, even
// if that is root: programs that take themselves for root try what they cannot do here.
const (
	agent   = "agent"
	agentID = 1000
)

// New builds a jail. A limit that Probe finds unmet is left out; anything else that
// cannot be done is an error.
func New(spec Spec) (*Jail, error) {
	j := &Jail{exited: make(chan struct{}), done: make(chan struct{}), running: map[int]*Process{}}
	j.cgroups = newCgroups(spec.Limits)
	// The helper takes longest to start, so all else is made ready meanwhile.
	launched := make(chan error, 1)
	go j.launch(spec.Tier, launched)
	request, err := j.prepare(&spec)
	if failed := <-launched; failed != nil {
		j.cgroups.remove()
		return nil, fmt.Errorf("starting the sandbox's helper: %w", failed)
	}
	var answer *helper.Message
	if err == nil {
		if answer, err = j.control.Call(request); err != nil && !errors.As(err, new(*helper.Failure)) {
			j.hangUp()
			err = fmt.Errorf("its helper ended as it started, with %s", j.status)
		}
	}
	if err == nil {
		j.tree, err = newTree(answer.FDs, &request.Plan)
	}
	if err != nil {
		j.hangUp()
		j.cgroups.remove()
		return nil, fmt.Errorf("building the sandbox: %w", err)
	}
	go j.listen()
	return j, nil
}

// prepare makes the jail's folders, cgroups and plan.
func (j *Jail) prepare(spec *Spec) (*helper.Message, error) {
	if spec.Complete != nil {
		if err := spec.Complete(spec); err != nil {
			return nil, err
		}
	}
	if err := spec.check(); err != nil {
		return nil, err
	}
	j.spec = *spec
	tmp := filepath.Join(j.spec.Dir, "tmp")
	stale := []string{tmp}
	for _, m := range j.spec.Mounts {
		if m.Work != "" {
			// A volatile overlay leaves a mark here, which would refuse the next.
			stale = append(stale, filepath.Join(m.Work, "work"))
		}
	}
	for _, dir := range stale {
		if err := RemoveAll(dir); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(os.MkdirAll(filepath.Join(j.spec.Dir, "home"), 0o700), os.Mkdir(tmp, 0o700)); err != nil {
		return nil, err
	}
	plan, err := j.spec.plan()
	if err != nil {
		return nil, err
	}
	j.env = j.spec.env()
	tasks := j.cgroups.addVersion1(j.spec.Limits)
	j.hold(plan)
	return &helper.Message{Op: helper.OpBuild, Plan: *plan, FDs: tasks}, nil
}

// grace is how long the helper may take to obey, before the jail is ended without it.
const grace = 10 * time.Second

// hangUp has the helper kill all and go, and waits for that.
func (j *Jail) hangUp() {
	j.control.Close()
	late := time.AfterFunc(grace, func() { _ = j.helper.Kill() })
	defer late.Stop()
	<-j.exited
	j.work.Close()
	j.events.Close()
}

// listen hears of each command's end, and then clears up after the jail's.
func (j *Jail) listen() {
	for {
		event, err := j.events.Receive()
		if err != nil {
			break
		}
		j.mu.Lock()
		p := j.running[event.ID]
		delete(j.running, event.ID)
		j.idle = max(j.idle, event.Idle)
		j.mu.Unlock()
		if p != nil {
			go p.settle(event.Number, event.Killed)
		}
	}
	j.hangUp()
	j.mu.Lock()
	left := j.running
	j.running = nil
	j.mu.Unlock()
	for _, p := range left {
		p.settle(128+int(syscall.SIGKILL), true)
	}
	for _, g := range j.gauges {
		g.close()
	}
	j.tree.close()
	j.cgroups.remove()
	close(j.done)
}

// Close ends every process, and returns once they are gone and nothing is mounted.
func (j *Jail) Close() {
	j.mu.Lock()
	for _, p := range j.running {
		p.stopping(ErrClosed)
	}
	j.mu.Unlock()
	j.hangUp()
	<-j.done
}

// Done is closed once the jail has ended, for whatever reason.
func (j *Jail) Done() <-chan struct{} { return j.done }

// call asks something of the helper.
func (j *Jail) call(conn *helper.Conn, request *helper.Message) (*helper.Message, error) {
	answer, err := conn.Call(request)
	if err != nil && !errors.As(err, new(*helper.Failure)) {
		// The link may be left in the middle of a message.
		j.control.Close()
		return nil, ErrClosed
	}
	return answer, err
}

// Refresh makes what has changed on the host show in the overlays.
func (j *Jail) Refresh() error {
	_, err := j.call(j.control, &helper.Message{Op: helper.OpRefresh})
	return err
}
