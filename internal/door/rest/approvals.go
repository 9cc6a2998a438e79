package rest

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
)

// Inbox is what waits for a person, newest first.
type Inbox struct {
	Approvals []approval.Card `json:"approvals"`
	Unsettled []action.View   `json:"unsettled" doc:"Actions that are UNKNOWN or escalated."`
	Stalled   []action.View   `json:"stalled" doc:"Actions that may run, and wait for their provider or their task."`
	More      bool            `json:"more" doc:"Whether the limit left some out."`
}

// Verdict is the body of approve.
type Verdict struct {
	Reason     string         `json:"reason,omitempty"`
	Scope      string         `json:"scope,omitempty" enum:"once,task,class" doc:"How far the yes reaches. Left out: once."`
	Arguments  jsontext.Value `json:"arguments,omitzero" doc:"Arguments to run in place of the agent's. They are validated, previewed and decided again."`
	When       string         `json:"when,omitempty" maxLength:"4096" doc:"A CEL condition that bounds a task or class scope. A class without one gets the card's offer."`
	Paths      []string       `json:"paths,omitempty" maxItems:"100" doc:"Path globs that bound it."`
	Commands   []string       `json:"commands,omitempty" maxItems:"100" doc:"The first words of the shell commands that bound it."`
	TTLSeconds int64          `json:"ttl_seconds,omitzero" minimum:"1"`
	Uses       int            `json:"uses,omitzero" minimum:"1" doc:"How many more calls it covers. Left out: any number."`
}

// GrantList has the grants in force, oldest first.
type GrantList struct {
	Grants []*approval.Grant `json:"grants"`
}

// FreezeRequest names whose calls to stop. An empty one stops all within the token's reach.
type FreezeRequest struct {
	chain.Target
	Reason string `json:"reason,omitempty"`
}

// FreezeList has the freezes in force.
type FreezeList struct {
	Freezes []chain.Freeze `json:"freezes"`
}

func (a *api) approvalRoutes() {
	handle(a, "GET /v1/approvals", "listApprovals", "List what waits for a person", a.inbox)
	handle(a, "GET /v1/approvals/{id}", "getApproval", "Get a request", func(_ context.Context, by action.Actor, in *ID) (approval.Card, error) {
		return a.chain.Approval(by, in.ID)
	})
	approve := operation("POST /v1/approvals/{id}/approve", "approve", "Approve, by the id of the approval or its action")
	approve.MaxBodyBytes = maxEdit
	register(a, approve, func(ctx context.Context, by action.Actor, in *struct {
		ID
		Body *Verdict
	}) (approval.Card, error) {
		v := body(in.Body)
		if v.Arguments.Kind() == 'n' {
			v.Arguments = nil
		}
		return a.chain.Approve(ctx, by, in.ID.ID, chain.Verdict{Reason: v.Reason, Arguments: v.Arguments, Terms: action.Terms{
			Scope: v.Scope, Bound: action.Bound{When: v.When, Paths: v.Paths, Commands: v.Commands}, TTLSeconds: v.TTLSeconds, Uses: v.Uses,
		}})
	})
	handle(a, "POST /v1/approvals/{id}/deny", "deny", "Refuse the action; the agent is given the reason", func(ctx context.Context, by action.Actor, in *struct {
		ID
		Body *Reason
	}) (approval.Card, error) {
		return a.chain.Deny(ctx, by, in.ID.ID, body(in.Body).Reason)
	})

	handle(a, "GET /v1/grants", "listGrants", "List remembered approvals", func(_ context.Context, by action.Actor, _ *struct{}) (GrantList, error) {
		grants, err := a.chain.Grants(by)
		return GrantList{grants}, err
	})
	handle(a, "POST /v1/grants/{id}/revoke", "revokeGrant", "End a remembered approval", func(_ context.Context, by action.Actor, in *ID) (*approval.Grant, error) {
		return a.chain.Revoke(by, in.ID)
	})

	freezes := func(by action.Actor, err error) (FreezeList, error) { return FreezeList{a.chain.Freezes(by)}, err }
	handle(a, "GET /v1/freezes", "listFreezes", "List freezes", func(_ context.Context, by action.Actor, _ *struct{}) (FreezeList, error) {
		return freezes(by, a.need(by, "listing freezes", people...))
	})
	handle(a, "POST /v1/freezes", "freeze", "Stop the calls of an agent, a tenant or all", func(_ context.Context, by action.Actor, in *struct{ Body *FreezeRequest }) (FreezeList, error) {
		return freezes(by, a.chain.Freeze(by, body(in.Body).Target, body(in.Body).Reason))
	})
	handle(a, "POST /v1/freezes/lift", "unfreeze", "Lift a freeze", func(_ context.Context, by action.Actor, in *struct{ Body *chain.Target }) (FreezeList, error) {
		return freezes(by, a.chain.Unfreeze(by, body(in.Body)))
	})
}

// maxEdit bounds the body of an approval, which may hold arguments.
const maxEdit = 32 << 20

func (a *api) inbox(ctx context.Context, by action.Actor, in *ActionFilter) (Inbox, error) {
	if err := a.need(by, "listing approvals", people...); err != nil {
		return Inbox{}, err
	}
	filter := in.filter()
	filter.Limit++
	cards, err := a.chain.Approvals(ctx, by, filter)
	if err != nil {
		return Inbox{}, err
	}
	filter.State = action.Authorized
	stalled, err := a.chain.Actions(ctx, by, filter)
	if err != nil {
		return Inbox{}, err
	}
	filter.State, filter.NeedsPerson = "", true
	unknown, err := a.chain.Actions(ctx, by, filter)
	return Inbox{
		Approvals: cards[:min(len(cards), in.Limit)], Unsettled: withoutResults(unknown[:min(len(unknown), in.Limit)]),
		Stalled: withoutResults(stalled[:min(len(stalled), in.Limit)]), More: max(len(cards), len(unknown), len(stalled)) > in.Limit,
	}, err
}
