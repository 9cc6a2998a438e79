package actionplane_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"actionplane"
)

func open(t testing.TB, data string, tools ...actionplane.Tool) *actionplane.Plane {
	t.Helper()
	p, err := actionplane.Open(t.Context(), actionplane.Options{ConfigText: config, Data: data, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	if err := p.Register(tools...); err != nil {
		t.Fatal(err)
	}
	return p
}

func refund(run func(context.Context, Refund) (any, error)) actionplane.Tool {
	return actionplane.Func("shop.refund", "", actionplane.Irreversible, run)
}

func submit(t testing.TB, p *actionplane.Plane, by actionplane.Identity, arguments any) actionplane.Action {
	t.Helper()
	a, err := p.Submit(context.Background(), actionplane.Request{By: by, Capability: "shop.refund", Arguments: arguments})
	if err != nil {
		t.Error(err)
	}
	return a
}

var bot = actionplane.Agent("bot")

func TestAFunctionsOutcomeIsTheActions(t *testing.T) {
	p := open(t, t.TempDir(), refund(func(ctx context.Context, r Refund) (any, error) {
		switch r.Order {
		case "error":
			return nil, errors.New("no such order")
		case "refused":
			return nil, fmt.Errorf("the order is closed: %w", actionplane.ErrNoEffect)
		case "panic":
			panic("half-way")
		case "unwritable":
			return make(chan int), nil
		}
		return map[string]any{"tenant": actionplane.Tenant(ctx), "cents": r.Cents}, nil
	}))
	acme := actionplane.Identity{Name: "bot", Roles: []string{"agent"}, Tenant: "acme"}
	for _, c := range []struct {
		arguments any
		state     actionplane.State
		effect    string
		says      string
	}{
		{Refund{"a", -9007199254740993}, actionplane.Succeeded, "applied", `{"cents":-9007199254740993,"tenant":"acme"}`},
		{json.RawMessage(`{"order":"b","cents":-1e30}`), actionplane.Failed, "none", "cents"},
		{Refund{"refused", 1}, actionplane.Failed, "none", "closed"},
		{Refund{"error", 1}, actionplane.Failed, "unknown", "no such order"},
		{Refund{"panic", 1}, actionplane.Unknown, "unknown", "half-way"},
		{Refund{"unwritable", 1}, actionplane.Failed, "unknown", "chan"},
		{[]byte(`{"order":"a","cents":"1"}`), actionplane.Failed, "none", "cents"},
		{[]byte(`{"order":"a","cents":1,"Cents":9999}`), actionplane.Failed, "none", "Cents"},
	} {
		a := submit(t, p, acme, c.arguments)
		if said := fmt.Sprint(a.Error, a.Result); a.State != c.state || string(a.SideEffect) != c.effect || !strings.Contains(said, c.says) {
			t.Errorf("%s: got %s, %s: %s", a.Arguments, a.State, a.SideEffect, said)
		}
	}
}

func TestRegisterRefusesAToolThatTheRulesDoNotFit(t *testing.T) {
	p := open(t, t.TempDir())
	type wrong struct {
		Amount int `json:"amount"`
	}
	err := p.Register(actionplane.Func("shop.refund", "", "", func(context.Context, wrong) (bool, error) { return true, nil }))
	if err == nil || !strings.Contains(err.Error(), "config:5") || !strings.Contains(err.Error(), "cents") {
		t.Errorf("got %v", err)
	}
	if a := submit(t, p, bot, wrong{1}); a.State != actionplane.Failed {
		t.Errorf("the refused tool is there: %s", a.State)
	}
}

func TestAnApprovedActionRunsWhenItsFunctionIsBack(t *testing.T) {
	var runs atomic.Int32
	data, tool := t.TempDir(), refund(func(context.Context, Refund) (any, error) { return runs.Add(1), nil })
	p := open(t, data, tool)
	waiting := submit(t, p, bot, Refund{"a", 9900})
	if _, err := actionplane.Open(t.Context(), actionplane.Options{ConfigText: config, Data: data}); err == nil {
		t.Error("one folder was opened twice")
	}
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	p = open(t, data)
	if _, err := p.Approve(t.Context(), bot, waiting.ApprovalID, actionplane.Verdict{}); !errors.Is(err, actionplane.ErrForbidden) {
		t.Errorf("an agent approved: %v", err)
	}
	_, err := p.Approve(t.Context(), actionplane.Approver("person"), waiting.ApprovalID, actionplane.Verdict{})
	if err := errors.Join(err, p.Register(tool)); err != nil {
		t.Fatal(err)
	}
	if done, err := p.Wait(t.Context(), bot, waiting.ID); err != nil || done.State != actionplane.Succeeded || runs.Load() != 1 {
		t.Errorf("got %s after %d runs: %v", done.State, runs.Load(), err)
	}
}

func BenchmarkSubmit(b *testing.B) {
	p := open(b, b.TempDir(), refund(func(context.Context, Refund) (any, error) { return true, nil }))
	var calls atomic.Int64
	b.SetParallelism(16)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			n := calls.Add(1)
			if a := submit(b, p, actionplane.Agent(fmt.Sprint("bot", n%8)), Refund{fmt.Sprint(n), 1}); a.State != actionplane.Succeeded {
				b.Error(a.Error)
			}
		}
	})
}
