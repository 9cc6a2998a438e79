package test

import (
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestLimitOnRequestSize(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{limits: "request_size: 64KiB"})
		body := func(size int) string { return `{"body":"` + strings.Repeat("x", size) + `"}` }
		bot.Call("shop.send_email", body(63<<10)).Is(succeeded)
		bot.Call("shop.send_email", body(65<<10)).Is(noAction).Says("64 KiB", "limits.request_size", "nothing ran").Response.Is(http.StatusRequestEntityTooLarge)
		h.Contains(t, events(p, "refusal")[0], "limits.request_size")
		shop.Ran("", 1)
	})
}

func TestLimitOnResultSize(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, _, bot := openShop(t, door, settings{limits: "result_size: 64KiB"})
		huge := h.Data(`{"text":"` + strings.Repeat("x", 65<<10) + `"}`)
		shop.Reply("get_order", huge)
		shop.Reply("refund", huge)
		bot.Call("shop.get_order", `{}`).Is(failed).Says("limit")
		bot.Call("shop.refund", refund(10)).Is(unknown).Says("limit")
		bot.Call("shop.send_email", email).Is(succeeded)
	})
}

func TestLimitOnNesting(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		nested := func(levels int) string { return strings.Repeat(`{"a":`, levels) + "1" + strings.Repeat("}", levels) }
		bot.Call("shop.send_email", nested(128)).Is(succeeded)
		refused := bot.Call("shop.send_email", nested(129)).Is(failed).Says("128 levels", "Nothing ran")
		h.Equal(t, "on record", p.Action(refused.ID).Text("state"), failed)
		bot.Call("shop.send_email", nested(100_000)).Is(noAction).Says("nothing ran")
		h.Equal(t, "refusals in the log", len(events(p, "refusal")), 1)
		shop.Ran("", 1)
	})
}

func TestLimitOnRate(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{limits: "rate: 1"})
		var refused h.Outcome
		var passed int
		h.Eventually(t, "a call is past the limit", func() bool {
			if refused = bot.Call("shop.send_email", email, h.Key(strings.Repeat("k", passed+1))); refused.State == succeeded {
				passed++
			}
			return refused.State != succeeded
		})
		hasStatus(t, door, refused.Is(denied).Says("limits.rate", "Nothing ran", "later can help"), http.StatusTooManyRequests)
		shop.Ran("", passed)
		p.Agent(door, "another").Call("shop.get_order", `{}`).Is(succeeded)
		h.Eventually(t, "the refused call passes with its own key", func() bool {
			return bot.Call("shop.send_email", email, h.Key(strings.Repeat("k", passed+1))).State == succeeded
		})
		shop.Ran("send_email", passed+1)
	})
}

func TestLimitOnOpenApprovals(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		_, p, bot := openShop(t, door, settings{limits: "open_approvals: 2"})
		first := bot.Call("shop.refund", refund(101)).Is(waiting)
		bot.Call("shop.refund", refund(102)).Is(waiting)
		hasStatus(t, door, bot.Call("shop.refund", refund(103)).Is(denied).Says("limits.open_approvals", "Nothing ran"), http.StatusTooManyRequests)
		bot.Call("shop.refund", refund(101)).Is(waiting).Replays(first)
		bot.Call("shop.refund", refund(10)).Is(succeeded)
		p.Agent(door, "another").Call("shop.refund", refund(103)).Is(waiting)
		p.Run("deny", first.ApprovalID)
		bot.Call("shop.refund", refund(103)).Is(waiting)
	})
}

func TestLimitOnOpenApprovalsHoldsForCallsThatComeAtOnce(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{limits: "open_approvals: 2"})
	var calls []func() h.Outcome
	for i := range 30 {
		calls = append(calls, bot.Go("shop.refund", refund(100+i)))
	}
	for _, call := range calls {
		call()
	}
	h.Equal(t, "requests in the inbox", len(p.Inbox()), 2)
}

func TestLimitOnValues(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.MCP, settings{})
	list := func(n int) string { return `{"ids":[` + strings.Repeat("0,", n) + `0]}` }
	refused := bot.Call("shop.send_email", list(1_000_000)).Is(failed).Says("values", "Nothing ran")
	kept := p.Action(refused.ID).Get("arguments")
	h.Contains(t, kept, "actionplane/excerpt", "sha256", "0,0,0")
	h.Equal(t, "the record is an excerpt", len(kept) < 16<<10, true)
	bot.Call("shop.send_email", list(100_000)).Is(succeeded)
	shop.Ran("", 1)
}
