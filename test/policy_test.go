package test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// lineOf names the line of a config that holds a text, as an error would.
func lineOf(config, text string) string {
	before, _, _ := strings.Cut(config, text)
	return fmt.Sprintf("actionplane.yaml:%d:", strings.Count(before, "\n")+1)
}

// refusesToLoad checks that no command takes a config, and that each says where and why.
func refusesToLoad(t *testing.T, config string, says ...string) {
	t.Helper()
	p := h.New(t, config)
	h.Contains(t, p.Exits(1, "check"), says...)
	h.Contains(t, p.Exits(2, "serve", "--listen", "127.0.0.1:0"), says...)
	h.Contains(t, p.Exits(1, "reload"), says...)
}

func TestP1AmountsAreDecidedExactlyAndAMissingOneIsNeverAllowed(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, _, bot := openShop(t, door, settings{})
		bot.Call("shop.refund", refund(50)).Is(succeeded)
		bot.Call("shop.refund", refund("50.01")).Is(waiting)
		bot.Call("shop.refund", refund("50.000000000000000000001")).Is(waiting)
		bot.Call("shop.refund", refund(500)).Is(waiting)
		bot.Call("shop.refund", refund(501)).Is(denied).Says("ceiling")
		bot.Call("shop.refund", `{"order_id":"A-1"}`).Is(denied).Says("amount")
		shop.Ran("refund", 1)
		h.Contains(t, bot.Tools()["shop_refund"], "order_id")

		misspelt := strings.Replace(shopConfig(shop.HTTP(), settings{}), "args.amount > 500", "args.ammount > 500", 1)
		refusesToLoad(t, misspelt, lineOf(misspelt, "ammount"), "ammount", `did you mean "amount"`)
	})
}

func TestP5OnlyUsableToolsAreListedAndAHiddenOneIsDenied(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		var tools, usable []string
		for i := range 300 {
			tools = append(tools, h.Tool(fmt.Sprintf("tool%03d", i), `{"type":"object","properties":{"hidden_field":{"type":"string"}}}`))
		}
		for i := range 8 {
			usable = append(usable, fmt.Sprintf("big_tool%03d", 37*i))
		}
		big := h.NewProvider(t, tools...)
		p := h.Start(t, fmt.Sprintf(`version: 1
providers: {big: {mcp: {%s}}}
policy:
  ask_for: []
  rules:
    - {id: support, match: %s, when: '"support" in actor.roles', decision: allow}
    - {id: operations, match: "*", when: '"operations" in actor.roles', decision: allow}
`, big.HTTP(), strings.ReplaceAll(h.Encode(usable), "_", ".")))
		operations := p.Agent(door, "ops", "--role", "operations")
		h.Eventually(t, "300 tools are listed for operations", func() bool { return len(operations.Tools()) == 300 })
		support := p.Agent(door, "helper", "--role", "support")
		h.Equal(t, "listed", h.Encode(slices.Sorted(maps.Keys(support.Tools()))), h.Encode(usable))

		// Not even a schema error may describe a hidden tool.
		for _, arguments := range []string{`{}`, `{"hidden_field":1}`} {
			refused := support.Call("big.tool001", arguments).Is(denied)
			hasStatus(t, door, refused, http.StatusForbidden)
			h.Lacks(t, refused.Text, "hidden_field")
			record := p.Action(refused.ID)
			h.Equal(t, "the record", record.Text("actor.name")+" "+record.Text("capability")+" "+record.Text("state"), "helper big.tool001 DENIED")
		}
		h.Lacks(t, support.Call("big.tool001x", `{}`).Is(failed).Text, `tool001"`)
		big.Ran("", 0)
		support.Call("big.tool037", `{}`).Is(succeeded)
	})
}

func TestP6ConditionThatYAMLWouldDropIsALoadError(t *testing.T) {
	t.Parallel()
	for _, condition := range []string{"!args.force", "!has(args.force) && true", "", `""`, "# args.force"} {
		config := "version: 1\npolicy:\n  rules:\n    - id: careful\n      match: '*'\n      when: " + condition + "\n      decision: allow\n"
		refusesToLoad(t, config, lineOf(config, "when:"))
	}
}

func TestPolicyExplainGivesTheDecisionOfTheChainAndRunsNothing(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	for amount, code := range map[int]int{50: 0, 51: 3, 501: 1} {
		before := len(shop.Calls(""))
		explained := h.JSON(p.Exits(code, "policy", "explain", "shop.refund", "--args", refund(amount), "--json"))
		shop.Ran("", before)
		decision := bot.Call("shop.refund", refund(amount)).Body.Get("decision")
		for _, field := range []string{"outcome", "rule", "policy_version", "reason", "alternatives"} {
			h.Equal(t, field, explained.Get(field).Normal(), decision.Get(field))
		}
	}
	h.Equal(t, "actions", len(p.Actions()), 3)
	h.Contains(t, p.Exits(1, "policy", "explain", "shop.refund", "--args", refund(501)), "DENY by rule ceiling", "Alternatives: shop.open_ticket", "args.amount > 50")
	h.Contains(t, p.Exits(3, "policy", "explain", "shop.send_email", "--label", "untrusted,sensitive"), "exfiltration")
	h.Contains(t, p.Exits(2, "policy", "explain", "shop.refnud"), `Did you mean "shop.refund"`)
}

func TestPolicyTestRunsATableAndNamesTheLineThatFails(t *testing.T) {
	t.Parallel()
	shop := newShop(t)
	p := h.New(t, shopConfig(shop.HTTP(), settings{}))
	const table = `tests:
  - {capability: shop.refund, args: {order_id: a, amount: 50}, expect: allow}
  - {capability: shop.refund, args: {order_id: a, amount: 50.01}, expect: ask, rule: large}
`
	p.Write("actionplane.test.yaml", table)
	h.Contains(t, p.Run("policy", "test"), "2 passed, 0 failed")
	p.Write("wrong.yaml", table+"  - {name: too much, capability: shop.refund, args: {order_id: a, amount: 501}, expect: ask}\n")
	h.Contains(t, p.Exits(1, "policy", "test", "wrong.yaml"), "wrong.yaml:4", "too much", "got DENY by rule ceiling", "2 passed, 1 failed")
	p.Write("broken.yaml", table+"  - {capability: shop.refund, expected: ask}\n")
	h.Contains(t, p.Exits(2, "policy", "test", "broken.yaml"), "broken.yaml:4", "expected")
	shop.Ran("", 0)
}
