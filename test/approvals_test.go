package test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "actionplane/test/harness"
)

func TestA1ApprovalSurvivesACrash(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		asked := bot.Call("shop.refund", refund(100)).Is(waiting)
		before := awaitCard(t, p)
		p.Restart()
		h.Equal(t, "the request", awaitCard(t, p), before)
		h.Equal(t, "approval", bot.Call("shop.refund", refund(100)).Is(waiting).Replays(asked).ApprovalID, asked.ApprovalID)
		approve(p, asked)
		p.Restart()
		bot.Call("shop.refund", refund(100)).Is(succeeded).Replays(asked)
		shop.Ran("refund", 1)
	})
}

// The minutes of the case are scaled down: the person answers only after the client
// has twice been sent away.
func TestA2ClientIsToldPendingBeforeItGivesUp(t *testing.T) {
	eachRevision(t, func(t *testing.T, revision string) {
		t.Parallel()
		shop, p, bot := openShop(t, h.REST, settings{approvals: "hold: 300ms"})
		var progress atomic.Value
		session := connectSDK(t, overHTTP(p.URL()+"/mcp", bot.Token), revision, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress.Store(r.Params.Message) },
		})
		call := &mcp.CallToolParams{Name: "shop_refund", Arguments: map[string]any{"order_id": "A-1", "amount": 100}, Meta: mcp.Meta{"progressToken": "p"}}

		first := callSDK(t, session, call)
		action := first.Get("_meta.actionplane/action")
		h.Equal(t, "isError", first.Text("isError"), "true")
		h.Contains(t, first.Text("content.0.text"), "pending, not run", "repeat the same call", "actionplane_wait", action.Text("approval_id"))
		h.Eventually(t, "progress names the approval", func() bool {
			again := callSDK(t, session, call).Get("_meta.actionplane/action")
			h.Equal(t, "the repeat", again.Text("id")+again.Text("state")+again.Text("replayed"), action.Text("id")+waiting+"true")
			return strings.Contains(fmt.Sprint(progress.Load()), action.Text("approval_id"))
		})
		h.Equal(t, "prompts", len(p.Inbox()), 1)
		shop.Ran("refund", 0)

		p.Run("approve", action.Text("approval_id"))
		p.Await(action.Text("id"), succeeded)
		result := callSDK(t, session, call)
		h.Equal(t, "isError", result.Text("isError"), "")
		h.Equal(t, "amount", result.Text("structuredContent.arguments.amount"), "100")
		h.Equal(t, "actions", len(p.Actions()), 1)
		shop.Ran("refund", 1)
	})
}

func TestA3ExpiryIsNotAPersonsDenial(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{approvals: "hold: 0s, ttl: 2s"})
		asked := bot.Call("shop.refund", refund(100)).Is(waiting)
		p.Await(asked.ID, expired)
		h.Contains(t, p.Exits(1, "approve", asked.ApprovalID), "expired", "Nothing ran")
		p.Admin().Post("/v1/approvals/"+asked.ApprovalID+"/approve", "").Is(http.StatusConflict)
		h.Equal(t, "refusals in the log", len(events(p, "refusal")), 2)

		trail := p.JSON("trace", asked.ID)
		h.Equal(t, "approval", trail.Text("action.approval.status"), "expired")
		h.Lacks(t, trail, denied, `"decided"`)
		// Nobody said no, so no cooldown keeps the agent from asking again.
		hasStatus(t, door, bot.Call("shop.refund", refund(100)).Is(expired).Replays(asked), http.StatusFailedDependency)
		bot.Call("shop.refund", refund(100)).Is(waiting).Follows(asked)
		shop.Ran("", 0)
	})
}

func TestA5ApprovalCoversExactlyWhatWasShown(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		const shown = `{"order_id":"A-1","amount":100}`
		asked := bot.Call("shop.refund", shown).Is(waiting)
		bot.Call("shop.refund", `{ "amount": 1.00e2, "order_id": "\u0041-1" }`).Is(waiting).Replays(asked)
		h.Equal(t, "shown", awaitCard(t, p).Get("arguments"), shown)
		approve(p, asked)
		bot.Call("shop.refund", `{"amount":100,"order_id":"A-1"}`).Is(succeeded).Replays(asked)

		more := bot.Call("shop.refund", refund(101)).Is(waiting).Follows(asked)
		h.Equal(t, "101 is under the approval of 100", more.ApprovalID == asked.ApprovalID, false)
		shop.Ran("refund", 1)
		h.Equal(t, "sent", shop.Calls("refund")[0].Arguments, shown)
	})
}

func TestA6ArgumentsAreShownWholeAndNeverInterpreted(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		lines := make([]string, 300)
		for i := range lines {
			lines[i] = fmt.Sprintf("step %03d of the script", i)
		}
		const chinese = "请给订单退款，谢谢。"
		arguments := h.JSON(h.Encode(map[string]string{
			"script": strings.Join(lines, "\n"), "chinese": chinese,
			"tricks": "safe\x1b[2K\rrm\b\u202etxt.exe\u200b\u009b", "key\x1b[8m": "hidden",
		}))
		asked := bot.Call("shop.deploy", string(arguments)).Is(waiting)

		raw := []string{"\x1b", "\r", "\b", "\u202e", "\u200b", "\u009b"}
		for _, command := range [][]string{{"approvals"}, {"approvals", asked.ApprovalID}, {"trace", asked.ID}} {
			screen := p.Run(command...)
			h.Contains(t, screen, lines...)
			h.Contains(t, screen, chinese, "safe⟨U+001B⟩[2K⟨U+000D⟩rm⟨U+0008⟩⟨U+202E⟩txt.exe⟨U+200B⟩⟨U+009B⟩", "hidden")
			h.Lacks(t, screen, raw...)
		}
		card := p.JSON("approvals", asked.ApprovalID)
		h.Equal(t, "arguments as JSON", card.Get("arguments").Normal(), arguments.Normal())
		approve(p, asked)
		h.Lacks(t, string(card)+p.Run("actions")+p.Run("actions", asked.ID)+p.Run("audit", "search"), raw...)
		h.Equal(t, "sent", shop.Calls("deploy")[0].Arguments, arguments)
	})
}

func TestA8DenialIsRepeatedWithItsReasonAndNoNewPrompt(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		asked := bot.Call("shop.refund", refund(100)).Is(waiting)
		p.Run("deny", asked.ApprovalID, "--reason", "The goods were not returned.")
		for i := range 5 {
			// Nor does a fresh key buy a fresh prompt.
			key := strings.Repeat("k", i)
			refused := bot.Call("shop.refund", refund(100), h.Key(key)).Is(denied).Replays(asked).Says("The goods were not returned.", "Nothing ran")
			hasStatus(t, door, refused, http.StatusForbidden)
			h.Equal(t, "prompts", len(p.Inbox()), 0)
		}
		p.Reload(shopConfig(shop.HTTP(), settings{approvals: "hold: 0s, cooldown: 0s"}))
		bot.Call("shop.refund", refund(100)).Is(waiting).Follows(asked)
		shop.Ran("", 0)
	})
}

func TestApprovalShowsWhatAPersonNeedsToDecide(t *testing.T) {
	t.Parallel()
	_, p, _ := openShop(t, h.REST, settings{capability: "shop.refund: {risk: high, resource: {id: args.order_id}}"})
	bot := p.Client("helper", "agent", "--user", "ann", "--agent-version", "1.4", "--tenant", "acme")
	bot.Post("/v1/actions", `{"capability":"shop.refund","purpose":"The parcel was lost","arguments":`+refund(100)+`}`).Is(http.StatusAccepted)
	h.Contains(t, strings.Join(strings.Fields(p.Run("approvals")), " "),
		"shop.refund", "Agent claims The parcel was lost", "helper 1.4 for ann, tenant acme", "Object A-1", "irreversible, high risk",
		"cannot be undone", "rule large", "On failure", "Scope once", "amount: 100")
}

func TestApprovalGivenWhileNoServerRunsTakesEffectAtTheNextStart(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	p.Kill()
	h.Contains(t, p.Run("approve", asked.ApprovalID), "No server is running")
	shop.Ran("refund", 0)
	p.Start()
	p.Await(asked.ID, succeeded)
	shop.Ran("refund", 1)
}
