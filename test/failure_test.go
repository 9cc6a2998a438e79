package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestRepairTellsTheAgentWhatIsWrong(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund("on_failure: repair")})
		b.on("refund", "A-1", b.overpay)
		wrong := bot.Call("shop.refund", refund(10)).Is(failed).Says(addsUp, "expected 10, found 11")
		h.Equal(t, "class", wrong.Class, "fix_arguments")
		h.Contains(t, wrong.Body, `"expected":10,"observed":11`)
		h.Equal(t, "the inbox", unsettledIDs(p), "")

		// What may or may not be the call's doing is not the agent's to repair.
		b.on("refund", "A-1", answering(h.Failure("oops"), b.overpay))
		doubt := bot.Call("shop.refund", refund(20)).Is(failed)
		h.Equal(t, "class", doubt.Class, "needs_human")
		h.Lacks(t, doubt.Body, `"observed"`)
		h.Equal(t, "the inbox", unsettledIDs(p), doubt.ID)
	})
}

// undoing has a refund taken back by as much as it really added, under a rule
// with that decision, which only the plane's own undo matches.
func undoing(decision string, ofUndo ...string) settings {
	return settings{
		capability: checkedRefund("on_failure: compensate", "settle_after: 50ms",
			"compensate: {call: shop.take_back, args: {order_id: args.order_id, amount: observed.refunded - preview.refunded}}") +
			declare("shop.take_back", append(ofUndo, byOrder, previewed, verifiedBy("observed.refunded == preview.refunded - args.amount", "100ms"))...),
		rule: `{id: undo, match: shop.take_back, when: '"compensation" in actor.roles', decision: ` + decision + "}",
	}
}

const allowUndo = "allow, waive: [irreversible]"

func TestCompensationUndoesAWrongEffectAndNothingElse(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, undoing(allowUndo))
		bot.Call("shop.take_back", refund(10)).Is(denied)
		b.on("refund", "A-1", b.overpay)
		wrong := bot.Call("shop.refund", refund(10)).Is(failed).Says("shop.take_back")
		undo := p.Action(awaitField(t, p, wrong.ID, "compensation.status", "done").Text("compensation.action_id"))
		h.Equal(t, "the undo", verdictOf(undo)+" "+undo.Text("parent_id"), "SUCCEEDED applied passed "+wrong.ID)
		h.Equal(t, "refunded", b.order("A-1").Refunded, 0)
		h.Equal(t, "the inbox", unsettledIDs(p), "")

		for order, script := range map[string]h.Script{"hollow": h.Echo, "in-doubt": answering(answerLost, b.overpay)} {
			b.on("refund", order, script)
			action := p.Await(bot.Call("shop.refund", refundOf(order, 10)).ID, failed)
			h.Equal(t, "compensation of "+order, action.Get("compensation"), "")
			h.Contains(t, unsettledIDs(p), action.Text("id"))
		}
		b.Ran("take_back", 1)
	})
}

func TestCompensationThatAsksWaitsForAPersonAcrossACrash(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, undoing("ask"))
	b.on("refund", "A-1", b.overpay)
	wrong := bot.Call("shop.refund", refund(10)).Is(failed)
	awaitField(t, p, wrong.ID, "compensation.status", "waiting")
	p.Restart()
	card := awaitCard(t, p)
	h.Equal(t, "what it undoes", card.Text("undoes"), wrong.ID)
	bot.Post("/v1/actions/"+card.Text("action_id")+"/cancel", "").Is(http.StatusForbidden)
	b.Ran("take_back", 0)
	p.Run("approve", card.Text("id"))
	awaitField(t, p, wrong.ID, "compensation.status", "done")
	h.Equal(t, "refunded", b.order("A-1").Refunded, 0)

	wrong = bot.Call("shop.refund", refund(20)).Is(failed)
	p.Run("deny", awaitCard(t, p).Text("id"), "--reason", "Let them keep it.")
	h.Contains(t, awaitField(t, p, wrong.ID, "compensation.status", "failed").Text("escalation"), "Let them keep it.")
	b.Ran("take_back", 1)
}

func TestCompensationThatDoesNotSucceedIsEscalated(t *testing.T) {
	t.Parallel()
	more := undoing(allowUndo, "idempotency_key: args.order_id")
	more.rule += "\n    - " + `{id: keep, match: shop.take_back, when: args.order_id == "denied", decision: deny}`
	b, p, bot := openBooks(t, h.REST, more)
	b.on("take_back", "hollow", h.Echo)
	b.on("refund", "undone-before", b.overpay)
	awaitField(t, p, bot.Call("shop.refund", refundOf("undone-before", 10)).ID, "compensation.status", "done")

	for order, sends := range map[string]int{"denied": 0, "hollow": 1, "undone-before": 1} {
		b.on("refund", order, b.overpay)
		wrong := bot.Call("shop.refund", refundOf(order, 10), h.Wait("1m")).Is(failed)
		h.Equal(t, "compensation of "+order, wrong.Body.Text("compensation.status"), "failed")
		h.Contains(t, unsettledIDs(p), wrong.ID)
		h.Equal(t, "undos of "+order, b.timesFor("take_back", order), sends)
		h.Equal(t, "refunded of "+order, b.order(order).Refunded, 11)
	}
}

func TestPromise5CompensationIsSentOnceAcrossACrash(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, undoing(allowUndo))
	stall, _ := heldUntil(t, h.Echo)
	b.on("refund", "A-1", b.overpay)
	b.on("take_back", "A-1", func(call h.Call) h.Answer { b.takeBack(call); return stall(call) })
	wrong := begin(bot, "shop.refund", refund(10))
	b.Await("take_back", 1)
	p.Restart()
	awaitField(t, p, wrong.ID, "compensation.status", "done")
	bot.Connect(h.MCP).Call("shop.refund", refund(10)).Is(failed).Replays(wrong).Says("It has been undone")
	b.Ran("take_back", 1)
	h.Equal(t, "refunded", b.order("A-1").Refunded, 0)
}
