package chain

import (
	"errors"

	"actionplane/internal/action"
)

// MaySearch refuses, on the record, an actor who may list no actions.
func (c *Chain) MaySearch(by action.Actor) error {
	if by.EndUser() {
		return c.Forbid(by, "search actions", errors.New("an end user can follow their own tasks, and cannot search actions"))
	}
	return nil
}

// MayCount is MaySearch for figures, which are of a whole tenant.
func (c *Chain) MayCount(by action.Actor) error {
	if by.EndUser() || by.Has(action.RoleAgent) {
		return c.Forbid(by, "read figures", errors.New("figures are for people who may see all of a tenant's actions"))
	}
	return nil
}

// Listed returns an action as a list may show it to an actor, or nil. An agent's
// list has only the calls that it made itself.
func (c *Chain) Listed(by action.Actor, a *action.Action) *action.Action {
	if by.Has(action.RoleAgent) && a.Actor.Key() != by.Key() || !c.maySee(by, a) {
		return nil
	}
	return shown(by, a)
}
