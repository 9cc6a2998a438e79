// Package sample fills a store with the records of a busy plane, for tests and
// benchmarks of search. What action number i is follows from i and the total alone.
package sample

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"actionplane/internal/action"
	"actionplane/internal/store"
	"actionplane/internal/task"
)

// Start is when the first action was made. The rest are spread evenly over Span.
var Start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Whatever the total, the tenant "tiny" has about Few actions, and at least so many wait
// for approval and are UNKNOWN. The rest belong to "acme" and, one in five, to "globex".
const (
	Span = 90 * 24 * time.Hour
	Few  = 40
)

// Order is the id in the arguments of action i, and of no other.
func Order(i int) string { return fmt.Sprintf("ORD-%d", 1000000+i*7) }

// Fill records so many actions, in tasks of ten.
func Fill(s *store.Store, total int) error {
	var writers errgroup.Group
	writers.SetLimit(128) // they share commits
	for first := 0; first < total; first += 10 {
		writers.Go(func() error {
			tasks := map[string]*task.Task{}
			for i := first; i < min(first+10, total); i++ {
				a := call(i, total, first/10%5 == 4)
				if tasks[a.Actor.Tenant] == nil {
					t := &task.Task{ID: action.NewID("task"), State: task.Running, Actor: a.Actor, Purpose: "Answer a customer", CreatedAt: a.CreatedAt}
					if err := s.SaveTask(t, nil); err != nil {
						return err
					}
					tasks[a.Actor.Tenant] = t
				}
				a.TaskID = tasks[a.Actor.Tenant].ID
				if err := live(s, a, i, total); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

var vocabulary = strings.Fields(`the a to of and in was for not my parcel order arrived damaged late customer asks refund please check box wrong size
	colour missing item courier left door twice charged card invoice address changed cancel gift return label printer warranty broken screen battery 包裹 损坏 退款`)

// call is action i, not yet decided. Only shop's tools take a currency, and only ws's a path.
func call(i, total int, globex bool) *action.Action {
	random := rand.New(rand.NewPCG(uint64(i), 1)) //nolint:gosec // it is to repeat
	user := fmt.Sprintf("user%d", random.IntN(200))
	a := &action.Action{
		ID: action.NewID("act"), State: action.Validated, Runtime: "mcp", CreatedAt: Start.Add(Span / time.Duration(total) * time.Duration(i)).Truncate(time.Millisecond),
		Actor:  action.Actor{Name: "support-bot", User: user, Agent: "support-bot", Version: "1.4", Tenant: "acme", Roles: []string{action.RoleAgent}, Credential: "tok_06h5a3k2m9"},
		Traits: action.Traits{Effect: action.Irreversible, Risk: action.RiskMedium}, SideEffect: action.SideEffectNone, Verification: action.Verification{Status: action.NotVerified},
		Decision: action.Decision{Outcome: action.Allow, Rule: "harmless", PolicyVersion: "9f2c41d07be3"},
	}
	if i%(total/Few) == 3 {
		a.Actor.Tenant = "tiny"
	} else if globex {
		a.Actor.Tenant = "globex"
	}
	note := make([]string, 4+random.IntN(8))
	for n := range note {
		note[n] = vocabulary[random.IntN(1+random.IntN(len(vocabulary)))]
	}
	rest := `"currency":"EUR"`
	switch kind := random.IntN(10); {
	case kind < 3:
		a.Capability, a.Effect = "shop.get_order", action.Read
	case kind < 6:
		a.Capability, a.Decision.Rule, a.Resource.ID = "shop.refund", "small-refunds", Order(i)
		rest += fmt.Sprintf(`,"amount":%d.%02d,"reason":%q`, random.IntN(500), 25*random.IntN(4), strings.Join(note, " "))
	case kind < 7:
		a.Capability, a.Decision.Rule = "mail.send", "mail"
		rest = fmt.Sprintf(`"to":"customer%d@example.com","body":%q`, random.IntN(50000), strings.Join(note, " "))
	default:
		a.Capability, a.Actor.Name, a.Actor.Agent = "ws.file_write", "coder", "coder"
		rest = fmt.Sprintf(`"path":"/workspace/src/module%d/file%d.go"`, random.IntN(40), random.IntN(50))
	}
	a.Input = action.NewPayload(fmt.Appendf(nil, `{"order_id":%q,%s}`, Order(i), rest))
	a.Canonical = a.Input.SHA256[:32]
	return a
}

// live takes an action through its records.
func live(s *store.Store, a *action.Action, i, total int) (err error) {
	now := a.CreatedAt
	// step records a change.
	step := func(after time.Duration, change func()) {
		prev := a
		a, now = a.Next(), now.Add(after)
		if change(); err == nil && prev.Revision == 0 {
			_, err = s.Admit(store.Admission{Action: a})
		} else if err == nil {
			err = s.Update(store.Revision{Prev: prev, Next: a})
		}
	}
	open := i % min(total/Few, 500)
	if open == 1 || a.Capability == "shop.refund" && i%7 == 0 {
		step(0, func() {
			a.Decision.Outcome, a.Decision.Rule = action.Ask, "large-refunds"
			a.Approval = &action.Approval{ID: action.NewID("apr"), Status: action.ApprovalPending, Scope: action.ScopeOnce, RequestedAt: now, ExpiresAt: now.AddDate(100, 0, 0)}
			a.To(action.WaitingApproval, now)
		})
		if open == 1 {
			return err
		}
		step(time.Duration(2+i%50)*time.Second, func() {
			vote := action.Vote{Note: action.Note{By: action.Actor{Name: []string{"kim", "lee"}[i%2], Tenant: a.Actor.Tenant}, At: now}}
			a.Approval.Status, a.Approval.Votes, a.Approval.Decided = action.ApprovalApproved, []action.Vote{vote}, &vote.Note
			a.To(action.Authorized, now)
			a.To(action.Running, now)
		})
	} else if open != 2 && a.Actor.Name == "coder" && i%3 == 0 {
		step(0, func() {
			a.Decision.Outcome, a.Decision.Rule = action.Deny, "no-writes"
			a.End(action.Denied, now, action.Error{Class: action.Refused, Code: action.CodeDenied, Message: "Denied by rule no-writes. Nothing ran."})
		})
		return err
	} else {
		run := func() { a.To(action.Authorized, now); a.To(action.Running, now) }
		if a.Effect == action.Read && open != 2 { // a read has one record
			run()
		} else {
			step(0, run)
		}
	}
	step(time.Duration(20+i%97*i%13*9)*time.Millisecond, func() {
		if open == 2 {
			a.End(action.Unknown, now, action.Error{Class: action.NeedsHuman, Code: action.CodeTimeout, Message: "No answer came."})
			return
		}
		a.Output.Payload = action.NewPayload(fmt.Appendf(nil, `{"content":[{"type":"text","text":"Done: %s"}]}`, Order(i)))
		a.To(action.Succeeded, now)
	})
	if err == nil && a.State.Final() {
		s.Collect(a)
	}
	return err
}
