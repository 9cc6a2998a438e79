package replay

import (
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/identity"
	"actionplane/internal/mention"
	"actionplane/internal/policy"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// memory is a chain.Past of the records that have been replayed so far.
type memory struct {
	// forgetful is set where no rule asks for history, which is most of a log's size.
	forgetful bool
	families  map[string]*family // by root task
	// actions has each action's latest revision, which its families share.
	actions map[string]*action.Action
	index   mention.Index
	under   func(taskID string) []*task.Task
}

// family lists its actions, oldest first.
type family struct {
	all        []*action.Action
	byResource map[[2]string][]*action.Action
}

// keep puts the latest revision of an action into the history of a family.
func (m *memory) keep(rootID string, a *action.Action, resource action.Resource) {
	if m.forgetful {
		return
	}
	if m.actions == nil {
		m.families, m.actions = map[string]*family{}, map[string]*action.Action{}
	}
	kept, known := m.actions[a.ID]
	if !known {
		kept = new(action.Action)
		m.actions[a.ID] = kept
	}
	if known && kept.State.Final() && (kept.Input.SHA256 != a.Input.SHA256 || kept.Output.SHA256 != a.Output.SHA256) { // its words may be noted
		m.index = mention.Index{}
	}
	moved := known && kept.Resource.ID != resource.ID
	*kept = *a
	kept.Resource = resource
	if !known {
		m.adopt(rootID, kept)
	} else if f := m.families[rootID]; moved && f != nil {
		f.index(kept)
	}
}

func (m *memory) adopt(rootID string, kept *action.Action) {
	f := m.families[rootID]
	if f == nil {
		f = &family{byResource: map[[2]string][]*action.Action{}}
		m.families[rootID] = f
	}
	at := len(f.all)
	for at > 0 && f.all[at-1].ID >= kept.ID { // a read is recorded when it ends
		at--
	}
	if at == len(f.all) || f.all[at] != kept {
		f.all = slices.Insert(f.all, at, kept)
		f.index(kept)
	}
}

func (f *family) index(a *action.Action) {
	if key := [2]string{a.Capability, a.Resource.ID}; a.Resource.ID != "" {
		f.byResource[key] = append(f.byResource[key], a)
	}
}

func (m *memory) History(query store.History) (found []*action.Action, _ error) {
	f := m.families[query.RootID]
	switch {
	case m.forgetful:
		return nil, policy.Missing{"task.actions"}
	case f == nil:
		return nil, nil
	case query.Resource == "":
		return slices.Clone(f.newest(query.Limit)), nil
	}
	for _, resource := range []string{query.Resource, chain.UnknownResource} {
		for _, a := range slices.Backward(f.byResource[[2]string{query.Capability, resource}]) {
			if len(found) == query.Limit {
				break
			}
			if a.State != query.State || a.Resource.ID != resource {
				continue
			}
			if resource == query.Resource {
				found = append(found, a)
			} else if found == nil {
				return nil, chain.MissingResource(a)
			}
		}
	}
	return found, nil
}

func isWhole(a *action.Action) bool {
	return (a.Input.Data != nil || a.Input.Size == 0) && (a.Output.Data != nil || !a.Answered())
}

func (f *family) newest(count int) []*action.Action { return f.all[max(len(f.all)-count, 0):] }

func (m *memory) Newest(rootID string, count int) (ids []string, _ error) {
	if m.forgetful {
		return nil, policy.Missing{"task.actions"}
	}
	if f := m.families[rootID]; f != nil {
		for _, a := range f.newest(count) {
			ids = append(ids, a.ID)
		}
	}
	return ids, nil
}

func (m *memory) Actions(ids []string) (found []*action.Action, _ error) {
	for _, id := range ids {
		found = append(found, m.actions[id])
	}
	return found, nil
}

func (m *memory) Index() *mention.Index { return &m.index }

func (*memory) Whole(a *action.Action) (*action.Action, error) {
	if !isWhole(a) {
		return nil, policy.Missing{"the payloads of an earlier call of " + a.Capability}
	}
	return a, nil
}

func (m *memory) Under(taskID string) ([]*task.Task, error) {
	if m.under == nil {
		return nil, nil
	}
	return m.under(taskID), nil
}

// records are chain.Records as they were.
type records struct {
	chain.Past
	grants []*approval.Grant
	// revoked has the ids of tokens.
	revoked map[string]bool
}

func (r *records) Grants() []*approval.Grant { return r.grants }

func (r *records) Check(actor action.Actor) error {
	if r.revoked[actor.Credential] {
		return identity.ErrUnknown
	}
	return nil
}
