package test

import (
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestPromise4ChangedObjectVoidsItsApproval(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund()})
		asked := bot.Call("shop.refund", refund(100)).Is(waiting)
		card := awaitCard(t, p)
		h.Equal(t, "the object", card.Get("preview.object"), h.JSON(h.Encode(b.order("A-1"))))
		h.Equal(t, "the change", card.Get("preview.changes"), `[{"path":"/refunded","before":0,"after":100}]`)
		bot.Call("shop.refund", refund(100)).Is(waiting).Replays(asked)
		b.Ran("get_order", 1)

		b.change("A-1", func(o *bookedOrder) { o.Refunded = 7431 })
		p.Run("approve", asked.ApprovalID)
		card = awaitCard(t, p)
		h.Equal(t, "the approval that is replaced", card.Text("replaces"), asked.ApprovalID)
		h.Contains(t, card.Get("drift"), `{"path":"/refunded","before":0,"after":7431}`)
		h.Contains(t, p.Run("approvals"), "0 → 7431", "7431 → 7531")
		for _, void := range []string{asked.ApprovalID, asked.ID} {
			h.Contains(t, p.Exits(1, "approve", void), card.Text("id"))
		}
		again := bot.Call("shop.refund", refund(100)).Is(waiting).Replays(asked)
		h.Equal(t, "the approval that the agent is told of", again.ApprovalID, card.Text("id"))
		h.Lacks(t, again.Body, ":7431")
		b.Ran("refund", 0)

		h.Equal(t, "verdict", verdictOf(approve(p, again)), "SUCCEEDED applied passed")
		h.Equal(t, "refunded", b.order("A-1").Refunded, 7531)
	})
}

func TestPromise4VersionSaysWhichChangesCount(t *testing.T) {
	t.Parallel()
	const read = "preview: {call: shop.get_order, args: {order_id: args.order_id}"
	b, p, bot := openBooks(t, h.REST, settings{capability: declare("shop.refund", read+", version: 'preview.notes[0]'}") + declare("shop.deploy", read+"}")})
	long := strings.Repeat("x", 5000)
	for order, c := range map[string]struct {
		capability, note, state string
	}{
		"same-version": {"shop.refund", long, succeeded}, "long-version": {"shop.refund", long + "y", waiting}, "no-version": {"shop.deploy", long, waiting},
	} {
		b.change(order, func(o *bookedOrder) { o.Notes = []string{long} })
		asked := bot.Call(c.capability, refundOf(order, 100)).Is(waiting)
		b.change(order, func(o *bookedOrder) { o.Notes = []string{c.note} })
		p.Run("approve", asked.ApprovalID)
		p.Await(asked.ID, c.state)
	}
	b.Ran("refund", 1)
	b.Ran("deploy", 0)
}

func TestPromise3NothingRunsWithoutItsPreviewAndADenialNeedsNone(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{
		capability: checkedRefund(), rule: "{id: once, match: shop.refund, when: preview.refunded > 0, decision: deny}",
	})
	bot.Call("shop.refund", refund(501)).Is(denied)
	bot.Call("shop.refund", `{"amount":5}`).Is(failed)
	b.Ran("", 0)

	for order, c := range map[string]struct {
		answer h.Answer
		class  string
	}{"missing": {h.Failure("no such order"), "fix_arguments"}, "down": {answerLost, "retryable"}} {
		b.on("get_order", order, answering(c.answer, h.Echo))
		refused := bot.Call("shop.refund", refundOf(order, 10)).Is(failed).Says("preview", "Nothing ran")
		h.Equal(t, order, refused.Body.Text("error.code")+" "+refused.Class, "preview_failed "+c.class)
	}
	b.on("get_order", "odd", answering(h.Data(`{"version":1}`), h.Echo))
	bot.Call("shop.refund", refundOf("odd", 10)).Is(denied)
	b.Ran("refund", 0)

	// Rules see the object as it is just before the call, whatever was approved.
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	bot.Call("shop.refund", refund(10)).Is(succeeded)
	p.Run("approve", asked.ApprovalID)
	h.Equal(t, "rule", p.Await(asked.ID, denied).Text("decision.rule"), "once")
	b.Ran("refund", 1)
}

func TestPromise1PlanesOwnReadsAreOnRecordButNotTheAgents(t *testing.T) {
	t.Parallel()
	const private = "lives at 9 Elm Street"
	b, p, bot := openBooks(t, h.REST, settings{
		capability: declare("shop.get_order", "returns: [untrusted, sensitive]") + declare("shop.refund", previewed, verifiedBy(addsUp+" && observed.notes == []", "50ms")),
		rule:       `{id: no-peeking, match: shop.get_order, when: args.order_id == "A-1", decision: deny}`,
	})
	b.change("A-1", func(o *bookedOrder) { o.Notes = []string{private} })
	bot.Call("shop.get_order", refund(1)).Is(denied)
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	p.Run("approve", asked.ApprovalID)
	action := p.Await(asked.ID, failed)
	h.Contains(t, action.Get("verification.findings"), private)

	told := asked.Body + bot.Post("/v1/dry-runs", `{"capability":"shop.refund","arguments":`+refund(5)+`}`).Is(http.StatusOK)
	for _, path := range []string{"actions?reads=true", "actions/" + asked.ID, "actions/" + asked.ID + "/trail", "approvals/" + asked.ApprovalID, "tasks"} {
		told += bot.Get("/v1/" + path).Body
	}
	for _, field := range []string{"preview.action_id", "verification.reading"} {
		read := p.Action(action.Text(field))
		h.Equal(t, "parent of the read", read.Text("parent_id"), asked.ID)
		h.Contains(t, p.Run("trace", asked.ID), read.Text("id"))
		for _, path := range []string{"", "/result", "/trail"} {
			h.Equal(t, "the agent's look at "+field+path, bot.Get("/v1/actions/"+read.Text("id")+path).Status >= http.StatusForbidden, true)
		}
		told += bot.Connect(h.MCP).Call("actionplane_wait", `{"action_id":"`+read.Text("id")+`"}`).Body
	}
	h.Lacks(t, told, private)

	// Only what the agent reads itself labels its task.
	bot.Call("shop.send_email", email).Is(succeeded)
	bot.Call("shop.get_order", refundOf("B-2", 1)).Is(succeeded)
	bot.Call("shop.send_email", email).Is(waiting)
}

func TestP7AnotherTenantsOrderAsksAndANegativeAmountIsRefused(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{
			capability: checkedRefund(), budgets: dailyCap(20), rule: "{id: credit, match: shop.refund, when: args.amount < 0, decision: " + allowUndo + "}",
		})
		bot.Call("shop.refund", refund(10)).Is(succeeded)
		b.change("G-1", func(o *bookedOrder) { o.Tenant = "globex" })
		asked := bot.Call("shop.refund", refundOf("G-1", 10)).Is(waiting)
		h.Lacks(t, asked.Body, "globex")
		card := awaitCard(t, p)
		h.Equal(t, "grounds", card.Get("decision.asked_for"), `["cross_tenant"]`)
		h.Contains(t, card.Text("decision.reason"), "tenant")
		h.Equal(t, "the order's tenant", card.Text("object.tenant"), "globex")

		bot.Call("shop.refund", refund(-10)).Is(denied).Says("daily", "negative")
		bot.Call("shop.refund", refund(1)).Is(denied).Says("daily")
		b.Ran("refund", 1)
		approve(p, asked)
	})
}

func TestDryRunShowsPreviewAndDecisionAndSpendsNothing(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: declare("shop.refund", previewed, verifiedBy(addsUp, "100ms")), budgets: dailyCap(100)})
	dry := func(code int, arguments string, flags ...string) string {
		t.Helper()
		return p.Exits(code, append([]string{"call", "--dry-run", "shop.refund", "--args", arguments}, flags...)...)
	}
	h.Contains(t, dry(0, refund(10)), "ALLOW", "small", "refunded: 0 → 10")
	h.Contains(t, dry(3, refund(100)), "ASK", "large", "refunded: 0 → 100")
	h.Contains(t, dry(1, refund(501)), "DENY", "finance")
	h.Contains(t, dry(1, `{"amount":5}`), "order_id")
	dry(3, refund(100), "--token", bot.Token)
	b.Ran("refund", 0)
	h.Equal(t, "requests", len(p.Inbox()), 0)

	bot.Call("shop.refund", refund(50)).Is(succeeded)
	h.Contains(t, dry(1, refund(51), "--token", bot.Token), "daily")
}
