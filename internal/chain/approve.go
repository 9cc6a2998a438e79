package chain

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/rawjson"
	"actionplane/internal/store"
)

// refreshWait bounds a fresh look at a tool's definition.
const refreshWait = 3 * time.Second

// Approve lets an action run, whether or not its caller is still there. Of two
// people who decide at once, one gets ErrConflict.
func (c *Chain) Approve(ctx context.Context, by action.Actor, id, reason string) (approval.Card, error) {
	a, err := c.decidable(ctx, by, "approve", id)
	if err != nil {
		return approval.Card{}, err
	}
	if err := approval.MayApprove(by, a.Decision); err != nil {
		return approval.Card{}, c.Forbid(by, "approve "+id, err)
	}
	a, err = c.conclude(a, by, reason, func(next *action.Action, now time.Time) {
		next.To(action.Authorized, now)
		next.Approval.Status = action.ApprovalApproved
	})
	if err != nil {
		return approval.Card{}, err
	}
	c.takeUp(a.ID)
	return c.card(a)
}

// Deny refuses an action. For the cooldown, its caller is given this reason
// again, and nobody is asked again.
func (c *Chain) Deny(ctx context.Context, by action.Actor, id, reason string) (approval.Card, error) {
	a, err := c.decidable(ctx, by, "deny", id)
	if err == nil {
		a, err = c.conclude(a, by, reason, func(next *action.Action, now time.Time) {
			withdraw(next, action.Denied, action.ApprovalDenied, now, action.Error{Class: action.Refused, Code: action.CodeRejected,
				Message: "Denied by " + by.Name + because(next.Approval.Decided) + " Nothing ran. Trying the same call again will not help."})
		})
	}
	if err != nil {
		return approval.Card{}, err
	}
	return c.card(a)
}

// decidable returns the action of an approval that is still open.
func (c *Chain) decidable(ctx context.Context, by action.Actor, verb, id string) (*action.Action, error) {
	if err := approval.MayDeny(by); err != nil {
		return nil, c.Forbid(by, verb+" "+id, err)
	}
	a, err := c.actionOfApproval(by, id)
	if err != nil {
		return nil, err
	}
	// Not every provider says when its tools change.
	if capability := c.Registry.Catalog().Find(a.Capability); capability != nil && verb == "approve" && a.State == action.WaitingApproval {
		ctx, cancel := context.WithTimeout(ctx, refreshWait)
		_ = capability.Refresh(ctx) // if it is down, the action waits for it and looks again
		cancel()
	}
	if a, err = c.lapse(a); err != nil {
		return nil, err
	}
	if err := stillOpen(a, id); err != nil {
		c.RecordRefusal(by, verb+" "+id, err)
		return nil, err
	}
	return a, nil
}

func (c *Chain) conclude(a *action.Action, by action.Actor, reason string, change func(*action.Action, time.Time)) (*action.Action, error) {
	id := a.Approval.ID
	return c.update(a, &by, func(next *action.Action, now time.Time) error {
		if err := stillOpen(next, id); err != nil {
			return err
		}
		next.Approval.Decided = &action.Note{By: by, At: now, Reason: c.clean(reason, maxText)}
		change(next, now)
		return nil
	})
}

func stillOpen(a *action.Action, id string) error {
	request := a.Approval
	switch {
	case id != request.ID && id != a.ID:
		return errorf(ErrConflict, "approval %s is void: it was replaced by %s", id, request.ID)
	case request.Status == action.ApprovalPending:
		return nil
	case request.Status == action.ApprovalApproved || request.Status == action.ApprovalDenied:
		return errorf(ErrConflict, "approval %s was already %s by %s; the action is %s", request.ID, request.Status, request.Decided.By.Name, a.State)
	default:
		return errorf(ErrConflict, "approval %s is %s, and the action is %s. %s", request.ID, request.Status, a.State, a.Error.Message)
	}
}

// lapse ends an action that has not run, if its time is up or its tool has changed.
func (c *Chain) lapse(a *action.Action) (*action.Action, error) {
	a, err := c.update(a, nil, func(next *action.Action, now time.Time) error {
		if next.State != action.WaitingApproval && next.State != action.Authorized {
			return errMovedOn
		}
		catalog := c.Registry.Catalog()
		expires := next.CreatedAt.Add(catalog.Config.Approvals.TTL)
		if next.Approval != nil {
			expires = next.Approval.ExpiresAt
		}
		switch {
		case !now.Before(expires):
			waited := "a person to decide"
			if next.State == action.Authorized {
				waited = "its provider"
			}
			withdraw(next, action.Expired, action.ApprovalExpired, now, action.Error{Class: action.NeedsHuman, Code: action.CodeExpired,
				Message: fmt.Sprintf("It expired at %s, waiting for %s. Nothing ran. A new call asks again.", expires.Format(time.RFC3339), waited)})
		case catalog.Outdated(next.Capability, next.CapabilityVersion):
			withdraw(next, action.Cancelled, action.ApprovalVoid, now, action.Error{Class: action.NeedsHuman, Code: action.CodeVoid,
				Message: "The tool's definition or provider changed while the call waited, so its approval is void (actionplane tools diff). Nothing ran."})
		default:
			return errMovedOn
		}
		return nil
	})
	if errors.Is(err, errMovedOn) {
		err = nil
	}
	return a, err
}

// actionOfApproval takes the id of an approval, or of its action.
func (c *Chain) actionOfApproval(by action.Actor, id string) (*action.Action, error) {
	find := c.Store.ActionOfApproval
	if strings.HasPrefix(id, "act_") {
		find = c.Store.Action
	}
	a, err := find(id)
	if errors.Is(err, store.ErrNotFound) || err == nil && (a.Approval == nil || !c.maySee(by, a)) {
		return nil, errorf(store.ErrNotFound, "there is no approval %q", action.Shorten(id, maxName))
	}
	return a, err
}

// Approval returns the card of an approval, by its id or its action's.
func (c *Chain) Approval(by action.Actor, id string) (approval.Card, error) {
	a, err := c.actionOfApproval(by, id)
	if err != nil {
		return approval.Card{}, err
	}
	return c.card(a)
}

// Approvals returns the cards that wait for a decision, newest first.
func (c *Chain) Approvals(ctx context.Context, by action.Actor, filter store.Filter) ([]approval.Card, error) {
	filter.State = action.WaitingApproval
	waiting, err := c.Actions(ctx, by, filter)
	cards := make([]approval.Card, len(waiting))
	for i := 0; i < len(cards) && err == nil; i++ {
		cards[i], err = c.card(waiting[i])
	}
	return cards, err
}

func (c *Chain) card(a *action.Action) (approval.Card, error) {
	a, err := c.Store.Whole(a)
	if err != nil {
		return approval.Card{}, err
	}
	var description string
	if capability := c.Registry.Catalog().Find(a.Capability); capability != nil && capability.Version == a.CapabilityVersion {
		definition, _ := rawjson.Split(capability.Definition)
		description = definition.Text("description")
	}
	return approval.NewCard(a, description), nil
}
