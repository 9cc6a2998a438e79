// Package approval says who may decide a request, and what they are shown.
package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"actionplane/internal/action"
)

// MayDeny says why an actor cannot refuse a request. Any approver can: a no
// does no harm.
func MayDeny(actor action.Actor) error {
	if actor.Has(action.RoleAgent) {
		return errors.New("an agent's credential can never decide an approval")
	}
	if !actor.Has(action.RoleApprover, action.RoleAdmin) {
		return errors.New("deciding an approval needs the role approver or admin")
	}
	return nil
}

// MayApprove says why an actor cannot approve what a decision asks for.
func MayApprove(actor action.Actor, decision action.Decision) error {
	if err := MayDeny(actor); err != nil {
		return err
	}
	for _, approvers := range decision.Approvers {
		if !slices.ContainsFunc(approvers, func(entry string) bool { return is(actor, entry) }) {
			return fmt.Errorf("the policy leaves this approval to %s; use such a token", strings.Join(approvers, " or "))
		}
	}
	return nil
}

func is(actor action.Actor, entry string) bool {
	kind, name, _ := strings.Cut(entry, ":")
	return kind == "role" && actor.Has(name) || kind == "user" && actor.User == name
}

// Covers reports whether an action's approval answers a fresh decision: it was
// given for every ground that is asked for now, by someone who may still give it.
func Covers(a *action.Action, fresh action.Decision) bool {
	if a.Approval == nil || a.Approval.Status != action.ApprovalApproved {
		return false
	}
	unseen := slices.ContainsFunc(fresh.AskedFor, func(ground string) bool { return !slices.Contains(a.Decision.AskedFor, ground) })
	return !unseen && MayApprove(a.Approval.Decided.By, fresh) == nil
}
