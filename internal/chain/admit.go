package chain

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/store"
)

// admit is the first durable half. It records the call and sets it going, or
// returns the earlier action of which the call is a retry.
func (c *Chain) admit(ctx context.Context, call *call) (*action.Action, error) {
	if !c.busy.enter() {
		return nil, errStopping
	}
	// The hold is kept by the execution, if one starts.
	hold := sync.OnceFunc(c.busy.leave)
	if c.passing(call) {
		defer hold()
		return c.pass(ctx, call)
	}
	free := false
	if call.allowed() {
		var unlock func()
		if unlock, free = c.objects.tryLock(objectOf(call.action)); free {
			hold = sync.OnceFunc(func() { unlock(); c.busy.leave() })
		}
	}
	a, err := c.record(call, free)
	switch {
	case err != nil:
		err = fmt.Errorf("this request started nothing: %w", err)
	case a.ID == call.action.ID && a.State == action.Running:
		c.spawn(func() { c.execute(a, call.capability, hold) })
		return a, nil
	case a.ID == call.action.ID && a.State == action.Authorized:
		c.takeUp(a.ID)
	}
	hold()
	return a, err
}

func (call *call) allowed() bool {
	return call.refusal == nil && call.action.Decision.Outcome == action.Allow
}

// passing reports whether one record, made before the answer returns, is
// enough: the call changes nothing, sends nothing outside, and its caller stays
// to the end.
func (c *Chain) passing(call *call) bool {
	a, wait := call.action, call.request.Wait
	return call.allowed() && a.Effect == action.Read && !a.Outbound && a.Key == "" && a.BusinessKey == "" &&
		(wait.Reads || wait.For >= timeout(a)) && c.Store.Healthy()
}

// record stores the call as a new action, unless it is a retry.
func (c *Chain) record(call *call, objectFree bool) (*action.Action, error) {
	admission := store.Admission{Keys: keysOf(call.action)}
	// Reading twice does no harm, and each read deserves a fresh answer.
	admission.Twins = call.action.Key == "" && (!call.allowed() || call.action.Effect != action.Read)
	if admission.Twins {
		c.handovers.wait(call.action)
	}
	for {
		priors, err := c.offer(call, &admission, objectFree)
		if err != nil || len(priors) == 0 {
			return admission.Action, err
		}
		for _, found := range priors {
			prior, err := c.Store.Action(found.ID)
			if err != nil {
				return nil, err
			}
			if !c.recognise(call, prior, found) {
				admission.Passed = append(admission.Passed, found)
				continue
			}
			if err := c.Store.Join(admission, found, audit.Event{
				Kind: audit.KindReplay, Tenant: prior.Actor.Tenant, By: &call.action.Actor,
				Detail: map[string]string{"action_id": prior.ID, "capability": prior.Capability, "state": string(prior.State), "task_id": call.task.ID},
			}); !errors.Is(err, store.ErrStale) {
				return prior, err
			}
			break
		}
	}
}

// offer drafts the call into the admission, and puts that to the store.
func (c *Chain) offer(call *call, admission *store.Admission, objectFree bool) ([]store.Prior, error) {
	if call.refusal == nil && call.action.Decision.Outcome == action.Ask {
		// Held until the request is stored, so that calls which come at once count each other.
		unlock, err := c.askers.lock(c.life, object{id: call.action.Actor.Key()})
		if err != nil {
			return nil, errStopping
		}
		defer unlock()
		open, err := c.Store.OpenApprovals(call.action.Actor)
		if err != nil {
			return nil, err
		}
		if limit := call.catalog.Config.Limits.OpenApprovals; open >= limit {
			call.deny("open-approvals", action.Retryable, action.CodeLimit,
				fmt.Sprintf("This caller already has %d requests waiting for a person, which is the limit (limits.open_approvals).", open))
		}
	}
	admission.Action = draft(call, objectFree)
	return c.Store.Admit(*admission)
}

// draft returns the action as it will first be stored.
func draft(call *call, objectFree bool) *action.Action {
	a, now := *call.action, action.Now()
	switch {
	case call.refusal != nil:
		a.End(call.refusal.state, now, call.refusal.why)
	case a.Decision.Outcome == action.Ask:
		ask(&a, now, call.catalog.Config.Approvals.TTL)
	default:
		if a.To(action.Authorized, now); objectFree {
			a.To(action.Running, now)
		}
	}
	return &a
}

// ask opens a new approval.
func ask(a *action.Action, now time.Time, ttl time.Duration) {
	a.To(action.WaitingApproval, now)
	a.Approval = &action.Approval{
		ID: action.NewID("apr"), Status: action.ApprovalPending, Scope: action.ScopeOnce, RequestedAt: now, ExpiresAt: now.Add(ttl),
	}
}
