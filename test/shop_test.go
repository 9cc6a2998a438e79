package test

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

const (
	anything     = `{"type":"object"}`
	refundSchema = `{"type":"object","properties":{"order_id":{"type":"string"},"amount":{"type":"number"},"note":{"type":"string"}},"required":["order_id"]}`
	email        = `{"to":"ann@example.com"}`
)

// newShop is the system that most tests govern.
func newShop(t *testing.T) *h.Provider {
	return h.NewProvider(t,
		h.Tool("get_order", anything), h.Tool("get_customer", anything), h.Tool("open_ticket", anything), h.Tool("send_email", anything),
		h.Tool("refund", refundSchema), h.Tool("pay", refundSchema), h.Tool("deploy", anything), h.Tool("drop_database", anything))
}

// refund returns the arguments of a refund or a payment.
func refund(amount any) string { return fmt.Sprintf(`{"order_id":"A-1","amount":%v}`, amount) }

// settings are what a test adds to the shop's config. Each is one line of YAML.
type settings struct {
	// approvals replaces a hold that is short, so that no test waits for it.
	approvals, limits, secrets          string
	provider, capability, rule, budgets string
	// pay replaces the declaration of shop.pay.
	pay string
}

// shopConfig allows reads, tickets and mail; asks for a deploy; and allows money
// to 50, asks to 500 and denies more. A payment has a business key.
func shopConfig(mcp string, more settings) string {
	if more.rule != "" {
		more.rule = "- " + more.rule
	}
	return fmt.Sprintf(`version: 1
approvals: {%s}
limits: {%s}
secrets: {%s}
providers:
  shop: {mcp: {%s}}
  %s
capabilities:
  shop.get_o*: {effect: read}
  shop.get_c*: {effect: read, returns: [sensitive]}
  shop.open_t*: {effect: reversible, outbound: false}
  shop.pay: {%s}
  %s
policy:
  budgets: [%s]
  rules:
    - {id: harmless, match: "*", when: 'capability.effect != "irreversible"', decision: allow}
    - {id: mail, match: shop.send_email, decision: allow, waive: [irreversible]}
    - {id: small, match: [shop.refund, shop.pay], when: args.amount > 0 && args.amount <= 50, decision: allow, waive: [irreversible]}
    - {id: large, match: [shop.refund, shop.pay], when: args.amount > 50, decision: ask}
    - id: ceiling
      match: [shop.refund, shop.pay]
      when: args.amount > 500
      decision: deny
      reason: Refunds above 500 go through finance.
      alternatives: [shop.open_ticket]
    - {id: deploys, match: shop.deploy, decision: ask}
    %s
`, cmp.Or(more.approvals, "hold: 100ms"), more.limits, more.secrets, mcp, more.provider,
		cmp.Or(more.pay, "idempotency_key: args.order_id"), more.capability, more.budgets, more.rule)
}

// openShop starts the shop behind a plane, and connects an agent named bot.
func openShop(t *testing.T, door h.Door, more settings) (*h.Provider, *h.Plane, *h.Agent) {
	t.Helper()
	shop := newShop(t)
	p := h.Start(t, shopConfig(shop.HTTP(), more))
	return shop, p, p.Agent(door, "bot")
}

// allowAll is the config of providers, given as YAML, that may do anything.
func allowAll(providers string) string {
	return "version: 1\nproviders: {" + providers + "}\npolicy: {ask_for: [], rules: [{id: all, match: '*', decision: allow}]}\n"
}

// approve says yes at the command line, and returns the action once it has run.
func approve(p *h.Plane, asked h.Outcome) h.JSON {
	p.Run("approve", asked.ApprovalID)
	return p.Await(asked.ID, succeeded)
}

// events returns the records of one kind in the log, newest first.
func events(p *h.Plane, kind string) []h.JSON {
	return p.Admin().Get("/v1/audit?limit=1000&kind=" + kind).Is(http.StatusOK).List("events")
}

// hasStatus checks the status that REST gives an outcome. MCP has none of its own.
func hasStatus(t *testing.T, door h.Door, o h.Outcome, status int) {
	t.Helper()
	if door == h.REST {
		h.Equal(t, "status of "+o.State, o.Status, status)
	}
}
