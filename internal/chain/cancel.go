package chain

import (
	"context"
	"errors"
	"time"

	"actionplane/internal/action"
)

// Cancel stops an action that has not been sent, and a read in flight. A write
// that was sent cannot be called back: the request is recorded, and the write
// ends with its true outcome.
func (c *Chain) Cancel(by action.Actor, id, reason string) (*action.Action, error) {
	a, err := c.Action(by, id)
	if err != nil {
		return nil, err
	}
	if a.Actor.Key() != by.Key() && !by.Has(action.RoleApprover, action.RoleAdmin) {
		return nil, c.Forbid(by, "cancel "+id, errors.New("cancelling another caller's action needs the role approver or admin"))
	}
	a, err = c.update(a, &by, func(next *action.Action, now time.Time) error {
		if next.Cancel != nil {
			return errMovedOn
		}
		if !next.State.Open() {
			return errorf(ErrConflict, "action %s is already %s", next.ID, next.State)
		}
		next.Cancel = &action.Note{By: by, At: now, Reason: c.clean(reason, maxText)}
		if next.State != action.Running {
			withdraw(next, action.Cancelled, action.ApprovalCancelled, now, action.Error{
				Class: action.Refused, Code: action.CodeCancelled, Message: "Cancelled by " + by.Name + because(next.Cancel) + " Nothing ran."})
		}
		return nil
	})
	if err != nil && !errors.Is(err, errMovedOn) {
		return nil, err
	}
	if stop, ok := c.reads.Load(id); ok {
		stop.(context.CancelCauseFunc)(errCancelled)
	}
	return a, nil
}

// withdraw ends an action that has not run, and its approval with it.
func withdraw(a *action.Action, state action.State, status action.ApprovalStatus, now time.Time, why action.Error) {
	a.End(state, now, why)
	if a.Approval != nil {
		a.Approval.Status = status
	}
}
