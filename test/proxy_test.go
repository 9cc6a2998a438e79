package test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	h "actionplane/test/harness"
)

func TestX1SchemasAreListedAsSentAndValidatedByTheirDraft(t *testing.T) {
	cases := []struct{ name, schema, valid, invalid, field string }{
		{"draft7", `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","definitions":{"count":{"type":"integer","maximum":9007199254740993}},
			"properties":{"pair":{"type":"array","items":[{"type":"string"},{"$ref":"#/definitions/count"}]}}}`,
			`{"pair":["a",9007199254740993]}`, `{"pair":["a",9007199254740994]}`, "pair[1]"},
		{"draft2020", `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","$defs":{"count":{"type":"integer"}},
			"properties":{"pair":{"type":"array","prefixItems":[{"type":"string"},{"$ref":"#/$defs/count"}]}}}`,
			`{"pair":["a",1.0]}`, `{"pair":["a",1.5]}`, "pair[1]"},
		{"recursive", `{"type":"object","properties":{"label":{"type":"string"},"children":{"type":"array","items":{"$ref":"#"}}},"required":["label"]}`,
			`{"label":"a","children":[{"label":"b","children":[]}]}`, `{"label":"a","children":[{"label":"b","children":[{}]}]}`, "children[0].children[0].label"},
		{"oneof", `{"oneOf":[{"type":"object","properties":{"kind":{"const":"card"},"number":{"type":"string"}},"required":["kind","number"]},
			{"type":"object","properties":{"kind":{"const":"cash"}},"required":["kind"]}]}`,
			`{"kind":"cash"}`, `{"kind":"card","number":4}`, "number"},
		{"vendor", `{"type":"object","x-order":[2,1.50],"properties":{"colour":{"type":"string","enum":["red"],"x-widget":{"kind":"<picker>"},"nullable":false}}}`,
			`{"colour":"red"}`, `{"colour":"blue"}`, "colour"},
	}
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		provider := h.NewProvider(t)
		sent := map[string]h.JSON{}
		for _, c := range cases {
			definition := fmt.Sprintf(`{"name":%q,"x-vendor":{"n":1e400},"_meta":{"a/b":null},"inputSchema":%s}`, c.name, c.schema)
			provider.Define(definition)
			sent[c.name] = h.JSON(definition)
		}
		bot := h.Start(t, allowAll("p: {mcp: {"+provider.HTTP()+"}}")).Agent(door, "bot")
		listed := bot.Tools()
		for _, c := range cases {
			h.Equal(t, "definition", listed["p_"+c.name].Without("name").Normal(), sent[c.name].Without("name").Normal())
			bot.Call("p."+c.name, c.valid).Is(succeeded)
			hasStatus(t, door, bot.Call("p."+c.name, c.invalid).Is(failed).Says(c.field), http.StatusUnprocessableEntity)
			provider.Ran(c.name, 1)
		}
	})
}

func TestX2EveryDigitSurvives(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		const build, neighbour = `{"build":9007199254740993}`, `{"build":9007199254740992}`
		asked := bot.Call("shop.deploy", build).Is(waiting)
		bot.Call("shop.deploy", neighbour).Is(waiting).Follows(asked)
		h.Contains(t, p.Run("approvals", asked.ApprovalID), "9007199254740993")
		h.Equal(t, "in the approval", p.Inbox()[1].Get("arguments"), build)
		approve(p, asked)

		shop.Ran("deploy", 1)
		h.Equal(t, "upstream", shop.Calls("deploy")[0].Arguments, build)
		h.Equal(t, "at the client", bot.Call("shop.deploy", build).Is(succeeded).Data.Get("arguments"), build)
		record := p.JSON("actions", asked.ID)
		h.Equal(t, "in the record", record.Get("arguments").Normal()+record.Get("result.data.arguments").Normal(), build+build)
		h.Equal(t, "times in the export", strings.Count(p.Run("audit", "export"), build), 2)
	})
}

func TestX3ResultEqualsADirectCallOnReplayToo(t *testing.T) {
	const result = `{"content":[{"type":"text","text":"a \u2028 <b> \ud83d\ude00","annotations":{"priority":0.50}},` +
		`{"type":"image","data":"aGk=","mimeType":"image/png"},{"type":"audio","data":"aGk=","mimeType":"audio/wav"},` +
		`{"type":"resource_link","uri":"file:///a.txt","name":"a"},{"type":"hologram","depth":3}],` +
		`"structuredContent":{"big":9007199254740993,"tiny":1e-400,"none":null,"empty":[]},"isError":false,` +
		`"_meta":{"vendor/trace":{"id":7}},"x-unknown":{"a":[1.10]}}`
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		shop.Reply("send_email", h.Answer{Result: result})
		first := bot.Call("shop.send_email", email, h.Key("k"))
		p.Restart()
		for _, o := range []h.Outcome{first, bot.Call("shop.send_email", email, h.Key("k")).Replays(first)} {
			h.Equal(t, "data", o.Is(succeeded).Data, h.JSON(result).Get("structuredContent"))
			if door == h.REST {
				h.Equal(t, "evidence", bot.Get(o.Body.Text("result.evidence.0.href")).Is(http.StatusOK), result)
				continue
			}
			// The plane's own key of _meta is the one thing added.
			own := `,"actionplane/action":` + o.Body.Get("result._meta.actionplane/action")
			h.Equal(t, "result", strings.Replace(string(o.Body.Get("result")), string(own), "", 1), result)
		}
		shop.Ran("send_email", 1)
	})
}

// sdkServer serves one tool with the official server, and notes the revision that
// it was called in.
func sdkServer(t *testing.T, revision string, calledIn *atomic.Value) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "peer", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, r *mcp.CallToolRequest, in map[string]any) (*mcp.CallToolResult, map[string]any, error) {
		calledIn.Store(r.Extra.Header.Get("Mcp-Protocol-Version"))
		return nil, map[string]any{"arguments": in}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: revision == h.Latest}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestX4OldAndNewRevisionsMeetOnEitherSide(t *testing.T) {
	eachRevision(t, func(t *testing.T, upstream string) {
		t.Parallel()
		var calledIn atomic.Value
		official, scripted := sdkServer(t, upstream, &calledIn), h.NewProvider(t, h.Tool("echo", anything))
		scripted.Revision = upstream
		p := h.Start(t, allowAll(fmt.Sprintf("sdk: {mcp: {url: %q}}, web: {mcp: {%s}}, child: {mcp: {%s}}", official, scripted.HTTP(), scripted.Stdio())))
		bot := p.Agent(h.REST, "bot")
		h.Eventually(t, "every provider is up", func() bool { return len(bot.Tools()) == 3 })

		for _, revision := range []string{h.Old, h.Latest} {
			for transport, names := range map[mcp.Transport][]string{
				overHTTP(p.URL()+"/mcp", bot.Token):                           {"child_echo", "sdk_echo", "web_echo"},
				overHTTP(p.URL()+"/mcp/sdk", bot.Token):                       {"echo"},
				&mcp.CommandTransport{Command: p.Command(t.Context(), "mcp")}: {"child_echo", "sdk_echo", "web_echo"},
			} {
				session := connectSDK(t, transport, revision, nil)
				list, err := session.ListTools(t.Context(), nil)
				h.Must(t, err)
				h.Equal(t, "tools", h.Encode(h.JSON(h.Encode(list)).Column("tools", "name")), h.Encode(names))
				for _, name := range names {
					result := callSDK(t, session, &mcp.CallToolParams{Name: name, Arguments: map[string]any{"say": revision}})
					h.Equal(t, "echo in "+string(result), result.Text("structuredContent.arguments.say"), revision)
				}
				h.Must(t, session.Close())
			}
		}
		h.Equal(t, "revision upstream", fmt.Sprint(calledIn.Load()), upstream)
		scripted.Ran("echo", 8)
	})
}
