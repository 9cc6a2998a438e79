package test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	h "actionplane/test/harness"
)

func dailyCap(limit int) string {
	return fmt.Sprintf("{id: daily, match: [shop.refund, shop.pay], sum: args.amount, limit: %d, window: 24h}", limit)
}

// resetTime is when a denial says that its budget has room again.
func resetTime(t *testing.T, refused h.Outcome) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, regexp.MustCompile(`\d{4}-\S+Z`).FindString(refused.Says("resets").Text))
	h.Must(t, err)
	return at
}

func TestE5OfTenConcurrentRefundsExactlyFiveFitTheCap(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund(), budgets: dailyCap(200)})
		began := time.Now()
		var calls []func() h.Outcome
		for i := range 10 {
			calls = append(calls, bot.Go("shop.refund", refundOf(fmt.Sprint("O-", i%3), 40), h.Key(fmt.Sprint(i))))
		}
		states := map[string]int{}
		for _, call := range calls {
			o := call()
			if states[o.State]++; o.State == denied {
				h.Equal(t, "class", o.Class, "retryable")
				h.Equal(t, "hours until it resets", resetTime(t, o.Says("daily", "Nothing ran")).Sub(began).Round(time.Hour), 24*time.Hour)
			}
		}
		h.Equal(t, "outcomes", h.Encode(states), `{"DENIED":5,"SUCCEEDED":5}`)
		b.Ran("refund", 5)

		p.Restart()
		bot.Call("shop.pay", refund(1)).Is(denied).Says("200 of the budget's 200")
		p.Agent(door, "colleague", "--tenant", "acme").Call("shop.pay", refund(1)).Is(denied)
		p.Agent(door, "bot", "--tenant", "globex").Call("shop.pay", refund(1)).Is(succeeded)
	})
}

func TestE5OnlyProofOfNoEffectGivesAShareBack(t *testing.T) {
	t.Parallel()
	more := settings{pay: "clean_errors: true", budgets: dailyCap(100)}
	b, p, bot := openBooks(t, h.REST, more)
	room := func(when string, want int) {
		t.Helper()
		for amount, fits := range map[int]bool{want: true, want + 1: false} {
			if amount > 0 {
				dry := bot.Post("/v1/dry-runs", `{"capability":"shop.refund","arguments":`+refund(amount)+`}`).Is(http.StatusOK)
				h.Equal(t, fmt.Sprint(amount, " fits ", when), dry.Get("error") == "", fits)
			}
		}
	}
	asked := bot.Call("shop.refund", refund(70)).Is(waiting)
	room("while a request waits", 30)
	p.Run("deny", asked.ApprovalID, "--reason", "No.")
	room("after a denial", 100)
	bot.Post("/v1/actions/"+bot.Call("shop.refund", refund(71)).Is(waiting).ID+"/cancel", "").Is(http.StatusOK)
	room("after a cancel", 100)

	b.Reply("pay", h.Failure("declined"))
	bot.Call("shop.pay", refund(40)).Is(failed)
	room("after a clean error", 100)
	b.Reply("refund", h.Failure("oops"))
	bot.Call("shop.refund", refund(10)).Is(failed)
	room("after an error that may have had an effect", 90)

	b.Reply("refund", answerLost)
	first, second := bot.Call("shop.refund", refund(20)).Is(unknown), bot.Call("shop.refund", refund(30)).Is(unknown)
	p.Restart()
	room("while two are UNKNOWN", 40)
	p.Run("resolve", first.ID, "--done")
	p.Run("resolve", second.ID, "--not-done")
	room("once they are settled", 70)

	more.approvals = "hold: 10ms, ttl: 200ms"
	p.Reload(shopConfig(b.HTTP(), more))
	p.Await(bot.Call("shop.refund", refund(60)).ID, expired)
	room("after an expiry", 70)
}

func TestE5RateLimitCountsEachAgentsCallsAndItsWindowRolls(t *testing.T) {
	t.Parallel()
	more := settings{budgets: "{id: mail-rate, match: shop.send_email, limit: 2, per: agent, window: 1h}"}
	shop, p, bot := openShop(t, h.MCP, more)
	for range 2 {
		bot.Call("shop.send_email", email).Is(succeeded)
	}
	bot.Call("shop.send_email", email).Is(denied).Says("mail-rate")
	p.Agent(h.MCP, "colleague").Call("shop.send_email", email).Is(succeeded)
	shop.Ran("send_email", 3)

	more.budgets = "{id: short, match: shop.send_email, limit: 1, window: 1s}"
	p.Reload(shopConfig(shop.HTTP(), more))
	var refused h.Outcome
	h.Eventually(t, "a mail is refused", func() bool {
		refused = bot.Call("shop.send_email", email)
		return refused.State == denied
	})
	time.Sleep(time.Until(resetTime(t, refused)))
	bot.Call("shop.send_email", email).Is(succeeded)
}

func TestE9RepeatOfTheRefundThatUsedUpTheBudgetGetsItsSuccess(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund(), budgets: dailyCap(80)})
		keyed := bot.Call("shop.refund", refund(40), h.Key("k")).Is(succeeded)
		slow, release := heldUntil(t, b.book)
		b.on("refund", "B-2", slow)
		unheard := begin(bot.Connect(h.REST), "shop.refund", refundOf("B-2", 40)).Is(running)
		release()
		p.Await(unheard.ID, succeeded)

		bot.Call("shop.refund", refund(40), h.Key("k")).Is(succeeded).Replays(keyed)
		bot.Call("shop.refund", refundOf("B-2", 40)).Is(succeeded).Replays(unheard)
		bot.Call("shop.refund", refundOf("B-2", 40)).Is(denied).Says("daily")
		b.Ran("refund", 2)
	})
}
