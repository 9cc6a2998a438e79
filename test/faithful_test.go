package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestPromise11AmbiguousJSONIsRefusedAndRecorded(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		for arguments, says := range map[string]string{
			`{"order_id":"A-1","amount":5,"amount":5000}`:       "duplicate",
			`{"order_id":"A-1","amount":5,"\u0061mount":5000}`:  "duplicate",
			`{"order_id":"A-1","amount":5,"x":[{"a":1,"a":2}]}`: "duplicate",
			"{\"order_id\":\"A-\xff\",\"amount\":5}":            "UTF-8",
			`{"order_id":"A-\ud800","amount":5}`:                "surrogate",
			`{"order_id":"A-1","amount":5,"Amount":5000}`:       "Amount",
			`{"order_id":"A-1","amount":5,"NOTE":"x"}`:          "NOTE",
			`{"order_id":"A-1","amount":1e999999999}`:           "limit",
			`["A-1",5]`: "object",
		} {
			refused := bot.Call("shop.refund", arguments).Is(failed).Says(says, "Nothing ran")
			hasStatus(t, door, refused, http.StatusUnprocessableEntity)
			h.Equal(t, "on record", p.Action(refused.ID).Text("error.code"), "invalid_arguments")
		}
		bot.Call("shop.refund", refund(5)+`,"arguments":`+refund(5000)).Is(noAction).Says("duplicate", "nothing ran")
		h.Equal(t, "refusals in the log", len(events(p, "refusal")), 1)
		shop.Ran("", 0)
		p.Run("audit", "export", "--out", "export.jsonl")
		p.Run("audit", "verify", "export.jsonl")
	})
}

func TestPromise11ProvidersErrorPassesAsItIs(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.MCP, settings{approvals: "hold: 1m"})
	const fault = `{"code":-32001,"message":"No stock.","data":{"left":9007199254740993}}`
	shop.Reply("open_ticket", h.Answer{Error: fault})
	h.Equal(t, "error", bot.Call("shop.open_ticket", `{}`).Body.Get("error"), fault)
	h.Equal(t, "on record", p.Actions()[0].Text("state"), failed)
}

func TestPromise11ResultOf16MBPassesIntact(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for i := 0; text.Len() < 16<<20; i++ {
		fmt.Fprintf(&text, "%07d 行 %s\\n", i, strings.Repeat("x", 1000))
	}
	data := h.JSON(`{"text":"` + text.String() + `"}`)
	web, child := h.NewProvider(t, h.Tool("dump", anything)), h.NewProvider(t, h.Tool("dump", anything))
	web.Reply("dump", h.Data(string(data)))
	child.Reply("dump", h.Data(string(data)))
	p := h.Start(t, allowAll(fmt.Sprintf("web: {mcp: {%s}}, child: {mcp: {%s}}", web.HTTP(), child.Stdio())))
	rest := p.Agent(h.REST, "bot")
	mcp := rest.Connect(h.MCP)
	intact := func(o h.Outcome) h.Outcome {
		t.Helper()
		if o.Is(succeeded).Data != data {
			t.Errorf("got %d bytes that are not the %d sent", len(o.Data), len(data))
		}
		return o
	}
	overMCP, overREST := intact(mcp.Call("child.dump", `{}`, h.Key("k"))), intact(rest.Call("web.dump", `{}`, h.Key("k")))
	p.Restart()
	intact(rest.Call("child.dump", `{}`, h.Key("k"))).Replays(overMCP)
	intact(p.Window("--token", rest.Token).Call("web.dump", `{}`, h.Key("k"))).Replays(overREST)
	web.Ran("dump", 1)
	child.Ran("dump", 1)
}

func TestPromise11MaxResultGivesAMarkedExcerptAndAWayToTheRest(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, _, bot := openShop(t, door, settings{capability: "shop.get_order: {max_result: 1000}"})
		h.Equal(t, "a small result", bot.Call("shop.get_order", `{}`).Is(succeeded).Data.Text("number"), "1")
		answer := h.Data(`{"text":"` + strings.Repeat("订单 order ", 400) + `"}`)
		shop.Reply("get_order", answer)
		o := bot.Call("shop.get_order", `{}`).Is(succeeded)
		h.Equal(t, "data beside an excerpt", o.Data, "")

		if door == h.REST {
			excerpt := o.Body.Text("result.excerpt")
			h.Equal(t, "the excerpt is the first 1000 bytes", len(excerpt) > 990 && len(excerpt) <= 1000 && strings.HasPrefix(answer.Result, excerpt), true)
			h.Equal(t, "the rest", bot.Get(o.Body.Text("result.evidence.0.href")).Is(http.StatusOK), h.JSON(answer.Result))
			return
		}
		h.Contains(t, names(bot), "actionplane_result")
		var whole string
		for {
			mark, part, _ := strings.Cut(o.Says("[Excerpt").Text, "\n")
			h.Equal(t, "a part is within max_result", len(part) <= 1000, true)
			if whole += part; strings.Contains(mark, "This is the end") {
				break
			}
			h.Contains(t, mark, "actionplane_result", o.ID, fmt.Sprint("offset ", len(whole)))
			o = bot.Call("actionplane_result", fmt.Sprintf(`{"action_id":%q,"offset":%d}`, o.ID, len(whole))).Is(succeeded)
		}
		h.Equal(t, "the parts together", whole, answer.Result)
		shop.Ran("get_order", 2)
	})
}
