package chain

import (
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// history answers rules' questions about the earlier actions of a call's family
// of tasks. It reads nothing until it is asked.
type history struct {
	call *call
	// exposed says whether the family has read untrusted content; nil until asked.
	exposed *bool
	newest  []string // see window
}

// maxHistory is the longest task.actions. A part of it could mislead a rule.
const maxHistory = 10000

func (h *history) find(query store.History) ([]*action.Action, error) {
	query.RootID = h.call.tasks.Root().ID
	found, err := h.call.records.History(query)
	return slices.DeleteFunc(found, func(a *action.Action) bool { return a.ID == h.call.action.ID }), err
}

// Succeeded implements policy.History. What has been undone no longer counts.
func (h *history) Succeeded(capability, resourceID string) (bool, error) {
	if capability == "" || resourceID == "" {
		return false, nil
	}
	// A caller can spell its resource as an erased one is.
	stands := func(resource string, erased bool) (bool, error) {
		found, err := h.find(store.History{Capability: capability, Resource: resource, State: action.Succeeded, Limit: 100})
		return err == nil && slices.ContainsFunc(found, func(a *action.Action) bool {
			return a.Compensation.Status == "" && (a.Resource.ID == action.Erased) == erased
		}), err
	}
	did, err := stands(resourceID, false)
	if root := h.call.tasks.Root(); !did && err == nil && root.Implicit == task.OfCredential {
		did, err = stands(store.Recall(root.ID, resourceID), true)
	}
	if did || err != nil {
		return did, err
	}
	if did, err = stands(action.Erased, true); did {
		return false, noLongerKept("the resource of an earlier call of " + capability)
	}
	return false, err
}

// Actions implements policy.History.
func (h *history) Actions() ([]policy.Past, error) {
	found, err := h.find(store.History{Limit: maxHistory + 2})
	if err == nil && len(found) > maxHistory {
		err = Errorf(ErrInvalid, "the task has more than %d actions; use succeeded(), or start another task", maxHistory)
	}
	past := make([]policy.Past, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		a := found[i]
		if a.Input.Data == nil && !a.Input.Erased() {
			if a, err = h.call.records.Whole(a); err != nil {
				break
			}
		}
		past[i] = policy.Past{
			ID: a.ID, Capability: a.Capability, State: string(a.State), Resource: a.Resource.ID, At: a.CreatedAt,
			Verified: a.Verification.Status == action.Passed,
			Result: func() any {
				whole, err := h.call.records.Whole(a)
				if err != nil {
					return err
				} else if whole.Answered() && whole.Output.Data == nil {
					return noLongerKept("the result of an earlier call of " + a.Capability)
				}
				return whole.Output.Tree()
			},
		}
		if h.call.heard != nil && a.Resource.ID == UnknownResource {
			past[i].Unknown = MissingResource(a)
		}
		if a.Resource.ID == action.Erased {
			past[i].Unknown = noLongerKept("the resource of an earlier call of " + a.Capability)
		}
		if a.Input.Size > 0 && a.Input.Data == nil {
			past[i].UnknownArgs = noLongerKept("the arguments of an earlier call of " + a.Capability)
		}
		past[i].Args, _ = rawjson.ParseObject(a.Input.Data) // refused arguments are none
		if a.Approval != nil && a.Approval.Status == action.ApprovalApproved {
			for _, voter := range a.Approval.Voters() {
				past[i].ApprovedBy = append(past[i].ApprovedBy, voter.User)
			}
		}
	}
	return past, err
}
