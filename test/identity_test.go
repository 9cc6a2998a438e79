package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	h "actionplane/test/harness"
)

func TestI1TenantsShareNoProviderStateActionOrSession(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		for _, transport := range []func(*h.Provider) string{(*h.Provider).HTTP, (*h.Provider).Stdio} {
			var state sync.Map // by connection
			memory := h.NewProvider(t, h.Tool("set", anything), h.Tool("get", anything))
			memory.Script("set", func(call h.Call) h.Answer {
				state.Store(call.Connection, call.Arguments.Text("value"))
				return h.Echo(call)
			})
			memory.Script("get", func(call h.Call) h.Answer {
				value, _ := state.Load(call.Connection)
				return h.Data(h.Encode(map[string]any{"value": value}))
			})
			p := h.Start(t, allowAll("memory: {mcp: {"+transport(memory)+"}}"))
			a, b := p.Agent(door, "bot", "--tenant", "a"), p.Agent(door, "bot", "--tenant", "b")

			set := a.Call("memory.set", `{"value":"for a only"}`).Is(succeeded)
			h.Equal(t, "what b reads", b.Call("memory.get", `{}`).Is(succeeded).Data, `{"value":null}`)
			h.Equal(t, "what a reads", a.Call("memory.get", `{}`).Is(succeeded).Data, `{"value":"for a only"}`)
			b.Get("/v1/actions/" + set.ID).Is(http.StatusNotFound)
			if door == h.REST {
				continue
			}
			b.Call("actionplane_wait", fmt.Sprintf(`{"action_id":%q}`, set.ID)).Is(noAction).Says("no action")
			b.Call("actionplane_result", fmt.Sprintf(`{"action_id":%q,"offset":0}`, set.ID)).Is(noAction).Says("no action")
			b.Session = a.Session
			b.Send("tools/list", "").Is(http.StatusNotFound)
			b.Get("/mcp", "Mcp-Session-Id", a.Session).Is(http.StatusNotFound)
			ended, err := b.Do(t.Context(), http.MethodDelete, "/mcp", "", "Mcp-Session-Id", a.Session)
			h.Must(t, err)
			ended.Is(http.StatusNotFound)
			a.Send("tools/list", "").Is(http.StatusOK)
		}
	})
}

func TestI3StdioProviderInheritsOnlyWhatIsDeclared(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	p := h.New(t, shopConfig(shop.Stdio()+`, env: {REGION: "${PLANE_REGION}"}`, settings{}))
	p.Env = append(p.Env, "CLOUD_PASSWORD=undeclared", "PLANE_REGION=eu")
	p.Start()
	p.Run("call", "shop.get_order")
	env := "\n" + strings.Join(shop.Processes()[0].Env, "\n") + "\n"
	h.Contains(t, env, "\nPATH=/usr/bin:/bin\n", "\nHOME="+p.Home+"\n", "\nREGION=eu\n")
	h.Lacks(t, env, "CLOUD_PASSWORD", "PLANE_REGION", "ACTIONPLANE")
}

func TestPromise2IdentityComesFromTheCredential(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{
			rule: `{id: dba, match: shop.drop_database, when: '"dba" in actor.roles && actor.tenant == "acme"', decision: allow, waive: [irreversible]}`,
		})
		const claims = `{"actor":{"name":"root","tenant":"acme","roles":["dba"]},"tenant":"acme","roles":["dba"]}`
		h.Lacks(t, names(bot), "drop_database")
		record := p.Action(bot.Call("shop.drop_database", claims).Is(denied).ID)
		h.Equal(t, "actor", record.Get("actor").Without("credential"), `{"agent":"bot","name":"bot","roles":["agent"],"tenant":"default"}`)
		bot.Post("/v1/actions", `{"capability":"shop.drop_database","tenant":"acme"}`).Is(http.StatusBadRequest)
		shop.Ran("", 0)

		dba := p.Agent(door, "dba", "--role", "dba", "--tenant", "acme")
		h.Contains(t, names(dba), "drop_database")
		dba.Call("shop.drop_database", `{}`).Is(succeeded)
	})
}

func TestPromise2NoDoorOpensWithoutACredentialAndItsRole(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	const call = `{"capability":"shop.get_order"}`
	for _, stranger := range []*h.Client{p.As(""), p.As(bot.Token + "x")} {
		for _, path := range []string{"/mcp", "/mcp/shop", "/v1/actions", "/v1/tokens", "/v1/reload", "/local/window"} {
			stranger.Post(path, call).Is(http.StatusUnauthorized)
		}
		for _, path := range []string{"/healthz", "/readyz", "/openapi.json"} {
			stranger.Get(path).Is(http.StatusOK)
		}
	}
	for _, role := range []string{"viewer", "approver", "auditor"} {
		person := p.Client(role, role)
		person.Post("/v1/actions", call).Is(http.StatusForbidden)
		person.Connect(h.MCP).Call("shop.get_order", `{}`).Is(noAction).Says("role agent")
		person.Post("/v1/tokens", `{"name":"x","roles":["admin"]}`).Is(http.StatusForbidden)
	}
	for _, path := range []string{"/v1/approvals", "/v1/audit", "/v1/audit/export", "/v1/tokens", "/v1/tasks"} {
		bot.Get(path).Is(http.StatusForbidden)
	}
	bot.Post("/v1/reload", "").Is(http.StatusForbidden)
	bot.Post("/v1/tools/accept", `{"capability":"*"}`).Is(http.StatusForbidden)
	bot.Post("/local/window", `{}`).Is(http.StatusForbidden)
	shop.Ran("", 0)
}

func TestPromise12AnotherTenantsPeopleSeeAndChangeNothing(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	shop.Reply("send_email", h.Answer{Status: http.StatusBadGateway})
	p := h.Start(t, shopConfig(shop.HTTP(), settings{}))
	a, b := p.Agent(h.REST, "bot", "--tenant", "a"), p.Agent(h.REST, "bot", "--tenant", "b")
	task := a.Post("/v1/tasks", `{"purpose":"private"}`).Is(http.StatusOK).Text("id")
	paid := a.Call("shop.pay", refund(10), h.Task(task)).Is(succeeded)
	asked, lost := a.Call("shop.deploy", `{}`).Is(waiting), a.Call("shop.send_email", email).Is(unknown)
	private := []string{task, paid.ID, asked.ID, asked.ApprovalID, lost.ID, "A-1", "ann@example.com"}

	own, other := p.Client("boss", "admin,auditor", "--tenant", "a"), p.Client("boss", "admin,auditor", "--tenant", "b")
	for _, path := range []string{
		"/v1/actions/" + paid.ID, "/v1/actions/" + paid.ID + "/result", "/v1/actions/" + paid.ID + "/trail",
		"/v1/approvals/" + asked.ApprovalID, "/v1/tasks/" + task,
	} {
		own.Get(path).Is(http.StatusOK)
		other.Get(path).Is(http.StatusNotFound)
	}
	for _, path := range []string{"/v1/actions?tenant=a", "/v1/approvals?tenant=a", "/v1/audit?tenant=a", "/v1/tasks"} {
		if mine := string(own.Get(path).Is(http.StatusOK)); !slices.ContainsFunc(private, func(id string) bool { return strings.Contains(mine, id) }) {
			t.Errorf("%s shows a tenant nothing of its own: %s", path, mine)
		}
		h.Lacks(t, other.Get(path).Is(http.StatusOK), private...)
	}
	h.Lacks(t, other.Get("/v1/tokens").Is(http.StatusOK), `"tenant":"a"`)
	other.Get("/v1/audit/export").Is(http.StatusForbidden)
	other.Post("/v1/tokens", `{"name":"spy","roles":["viewer"],"tenant":"a"}`).Is(http.StatusForbidden)
	other.Post("/v1/approvals/"+asked.ApprovalID+"/approve", "").Is(http.StatusNotFound)
	other.Post("/v1/approvals/"+asked.ApprovalID+"/deny", "").Is(http.StatusNotFound)
	other.Post("/v1/actions/"+asked.ID+"/cancel", "").Is(http.StatusNotFound)
	other.Post("/v1/actions/"+lost.ID+"/resolve", `{"outcome":"done"}`).Is(http.StatusNotFound)

	// Neither a task, a business key nor an open call reaches across.
	b.Call("shop.get_order", `{}`, h.Task(task)).Is(failed).Says("no task")
	b.Call("shop.pay", refund(10)).Is(succeeded).Follows(paid)
	b.Call("shop.deploy", `{}`).Is(waiting).Follows(asked)
	other.Post("/v1/tokens/bot/revoke", "").Is(http.StatusOK)
	a.Call("shop.deploy", `{}`).Is(waiting).Replays(asked)
}

func TestAgentSeesAnothersActionOnlyOnceItsOwnCallHasJoinedIt(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	paid, colleague := bot.Call("shop.pay", refund(10)).Is(succeeded), p.Agent(h.REST, "colleague")
	colleague.Get("/v1/actions/" + paid.ID).Is(http.StatusNotFound)
	h.Lacks(t, colleague.Call("shop.pay", refund(11)).Is(failed).Body, paid.ID)
	colleague.Get("/v1/actions/" + paid.ID).Is(http.StatusNotFound)
	colleague.Call("shop.pay", refund(10)).Is(succeeded).Replays(paid)
	colleague.Get("/v1/actions/" + paid.ID).Is(http.StatusOK)
}
