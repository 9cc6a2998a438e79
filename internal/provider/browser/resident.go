package browser

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"actionplane/internal/config"
	"actionplane/internal/provider"
	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
	"actionplane/internal/sandbox"
	"actionplane/internal/sandbox/jail"
)

// patience is how long the browser may take over one command.
const patience = 30 * time.Second

var errHung = errors.New("the page gave no answer in time")

// browser is one task's Chromium.
type browser struct {
	conn     *cdp.Conn
	process  *jail.Process
	settings config.Browser
	idle     *time.Timer

	// turn is held by the one call that uses the browser. It guards lastRef and shown.
	turn    chan struct{}
	lastRef int
	shown   snapshot

	// mu guards the rest, which events change.
	mu sync.Mutex
	// tabs has the first tab, and then the pop-ups.
	tabs    []*tab
	crashed bool
	// notes are for the next result.
	notes []string
	// dialog, if set, accepts any that opens, with that answer.
	dialog *string
	traffic
}

// Close implements sandbox.Resident.
func (b *browser) Close() error {
	b.conn.Close()
	<-b.conn.Done()
	b.idle.Stop()
	return nil
}

// Done implements sandbox.Resident.
func (b *browser) Done() <-chan struct{} { return b.conn.Done() }

// using makes a tool of a method of the calling task's browser.
func using[Arguments any](setting builtin.Setting, run func(*browser, context.Context, builtin.Call, Arguments) (provider.Answer, error)) func(context.Context, builtin.Call) (provider.Answer, error) {
	return builtin.With(func(ctx context.Context, call builtin.Call, arguments Arguments) (provider.Answer, error) {
		b, err := take(ctx, setting, call)
		if err != nil {
			return provider.Answer{}, builtin.Refuse("%w", err)
		}
		defer func() {
			b.shut()
			b.idle.Reset(setting.Contract.Idle)
			<-b.turn
		}()
		answer, err := run(b, ctx, call, arguments)
		if cutShort := errors.Is(err, errHung) || err != nil && ctx.Err() != nil; errors.Is(err, cdp.ErrClosed) || cutShort && !b.halt() {
			b.Close()
			err = fmt.Errorf("%w. %s", err, b.farewell())
		}
		return answer, err
	})
}

// halt stops the open page from loading, and reports whether it still answers.
func (b *browser) halt() bool {
	b.shut()
	t := b.current()
	b.conn.Post(t.session, "Page.stopLoading", nil)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return b.ping(ctx, t) == nil
}

// take waits for the turn of a task's browser, which it starts if need be.
func take(ctx context.Context, setting builtin.Setting, call builtin.Call) (*browser, error) {
	name := "browser " + setting.Name + " " + call.Action.TaskID
	for range 3 {
		resident, err := call.Sandbox.Resident(name, func() (sandbox.Resident, error) { return start(ctx, setting, call.Sandbox, name) })
		if err != nil {
			return nil, err
		}
		b := resident.(*browser)
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case b.turn <- struct{}{}:
		}
		select {
		case <-b.Done():
		default:
			if reflect.DeepEqual(b.settings, setting.Provider.Browser) { // the config may have been loaded again
				b.idle.Stop()
				return b, nil
			}
		}
		b.Close()
		<-b.turn
	}
	return nil, errors.New("the browser ends as soon as it has started; check the environment's quota of memory and processes")
}

// farewell tells the model of a browser that has been closed.
func (b *browser) farewell() string {
	const next = "browser_navigate starts it again with the same profile; the open page and its held requests are gone."
	if quota, passed := errors.AsType[*jail.QuotaError](b.process.Wait().Stopped); passed {
		return fmt.Sprintf("It was stopped: %v. %s", quota, next)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.crashed {
		return "The page crashed, perhaps for lack of memory, so the browser was closed. " + next
	}
	return "The browser was closed. " + next
}

// call runs a command, for a tab if session is set.
func (b *browser) call(ctx context.Context, session, method string, params cdp.Params, result any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errHung)
	defer cancel()
	return b.conn.Call(ctx, session, method, params, result)
}

// ping waits for a tab to answer.
func (b *browser) ping(ctx context.Context, t tab) error {
	return b.call(ctx, t.session, "Runtime.evaluate", cdp.Params{"expression": "0"}, nil)
}

// until waits for a condition, which it tests with mu held.
func (b *browser) until(ctx context.Context, holds func() bool) error {
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for {
		b.mu.Lock()
		done := holds()
		b.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.Done():
			return cdp.ErrClosed
		case <-tick.C:
		}
	}
}
