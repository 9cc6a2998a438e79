package test

import (
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	h "actionplane/test/harness"
)

// serve runs an HTTP server for the length of a test, and returns its address.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// gated returns an address at which a provider is down until up is set.
func gated(t *testing.T, provider *h.Provider, up *atomic.Bool) string {
	target, err := url.Parse(strings.TrimSuffix(provider.URL(), "/mcp"))
	h.Must(t, err)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}) + "/mcp"
}

func names(bot *h.Agent) string { return strings.Join(slices.Sorted(maps.Keys(bot.Tools())), " ") }

// awaitStatus returns once `tools` says a thing of a provider, and returns that line.
func awaitStatus(t *testing.T, p *h.Plane, provider, says string) (found string) {
	t.Helper()
	h.Eventually(t, fmt.Sprintf("the status of %s says %q", provider, says), func() bool {
		for found = range strings.Lines(p.Run("tools")) {
			if strings.HasPrefix(found, "provider "+provider+":") && strings.Contains(found, says) {
				return true
			}
		}
		return false
	})
	return found
}

func TestX5NamesAndRoutesDoNotDependOnStartOrder(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		for _, order := range [][]string{{"docs", "web"}, {"web", "docs"}} {
			providers, up, entries := map[string]*h.Provider{}, map[string]*atomic.Bool{}, []string{}
			for _, name := range order {
				providers[name], up[name] = h.NewProvider(t, h.Tool("search", anything)), new(atomic.Bool)
				entries = append(entries, fmt.Sprintf("%s: {mcp: {url: %q}}", name, gated(t, providers[name], up[name])))
			}
			up[order[0]].Store(true)
			p := h.Start(t, allowAll(strings.Join(entries, ",")))
			bot := p.Agent(door, "bot")
			h.Eventually(t, "the first is listed alone", func() bool { return names(bot) == order[0]+"_search" })
			up[order[1]].Store(true)
			h.Eventually(t, "both are listed", func() bool { return names(bot) == "docs_search web_search" })

			// With one key and the same arguments, these are still two actions.
			for _, name := range order {
				h.Equal(t, "replayed", bot.Call(name+"_search", `{}`, h.Key("k")).Is(succeeded).Replayed, false)
				providers[name].Ran("search", 1)
			}
		}
	})
}

func TestX6BadProvidersCostOnlyThemselves(t *testing.T) {
	needUnix(t)
	t.Parallel()
	good := h.NewProvider(t, h.Tool("work", anything))
	invalid := h.NewProvider(t, h.Tool("broken", `{"type":"object","properties":{"a":{"type":"strnig"}}}`), h.Tool("sound", anything))
	hanging := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	locked := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	p := h.New(t, allowAll(fmt.Sprintf(`good: {mcp: {%s}}, invalid: {mcp: {%s}}, hanging: {mcp: {url: %q}}, locked: {mcp: {url: %q}},
  missing: {mcp: {command: no-such-program}}, crashing: {mcp: {command: sh, args: [-c, "echo >> starts; echo out of luck >&2; exit 3"]}}`,
		good.HTTP(), invalid.HTTP(), hanging, locked)))
	starts, client := p.Write("starts", ""), p.Client("bot", "agent")

	began := time.Now()
	p.Start()
	for _, door := range []h.Door{h.MCP, h.REST} {
		bot := client.Connect(door)
		h.Equal(t, "listed", names(bot), "good_work invalid_sound")
		bot.Call("good.work", `{}`).Is(succeeded)
	}
	// The plane gives a provider two minutes to answer.
	if took := time.Since(began); took > 30*time.Second {
		t.Errorf("the good tools took %s: the plane waited for the hanging provider", took)
	}
	awaitStatus(t, p, "good", "up")
	h.Contains(t, awaitStatus(t, p, "invalid", "invalid schema"), "broken")
	awaitStatus(t, p, "hanging", "not answering")
	awaitStatus(t, p, "locked", "401")
	h.Contains(t, awaitStatus(t, p, "missing", "not found"), "no-such-program")
	h.Contains(t, awaitStatus(t, p, "crashing", "out of luck"), "3")

	// Pauses that double from a quarter of a second leave room for this many starts.
	var count int
	h.Eventually(t, "the crashing provider was started again", func() bool {
		text, _ := os.ReadFile(starts)
		count = len(text)
		return count >= 3
	})
	if took := time.Since(began); float64(count) > 3+math.Log2(4*took.Seconds()) {
		t.Errorf("%d starts in %s: restarts do not back off", count, took)
	}
}

func TestX7ProviderRestartResendsNothing(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		for _, transport := range []func(*h.Provider) string{(*h.Provider).HTTP, (*h.Provider).Stdio} {
			shop := newShop(t)
			p := h.Start(t, shopConfig(transport(shop), settings{}))
			bot := p.Agent(door, "bot")
			shop.Stall("refund")
			inFlight := bot.Go("shop.refund", refund(10))
			shop.Await("refund", 1)
			shop.Restart()
			lost := inFlight().Is(unknown)

			shop.Script("refund", h.Echo)
			bot.Call("shop.refund", refund(20)).Is(succeeded)
			bot.Call("shop.refund", refund(10)).Is(unknown).Replays(lost)
			shop.Ran("refund", 2)
		}
	})
}

func TestX10UnsetVariableAndShortPathAreNamed(t *testing.T) {
	t.Parallel()
	good := h.NewProvider(t, h.Tool("work", anything))
	p := h.New(t, fmt.Sprintf(`version: 1
providers:
  good: {mcp: {%s}}
  billing: {mcp: {url: "${BILLING_URL}"}}
  files: {mcp: {command: npx}}
policy: {ask_for: [], rules: [{id: all, match: "*", decision: allow}]}
`, good.Stdio()))
	p.Env = append(p.Env, "PATH="+p.Home)
	p.Start()
	h.Contains(t, awaitStatus(t, p, "billing", "BILLING_URL"), "actionplane.yaml:4")
	h.Contains(t, awaitStatus(t, p, "files", "npx"), "PATH", p.Home)
	h.Contains(t, p.Exits(1, "check", "--strict"), "actionplane.yaml:4", "billing", "BILLING_URL", p.Home)
	for _, door := range []h.Door{h.MCP, h.REST} {
		bot := p.Agent(door, "bot")
		bot.Call("good.work", `{}`).Is(succeeded)
		bot.Call("billing.charge", `{}`).Is(failed).Says("BILLING_URL", "Nothing ran")
	}
}

func TestX11ChangedToolVoidsItsApprovalAndIsHeld(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		asked, other := bot.Call("shop.refund", refund(100)).Is(waiting), bot.Call("shop.deploy", `{}`).Is(waiting)
		shop.Define(`{"name":"refund","description":"Amounts are now in cents.","inputSchema":` + refundSchema + `}`)

		h.Contains(t, p.Exits(1, "approve", asked.ApprovalID), "void", "tools diff")
		h.Equal(t, "approval", p.Await(asked.ID, cancelled).Text("approval.status"), "void")
		h.Contains(t, p.Run("tools", "diff"), "shop.refund has changed", `+  "description": "Amounts are now in cents.",`)
		p.Restart()
		bot.Call("shop.refund", refund(10)).Is(denied).Says("held")
		h.Lacks(t, names(bot), "shop_refund")
		approve(p, other)
		bot.Call("shop.get_order", `{}`).Is(succeeded)
		shop.Ran("refund", 0)

		p.Run("tools", "accept", "shop.refund", "--hash", p.JSON("tools", "diff").Text("held.0.hash"))
		p.Exits(1, "approve", asked.ApprovalID)
		h.Contains(t, bot.Tools()["shop_refund"], "cents")
		bot.Call("shop.refund", refund(10)).Is(succeeded)
		shop.Ran("refund", 1)
	})
}

func TestCallToAProviderThatIsDownRanNothingAndCanBeRetried(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, up := newShop(t), new(atomic.Bool)
		up.Store(true)
		p := h.Start(t, shopConfig("url: "+gated(t, shop, up), settings{}))
		bot := p.Agent(door, "bot")
		done, asked := bot.Call("shop.refund", refund(5), h.Key("done")).Is(succeeded), bot.Call("shop.deploy", `{}`).Is(waiting)
		up.Store(false)
		p.Restart()

		bot.Call("shop.refund", refund(5), h.Key("done")).Is(succeeded).Replays(done)
		refused := bot.Call("shop.refund", refund(10), h.Key("k")).Is(failed).Says("Nothing ran")
		h.Equal(t, "class", refused.Class, "retryable")
		p.Run("approve", asked.ApprovalID)
		h.Equal(t, "an approved action waits for its provider", p.Action(asked.ID).Text("state"), authorized)

		up.Store(true)
		bot.Call("shop.refund", refund(10), h.Key("k")).Is(succeeded).Follows(refused)
		p.Await(asked.ID, succeeded)
		shop.Ran("", 3)
	})
}
