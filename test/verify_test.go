package test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "actionplane/test/harness"
)

func TestE4OKThatChangesNothingFailsVerification(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund()})
		h.Equal(t, "an honest refund", verdictOf(p.Action(bot.Call("shop.refund", refund(5)).Is(succeeded).ID)), "SUCCEEDED applied passed")
		h.Equal(t, "a tool with no verifier", verdictOf(p.Action(bot.Call("shop.pay", refund(5)).Is(succeeded).ID)), "SUCCEEDED applied none")

		b.on("refund", "A-1", h.Echo)
		hollow := bot.Call("shop.refund", refund(10), h.Key("k")).Is(failed).Says("Verification failed", "has not changed", "Do not repeat it")
		hasStatus(t, door, hollow, http.StatusFailedDependency)
		h.Equal(t, "class", hollow.Class, "needs_human")
		h.Equal(t, "verdict", verdictOf(p.Action(hollow.ID)), "FAILED none failed")
		bot.Call("shop.refund", refund(10), h.Key("k")).Is(failed).Replays(hollow)
		b.Ran("refund", 2)

		h.Contains(t, p.Run("approvals"), "actionplane resolve "+hollow.ID)
		bot.Post("/v1/actions/"+hollow.ID+"/resolve", "{}").Is(http.StatusForbidden)
		p.Run("resolve", hollow.ID, "--reason", "Paid by hand.")
		h.Equal(t, "the inbox", unsettledIDs(p), "")
		h.Equal(t, "verdict after resolve", verdictOf(p.Action(hollow.ID)), "FAILED none failed")
	})
}

func TestPromise6EveryAnswerAndReadingHasItsDocumentedOutcome(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund("settle_after: 200ms")})
	oops := h.Failure("oops")
	rows := map[string]struct {
		script         h.Script
		verdict, class string
		inInbox        bool
	}{
		"ok-agrees":       {b.book, "SUCCEEDED applied passed", "", false},
		"ok-unchanged":    {h.Echo, "FAILED none failed", "needs_human", true},
		"ok-otherwise":    {b.overpay, "FAILED partial failed", "needs_human", true},
		"error-agrees":    {answering(oops, b.book), "FAILED applied passed", "needs_human", true},
		"error-unchanged": {answering(oops, h.Echo), "FAILED none failed", "fix_arguments", false},
		"error-otherwise": {answering(oops, b.overpay), "FAILED unknown failed", "needs_human", true},
		"lost-agrees":     {answering(answerLost, b.book), "SUCCEEDED applied passed", "", false},
		"lost-unchanged":  {answering(answerLost, h.Echo), "FAILED none failed", "retryable", false},
		"lost-otherwise":  {answering(answerLost, b.overpay), "FAILED unknown failed", "needs_human", true},
		"proves-nothing": {func(call h.Call) h.Answer {
			b.on("get_order", "proves-nothing", answering(h.Data(`{"moved":true}`), h.Echo))
			return b.book(call)
		}, "UNKNOWN unknown inconclusive", "needs_human", true},
	}
	calls := map[string]func() h.Outcome{}
	for order, row := range rows {
		b.on("refund", order, row.script)
		calls[order] = bot.Go("shop.refund", refundOf(order, 10))
	}
	for order, row := range rows {
		action := awaitVerdict(t, p, calls[order]().ID)
		h.Equal(t, order, verdictOf(action), row.verdict)
		h.Equal(t, "class of "+order, action.Text("error.class"), row.class)
		h.Equal(t, order+" is in the inbox", strings.Contains(unsettledIDs(p), action.Text("id")), row.inInbox)
		h.Equal(t, "sends of "+order, b.timesFor("refund", order), 1)
	}
}

func TestPromise6UnreadableSystemIsReadAgainUntilItAnswers(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund()})
		b.on("refund", "A-1", func(call h.Call) h.Answer {
			b.on("get_order", "A-1", answering(h.Failure("the database is down"), h.Echo))
			return b.book(call)
		})
		told := bot.Call("shop.refund", refund(10)).Is(unknown).Says("cannot be read")
		h.Equal(t, "verdict", verdictOf(p.Action(told.ID)), "UNKNOWN unknown inconclusive")
		p.Restart()
		b.on("get_order", "A-1", nil)
		h.Equal(t, "verdict", verdictOf(p.Await(told.ID, succeeded)), "SUCCEEDED applied passed")
		h.Equal(t, "result", bot.Call("shop.refund", refund(10)).Is(succeeded).Replays(told).Data.Get("arguments"), h.JSON(refund(10)))
		b.Ran("refund", 1)
	})
}

func TestPromise6LaggingSystemIsReadUntilItAgrees(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.MCP, settings{capability: declare("shop.refund", previewed, verifiedBy(addsUp, "1m"))})
	b.on("refund", "A-1", h.Echo)
	outcome := bot.Go("shop.refund", refund(10))
	b.Await("get_order", 4)
	b.book(b.Calls("refund")[0])
	h.Equal(t, "verdict", verdictOf(p.Action(outcome().Is(succeeded).ID)), "SUCCEEDED applied passed")
	b.Ran("refund", 1)
}

func TestPromise6WhatHeldBeforeALostCallIsNotCreditedToIt(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: declare("shop.refund", verifiedBy("observed.closed", "50ms"), "settle_after: 50ms")})
	for order, c := range map[string]struct {
		clock   int
		answer  h.Answer
		verdict string
	}{
		"lost":             {0, answerLost, "UNKNOWN unknown inconclusive"},
		"lost-with-clock":  {1, answerLost, "UNKNOWN unknown inconclusive"},
		"error":            {0, h.Failure("closed already"), "FAILED none failed"},
		"error-with-clock": {1, h.Failure("closed already"), "UNKNOWN unknown inconclusive"},
		"ok-with-clock":    {1, h.Data("{}"), "SUCCEEDED applied passed"},
	} {
		b.on("get_order", order, func(call h.Call) h.Answer {
			return h.Data(fmt.Sprintf(`{"closed":true,"read_at":%d}`, c.clock*call.Number))
		})
		b.on("refund", order, answering(c.answer, h.Echo))
		h.Equal(t, order, verdictOf(awaitVerdict(t, p, bot.Call("shop.refund", refundOf(order, 10)).ID)), c.verdict)
	}
}

func TestPromise6VerifierFindsWhatACallCreates(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: declare("shop.refund", verifiedBy("observed.refunded == args.amount", "50ms, absent: no such order")),
		pay: "settle_after: 50ms, verify: {call: shop.get_order, args: {order_id: result.arguments.order_id}, within: 50ms, " +
			"expect: observed.refunded == args.amount, no_effect: observed.refunded == 0}"})
	for _, order := range []string{"made", "not-made"} {
		b.on("get_order", order, answering(h.Failure("no such order"), h.Echo))
	}
	b.on("refund", "made", func(call h.Call) h.Answer {
		b.on("get_order", "made", nil)
		return b.book(call)
	})
	b.on("pay", "hollow", h.Echo)
	b.on("pay", "lost", answering(answerLost, h.Echo))
	for _, c := range [][3]string{
		{"shop.refund", "made", "SUCCEEDED applied passed"}, {"shop.refund", "not-made", "FAILED none failed"},
		{"shop.pay", "paid", "SUCCEEDED applied passed"}, {"shop.pay", "hollow", "FAILED none failed"}, {"shop.pay", "lost", "UNKNOWN unknown inconclusive"},
	} {
		h.Equal(t, c[1], verdictOf(awaitVerdict(t, p, bot.Call(c[0], refundOf(c[1], 10)).ID)), c[2])
	}
}

func TestPromise6ConcurrentWritesAreEachVerifiedOnTheirOwnEffect(t *testing.T) {
	t.Parallel()
	b, _, bot := openBooks(t, h.REST, settings{capability: checkedRefund()})
	var inside atomic.Int32
	b.on("refund", "A-1", func(call h.Call) h.Answer {
		defer inside.Add(-1)
		h.Equal(t, "refunds at once", inside.Add(1), 1)
		if strings.HasPrefix(call.Arguments.Text("note"), "hollow") {
			return h.Echo(call)
		}
		return b.book(call)
	})
	var honest, hollow []func() h.Outcome
	for i := range 20 {
		call := func(kind string) func() h.Outcome {
			return bot.Go("shop.refund", fmt.Sprintf(`{"order_id":"A-1","amount":10,"note":"%s %d"}`, kind, i), h.Wait("1m"))
		}
		if honest = append(honest, call("honest")); i%5 == 0 {
			hollow = append(hollow, call("hollow"))
		}
	}
	for _, outcome := range honest {
		outcome().Is(succeeded)
	}
	for _, outcome := range hollow {
		h.Equal(t, "a hollow refund", verdictOf(outcome().Body), "FAILED none failed")
	}
	h.Equal(t, "refunded", b.order("A-1").Refunded, 200)
}

func TestPromise6LostWriteIsNeverCreditedWithALaterOnesEffect(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund("settle_after: 1h")})
	b.on("refund", "A-1", answering(answerLost, h.Echo))
	lost := bot.Call("shop.refund", refund(10), h.Key("first")).Is(unknown)
	b.on("refund", "A-1", nil)
	later := bot.Call("shop.refund", refund(10), h.Key("second"), h.Wait("0s")).Is(authorized)
	p.Restart()
	bot.Call("shop.refund", refundOf("B-2", 10)).Is(succeeded)
	reads := b.timesFor("get_order", "A-1")
	h.Eventually(t, "the verifier has read on", func() bool { return b.timesFor("get_order", "A-1") > reads+2 })
	h.Equal(t, "before settle_after", verdictOf(p.Action(lost.ID)), "UNKNOWN unknown inconclusive")
	h.Equal(t, "the later write", p.Action(later.ID).Text("state"), authorized)

	p.Run("resolve", lost.ID, "--not-done")
	p.Await(later.ID, succeeded)
	h.Equal(t, "side effect of the lost write", p.Action(lost.ID).Text("side_effect"), "none")
	h.Equal(t, "refunded", b.order("A-1").Refunded, 10)
}

func TestPromise5VerifierSettlesWhatACrashLeftUnknown(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund("settle_after: 1s")})
	stall, _ := heldUntil(t, h.Echo)
	b.on("refund", "done", func(call h.Call) h.Answer { b.book(call); return stall(call) })
	b.on("refund", "dropped", stall)
	done, dropped := begin(bot, "shop.refund", refundOf("done", 10)), begin(bot, "shop.refund", refundOf("dropped", 10))
	b.Await("refund", 2)
	p.Kill()
	killed := time.Now()
	p.Start()

	h.Equal(t, "verdict", verdictOf(p.Await(done.ID, succeeded)), "SUCCEEDED applied passed")
	bot.Connect(h.MCP).Call("shop.refund", refundOf("done", 10)).Is(succeeded).Replays(done).Says("read back")
	action := p.Await(dropped.ID, failed)
	h.Equal(t, "verdict", verdictOf(action), "FAILED none failed")
	settled, err := time.Parse(time.RFC3339, action.Text("finished_at"))
	h.Must(t, err)
	h.Equal(t, "settle_after had passed", settled.Sub(killed) >= time.Second, true)

	b.on("refund", "dropped", nil)
	bot.Call("shop.refund", refundOf("dropped", 10)).Is(failed).Replays(dropped).Says("safe to try again")
	bot.Call("shop.refund", refundOf("dropped", 10)).Is(succeeded).Follows(dropped)
	b.Ran("refund", 3)
	h.Equal(t, "the inbox", unsettledIDs(p), "")
}

func TestPromise6AnswerThatBreaksSettleAfterIsEscalated(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund("timeout: 1s", "settle_after: 50ms")})
	late, release := heldUntil(t, b.book)
	b.on("refund", "A-1", late)
	id := bot.Call("shop.refund", refund(10)).ID
	h.Equal(t, "verdict", verdictOf(p.Await(id, failed)), "FAILED none failed")
	release()
	h.Contains(t, awaitField(t, p, id, "side_effect", "applied").Text("escalation"), "late answer")
	h.Equal(t, "the inbox", unsettledIDs(p), id)
}
