// Package chain is the one path that every call takes, whatever its door and
// its tool: resolve, validate, decide, approve, execute, observe, record.
//
// It has two durable halves. Admit records what is about to happen; settle
// records what happened. Whatever comes between them, a crash included, the
// tool is called at most once.
package chain

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/identity"
	"actionplane/internal/provider"
	"actionplane/internal/registry"
	"actionplane/internal/secret"
	"actionplane/internal/store"
)

// Parts are what a chain works with. It needs all of them.
type Parts struct {
	Store    *store.Store
	Registry *registry.Registry
	Tokens   *identity.Directory
	Vault    *secret.Vault
	Log      *slog.Logger
}

// Chain governs calls.
type Chain struct {
	Parts
	// life ends when the chain stops waiting for providers.
	life context.Context
	end  context.CancelCauseFunc
	// busy counts work that a shutdown waits for; running, every goroutine.
	busy    gate
	running sync.WaitGroup
	workers chan func()

	watchers  watchers
	handovers handovers
	objects   locks
	askers    locks // by actor
	limits    limits
	// resuming has the ids of waiting actions that a goroutine has taken up.
	resuming sync.Map
	// reads has a way to stop each recorded read in flight, by id.
	reads sync.Map
}

// New returns a chain, with whatever a crash left in flight marked as lost.
// Nothing that waits is taken up until Start.
func New(parts Parts) (*Chain, error) {
	c := &Chain{Parts: parts, workers: make(chan func())}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, c.recover()
}

// Caller is who is at a door.
type Caller struct {
	Actor action.Actor
	// Runtime names the door.
	Runtime string
	// Session and TaskID, if set, choose the task. They come from the caller's
	// software, never from what a model wrote.
	Session, TaskID string
	// Model is set where a model chooses which result to fetch. The result then
	// always comes into the caller's task, if only the credential's own.
	Model bool
}

// Request is an intent: a call that may or may not be run.
type Request struct {
	Caller
	// Capability is an id, or a name from the list of all tools.
	Capability string
	// Arguments are as the caller sent them, not yet checked in any way.
	Arguments jsontext.Value
	// Key is the caller's idempotency key.
	Key                    string
	Purpose, ParentEventID string
	Wait                   Wait
}

// Progress is a report from a running tool.
type Progress = provider.Progress

// Wait says how long a caller stays for an outcome. An action goes on whether
// or not anybody waits.
type Wait struct {
	// For bounds the wait as a whole.
	For time.Duration
	// Approval extends the wait to a person's decision.
	Approval bool
	// Reads lifts the bound for a read that needs no approval.
	Reads bool
	// Progress, if set, hears how things stand. It must not block, and may be
	// called after the wait has ended.
	Progress func(Progress)
}

// Answer is an action as it stood when a wait ended, with its payloads.
type Answer struct {
	*action.Action
	// Replayed is set if the request was a retry of this action.
	Replayed bool
	// MaxResult is the size past which the caller gets an excerpt; 0 for none.
	MaxResult int64
}

// View presents the answer.
func (a Answer) View() action.View { return action.NewView(a.Action, a.Replayed, a.MaxResult) }

// Deliver writes an answer to the caller, all the way to the connection. Only
// when it returns nil has the caller got the result, after which the same call
// without a key is a new action.
type Deliver func(Answer) error

// Submit takes a request through the chain and delivers the outcome. A refusal
// is an outcome like any other: recorded and delivered. If Submit fails before
// it calls deliver, the caller has been told nothing.
func (c *Chain) Submit(ctx context.Context, request Request, deliver Deliver) error {
	if !request.Actor.Has(action.RoleAgent, action.RoleAdmin) {
		return c.Forbid(request.Actor, "call "+request.Capability, errors.New("calling a tool needs the role agent or admin"))
	}
	deadline := time.Now().Add(request.Wait.For)
	call, err := c.begin(&request)
	if err != nil {
		return err
	}
	c.resolve(ctx, call)
	c.validate(call)
	c.decide(call)

	watch := c.watchers.watch(call.action.ID, request.Wait.Progress)
	defer c.watchers.forget(watch)
	a, err := c.admit(ctx, call)
	if err != nil {
		return err
	}
	replayed := a.ID != call.action.ID
	if replayed {
		watch = c.watchers.watch(a.ID, request.Wait.Progress)
		defer c.watchers.forget(watch)
		if a, err = c.Store.Action(a.ID); err != nil { // it may have moved on unwatched
			return err
		}
	}
	// What was final from the start never stood in a repeat's way.
	joinable := replayed || a.State.Open()
	if a.State.Open() && a.Effect == action.Read && a.Approval == nil && request.Wait.Reads {
		deadline = deadline.Add(timeout(a))
	}
	a = c.await(ctx, watch, a, request.Wait, deadline)
	return c.hand(ctx, request.Actor, call.task.ID, Answer{Action: a, Replayed: replayed}, joinable, deliver)
}

// update stores a change to an action and tells whoever waits. If another
// change came first, it applies change again to that one, so change must check
// the state that it finds. Its error stops the update; the latest action is
// returned with it.
func (c *Chain) update(a *action.Action, by *action.Actor, change func(next *action.Action, now time.Time) error) (*action.Action, error) {
	for {
		next := a.Next()
		if err := change(next, action.Now()); err != nil {
			return a, err
		}
		err := c.Store.Update(a, next, by)
		if err == nil {
			c.watchers.publish(next)
			return next, nil
		}
		if !errors.Is(err, store.ErrStale) {
			return a, err
		}
		latest, err := c.Store.Action(a.ID)
		if err != nil {
			return a, err
		}
		a = latest
	}
}

// errMovedOn stops an update that another has made needless.
var errMovedOn = errors.New("the action has moved on")
