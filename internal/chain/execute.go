package chain

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/provider"
	"actionplane/internal/registry"
	"actionplane/internal/store"
)

// lateWait is how long the plane still listens for the answer to a write that
// has timed out. Such an answer settles it.
const lateWait = 5 * time.Minute

// Why a call was given up.
var (
	errTimeout   = errors.New("no answer within the timeout")
	errCancelled = errors.New("cancelled")
	errStopping  = errors.New("the plane is shutting down")
	errOutdated  = errors.New("the tool's definition has changed")
)

// execute runs an action that is on disk as RUNNING, and settles it. It calls
// release once the action is no longer RUNNING.
func (c *Chain) execute(a *action.Action, capability *registry.Capability, release func()) {
	defer release()
	ctx, cancel := context.WithCancelCause(c.life)
	defer cancel(nil)
	if a.Effect == action.Read {
		c.reads.Store(a.ID, cancel)
		defer c.reads.Delete(a.ID)
	}
	c.settle(a, c.dispatch(ctx, cancel, a, capability, func() {
		c.settle(a, lost(a, errTimeout))
		release()
	}))
}

// pass runs a read in its caller's goroutine, and records it once, whole.
func (c *Chain) pass(ctx context.Context, call *call) (*action.Action, error) {
	a, now := call.action, action.Now()
	a.To(action.Authorized, now)
	a.To(action.Running, now)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(errStopping) })()
	outcome := c.dispatch(ctx, cancel, a, call.capability, nil)
	outcome.apply(a, action.Now())
	err := c.label(a.TaskID, a)
	if err == nil {
		_, err = c.Store.Admit(store.Admission{Action: a})
	}
	if err != nil {
		return nil, fmt.Errorf("the result is withheld, since it could not be recorded: %w", err)
	}
	return a, nil
}

// How far a dispatch has come when its timeout strikes.
const (
	unsent int32 = iota
	sent
	barred
)

// dispatch is the only place that calls a provider. At the timeout, a read or
// an unsent write is stopped; for a write that was sent, overdue is called and
// the wait goes on.
func (c *Chain) dispatch(ctx context.Context, cancel context.CancelCauseFunc, a *action.Action, capability *registry.Capability, overdue func()) outcome {
	var phase atomic.Int32
	id, version, read := a.Capability, a.CapabilityVersion, a.Effect == action.Read
	timer := time.AfterFunc(timeout(a), func() {
		if phase.Swap(barred) == sent && !read {
			overdue()
			select {
			case <-ctx.Done():
			case <-time.After(lateWait):
			}
		}
		cancel(errTimeout)
	})
	defer timer.Stop()
	answer, err := capability.Call(ctx, provider.Call{
		Tenant: a.Actor.Tenant, Arguments: a.Input.Data, Progress: c.progressOf(a.ID),
		Check: func() error {
			if c.Registry.Catalog().Outdated(id, version) {
				return errOutdated
			}
			if !phase.CompareAndSwap(unsent, sent) && phase.Load() == barred {
				return errTimeout
			}
			return nil
		},
	})
	if err != nil && ctx.Err() != nil {
		if errors.Is(err, provider.ErrNotSent) {
			err = fmt.Errorf("%w: %w", provider.ErrNotSent, context.Cause(ctx))
		} else {
			err = context.Cause(ctx)
		}
	}
	return c.observe(a, capability, answer, err)
}

// progressOf returns a way to pass a tool's progress on, if anybody listens.
func (c *Chain) progressOf(id string) func(Progress) {
	if !c.watchers.wantProgress(id) {
		return nil
	}
	return func(progress Progress) {
		progress.Message = c.clean(progress.Message, maxText)
		c.watchers.progress(id, progress)
	}
}
