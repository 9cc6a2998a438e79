package chain

import (
	"errors"
	"slices"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/mention"
	"actionplane/internal/policy"
	"actionplane/internal/registry"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// Past is where a decision finds the earlier actions of a family of tasks.
type Past interface {
	History(store.History) ([]*action.Action, error)
	// Newest returns the ids of so many of the family's newest actions, oldest first.
	Newest(rootID string, count int) ([]string, error)
	// Actions returns those with these ids, oldest first.
	Actions(ids []string) ([]*action.Action, error)
	// Index is to be had before the actions are read that go into it, since an erasure replaces it.
	Index() *mention.Index
	Whole(*action.Action) (*action.Action, error)
	// Under returns the descendants of a task.
	Under(taskID string) ([]*task.Task, error)
}

// Records are all that a decision reads beyond its call.
type Records interface {
	Past
	Grants() []*approval.Grant
	// Check says why an actor's credential no longer works.
	Check(action.Actor) error
}

// present is a chain's own Records.
type present Chain

// Past is the store's, as it is now.
func (c *Chain) Past() Past { return (*present)(c) }

func (p *present) History(query store.History) ([]*action.Action, error) {
	return p.Store.History(p.life, query)
}

func (p *present) Newest(rootID string, count int) ([]string, error) {
	return p.Store.Newest(p.life, rootID, count)
}

func (p *present) Actions(ids []string) ([]*action.Action, error) {
	return p.Store.ActionsByID(p.life, ids)
}

func (p *present) Index() *mention.Index { return p.Store.Mentioned() }

func (p *present) Whole(a *action.Action) (*action.Action, error) { return p.Store.Whole(a) }
func (p *present) Under(id string) ([]*task.Task, error)          { return (*Chain)(p).under(id) }
func (p *present) Grants() []*approval.Grant                      { return p.grants.all() }
func (p *present) Check(actor action.Actor) error                 { return p.Tokens.Check(actor) }

// Hearing is a call that was made in the past, to be decided again. That takes the steps
// by which a live call is decided, and runs and records nothing.
type Hearing struct {
	Catalog    *registry.Catalog
	Capability *registry.Capability
	// Action says who made the call, and when. It is not changed.
	Action *action.Action
	// Arguments have the fixed ones too.
	Arguments map[string]any
	Tasks     task.Lineage
	Records   Records
	// Read gives what a preview or a lookup found, or policy.Missing.
	Read policy.Reader
	// Afford returns the first of the charges that there is no room for.
	Afford func([]store.Charge, *policy.Gaps) *store.Overrun
	// Readlink, if set, stands in for the links of this machine.
	Readlink func(path string) (string, error)
	// Facts, which Decide sets, gives what the rules saw.
	Facts func() *policy.Facts

	// first is the room for the first Decide, so that a caller with many calls can use one Hearing for all.
	first   sitting
	decided bool
}

// sitting is what one Decide works on.
type sitting struct {
	action action.Action
	call   call
	heard  heard
}

// Decide returns the action with its decision and its resource, and what it would be charged.
// The action lasts until the Hearing is overwritten.
func (h *Hearing) Decide(gaps *policy.Gaps) (*action.Action, []store.Charge) {
	s := &h.first
	if h.decided {
		s = new(sitting)
	}
	h.decided = true
	a, call := &s.action, &s.call
	*a = *h.Action
	a.Traits, a.Resource, a.Decision = h.Capability.Traits, action.Resource{}, action.Decision{}
	a.Preview, a.Approval, a.Environment = nil, nil, nil
	call.action, call.tasks, call.catalog, call.capability, call.arguments = a, h.Tasks, h.Catalog, h.Capability, h.Arguments
	s.heard = heard{gaps, h.Readlink}
	call.now, call.records, call.history, call.heard = a.CreatedAt, h.Records, history{call: call}, &s.heard
	h.Facts = call.facts
	if !slices.ContainsFunc(gaps.Unknown, isOfActor) && !h.Capability.Rules.Reach(a.Actor).Visible {
		call.denyHidden()
	}
	call.nameKey()
	call.confineTask()
	if call.screenRules(); call.refusal == nil && h.Capability.Declared.Preview != nil {
		h.preview(call)
	}
	for call.decide(); call.refusal == nil && len(call.charges) > 0; {
		overrun := h.Afford(call.charges, gaps)
		if overrun == nil {
			return a, call.charges
		}
		call.overran(overrun)
	}
	// A call that is refused early may have run all the same, and so have a place in history.
	if id := h.Capability.Declared.Resource.ID; a.Resource.ID == "" && id.Text != "" && gaps.Resource == nil {
		var known bool
		if a.Resource.ID, known = h.Capability.Rules.ResourceID(call.facts()); !known {
			gaps.Resource = MissingResource(a)
		}
	}
	return a, nil
}

func isOfActor(name string) bool { return strings.HasPrefix(name, "actor.") }

// UnknownResource is the resource id, in a hearing's Past, of an action whose own is not known.
const UnknownResource = "\x00"

// MissingResource names that fact.
func MissingResource(a *action.Action) policy.Missing {
	return policy.Missing{"the resource of an earlier call of " + a.Capability}
}

// heard is what a call that is decided again has in place of the world.
type heard struct {
	gaps     *policy.Gaps
	readlink func(string) (string, error)
}

func (h *Hearing) preview(call *call) {
	arguments, err := call.previewArguments()
	if err == nil {
		call.object, err = h.Read(h.Capability.Declared.Preview.Call, arguments)
	}
	if err == nil {
		_, _, err = objectVersion(h.Capability.Rules, call.facts())
	}
	if missing, ok := errors.AsType[policy.Missing](err); ok {
		if err = nil; call.object == nil {
			call.object = missing.Value()
		}
	}
	if err == nil {
		err = call.lookUp(h.Read)
	}
	if err != nil {
		call.deny("declaration", action.Refused, action.CodeDenied, err.Error())
	}
}
