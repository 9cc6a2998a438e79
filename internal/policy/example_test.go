package policy_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
)

// schemas are the tools that a config in these tests can speak of.
var schemas = map[string]string{
	"shop.refund": `{"type": "object", "required": ["order_id", "amount"], "properties": {"order_id": {"type": "string"},
		"claim_id": {"type": "string"}, "amount": {"type": "number"}, "currency": {"type": "string"}}}`,
	"shop.get_order":       `{"type": "object", "required": ["order_id"], "properties": {"order_id": {"type": "string"}, "at": {}}}`,
	"shop.open_ticket":     `{"type": "object", "properties": {"text": {"type": "string"}, "data": {}}}`,
	"billing.run_pipeline": `{"type": "object", "required": ["target"], "properties": {"target": {"type": "string"}, "ref": {"type": "string"}}}`,
}

const header = `version: 1
providers: {shop: {mcp: {command: shop}}, billing: {mcp: {command: billing}}, late: {mcp: {command: late}}}
`

// configure describes the tools as the registry would. Text starts on line 3.
func configure(t fataler, text string) policy.Input {
	t.Helper()
	cfg, err := config.Parse("/etc/plane/actionplane.yaml", []byte(header+strings.TrimPrefix(text, "\n")))
	if err != nil {
		t.Fatalf("%v", err)
	}
	in := policy.Input{Policy: cfg.Policy, Dir: cfg.Dir, Kinds: cfg.Tasks.Kinds, Stages: slices.Collect(maps.Keys(cfg.Tasks.Stages))}
	all, cut := maps.Clone(schemas), map[string]bool{}
	for _, entry := range cfg.Capabilities {
		if entry.From != "" {
			all[entry.Match], cut[entry.From] = schemas[entry.From], true
		}
	}
	for id, schema := range all {
		tool := newTool(id, action.Irreversible, schema)
		tool.Config, tool.Declared = cfg.Declared(id)
		tool.Hidden, tool.Traits.Returns = cut[id], []action.Label{action.Sensitive}
		if tool.Config.Effect != "" {
			tool.Traits.Effect = tool.Config.Effect
		}
		if tool.Config.Risk != "" {
			tool.Traits.Risk = tool.Config.Risk
		}
		in.Tools = append(in.Tools, tool)
	}
	return in
}

func tree(t fataler, text string) any {
	t.Helper()
	value, err := rawjson.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

const shopConfig = `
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
`

func refund(t fataler, amount string) *policy.Facts {
	return facts(t, `{"order_id": "A-7", "claim_id": "1", "currency": "EUR", "amount": `+amount+`}`)
}

func TestTheShopConfigDecides(t *testing.T) {
	p, problems := policy.Compile(configure(t, shopConfig))
	wantProblems(t, problems, "warning: production.deploy is high-risk and has no preview", "warning: production.deploy is high-risk and has no verify")
	rules := p.For("shop.refund")
	for _, c := range []struct {
		amount, tenant string
		outcome        action.Outcome
		rule, askedFor string
	}{
		{"50", "acme", allow, "small-refunds", ""},
		{"50", "globex", ask, "small-refunds", "cross_tenant"},
		{"50.01", "acme", ask, "large-refunds", "irreversible rule:large-refunds"},
		{"500.01", "acme", deny, "refund-ceiling", ""},
		{"-5", "acme", deny, policy.RuleDefaultDeny, ""},
	} {
		f := refund(t, c.amount)
		if d, denied := rules.Screen(f); denied != (c.outcome == deny) {
			t.Errorf("%s: Screen gives %t", c.amount, denied)
		} else if denied {
			wantDecision(t, d, deny, c.rule)
		}
		f.Preview = tree(t, `{"tenant": "`+c.tenant+`"}`)
		f.Resource, _ = rules.Resource(f)
		d := rules.Decide(f)
		wantDecision(t, d, c.outcome, c.rule)
		want(t, "grounds", strings.Join(d.AskedFor, " "), c.askedFor)
	}

	deploy := facts(t, `{"target": "production"}`)
	wantDecision(t, p.For("production.deploy").Decide(deploy), ask, "deploys")
	wantDecision(t, p.For("billing.run_pipeline").Decide(deploy), deny, policy.RuleHidden)
	wantDecision(t, p.For("shop.get_order").Decide(facts(t, `{"order_id": "A-7"}`)), allow, "harmless")
}

func TestTheShopConfigFollowsARefund(t *testing.T) {
	rules, f := compile(t, configure(t, shopConfig)).For("shop.refund"), refund(t, "0.2")
	want(t, "ResourceID", show(rules.ResourceID(f)), `"A-7" true`)
	want(t, "Key", show(rules.Key(f)), `"A-7/1" null`)
	want(t, "preview", show(rules.Arguments(policy.StepPreview, f)), `{"order_id":"A-7"} null`)

	f.Preview = tree(t, `{"tenant": "acme", "version": 3, "refunded": 0.10}`)
	want(t, "ObjectVersion", show(rules.ObjectVersion(f)), `"3" true null`)
	want(t, "Expected", show(rules.Expected(f)), `[{"path":"/refunded","before":0.1,"after":0.3}]`)
	want(t, "Charges", showCharges(rules.Charges(f)), "daily [acme EUR] 1/5 of 2000 in 24h0m0s;")
	want(t, "verify", show(rules.Arguments(policy.StepVerify, f)), `{"order_id":"A-7"} null`)

	f.Observed = f.Preview
	want(t, "no effect", show(rules.Expect(f)),
		`false [{"check":"observed.refunded == preview.refunded + args.amount","expected":0.3,"observed":0.1}] null`)
	f.Observed = tree(t, `{"refunded": 0.30}`)
	want(t, "effect", show(rules.Expect(f)), `true [] null`)
}
