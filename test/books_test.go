package test

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	h "actionplane/test/harness"
)

// Parts of a declaration, for a tool that changes the books.
const (
	byOrder   = "resource: {id: args.order_id, tenant: preview.tenant}"
	previewed = "preview: {call: shop.get_order, args: {order_id: args.order_id}, version: preview.version}"
	addsUp    = "observed.refunded == preview.refunded + args.amount"
	// isListed needs no preview.
	isListed = "args.note in observed.notes"
)

// verifiedBy declares a verifier that reads the order for so long.
func verifiedBy(expect, within string) string {
	return fmt.Sprintf("verify: {call: shop.get_order, args: {order_id: args.order_id}, expect: %q, within: %s}", expect, within)
}

// declare returns entries under capabilities, which can be joined with +.
func declare(capability string, parts ...string) string {
	return capability + ": {" + strings.Join(parts, ", ") + "}\n  "
}

// checkedRefund declares a refund with a preview and a verifier that waits little.
func checkedRefund(more ...string) string {
	return declare("shop.refund", append(more, byOrder, previewed, verifiedBy(addsUp, "100ms"))...)
}

// refundOf returns the arguments of a refund of one order.
func refundOf(order string, amount int) string {
	return fmt.Sprintf(`{"order_id":%q,"amount":%d}`, order, amount)
}

// bookedOrder is what get_order shows. An order is acme's until it is changed.
type bookedOrder struct {
	Tenant   string   `json:"tenant"`
	Refunded int      `json:"refunded"`
	Version  int      `json:"version"`
	Notes    []string `json:"notes"`
}

// books is the shop with orders that its tools really change.
type books struct {
	*h.Provider
	mu      sync.Mutex
	orders  map[string]bookedOrder
	scripts map[string]h.Script // by tool and order
}

func newBooks(t *testing.T) *books {
	b := &books{Provider: newShop(t), orders: map[string]bookedOrder{}, scripts: map[string]h.Script{}}
	b.Define(h.Tool("take_back", refundSchema))
	for tool, usual := range map[string]h.Script{"get_order": b.show, "refund": b.book, "pay": b.book, "take_back": b.takeBack} {
		b.Script(tool, func(call h.Call) h.Answer {
			b.mu.Lock()
			script := b.scripts[tool+" "+call.Arguments.Text("order_id")]
			b.mu.Unlock()
			if script == nil {
				script = usual
			}
			return script(call)
		})
	}
	return b
}

// openBooks starts the books behind a plane, and connects an agent of acme.
func openBooks(t *testing.T, door h.Door, more settings) (*books, *h.Plane, *h.Agent) {
	t.Helper()
	b := newBooks(t)
	p := h.Start(t, shopConfig(b.HTTP(), more))
	return b, p, p.Agent(door, "bot", "--tenant", "acme")
}

// on says how a tool treats one order from now on; with nil, as it should.
func (b *books) on(tool, order string, script h.Script) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts[tool+" "+order] = script
}

func (b *books) order(id string) bookedOrder {
	b.mu.Lock()
	defer b.mu.Unlock()
	o := b.orders[id]
	o.Tenant = cmp.Or(o.Tenant, "acme")
	return o
}

func (b *books) change(id string, change func(*bookedOrder)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	o := b.orders[id]
	change(&o)
	o.Version++
	b.orders[id] = o
}

func (b *books) show(call h.Call) h.Answer {
	return h.Data(h.Encode(b.order(call.Arguments.Text("order_id"))))
}

func (b *books) book(call h.Call) h.Answer     { return b.add(call, amountOf(call)) }
func (b *books) takeBack(call h.Call) h.Answer { return b.add(call, -amountOf(call)) }

// overpay books one more than it was told to, and says that all is well.
func (b *books) overpay(call h.Call) h.Answer { return b.add(call, amountOf(call)+1) }

func (b *books) add(call h.Call, amount int) h.Answer {
	b.change(call.Arguments.Text("order_id"), func(o *bookedOrder) {
		o.Refunded, o.Notes = o.Refunded+amount, append(o.Notes, call.Arguments.Text("note"))
	})
	return h.Echo(call)
}

func amountOf(call h.Call) int {
	amount, _ := strconv.Atoi(call.Arguments.Text("amount"))
	return amount
}

// timesFor counts a tool's calls for one order.
func (b *books) timesFor(tool, order string) (times int) {
	for _, call := range b.Calls(tool) {
		if call.Arguments.Text("order_id") == order {
			times++
		}
	}
	return times
}

// answerLost is a gateway's answer, which says nothing of what was done.
var answerLost = h.Answer{Status: http.StatusBadGateway}

// answering does what a script does, and gives another answer.
func answering(answer h.Answer, script h.Script) h.Script {
	return func(call h.Call) h.Answer {
		script(call)
		return answer
	}
}

// heldUntil returns a script that waits for release, or the end of the test.
func heldUntil(t *testing.T, script h.Script) (held h.Script, release func()) {
	released := make(chan struct{})
	return func(call h.Call) h.Answer {
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return script(call)
	}, sync.OnceFunc(func() { close(released) })
}

// verdictOf is an action's state, side effect and verification status.
func verdictOf(action h.JSON) string {
	return action.Text("state") + " " + action.Text("side_effect") + " " + action.Text("verification.status")
}

// awaitField returns an action once a field of it has a value.
func awaitField(t *testing.T, p *h.Plane, id, path, value string) (action h.JSON) {
	t.Helper()
	h.Eventually(t, fmt.Sprintf("%s of %s is %q", path, id, value), func() bool {
		action = p.Action(id)
		return action.Text(path) == value
	})
	return action
}

// awaitVerdict returns an action once its verifier has had the last word.
func awaitVerdict(t *testing.T, p *h.Plane, id string) h.JSON {
	t.Helper()
	return awaitField(t, p, id, "verification.pending", "")
}

// unsettledIDs are the actions in the inbox that are UNKNOWN or escalated.
func unsettledIDs(p *h.Plane) string {
	return strings.Join(p.Admin().Get("/v1/approvals").Is(http.StatusOK).Column("unsettled", "id"), " ")
}

// begin makes a REST call, and does not wait for its end.
func begin(bot *h.Agent, capability, arguments string) h.Outcome {
	return bot.Call(capability, arguments, h.Wait("0s"))
}
