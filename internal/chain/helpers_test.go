package chain_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/datadir"
	"actionplane/internal/identity"
	"actionplane/internal/plane"
	"actionplane/internal/provider"
	"actionplane/internal/provider/function"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

const config = `
version: 1
policy:
  rules:
    - {id: small, match: shop.pay, when: args.amount <= 50, decision: allow, waive: [irreversible]}
    - {id: large, match: shop.pay, when: args.amount > 50, decision: ask}
    - {id: huge, match: shop.pay, when: args.amount > 500, decision: deny}
`

var (
	agent  = identity.LocalAgent()
	person = identity.Operator()
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a real plane with no door, so that it can run on a test's clock.
type rig struct {
	*plane.Plane
	t      rapid.TB
	dir    string
	config string

	mu sync.Mutex
	// paid counts the payments that the shop has made, by their arguments.
	paid map[string]int
}

func newRig(t rapid.TB, dir, config string) *rig {
	r := &rig{t: t, dir: dir, config: config, paid: map[string]int{}}
	r.open()
	return r
}

func (r *rig) open() {
	r.Plane = must(plane.Open(datadir.Dir(r.dir), slog.New(slog.DiscardHandler)))
	_ = must(r.Load(context.Background(), nil, datadir.Config{Text: []byte(r.config)}))
	schema := jsontext.Value(`{"properties":{"amount":{"type":"number"},"fault":{"type":"string"}}}`)
	must(0, r.Register(plane.Function{Provider: "shop", Tool: function.Tool{Name: "pay", Schema: schema, Run: r.pay}}))
	r.Start()
}

// restart stops the plane for a while.
func (r *rig) restart(after time.Duration) {
	must(0, r.Close())
	time.Sleep(after)
	r.open()
}

func (r *rig) pay(_ context.Context, call provider.Call) (jsontext.Value, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paid[string(call.Arguments)]++
	if string(call.Arguments) == lostAnswer {
		panic("the answer is lost")
	}
	return jsontext.Value("{}"), nil
}

func (r *rig) payments(arguments string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.paid[arguments]
}

const (
	allowed    = `{"amount":10}`
	asked      = `{"amount":100}`
	denied     = `{"amount":1000}`
	lostAnswer = `{"amount":10,"fault":"lost"}`
)

var errHungUp = errors.New("the caller has hung up")

// call makes a call whose answer reaches the caller or does not.
func (r *rig) call(arguments, key string, received bool) (answer chain.Answer) {
	err := r.Submit(context.Background(), chain.Request{
		Caller: chain.Caller{Actor: agent}, Capability: "shop.pay", Arguments: jsontext.Value(arguments), Key: key, Wait: chain.Wait{For: time.Minute},
	}, func(got chain.Answer) error {
		if answer = got; !received {
			return errHungUp
		}
		return nil
	})
	if err != nil && !errors.Is(err, errHungUp) {
		r.t.Fatal(err)
	}
	return answer
}

func (r *rig) expect(answer chain.Answer, state action.State, replayed bool, payments int) {
	r.t.Helper()
	if got := r.payments(string(answer.Input.Data)); answer.State != state || answer.Replayed != replayed || got != payments {
		r.t.Fatalf("got %s, replayed %t, after %d payments; want %s, %t, %d (%+v)", answer.State, answer.Replayed, got, state, replayed, payments, answer.Error)
	}
}

// settled waits until an action is neither about to run nor running.
func (r *rig) settled(id string) (a *action.Action) {
	must(0, r.Await(context.Background(), chain.Caller{Actor: person}, id, chain.Wait{For: time.Minute}, func(answer chain.Answer) error {
		a = answer.Action
		return nil
	}))
	return a
}
