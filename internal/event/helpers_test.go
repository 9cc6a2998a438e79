package event_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/datadir"
	"actionplane/internal/event"
	"actionplane/internal/identity"
	"actionplane/internal/plane"
	"actionplane/internal/provider"
	"actionplane/internal/provider/function"
)

const config = `
version: 1
policy:
  ask_for: []
  rules:
    - {id: all, match: shop.pay, decision: allow}
    - {id: large, match: shop.pay, when: args.amount > 50, decision: ask, reason: It is a lot.}
    - {id: huge, match: shop.pay, when: args.amount > 500, decision: deny}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func who(name, role string) action.Actor {
	return identity.Local(must(identity.Spec{Name: name, Roles: []string{role}}.Actor()))
}

var bot, operator = who("bot", "agent"), identity.Operator()

// rig is a real plane. Its one tool reports progress, and with an amount of 60 gives a large answer.
type rig struct {
	*plane.Plane
	t   testing.TB
	dir string
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	r.open()
	t.Cleanup(func() { must(0, r.Close()) })
	return r
}

func (r *rig) open() {
	r.Plane = must(plane.Open(datadir.Dir(r.dir), slog.New(slog.DiscardHandler)))
	_ = must(r.Load(context.Background(), nil, datadir.Config{Text: []byte(config)}))
	must(0, r.Register(plane.Function{Provider: "shop", Tool: function.Tool{
		Name: "pay", Schema: jsontext.Value(`{"properties":{"amount":{"type":"number"}}}`),
		Run: func(_ context.Context, call provider.Call) (jsontext.Value, error) {
			if string(call.Arguments) == `{"amount":60}` {
				return jsontext.AppendQuote(nil, make([]byte, 20<<10))
			}
			if call.Progress != nil && string(call.Arguments) == `{"amount":1}` {
				call.Progress(provider.Progress{Done: jsontext.Value("1"), Message: "paying"})
				for _, piece := range []string{"key s3cret-", "of-the-shop\n"} {
					call.Progress(provider.Progress{Message: piece})
				}
			}
			return jsontext.Value(`{"paid":true}`), nil
		},
	}}))
	r.Vault.Add("shop", "s3cret-of-the-shop")
	r.Start()
}

func (r *rig) task() string {
	return must(r.NewTask(bot, chain.TaskSpec{Purpose: "Pay", For: "ann"})).ID
}

func (r *rig) pay(taskID, amount string) (a *action.Action) {
	must(0, r.Submit(context.Background(), chain.Request{
		Caller: chain.Caller{Actor: bot, TaskID: taskID}, Capability: "shop.pay", Arguments: jsontext.Value(`{"amount":` + amount + `}`), Wait: chain.Wait{For: time.Minute},
	}, func(answer chain.Answer) error {
		a = answer.Action
		return nil
	}))
	return a
}

func (r *rig) approve(a *action.Action) {
	must(r.Approve(context.Background(), operator, a.ID, chain.Verdict{}))
	must(0, r.Await(context.Background(), chain.Caller{Actor: bot}, a.ID, chain.Wait{For: time.Minute}, func(chain.Answer) error { return nil }))
}

func (r *rig) post(taskID string, drafts ...event.Draft) { must(r.Events.Post(bot, taskID, drafts...)) }

func text(words string) event.Draft { return event.Draft{Kind: event.KindText, Text: words} }

func (r *rig) read(by action.Actor, q event.Query) []event.Event {
	q.Limit = 100000
	return must(r.Events.Page(context.Background(), by, q)).Events
}
