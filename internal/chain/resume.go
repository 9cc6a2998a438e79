package chain

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
)

// providerPause is how long an authorised action leaves a provider that is down alone.
const providerPause = time.Second

// takeUp has an action that waits looked at, and run if its turn has come.
func (c *Chain) takeUp(id string) {
	if _, taken := c.resuming.LoadOrStore(id, true); taken {
		return
	}
	if !c.busy.enter() {
		c.resuming.Delete(id)
		return
	}
	defer c.busy.leave()
	c.spawn(func() {
		defer c.resuming.Delete(id)
		if err := c.resume(id); err != nil && !errors.Is(err, errMovedOn) && !errors.Is(err, errStopping) {
			c.Log.Error("cannot take up a waiting action; trying again", "action", id, "error", err)
			c.pause(providerPause)
		}
	})
}

// resume runs an authorised action. Time has passed since it was decided, so
// everything that it rested on is checked again.
func (c *Chain) resume(id string) error {
	a, err := c.Store.Action(id)
	if err == nil {
		a, err = c.lapse(a)
	}
	if err != nil || a.State != action.Authorized {
		return err
	}
	unlock, err := c.objects.lock(c.life, objectOf(a))
	if err != nil {
		return errStopping
	}
	unlock = sync.OnceFunc(unlock)
	defer unlock()
	// An approval is not spent on a provider that is down: it waits, until it expires.
	if !c.reachable(a) {
		unlock()
		c.pause(providerPause)
		return nil
	}
	if a, err = c.lapse(a); err != nil {
		return err
	}
	catalog := c.Registry.Catalog()
	capability := catalog.Find(a.Capability)
	if capability == nil || !c.busy.enter() {
		return nil
	}
	release := sync.OnceFunc(func() { unlock(); c.busy.leave() })
	defer release()
	a, err = c.update(a, nil, func(next *action.Action, now time.Time) error {
		if next.State != action.Authorized || catalog.Outdated(next.Capability, next.CapabilityVersion) {
			return errMovedOn
		}
		return c.recheck(next, catalog, capability, now)
	})
	if err == nil && a.State == action.Running {
		if a.Repeats != "" {
			c.Store.Collect(a.Repeats)
		}
		c.execute(a, capability, release)
	}
	return err
}

// reachable reports whether the action's tool is there. For an approved action
// it also has the definition read afresh.
func (c *Chain) reachable(a *action.Action) bool {
	capability := c.Registry.Catalog().Find(a.Capability)
	if capability == nil || a.Approval == nil {
		return capability != nil
	}
	ctx, cancel := context.WithTimeout(c.life, startWait)
	defer cancel()
	return capability.Refresh(ctx) == nil
}

// recheck moves an authorised action to RUNNING, unless its credential, the
// policy or its approval no longer supports that.
func (c *Chain) recheck(a *action.Action, catalog *registry.Catalog, capability *registry.Capability, now time.Time) error {
	whole, err := c.Store.Whole(a)
	if err != nil {
		return err
	}
	// The record vouches for the arguments by digest, so that is checked too.
	if a.Input.Data = whole.Input.Data; action.NewPayload(a.Input.Data).SHA256 != a.Input.SHA256 {
		return errors.New("its arguments do not match their record (run `actionplane audit verify`)")
	}
	arguments, err := rawjson.ParseObject(a.Input.Data)
	if err != nil {
		return err
	}
	t, err := c.Store.Task(a.TaskID)
	if err != nil {
		return err
	}
	a.Traits, a.TimeoutMS = capability.Traits, capability.Declared.Timeout.Milliseconds()
	fresh := capability.Rules.Decide(facts(a, arguments, t, now))
	if err := c.Tokens.Check(a.Actor); err != nil {
		fresh = ownDenial(catalog, "credential", "The caller's credential no longer works: "+err.Error())
	}
	if fresh.Outcome == action.Allow && slices.Contains(a.Decision.AskedFor, groundRepeat) {
		fresh = a.Decision
	}
	switch {
	case fresh.Outcome == action.Deny:
		a.Decision = fresh
		withdraw(a, action.Denied, action.ApprovalVoid, now, denial(fresh, action.Refused, action.CodeDenied))
	case fresh.Outcome == action.Ask && (!approval.Covers(a, fresh) || c.Tokens.Check(a.Approval.Decided.By) != nil):
		a.Decision = fresh
		ask(a, now, catalog.Config.Approvals.TTL)
	default:
		a.To(action.Running, now)
	}
	return nil
}
