package test

import (
	"fmt"
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestWaitToolGivesTheResultAndRunsNothing(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.MCP, settings{})
	h.Contains(t, names(bot), "actionplane_wait")
	asked := bot.Call("shop.refund", refund(100)).Is(waiting).Says("actionplane_wait", "pending, not run")
	wait := fmt.Sprintf(`{"action_id":%q}`, asked.ID)
	bot.Call("actionplane_wait", wait).Is(waiting)
	p.Agent(h.MCP, "another").Call("actionplane_wait", wait).Is(noAction).Says("no action")
	bot.Call("actionplane_wait", `{}`).Is(noAction).Says("action_id")

	p.Run("approve", asked.ApprovalID)
	h.Equal(t, "result", bot.Call("actionplane_wait", wait).Is(succeeded).Data.Get("arguments"), h.JSON(refund(100)))
	h.Equal(t, "actions", len(p.Actions()), 1)
	// That was the handing over, so the same call is now a new one.
	bot.Call("shop.refund", refund(100)).Is(waiting).Follows(asked)
	shop.Ran("refund", 1)
}

func TestHeldCallGetsItsResultWhenAPersonApproves(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{approvals: "hold: 1m"})
		held := bot.Go("shop.refund", refund(100), h.Wait("1m"))
		card := awaitCard(t, p)
		p.Run("approve", card.Text("id"))
		h.Equal(t, "approval", held().Is(succeeded).ApprovalID, card.Text("id"))
		shop.Ran("refund", 1)
	})
}

func TestRESTCallerCanWaitOnAnActionLater(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	p.Run("approve", asked.ApprovalID)
	h.Equal(t, "result", bot.Get(asked.Header.Get("Location")+"?wait=1m").Is(http.StatusOK).Text("result.data.arguments.amount"), "100")
}

// A client sends notifications/cancelled when it times out, and drops whatever answer
// comes after that, or crossed it on the way.
func TestCallThatItsClientGaveUpOnIsJoinedByTheRepeat(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*h.Plane) *h.Agent{
		"HTTP":  func(p *h.Plane) *h.Agent { return p.Agent(h.MCP, "bot") },
		"stdio": func(p *h.Plane) *h.Agent { return p.Window().Agent },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop := newShop(t)
			p := h.Start(t, shopConfig(shop.HTTP(), settings{approvals: "hold: 1m"}))
			bot := connect(p)
			abandon := func(amount int, id string) {
				_, _ = bot.Try(t.Context(), "shop.refund", refund(amount), h.RequestID(id))
			}

			release := shop.Stall("refund")
			go abandon(10, `"slow"`)
			shop.Await("refund", 1)
			bot.Send("notifications/cancelled", `"requestId":"slow"`)
			// A window passes messages on in order, so this shows that the plane has heard.
			bot.Send("ping", "")
			release()
			id := p.Await(p.Actions()[0].Text("id"), succeeded).Text("id")
			h.Equal(t, "the repeat's action", bot.Call("shop.refund", refund(10)).Is(succeeded).ID, id)

			crossed := bot.Call("shop.refund", refund(20), h.RequestID(`"crossed"`)).Is(succeeded)
			bot.Send("notifications/cancelled", `"requestId":"crossed"`)
			bot.Call("shop.refund", refund(20)).Is(succeeded).Replays(crossed)

			go abandon(100, `"held"`)
			card := awaitCard(t, p)
			bot.Send("notifications/cancelled", `"requestId":"held"`)
			repeat := bot.Go("shop.refund", refund(100))
			p.Run("approve", card.Text("id"))
			h.Equal(t, "the repeat's action", repeat().Is(succeeded).ID, card.Text("action_id"))
			shop.Ran("refund", 3)
		})
	}
}

func TestRequestIDsAreNeverKeys(t *testing.T) {
	t.Parallel()
	shop, _, bot := openShop(t, h.MCP, settings{})
	first := bot.Call("shop.refund", refund(10), h.RequestID("7")).Is(succeeded)
	bot.Call("shop.refund", refund(10), h.RequestID("7")).Is(succeeded).Follows(first)
	shop.Ran("refund", 2)
}
