package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	h "actionplane/test/harness"
)

func TestPromise5BusinessKeyHoldsForEveryCallerUntilReleased(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		paid := bot.Call("shop.pay", refund(10)).Is(succeeded)
		bot.Call("shop.pay", refund(10)).Is(succeeded).Replays(paid)
		bot.Call("shop.pay", refund(10), h.Key("fresh")).Is(succeeded).Replays(paid)
		p.Agent(door, "colleague").Call("shop.pay", refund(10)).Is(succeeded).Replays(paid)
		hasStatus(t, door, bot.Call("shop.pay", refund(20)).Is(failed).Says("business key", paid.ID), http.StatusConflict)
		shop.Ran("pay", 1)

		p.Run("resolve", paid.ID, "--release")
		again := bot.Call("shop.pay", refund(20)).Is(succeeded).Follows(paid)
		bot.Call("shop.pay", refund(20)).Is(succeeded).Replays(again)
		shop.Ran("pay", 2)
	})
}

func TestPromise5BusinessKeyIsFreedOnlyByProofOfNoEffect(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		for i, c := range []struct {
			answer h.Answer
			state  string
		}{{h.Answer{Status: http.StatusBadGateway}, unknown}, {h.Failure("The bank timed out."), failed}} {
			payment := fmt.Sprintf(`{"order_id":"B-%d","amount":10}`, i)
			shop.Reply("pay", c.answer)
			doubtful := bot.Call("shop.pay", payment).Is(c.state)
			shop.Script("pay", h.Echo)
			bot.Call("shop.pay", payment, h.Key("another try")).Is(c.state).Replays(doubtful)
			if c.state == unknown {
				h.Contains(t, p.Exits(1, "resolve", doubtful.ID, "--release"), "settled")
			}
			shop.Ran("pay", 2*i+1)

			h.Equal(t, "side effect", p.JSON("resolve", doubtful.ID, "--not-done").Text("side_effect"), "none")
			p.Exits(1, "resolve", doubtful.ID, "--done")
			next := bot.Call("shop.pay", payment)
			if next.Replayed { // the caller is first told how its call ended
				next.Is(failed).Says("no effect", "safe to try again")
				next = bot.Call("shop.pay", payment)
			}
			next.Is(succeeded).Follows(doubtful)
			shop.Ran("pay", 2*i+2)
		}
	})
}

func TestPromise5CleanErrorFreesTheBusinessKey(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{capability: "shop.pa*: {clean_errors: true}"})
		shop.Reply("pay", h.Failure("The card has expired."))
		refused := bot.Call("shop.pay", refund(10)).Is(failed).Says("The card has expired.")
		h.Equal(t, "side effect", p.Action(refused.ID).Text("side_effect"), "none")
		shop.Script("pay", h.Echo)
		bot.Call("shop.pay", refund(10)).Is(succeeded).Follows(refused)
	})
}

func TestPromise5LostAnswerIsUnknownAndNeverResent(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		// Not even a provider whose own errors are clean can vouch for these.
		shop, _, bot := openShop(t, door, settings{capability: "shop.refund: {clean_errors: true}"})
		for i, answer := range []h.Answer{
			{Status: http.StatusBadGateway}, {Status: http.StatusGatewayTimeout}, {Status: http.StatusOK, Result: "<html>"},
			{Result: `{"content":[],"isError":true,"isError":false}`}, {Result: "{\"content\":[{\"type\":\"text\",\"text\":\"\xff\"}]}"},
		} {
			shop.Reply("refund", answer)
			lost := bot.Call("shop.refund", refund(i+1)).Is(unknown)
			h.Equal(t, "class", lost.Class, "needs_human")
			bot.Call("shop.refund", refund(i+1)).Is(unknown).Replays(lost)
			shop.Ran("refund", i+1)
		}
		// A read has no effect to be in doubt about.
		shop.Reply("get_order", h.Answer{Status: http.StatusBadGateway})
		h.Equal(t, "class of a lost read", bot.Call("shop.get_order", `{}`).Is(failed).Class, "retryable")
	})
}

func TestPromise5TimeoutIsUnknownUntilALateAnswerSettlesIt(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{capability: "shop.refund: {timeout: 1s}"})
		release := shop.Stall("refund")
		lost := bot.Call("shop.refund", refund(10)).Is(unknown).Says("timeout")
		bot.Call("shop.refund", refund(10)).Is(unknown).Replays(lost)
		release()
		h.Equal(t, "side effect", p.Await(lost.ID, succeeded).Text("side_effect"), "applied")
		h.Equal(t, "result", bot.Call("shop.refund", refund(10)).Is(succeeded).Replays(lost).Data.Text("arguments.amount"), "10")
		shop.Ran("refund", 1)
	})
}

func TestPromise5ReplayIgnoresRulesButNotTheCredential(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		paid := bot.Call("shop.refund", refund(10), h.Key("k")).Is(succeeded)
		p.Reload(shopConfig(shop.HTTP(), settings{rule: "{id: stop, match: shop.refund, decision: deny}"}))
		bot.Call("shop.refund", refund(10), h.Key("k")).Is(succeeded).Replays(paid)
		bot.Call("shop.refund", refund(10), h.Key("other")).Is(denied)
		p.Run("token", "revoke", "bot")
		bot.Call("shop.refund", refund(10), h.Key("k")).Is(noAction).Response.Is(http.StatusUnauthorized)
		// A key belongs to the actor, whose next token finds it again.
		p.Agent(door, "bot").Call("shop.refund", refund(10), h.Key("k")).Is(succeeded).Replays(paid)
		shop.Ran("refund", 1)
	})
}

func TestPromise5ReplayOutlivesItsTool(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		paid := bot.Call("shop.refund", refund(10), h.Key("k")).Is(succeeded)
		shop.Reply("send_email", h.Answer{Status: http.StatusBadGateway})
		lost := bot.Call("shop.send_email", email).Is(unknown)
		// "Nothing ran" would send the agent to do the same thing another way.
		p.Reload("version: 1")
		bot.Call("shop.refund", refund(10), h.Key("k")).Is(succeeded).Replays(paid)
		bot.Call("shop.send_email", email).Is(unknown).Replays(lost)
		bot.Call("shop.refund", refund(10)).Is(failed).Says("no tool")
	})
}

func TestPromise5WritesToOneObjectRunOneAtATime(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{capability: "shop.*: {resource: {id: args.order_id}}"})
		var inside, overlaps atomic.Int32
		gate := make(chan struct{})
		for _, tool := range []string{"refund", "open_ticket"} {
			shop.Script(tool, func(call h.Call) h.Answer {
				if call.Arguments.Text("order_id") == "A-1" {
					overlaps.Add(inside.Add(1) - 1)
					defer inside.Add(-1)
					select {
					case <-gate:
					case <-t.Context().Done():
					}
				}
				return h.Echo(call)
			})
		}
		var writes []func() h.Outcome
		for i := range 4 {
			writes = append(writes, bot.Go("shop.refund", refund(i+1)), bot.Go("shop.open_ticket", refund(i+1)))
		}
		h.Eventually(t, "all are admitted", func() bool { return len(p.Actions()) == 8 && inside.Load() > 0 })
		// Another object, and a read of this one, do not wait.
		bot.Call("shop.refund", `{"order_id":"B-2","amount":1}`).Is(succeeded)
		bot.Call("shop.get_order", `{"order_id":"A-1"}`).Is(succeeded)
		shop.Ran("", 3)
		close(gate)
		for _, write := range writes {
			write().Is(succeeded)
		}
		h.Equal(t, "overlaps", overlaps.Load(), 0)
		shop.Ran("", 10)
	})
}

func TestPromise5ShutdownLetsAWriteInFlightFinish(t *testing.T) {
	needUnix(t)
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	announcement := filepath.Join(p.Data(), "server.json")
	shop.Script("refund", func(call h.Call) h.Answer {
		// A server that is stopping first withdraws its address.
		for _, err := os.Stat(announcement); err == nil && t.Context().Err() == nil; _, err = os.Stat(announcement) {
			time.Sleep(10 * time.Millisecond)
		}
		return h.Echo(call)
	})
	inFlight := bot.Go("shop.refund", refund(10))
	shop.Await("refund", 1)
	p.Stop()
	h.Equal(t, "on record", p.JSON("actions", inFlight().Is(succeeded).ID).Text("state"), succeeded)
}

func TestPromise5KeyThatJoinedAnActionStillNamesIt(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		paid := bot.Call("shop.pay", refund(10)).Is(succeeded)
		bot.Call("shop.pay", refund(10), h.Key("k")).Is(succeeded).Replays(paid)
		p.Run("resolve", paid.ID, "--release")
		bot.Call("shop.pay", refund(10), h.Key("k")).Is(succeeded).Replays(paid)
		shop.Ran("pay", 1)
	})
}
