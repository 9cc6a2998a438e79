package test

import (
	"net/http"
	"sync/atomic"
	"testing"

	h "actionplane/test/harness"
)

// failingFirst gives an answer to so many calls, and then echoes.
func failingFirst(times int32, answer h.Answer) h.Script {
	var calls atomic.Int32
	return func(call h.Call) h.Answer {
		if calls.Add(1) <= times {
			return answer
		}
		return h.Echo(call)
	}
}

// sentUnder checks that a tool was called so often, each time with one key.
func sentUnder(t *testing.T, shop *h.Provider, tool, key string, times int) {
	t.Helper()
	shop.Ran(tool, times)
	for _, call := range shop.Calls(tool) {
		h.Equal(t, "the key of a call of "+tool, call.Key, key)
	}
}

func TestPromise5CallIsTriedAgainOnlyWhereThatIsSafe(t *testing.T) {
	t.Parallel()
	shop, _, bot := openShop(t, h.REST, settings{capability: declare("shop.refund", "honours_key: true", "clean_errors: true")})
	for _, tool := range []string{"get_order", "refund", "open_ticket", "pay"} {
		shop.Script(tool, failingFirst(2, answerLost))
	}
	h.Equal(t, "retries of a read", bot.Call("shop.get_order", `{}`).Is(succeeded).Body.Text("retries"), "2")
	sentUnder(t, shop, "refund", bot.Call("shop.refund", refund(10), h.Key("mine")).Is(succeeded).ID, 3)
	bot.Call("shop.open_ticket", `{}`).Is(unknown)
	bot.Call("shop.pay", refund(10), h.Key("mine")).Is(unknown)

	shop.Reply("get_customer", answerLost)
	h.Equal(t, "class", bot.Call("shop.get_customer", `{}`).Is(failed).Class, "retryable")
	shop.Ran("get_customer", 3)
	shop.Reply("get_order", h.Failure("no such order"))
	bot.Call("shop.get_order", `{}`).Is(failed)
	shop.Ran("get_order", 4)

	// A clean error speaks for its own try, and not for a lost one before it.
	shop.Script("refund", func(h.Call) h.Answer {
		shop.Reply("refund", h.Failure("that key is in use"))
		return answerLost
	})
	h.Equal(t, "verdict", verdictOf(bot.Call("shop.refund", refund(20)).Body), "FAILED unknown none")
	shop.Ran("open_ticket", 1)
	shop.Ran("pay", 1)
}

func TestPromise5WriteThatWasNeverSentIsTriedAgain(t *testing.T) {
	t.Parallel()
	shop, _, bot := openShop(t, h.REST, settings{})
	bot.Call("shop.get_order", `{}`).Is(succeeded)
	// The provider refuses a session that it has forgotten before it looks at the call.
	shop.Script("refund", failingFirst(2, h.Answer{Status: http.StatusNotFound}))
	h.Equal(t, "the try that ran", bot.Call("shop.refund", refund(10)).Is(succeeded).Data.Text("number"), "4")
}

func TestPromise5LostWriteIsSentAgainUnderItsKeyAfterARestart(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{capability: declare("shop.refund", "honours_key: true") + declare("shop.send_email", "honours_key: true")})
	revoked := p.Agent(h.REST, "revoked")
	shop.Stall("refund")
	shop.Stall("pay")
	shop.Stall("send_email")
	keyed, plain, orphan := begin(bot, "shop.refund", refund(10)), begin(bot, "shop.pay", refund(10)), begin(revoked, "shop.send_email", email)
	shop.Await("", 3)
	p.Run("token", "revoke", "revoked")
	p.Kill()
	shop.Script("refund", h.Echo)
	p.Start()

	p.Await(keyed.ID, succeeded)
	sentUnder(t, shop, "refund", keyed.ID, 2)
	bot.Call("shop.refund", refund(10)).Is(succeeded).Replays(keyed)
	bot.Call("shop.pay", refund(10)).Is(unknown).Replays(plain)
	h.Equal(t, "a revoked caller's write", awaitField(t, p, orphan.ID, "resends", "").Text("state"), unknown)
	shop.Ran("", 4)
}

func TestResultThatBreaksItsOutputSchemaFailsUnlessAVerifierDecides(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	for _, tool := range []string{"get_customer", "open_ticket", "refund"} {
		b.Define(`{"name":"` + tool + `","inputSchema":` + anything + `,"outputSchema":{"type":"object","required":["receipt"]}}`)
	}
	p := h.Start(t, shopConfig(b.HTTP(), settings{capability: checkedRefund("outbound: false")}))
	bot := p.Agent(h.MCP, "bot", "--tenant", "acme")
	for capability, verdict := range map[string]string{"shop.get_customer": "FAILED none none", "shop.open_ticket": "FAILED unknown none"} {
		action := p.Action(bot.Call(capability, `{}`).Is(failed).Says("output schema", "receipt").ID)
		h.Equal(t, capability, verdictOf(action)+" "+action.Text("error.code"), verdict+" invalid_output")
	}
	b.Reply("get_customer", h.Answer{Result: `{"content":[]}`})
	bot.Call("shop.get_customer", `{}`).Is(failed).Says("no structuredContent")
	b.Reply("get_customer", h.Failure("no such customer"))
	bot.Call("shop.get_customer", `{}`).Is(failed).Says("no such customer")
	b.Reply("get_customer", h.Data(`{"receipt":1}`))
	bot.Call("shop.get_customer", `{}`).Is(succeeded)
	bot.Call("shop.refund", refund(10)).Is(succeeded)
	b.Ran("open_ticket", 1)
}
