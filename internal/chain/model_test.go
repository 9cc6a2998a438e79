package chain_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/store"
)

// model is what design and docs promise of retries, written as plainly as it can be.
type model struct {
	*rig
	actions []*expected
}

type expected struct {
	id, arguments  string
	keys           []string
	state          action.State
	ran, collected bool
}

// joins returns the action that a call must be answered with, if any.
func (m *model) joins(arguments, key string) (prior *expected, conflict bool) {
	for _, e := range m.actions {
		if slices.Contains(e.keys, key) && e.state != action.Failed {
			return e, e.arguments != arguments
		}
	}
	for _, e := range slices.Backward(m.actions) {
		if e.arguments == arguments && (e.state == action.Denied || key == "" && !e.collected) {
			return e, false
		}
	}
	return nil, false
}

func (m *model) call(t *rapid.T) {
	arguments := rapid.SampledFrom([]string{allowed, asked, denied, lostAnswer}).Draw(t, "arguments")
	key, received := rapid.SampledFrom([]string{"", "", "a", "b"}).Draw(t, "key"), rapid.Bool().Draw(t, "received")
	e, conflict := m.joins(arguments, key)
	answer := m.rig.call(arguments, key, received)
	switch {
	case conflict:
		if answer.Error == nil || answer.Error.Code != action.CodeKeyConflict {
			t.Fatalf("got %s, want a conflict", answer.State)
		}
		return
	case e != nil:
		if answer.ID != e.id || !answer.Replayed {
			t.Fatalf("got %s (%s), want a replay of %+v", answer.ID, answer.State, e)
		}
	case answer.Replayed:
		t.Fatalf("got a replay of %s", answer.ID)
	case arguments == denied:
		m.expect(answer, action.Denied, false, 0)
		return
	default:
		state := map[string]action.State{allowed: action.Succeeded, asked: action.WaitingApproval, lostAnswer: action.Unknown}[arguments]
		e = &expected{id: answer.ID, arguments: arguments, state: state, ran: arguments != asked}
		m.actions = append(m.actions, e)
	}
	if key != "" {
		e.keys = append(e.keys, key)
	}
	if answer.State != e.state {
		t.Fatalf("got %s, want %+v", answer.State, e)
	}
	e.collected = e.collected || received && e.state.Final()
}

// person has somebody do something to any action, which works only from one state.
func (m *model) person(from, to action.State, do func(id string) (any, error)) func(*rapid.T) {
	return func(t *rapid.T) {
		if len(m.actions) == 0 {
			t.Skip()
		}
		e := m.actions[rapid.IntRange(0, len(m.actions)-1).Draw(t, "action")]
		_, err := do(e.id)
		works := e.state == from || e.state == to && to == action.Cancelled // cancelling twice is no fault
		if (err == nil) != works || err != nil && !errors.Is(err, chain.ErrConflict) && !errors.Is(err, store.ErrNotFound) {
			t.Fatalf("%+v: %v", e, err)
		}
		if err == nil {
			e.state, e.ran = to, e.ran || to == action.Succeeded
		}
	}
}

func (m *model) check(t *rapid.T) {
	runs := map[string]int{}
	for _, e := range m.actions {
		if a := m.settled(e.id); a.State != e.state {
			t.Fatalf("got %s, want %+v", a.State, e)
		}
		if e.ran {
			runs[e.arguments]++
		}
	}
	for _, arguments := range []string{allowed, asked, denied, lostAnswer} {
		if got := m.payments(arguments); got != runs[arguments] {
			t.Fatalf("%s was paid %d times, want %d", arguments, got, runs[arguments])
		}
	}
}

func TestAnyHistoryAgreesWithTheModel(t *testing.T) {
	ctx, root := context.Background(), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{rig: newRig(t, must(os.MkdirTemp(root, "")), config)}
		defer func() { must(0, m.Close()) }()
		resolve := func(outcome string) func(string) (any, error) {
			return func(id string) (any, error) { return m.Resolve(person, id, chain.Resolution{Outcome: outcome}) }
		}
		t.Repeat(map[string]func(*rapid.T){
			"call": m.call, "call again": m.call, "and again": m.call,
			"approve":  m.person(action.WaitingApproval, action.Succeeded, func(id string) (any, error) { return m.Approve(ctx, person, id, chain.Verdict{}) }),
			"deny":     m.person(action.WaitingApproval, action.Denied, func(id string) (any, error) { return m.Deny(ctx, person, id, "") }),
			"cancel":   m.person(action.WaitingApproval, action.Cancelled, func(id string) (any, error) { return m.Cancel(person, id, "") }),
			"done":     m.person(action.Unknown, action.Succeeded, resolve(chain.Done)),
			"not done": m.person(action.Unknown, action.Failed, resolve(chain.NotDone)),
			"restart":  func(*rapid.T) { m.restart(0) },
			"":         m.check,
		})
		if report := must(m.Store.Verify(ctx, nil)); !report.OK {
			t.Fatal(report.Damage)
		}
	})
}
