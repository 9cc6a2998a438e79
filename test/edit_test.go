package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestA13RepeatOfAnEditedCallGetsTheEditsResult(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		b, p, bot := openBooks(t, door, settings{capability: checkedRefund()})
		for order, c := range map[string]struct {
			key     string
			repeats []int
		}{"as-submitted": {"", []int{100}}, "as-edited": {"", []int{60}}, "with-a-key": {"k", []int{100, 60, 100}}} {
			asked := bot.Call("shop.refund", refundOf(order, 100), h.Key(c.key)).Is(waiting)
			p.Run("approve", asked.ApprovalID, "--args", refundOf(order, 60))
			h.Equal(t, "verdict", verdictOf(p.Await(asked.ID, succeeded)), "SUCCEEDED applied passed")
			for _, amount := range c.repeats {
				got := bot.Call("shop.refund", refundOf(order, amount), h.Key(c.key)).Is(succeeded).Replays(asked)
				h.Equal(t, "the result", got.Data.Text("arguments"), refundOf(order, 60))
				h.Contains(t, got.Body, `"submitted_arguments":`+refundOf(order, 100))
				if door == h.MCP {
					h.Contains(t, got.Body.Text("result.content.1.text"), "An approver changed", refundOf(order, 100), refundOf(order, 60))
				}
			}
			h.Equal(t, "refunded", b.order(order).Refunded, 60)
		}
		b.Ran("refund", 3)
	})
}

func TestA13RefusedEditLeavesTheRequestAsItWas(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{budgets: dailyCap(200)})
	bot.Call("shop.pay", refundOf("paid", 50)).Is(succeeded)
	asked := bot.Call("shop.pay", refund(100)).Is(waiting)
	for arguments, c := range map[string]struct {
		status int
		says   string
	}{
		refund(`"much"`):     {http.StatusUnprocessableEntity, "schema"},
		refund(501):          {http.StatusForbidden, "ceiling"},
		refund(151):          {http.StatusForbidden, "daily"},
		refundOf("paid", 60): {http.StatusConflict, "business key"},
	} {
		h.Contains(t, p.Admin().Post("/v1/approvals/"+asked.ApprovalID+"/approve", `{"arguments":`+arguments+`}`).Is(c.status), c.says)
		card := awaitCard(t, p)
		h.Equal(t, "the request", card.Text("id")+card.Text("arguments"), asked.ApprovalID+refund(100))
	}
	b.Ran("pay", 1)

	// The edit takes the place of the call in the budget.
	p.Run("approve", asked.ApprovalID, "--args", refund(140))
	p.Await(asked.ID, succeeded)
	bot.Call("shop.refund", refund(11)).Is(denied)
	bot.Call("shop.refund", refund(10)).Is(succeeded)
}

func TestA13EditOfAnObjectThatNobodyHasSeenAsksAgain(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund()})
	edit := func(id, arguments string) h.JSON {
		t.Helper()
		p.Admin().Post("/v1/approvals/"+id+"/approve", `{"arguments":`+arguments+`}`).Is(http.StatusOK)
		p.Admin().Post("/v1/approvals/"+id+"/approve", "").Is(http.StatusConflict)
		return awaitCard(t, p)
	}
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	card := edit(asked.ApprovalID, refundOf("B-2", 10))
	h.Equal(t, "object and drift", card.Text("object.id")+card.Text("drift"), "B-2")

	b.change("B-2", func(o *bookedOrder) { o.Refunded = 7 })
	card = edit(card.Text("id"), refundOf("B-2", 20))
	h.Contains(t, card.Get("drift"), `{"path":"/refunded","before":0,"after":7}`)
	b.Ran("refund", 0)

	bot.Call("shop.refund", refundOf("B-2", 20)).Is(waiting).Replays(asked)
	approve(p, bot.Call("shop.refund", refund(100)).Is(waiting).Replays(asked))
	h.Equal(t, "refunded", [2]int{b.order("A-1").Refunded, b.order("B-2").Refunded}, [2]int{0, 27})
}

func TestEachEventOfAnEditedCallShowsTheArgumentsOfItsTime(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	p.Run("approve", asked.ApprovalID, "--args", refund(60))
	p.Await(asked.ID, succeeded)
	log := events(p, "action")
	h.Equal(t, "the last event", log[0].Text("arguments.amount"), "60")
	h.Equal(t, "the first event", log[len(log)-1].Text("arguments.amount"), "100")
	h.Contains(t, p.Exits(1, "deny", asked.ID), "already approved")
}
