package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/registry"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// call is a request on its way to admission.
type call struct {
	request    *Request
	action     *action.Action
	task       *task.Task
	catalog    *registry.Catalog
	capability *registry.Capability // nil if there is none
	arguments  map[string]any       // nil if they cannot be read
	// refusal is the first reason found not to run. The later steps still do
	// what they can, so that the record is whole and a retry is recognised.
	refusal *refusal
}

type refusal struct {
	state action.State
	why   action.Error
}

func (call *call) fail(class action.Class, code action.Code, format string, args ...any) {
	if call.refusal == nil {
		call.refusal = &refusal{action.Failed, action.Error{Class: class, Code: code, Message: fmt.Sprintf(format, args...) + " Nothing ran."}}
	}
}

// deny refuses the call by one of the plane's own rules.
func (call *call) deny(rule string, class action.Class, code action.Code, reason string) {
	if call.refusal == nil {
		call.action.Decision = ownDenial(call.catalog, rule, reason)
		call.refusal = &refusal{action.Denied, denial(call.action.Decision, class, code)}
	}
}

// begin binds the caller's identity and task to a new action.
func (c *Chain) begin(request *Request) (*call, error) {
	call := &call{request: request, catalog: c.Registry.Catalog(), action: &action.Action{
		ID: action.NewID("act"), State: action.Requested, Path: append(make([]action.State, 0, 2), action.Requested),
		Actor: request.Actor, Runtime: request.Runtime,
		Purpose: c.clean(request.Purpose, maxText), ParentEventID: c.clean(request.ParentEventID, maxName),
		SideEffect: action.SideEffectNone, Verification: action.Verification{Status: action.NotVerified}, CreatedAt: action.Now(),
	}}
	var err error
	if call.task, err = c.taskOf(request.Caller); errors.Is(err, store.ErrNotFound) {
		call.fail(action.FixArguments, action.CodeUnknownTask, "There is no task %q.", c.clean(request.TaskID, maxName))
		call.task, err = c.taskOf(Caller{Actor: request.Actor, Session: request.Session})
	}
	if err != nil {
		return nil, fmt.Errorf("this request started nothing: %w", err)
	}
	call.action.TaskID = call.task.ID
	if rate := call.catalog.Config.Limits.Rate; !c.limits.allow(request.Actor.Key(), rate, time.Now()) {
		call.deny("rate", action.Retryable, action.CodeLimit, fmt.Sprintf("This caller is past the limit of %d calls a second (limits.rate).", rate))
	}
	return call, nil
}

// startWait is how long a call waits for a provider whose tools are not known yet.
const startWait = 30 * time.Second

// resolve finds the capability, and refuses one that the caller is not shown.
func (c *Chain) resolve(ctx context.Context, call *call) {
	a, name := call.action, call.request.Capability
	var down error
	if call.catalog.Find(name) == nil {
		ctx, cancel := context.WithTimeout(ctx, min(startWait, max(call.request.Wait.For, time.Second)))
		call.catalog, down = c.Registry.Await(ctx, call.catalog.ProviderOf(name))
		cancel()
	}
	capability := call.catalog.Find(name)
	if capability == nil {
		name = c.clean(name, maxName)
		// Under its id, a retry is recognised even though its tool has gone since.
		a.Capability = cmp.Or(c.Registry.PinnedID(name), name)
		if down != nil {
			call.fail(action.Retryable, action.CodeNotSent, "Provider %s is not available: %s.", call.catalog.ProviderOf(name), c.clean(down.Error(), maxText))
		} else {
			call.fail(action.FixArguments, action.CodeUnknownCapability, "There is no tool %q.%s", name, registry.Suggest(name, call.catalog.Shown(a.Actor, "")))
		}
		return
	}
	call.capability = capability
	a.Capability, a.CapabilityVersion, a.Traits = capability.ID, capability.Version, capability.Traits
	a.TimeoutMS = capability.Declared.Timeout.Milliseconds()
	if capability.Held {
		call.deny("held", action.NeedsHuman, action.CodeHeld, registry.ErrHeld.Error())
	}
}

func timeout(a *action.Action) time.Duration { return time.Duration(a.TimeoutMS) * time.Millisecond }
