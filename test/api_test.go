package test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

const billingSpec = `{"openapi":"3.1.0","info":{"title":"billing","version":"1"},"paths":{
"/orders/{order_id}":{"parameters":[{"name":"order_id","in":"path","required":true,"schema":{"type":"string"}}],
  "get":{"operationId":"get_order"},
  "post":{"operationId":"refund","requestBody":{"content":{"application/json":{"schema":{"type":"object","properties":{"amount":{"type":"number"}}}}}}}},
"/pipelines":{"post":{"operationId":"run_pipeline","requestBody":{"content":{"application/json":{"schema":` + pipelineSchema + `}}}}}}}`

// billingAPI serves the books over plain HTTP, to a caller with the credential,
// which it repeats in every answer. The order "hollow" takes no refund, and the
// answer to one of "lost" goes missing.
func billingAPI(t *testing.T, b *books) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		credential, order := r.Header.Get("Authorization"), strings.TrimPrefix(r.URL.Path, "/orders/")
		if credential != "Bearer "+marker {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && order != "hollow" {
			b.change(order, func(o *bookedOrder) { o.Refunded += amountOf(h.Call{Arguments: h.JSON(body)}) })
		}
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodPost && order == "lost" {
			w.WriteHeader(http.StatusGatewayTimeout)
		}
		shown := b.order(order)
		shown.Notes = []string{credential}
		_, _ = io.WriteString(w, h.Encode(shown))
	})
}

func TestPromise6And8APIIsPreviewedAndVerifiedWithACredentialThatShowsNowhere(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	p := h.New(t, `version: 1
approvals: {hold: 100ms}
secrets: {billing: {env: BILLING}}
providers:
  shop:
    openapi: {spec: billing.json, url: "`+billingAPI(t, b)+`", headers: {Authorization: "Bearer ${secret:billing}"}}
    trust_annotations: true
capabilities:
  `+checkedRefund()+`
policy: {rules: [{id: refunds, match: shop.refund, decision: ask}]}
`)
	p.Write("billing.json", billingSpec)
	p.Env = append(p.Env, "BILLING="+marker)
	p.Start()
	bot := p.Agent(h.MCP, "bot", "--tenant", "acme")

	told := h.Encode(bot.Tools())
	for order, verdict := range map[string]string{"A 1": "SUCCEEDED applied passed", "lost": "SUCCEEDED applied passed", "hollow": "FAILED none failed"} {
		asked := bot.Call("shop.refund", refundOf(order, 10)).Is(waiting)
		card := awaitCard(t, p)
		h.Contains(t, card.Get("preview"), "Bearer [masked:billing]", `"before":0,"after":10`)
		p.Run("approve", asked.ApprovalID)
		h.Equal(t, order, verdictOf(p.Await(asked.ID, strings.Fields(verdict)[0])), verdict)
		told += string(card+bot.Call("shop.refund", refundOf(order, 10)).Replays(asked).Body) + p.Run("trace", asked.ID)
	}
	h.Equal(t, "refunded", [2]int{b.order("A 1").Refunded, b.order("lost").Refunded}, [2]int{10, 10})
	h.Lacks(t, told+everythingKept(t, p), markerForms...)
}

// Keys, previews, verifiers, budgets and a business tool work together, over an MCP
// server and an API.
func TestShopAndBillingRunUnderOneWholeConfig(t *testing.T) {
	t.Parallel()
	b := newBooks(t)
	b.Define(h.Tool("refund", `{"type":"object","properties":{"order_id":{"type":"string"},"claim_id":{"type":"string"},"amount":{"type":"number"},"currency":{"type":"string"}}}`))
	p := h.New(t, `version: 1
secrets:
  shop_token: {env: SHOP_TOKEN}
providers:
  shop:
    mcp: {url: "`+b.URL()+`", headers: {Authorization: "Bearer ${secret:shop_token}"}}
  billing:
    openapi: {spec: billing.json, url: "`+billingAPI(t, b)+`", headers: {Authorization: "Bearer ${secret:shop_token}"}}
capabilities:
  shop.get_*: {effect: read, returns: [untrusted, sensitive]}
  shop.open_ticket: {effect: reversible, outbound: false}
  shop.refund:
    effect: irreversible
    risk: medium
    timeout: 30s
    outbound: false
    settle_after: 2m
    resource: {id: args.order_id, tenant: preview.tenant}
    idempotency_key: args.order_id + "/" + args.claim_id
    preview: {call: shop.get_order, args: {order_id: args.order_id}, version: preview.version}
    verify:
      call: shop.get_order
      args: {order_id: args.order_id}
      expect: observed.refunded == preview.refunded + args.amount
      within: 5s
    on_failure: escalate
  production.deploy:
    from: billing.run_pipeline
    fixed: {target: production}
    effect: irreversible
    risk: high
approvals: {hold: 45s, ttl: 24h, cooldown: 10m}
policy:
  ask_for: [irreversible, high_impact, cross_tenant, exfiltration]
  rules:
    - {id: harmless, match: "*", when: 'capability.effect != "irreversible"', decision: allow}
    - id: small-refunds
      match: shop.refund
      when: args.amount > 0 && args.amount <= 50
      decision: allow
      waive: [irreversible]
    - {id: large-refunds, match: shop.refund, when: args.amount > 50, decision: ask, approvers: ["role:approver"]}
    - {id: deploys, match: production.deploy, decision: ask}
    - id: refund-ceiling
      match: shop.refund
      when: args.amount > 500
      decision: deny
      reason: Refunds above 500 go through finance.
      alternatives: [shop.open_ticket]
    - {id: no-env-files, match: "*", paths: ["**/.env"], decision: deny}
  budgets:
    - {id: daily, match: shop.refund, sum: args.amount, group_by: args.currency, limit: 2000, per: tenant, window: 24h}
`)
	p.Write("billing.json", billingSpec)
	p.Env = append(p.Env, "SHOP_TOKEN="+marker)
	p.Start()
	bot := p.Agent(h.REST, "bot", "--tenant", "acme")
	claim := func(id string, amount int, currency string) h.Outcome {
		return bot.Call("shop.refund", h.Encode(map[string]any{"order_id": "A-1", "claim_id": id, "amount": amount, "currency": currency}))
	}
	bot.Call("shop.get_order", refund(0)).Is(succeeded)
	small := claim("1", 50, "EUR").Is(succeeded)
	claim("1", 50, "EUR").Is(succeeded).Replays(small)
	claim("1", 40, "EUR").Is(failed).Says("business key")
	claim("2", 501, "EUR").Is(denied).Says("shop.open_ticket")
	for _, id := range []string{"3", "4", "5"} {
		h.Equal(t, "verdict", verdictOf(approve(p, claim(id, 500, "EUR").Is(waiting))), "SUCCEEDED applied passed")
	}
	claim("6", 451, "EUR").Is(denied).Says("daily")
	claim("6", 451, "USD").Is(waiting)
	h.Equal(t, "refunded", b.order("A-1").Refunded, 1550)

	bot.Call("billing.run_pipeline", `{"change_id":"CHG-1","target":"production"}`).Is(denied)
	approve(p, bot.Call("production.deploy", `{"change_id":"CHG-1"}`).Is(waiting))
}
