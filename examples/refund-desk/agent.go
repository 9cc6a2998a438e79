package main

import (
	"context"
	"fmt"

	"actionplane"
)

var (
	acmeChat   = actionplane.Identity{Name: "chat-bot", Tenant: "acme", Roles: []string{"agent"}}
	acmeMail   = actionplane.Identity{Name: "mail-bot", Tenant: "acme", Roles: []string{"agent"}}
	globexChat = actionplane.Identity{Name: "chat-bot", Tenant: "globex", Roles: []string{"agent"}}
	finance    = actionplane.Identity{Name: "finance", Tenant: "acme", Roles: []string{"approver", "finance"}}
)

type refund struct {
	Order  string `json:"order_id"`
	Claim  string `json:"claim_id"`
	Amount int    `json:"amount"`
}

// desk plays the agents, where a model would be, and the approver.
type desk struct{ plane *actionplane.Plane }

func (d desk) work(ctx context.Context) error {
	for _, scene := range []struct {
		title  string
		by     actionplane.Identity
		refund refund
	}{
		{"A small refund needs nobody.", acmeChat, refund{"A-1", "c1", 30}},
		{"The customer writes in too, and a second agent takes up the same claim.", acmeMail, refund{"A-1", "c1", 30}},
		{"A large refund waits for finance.", acmeChat, refund{"A-2", "c2", 160}},
		{"The agent repeats what it first asked for.", acmeChat, refund{"A-2", "c2", 160}},
		{"The shop answers OK, and pays nothing.", acmeChat, refund{"A-3", "c3", 20}},
		{"An agent names another tenant's order.", acmeChat, refund{"G-1", "c4", 10}},
		{"The day's budget runs out.", acmeChat, refund{"A-2", "c5", 40}},
		{"The other tenant has a budget of its own.", globexChat, refund{"G-1", "c1", 40}},
	} {
		r := scene.refund
		fmt.Printf("\n%s\n  %s of %s: refund %d on %s, claim %s\n", scene.title, scene.by.Name, scene.by.Tenant, r.Amount, r.Order, r.Claim)
		action, err := d.plane.Submit(ctx, actionplane.Request{By: scene.by, Capability: "shop.refund", Arguments: r})
		if err == nil && action.State == actionplane.WaitingApproval {
			if err = d.withholdShipping(ctx, r); err == nil {
				action, err = d.plane.Wait(ctx, scene.by, action.ID)
			}
		}
		if err != nil {
			return err
		}
		report(action)
	}
	return nil
}

// withholdShipping approves the one waiting request, for 15 less than was asked.
func (d desk) withholdShipping(ctx context.Context, r refund) error {
	inbox, err := d.plane.Approvals(ctx, finance)
	if err != nil {
		return err
	}
	request := inbox[0]
	for _, change := range request.Preview.Changes {
		fmt.Printf("  finance sees that %s would go from %s to %s\n", change.Path, change.Before, change.After)
	}
	fmt.Printf("  finance approves %d, since shipping is not refunded\n", r.Amount-15)
	_, err = d.plane.Approve(ctx, finance, request.ID, actionplane.Verdict{
		Reason:    "Shipping is not refunded.",
		Arguments: fmt.Appendf(nil, `{"order_id": %q, "claim_id": %q, "amount": %d}`, r.Order, r.Claim, r.Amount-15),
	})
	return err
}

func report(action actionplane.Action) {
	switch {
	case action.Error != nil:
		fmt.Printf("  %s: %s\n", action.State, action.Error.Message)
	case action.Replayed:
		fmt.Printf("  %s earlier, with %s; nothing is sent again\n", action.State, action.Arguments)
	default:
		fmt.Printf("  %s by rule %s; verification %s\n", action.State, action.Decision.Rule, action.Verification.Status)
	}
}
