package rest

import (
	"context"

	"actionplane/internal/action"
	"actionplane/internal/approval"
)

// Inbox is what waits for a person, newest first.
type Inbox struct {
	Approvals []approval.Card `json:"approvals"`
	Unsettled []action.View   `json:"unsettled" doc:"Actions that are UNKNOWN."`
	More      bool            `json:"more" doc:"Whether the limit left some out."`
}

// Verdict is the body of approve and deny.
type Verdict struct {
	Reason string `json:"reason,omitempty" doc:"Recorded. A denial's reason is given to the agent."`
	Scope  string `json:"scope,omitempty" enum:"once"`
}

type verdictInput struct {
	ID   string `path:"id" doc:"The id of the approval, or of its action."`
	Body *Verdict
}

func (a *api) approvalRoutes() {
	handle(a, "GET /v1/approvals", "listApprovals", "List what waits for a person", a.inbox)
	handle(a, "GET /v1/approvals/{id}", "getApproval", "Get a request", func(_ context.Context, by action.Actor, in *ID) (approval.Card, error) {
		return a.chain.Approval(by, in.ID)
	})
	handle(a, "POST /v1/approvals/{id}/approve", "approve", "Let the action run", func(ctx context.Context, by action.Actor, in *verdictInput) (approval.Card, error) {
		return a.chain.Approve(ctx, by, in.ID, body(in.Body).Reason)
	})
	handle(a, "POST /v1/approvals/{id}/deny", "deny", "Refuse the action", func(ctx context.Context, by action.Actor, in *verdictInput) (approval.Card, error) {
		return a.chain.Deny(ctx, by, in.ID, body(in.Body).Reason)
	})
}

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
	filter.State = action.Unknown
	unknown, err := a.chain.Actions(ctx, by, filter)
	return Inbox{
		Approvals: cards[:min(len(cards), in.Limit)], Unsettled: withoutResults(unknown[:min(len(unknown), in.Limit)]),
		More: max(len(cards), len(unknown)) > in.Limit,
	}, err
}
