package replay

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/audit"
	"actionplane/internal/chain"
	"actionplane/internal/mask"
	"actionplane/internal/policy"
)

// follower goes through a plane's events in order, and keeps what later decisions need.
type follower struct {
	replay
	tasks   tasks
	records records
	memory  *memory // nil if the store has the history
	// open has the actions that may have more events.
	open map[string]*progress
	// previews has the reads that were made for an action since its last event.
	previews map[string][]*action.Action
	// relabelled has the families, by root task, that the candidate's returns would have labelled otherwise.
	relabelled map[string]*relabelling
	// whole, if set, fetches the payloads that an event came without.
	whole func(*action.Action) *action.Action
}

// progress is an action's latest revision, and what the candidate made of it.
type progress struct {
	*action.Action
	resource action.Resource
	// same is set unless the candidate would have taken another way.
	same bool
	// grounds is set if the candidate would have asked as the plane did, and says why.
	grounds []string
}

func newFollower(c *Candidate, options Options) *follower {
	return &follower{
		replay: replay{Candidate: c, Options: options}, tasks: tasks{known: map[string]*revisions{}},
		records: records{revoked: map[string]bool{}}, open: map[string]*progress{}, previews: map[string][]*action.Action{},
		relabelled: map[string]*relabelling{},
	}
}

func (f *follower) follow(e *audit.Event, record audit.Record) error {
	switch e.Kind {
	case audit.KindAction:
		return f.followAction(e, record)
	case audit.KindTask:
		if e.Task != nil {
			f.tasks.add(e.Task, e.At)
		}
	case audit.KindToken:
		if e.Detail["change"] == "revoked" {
			f.records.revoked[e.Detail["token"]] = true
		}
	case audit.KindGrant:
		f.records.grants = slices.DeleteFunc(f.records.grants, func(g *approval.Grant) bool { return g.ID == e.Detail["id"] })
		if e.Record != nil {
			grant := new(approval.Grant)
			f.records.grants = append(f.records.grants, grant)
			return json.Unmarshal(e.Record, grant)
		}
	case audit.KindReplay:
		if m := f.memory; m != nil && m.actions[e.Detail["action_id"]] != nil && m.actions[e.Detail["action_id"]].Answered() {
			m.adopt(f.tasks.root(e.Detail["task_id"]), m.actions[e.Detail["action_id"]])
		}
	}
	return nil
}

func (f *follower) followAction(e *audit.Event, record audit.Record) error {
	a := e.Action
	if e.Ending != nil && f.open[e.Ending.ID] != nil {
		a = new(*f.open[e.Ending.ID].Action)
		e.Ending.Apply(a)
	}
	if a == nil || !strings.Contains(a.ID, "_") {
		return errors.New("it is about an action that the log does not have")
	}
	p := cmp.Or(f.open[a.ID], &progress{Action: a, resource: a.Resource, same: true})
	// A decision on a mask would be a wrong one, so such a payload counts as not recorded.
	if a.Masked != nil && mask.In(record.Arguments) {
		record.Arguments = nil
	}
	if a.Masked != nil && mask.In(record.Result) {
		record.Result = nil
	}
	if a.Input.Data = p.Input.Data; e.HasArguments {
		a.Input.Data = record.Arguments
	}
	if a.Output.Data = p.Output.Data; e.HasResult {
		a.Output.Data = record.Result
	}
	approved := p.State == action.Authorized && p.Approval != nil
	switch p.Action = a; {
	case a.Role == action.RolePreview && a.State == action.Succeeded:
		f.previews[a.ParentID] = append(f.previews[a.ParentID], a)
	case a.Role.Looks():
	case e.Prev == 0:
		if c := f.decideAction(p, &f.records); c != nil {
			if p.same && c.Would.Outcome == action.Ask {
				p.grounds = append([]string{}, c.Would.AskedFor...)
			}
			f.emit(c)
		} else {
			f.skip(a)
		}
	case e.HasArguments && f.open[a.ID] != nil: // an approver has edited it
		if c := f.decideAgain(p, e.At); c != nil && p.grounds != nil {
			p.grounds = append(p.grounds, c.Would.AskedFor...)
		}
	case approved && p.grounds != nil && (slices.Contains(e.Path, action.Running) || deniedByRule(a)):
		f.recheck(p, e.At)
	case slices.Contains(e.Path, action.Running):
		f.ledger.renew(a.ID, e.At)
	}
	if e.Prev != 0 && f.Revised != nil {
		f.Revised(a)
	}
	delete(f.previews, a.ID)
	f.tasks.acted(a.TaskID)
	returns := f.relabel(a)
	if f.memory != nil && (a.Role == "" || a.Role == action.RoleCompensate) {
		if kept := f.memory.actions[a.ID]; kept != nil && f.open[a.ID] == nil { // it is being undone
			a.Input, a.Output, p.resource = kept.Input, kept.Output, kept.Resource
		}
		kept := *a
		kept.Returns = returns
		f.memory.keep(cmp.Or(a.RootTaskID, a.TaskID), &kept, p.resource)
	}
	// What a person denied, or was never sent, would have run if the candidate had let it.
	if a.Harmless() && (p.same || !a.StartedAt.IsZero()) {
		f.ledger.refund(a.ID)
	}
	if f.open[a.ID] = p; a.State.Final() && a.Escalation == "" {
		f.ledger.settle(a.ID)
		delete(f.open, a.ID)
	}
	return nil
}

// ruled reports whether an action's first decision was the policy's to make.
func ruled(a *action.Action) bool {
	own, isOwn := strings.CutPrefix(a.Decision.Rule, "actionplane/")
	return a.Decision.Outcome != "" && !strings.HasPrefix(a.Capability, "actionplane.") && (a.Canonical != "" || a.Input.Size == 0) &&
		(!a.Actor.Operator || !strings.HasPrefix(a.Capability, "exec-")) &&
		(!isOwn || !slices.Contains([]string{"credential", "data-use", "freeze", "held", "open-approvals", "overtaken", "rate", "task"}, own))
}

// decideAction returns nil for an action that no policy decides.
func (f *follower) decideAction(p *progress, with *records) *Call {
	if !ruled(p.Action) {
		return nil
	}
	a := f.fetched(p.Action, p.Input)
	c := &Call{ActionID: a.ID, At: a.CreatedAt, Actor: a.Actor.Name, Capability: a.Capability, Arguments: a.Input.Data, Was: a.Decision, Action: a}
	h := &f.hearing
	*h = chain.Hearing{Capability: f.find(a.Capability), Action: a, Tasks: f.tasks.lineage(a), Records: with, Read: f.reader(a.ID)}
	if h.Capability == nil {
		c.Missing = []string{"the tool " + a.Capability}
		return c
	} else if h.Tasks == nil {
		c.Missing = []string{"the task " + a.TaskID}
		return c
	}
	p.resource = f.decide(c, h, nil)
	declared := &h.Capability.Declared
	_, configured := f.config.Providers[h.Capability.Provider]
	switch {
	case c.Undecidable():
	case f.relabelled[cmp.Or(a.RootTaskID, a.TaskID)].sways(*h):
		c.Would, c.Failed, c.Missing = action.Decision{}, false, []string{"the task's labels under the candidate's returns"}
	case a.Repeats != "" && c.Would.Outcome == action.Allow: // the plane asks about that under any policy
		c.Would = c.Was
	case c.Would.Outcome == action.Deny && c.Was.Outcome == action.Deny && c.Would.Rule == RuleSchema:
		c.Would, c.Failed = c.Was, false
	case c.Changed() && !configured && declared.From == "" && (a.Preview != nil && declared.Preview == nil || a.Resource != p.resource && declared.Resource.ID.Text == ""):
		c.Would, c.Failed, c.Missing = action.Decision{}, false, []string{"what the program declares of " + a.Capability}
	}
	if p.resource.ID == "" && declared.Resource.ID.Text == "" && !configured {
		p.resource = a.Resource
	}
	p.same = !c.Changed()
	return c
}

func (f *follower) fetched(a *action.Action, needed action.Payload) *action.Action {
	if needed.Data == nil && f.whole != nil {
		return f.whole(a)
	}
	return a
}

// reader answers previews and lookups from the reads that the plane made for an action.
func (f *follower) reader(actionID string) policy.Reader {
	var names []string
	return func(capability string, arguments jsontext.Value) (any, error) {
		reads, name := f.previews[actionID], chain.ReadName(capability, arguments)
		for _, read := range reads[len(names):] {
			names = append(names, chain.ReadName(read.Capability, f.fetched(read, read.Input).Input.Data))
		}
		for i, read := range slices.Backward(reads) {
			if names[i] != name {
				continue
			}
			if read = f.fetched(read, read.Output.Payload); read.Output.Data != nil {
				return read.Output.Tree(), nil
			}
		}
		return nil, unread(capability)
	}
}

func unread(capability string) error { return policy.Missing{"the result of " + capability} }
