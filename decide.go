package actionplane

import (
	"context"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/store"
)

// Approval is all that a person needs to decide a request.
type Approval = approval.Card

// Approvals returns the requests that wait for a person, newest first.
func (p *Plane) Approvals(ctx context.Context, by Identity) ([]Approval, error) {
	actor, err := actorOf(by)
	if err != nil {
		return nil, err
	}
	return p.plane.Approvals(ctx, actor, store.Filter{})
}

// Approve lets an action run. id is that of the approval or of its action.
func (p *Plane) Approve(ctx context.Context, by Identity, id, reason string) error {
	return as(by, func(actor action.Actor) (any, error) { return p.plane.Approve(ctx, actor, id, reason) })
}

// Deny refuses an action. The agent is given the reason.
func (p *Plane) Deny(ctx context.Context, by Identity, id, reason string) error {
	return as(by, func(actor action.Actor) (any, error) { return p.plane.Deny(ctx, actor, id, reason) })
}

// Cancel stops an action that has not been sent.
func (p *Plane) Cancel(by Identity, id, reason string) error {
	return as(by, func(actor action.Actor) (any, error) { return p.plane.Cancel(actor, id, reason) })
}

// Resolution is a person's word on an action whose outcome is not known.
type Resolution = chain.Resolution

// The outcomes of a Resolution.
const (
	Done    = chain.Done
	NotDone = chain.NotDone
)

// Resolve settles an UNKNOWN action, or frees a business key.
func (p *Plane) Resolve(by Identity, id string, resolution Resolution) error {
	return as(by, func(actor action.Actor) (any, error) { return p.plane.Resolve(actor, id, resolution) })
}

func as(who Identity, do func(action.Actor) (any, error)) error {
	actor, err := actorOf(who)
	if err == nil {
		_, err = do(actor)
	}
	return err
}
