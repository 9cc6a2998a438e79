package chain

import (
	"context"
	"errors"
	"fmt"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/policy"
	"actionplane/internal/quota"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// call is an action being decided: a new request, or one that has waited.
type call struct {
	life       context.Context
	request    *Request // nil for one that has waited
	action     *action.Action
	tasks      task.Lineage
	catalog    *registry.Catalog
	capability *registry.Capability // nil if there is none
	review     *review              // set if the capability is the plane's own
	arguments  map[string]any       // with the fixed ones; nil if they cannot be read
	now        time.Time
	replica    string // this one's id when the call began
	seen       int64  // the log's end then, if the store is shared
	records    Records
	history    history
	heard      *heard // set if the call is from the past
	parsed     policy.Parsed

	// preview is the read of the object, and object its result.
	preview *action.Action
	object  any
	lookups map[string]any
	charges []store.Charge
	// held is the object that the call has locked, so that it can run at once.
	held *object
	// unlock is nil if it has locked none. It may have locked the wrong one.
	unlock func()
	// spent are the grants that turned out to have no use left.
	spent []string
	// seat is its place among its tenant's calls in flight.
	seat quota.Hold
	// refusal is the first reason found not to run. The later steps still do
	// what they can, so that the record is whole and a retry is recognised.
	refusal *refusal
}

type refusal struct {
	state action.State
	why   action.Error
	// passes is set if the reason is one that an authorised action can wait out.
	passes bool
}

func (call *call) fail(class action.Class, code action.Code, format string, args ...any) {
	if call.refusal == nil {
		call.refusal = &refusal{state: action.Failed, why: action.Error{Class: class, Code: code, Message: fmt.Sprintf(format, args...) + " Nothing ran."}}
	}
}

// deny refuses the call by one of the plane's own rules.
func (call *call) deny(rule string, class action.Class, code action.Code, reason string) {
	call.refuse(call.ownDecision(action.Deny, rule, reason), class, code)
}

func (call *call) ownDecision(outcome action.Outcome, rule, reason string) action.Decision {
	return action.Decision{Outcome: outcome, Rule: "actionplane/" + rule, PolicyVersion: call.catalog.Policy.Version(), Reason: reason}
}

func (call *call) refuse(decision action.Decision, class action.Class, code action.Code) {
	if call.refusal == nil {
		call.action.Decision = decision
		call.refusal = &refusal{state: action.Denied, why: denial(decision, class, code)}
	}
}

// begin binds the caller's identity and task to a new action.
func (c *Chain) begin(request *Request) (call *call, err error) {
	call = c.newCall(&action.Action{
		ID: action.NewID("act"), State: action.Requested, Path: append(make([]action.State, 0, 2), action.Requested),
		Actor: request.Actor, Runtime: request.Runtime, ParentID: request.parent, Role: request.role,
		Purpose: c.clean(request.Purpose, maxText), ParentEventID: c.clean(request.ParentEventID, maxName),
		SideEffect: action.SideEffectNone, Verification: action.Verification{Status: action.NotVerified},
	})
	a := call.action
	call.request, a.CreatedAt = request, call.now
	if err := c.pace(call); err != nil {
		return nil, err
	}
	if host := request.Host; host != nil {
		a.Host = &action.HostCall{Name: host.Name, Tool: c.clean(host.Tool, maxName), ID: c.clean(host.ID, maxName)}
	}
	if call.tasks, err = c.tasksOf(request.Caller); errors.Is(err, store.ErrNotFound) {
		call.fail(action.FixArguments, action.CodeUnknownTask, "There is no task %q.", c.clean(request.TaskID, maxName))
		call.tasks, err = c.tasksOf(Caller{Actor: request.Actor, Session: request.Session})
	}
	if err != nil {
		return nil, err
	}
	a.For, a.Trace = call.tasks.Users(a.Actor.User), c.traceOf(call)
	if a.TaskID = call.tasks[0].ID; len(call.tasks) > 1 {
		a.RootTaskID = call.tasks.Root().ID
	}
	return call, nil
}

func (c *Chain) newCall(a *action.Action) *call {
	call := &call{life: c.life, action: a, catalog: c.Registry.Catalog(), now: action.Now(), records: (*present)(c)}
	if call.history = (history{call: call}); c.Store.Shared() {
		call.replica, call.seen = c.Store.Self().ID, c.Store.End()
	}
	return call
}

// shed drops the trees that the rules have read, which take several times the size of their
// JSON, so that a call does not keep them while it runs or waits.
func (call *call) shed() {
	call.arguments, call.object, call.lookups, call.parsed = nil, nil, nil, policy.Parsed{}
	call.history.newest = nil
}

// errNoTool means that an action's capability is not there now. It may come back.
var errNoTool = errors.New("its tool is not there")

// recall makes a call of a stored action, on a copy that the steps can change.
func (c *Chain) recall(stored *action.Action) (*call, error) {
	whole, err := c.Store.Whole(stored)
	if err != nil {
		return nil, err
	}
	call := c.newCall(whole.Next())
	a := call.action
	if call.capability, call.review = c.find(call.catalog, a.Capability); call.capability == nil && a.Remote.System != "" && !a.StartedAt.IsZero() {
		call.capability = call.catalog.Withdrawn(a.Capability)
	}
	if call.capability == nil {
		return nil, errNoTool
	}
	if call.arguments, err = rawjson.ParseObject(a.Input.Data); err == nil {
		call.arguments, err = call.capability.Complete(call.arguments)
	}
	if err == nil {
		call.tasks, err = c.lineage(a.TaskID)
	}
	return call, err
}
