package policy_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

// refunds allows up to 50, asks up to 500 and denies the rest.
func refunds() policy.Input {
	small := newRule("small", "shop.refund", "args.amount > 0 && args.amount <= 50", allow)
	small.Waive = []action.Floor{action.FloorIrreversible}
	large := newRule("large", "shop.refund", "args.amount > 50", ask)
	large.Approvers = []string{"role:approver"}
	ceiling := newRule("ceiling", "shop.refund", "args.amount > 500", deny)
	ceiling.Reason, ceiling.Alternatives = "Refunds above 500 go through finance.", []string{"shop.open_ticket"}
	tools := []policy.Tool{newTool("shop.refund", action.Irreversible, refundSchema), newTool("shop.open_ticket", action.Reversible, "")}
	in := input(tools, small, large, ceiling, newRule("harmless", "*", `capability.effect != "irreversible"`, allow))
	in.Policy.AskFor = floors
	return in
}

func TestP1RefundTiers(t *testing.T) {
	rules := compile(t, refunds()).For("shop.refund")
	for _, c := range []struct {
		args         string
		outcome      action.Outcome
		rule, reason string
	}{
		{`{"amount": 50}`, allow, "small", `"small" allows`},
		{`{"amount": 50.00}`, allow, "small", ""},
		{`{"amount": 50.01}`, ask, "large", `"large" asks`},
		{`{"amount": 50.000000000000000000001}`, ask, "large", ""},
		{`{"amount": 500}`, ask, "large", ""},
		{`{"amount": 501}`, deny, "ceiling", "go through finance"},
		{`{"amount": -5}`, deny, policy.RuleDefaultDeny, "No rule allows"},
		{`{}`, deny, "ceiling", `Rule "ceiling" could not be evaluated, so this call of shop.refund is denied: args.amount is missing.`},
		{`{"amount": "50"}`, deny, "ceiling", "cannot compare string with number"},
		{`{"amount": null}`, deny, "ceiling", "cannot compare null with number"},
	} {
		t.Run(c.args, func(t *testing.T) { wantDecision(t, rules.Decide(facts(t, c.args)), c.outcome, c.rule, c.reason) })
	}
	if got := rules.Reach(agent); got != (policy.Reach{Visible: true, MayAsk: true}) {
		t.Errorf("Reach = %+v", got)
	}
}

func TestP7AnotherTenantsOrderAsks(t *testing.T) {
	rules := compile(t, refunds()).For("shop.refund")
	f := facts(t, `{"amount": 10}`)
	f.Resource.Tenant = agent.Tenant
	wantDecision(t, rules.Decide(f), allow, "small")

	f.Resource.Tenant = "globex"
	d := rules.Decide(f)
	wantDecision(t, d, ask, "small", "another tenant's", "cross_tenant")
	if !reflect.DeepEqual(d.AskedFor, []string{"cross_tenant"}) || strings.Contains(d.Reason, "globex") {
		t.Errorf("got %+v", d)
	}
}

func TestAFailingRuleDeniesWhateverElseAllows(t *testing.T) {
	tools := []policy.Tool{newTool("shop.refund", action.Read, refundSchema)}
	rules := compile(t, input(tools,
		newRule("all", "*", "", allow),
		newRule("fragile", "*", "args.amount < 5", allow),
		newRule("listed", "*", `has(args.order_id) && args.order_id == "bad"`, deny),
	)).For("shop.refund")
	wantDecision(t, rules.Decide(facts(t, `{}`)), deny, "fragile", `"fragile"`, "args.amount is missing")
	wantDecision(t, rules.Decide(facts(t, `{"order_id": "bad"}`)), deny, "listed")
	wantDecision(t, rules.Decide(facts(t, `{"amount": 9}`)), allow, "all")
	wantDecision(t, rules.Decide(&policy.Facts{}), deny, "fragile")
}

func TestAFloatInArgumentsDecidesNothing(t *testing.T) {
	d := compile(t, refunds()).For("shop.refund").Decide(&policy.Facts{Args: map[string]any{"amount": 10.0}})
	wantDecision(t, d, deny, "ceiling", "floating-point")
}

func TestAnAskListsEveryGround(t *testing.T) {
	in := refunds()
	in.Tools[0].Traits.Risk = action.RiskHigh
	audit := newRule("audit", "shop.*", "", ask)
	audit.Approvers = []string{"user:kim", "role:finance"}
	in.Policy.Rules = append(in.Policy.Rules, audit, newRule("anyone", "shop.refund", "", ask))
	rules := compile(t, in).For("shop.refund")
	for range 2 { // the second time shows that the caller owned the first answer
		d := rules.Decide(facts(t, `{"amount": 60}`))
		if want := []string{"irreversible", "high_impact", "rule:anyone", "rule:audit", "rule:large"}; !reflect.DeepEqual(d.AskedFor, want) {
			t.Errorf("AskedFor = %q", d.AskedFor)
		}
		if want := [][]string{{"user:kim", "role:finance"}, {"role:approver"}}; !reflect.DeepEqual(d.Approvers, want) {
			t.Fatalf("Approvers = %q", d.Approvers)
		}
		denial := rules.Decide(facts(t, `{"amount": 600}`))
		if !reflect.DeepEqual(denial.Alternatives, []string{"shop.open_ticket"}) || denial.AskedFor != nil {
			t.Fatalf("denial = %+v", denial)
		}
		d.Approvers[0][0], denial.Alternatives[0] = "changed", "changed"
	}
}

func TestExplain(t *testing.T) {
	in := refunds()
	in.Policy.AskFor = []action.Floor{action.FloorCrossTenant, action.FloorIrreversible}
	in.Policy.Rules = append(in.Policy.Rules[:2], newRule("order", "*", `args.order_id == "x"`, deny))
	p := compile(t, in)
	got, err := json.Marshal(p.For("shop.refund").Explain(facts(t, `{"amount": 5}`)))
	want := `{"outcome":"DENY","rule":"order","policy_version":"` + p.Version() + `",` +
		`"reason":"Rule \"order\" could not be evaluated, so this call of shop.refund is denied: args.order_id is missing.","alternatives":[],"rules":[` +
		`{"id":"large","at":"actionplane.yaml:20","decision":"ASK","condition":"args.amount > 50","result":"not_matched"},` +
		`{"id":"order","decision":"DENY","condition":"args.order_id == \"x\"","result":"error","error":"args.order_id is missing"},` +
		`{"id":"small","at":"actionplane.yaml:10","decision":"ALLOW","condition":"args.amount > 0 && args.amount <= 50","result":"matched"}],` +
		`"floors":[{"floor":"irreversible","applies":true,"waived_by":"small"},{"floor":"cross_tenant","applies":false}]}`
	if err != nil || string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
	if p.For("shop.nothing") != nil {
		t.Error("an unknown tool has rules")
	}
}

func TestVersionFollowsWhatDecides(t *testing.T) {
	base := compile(t, refunds()).Version()
	for name, c := range map[string]struct {
		change  func(*policy.Input, *config.Rule)
		differs bool
	}{
		"position":     {func(_ *policy.Input, r *config.Rule) { r.Pos.Line, r.When.Pos.Line = 7, 8 }, false},
		"tools":        {func(in *policy.Input, _ *config.Rule) { in.Tools, in.Pending = nil, []string{"shop"} }, false},
		"ask_for":      {func(in *policy.Input, _ *config.Rule) { in.Policy.AskFor = floors[1:] }, true},
		"id":           {func(_ *policy.Input, r *config.Rule) { r.ID = "tiny" }, true},
		"match":        {func(_ *policy.Input, r *config.Rule) { r.Match = []string{"shop.ref*"} }, true},
		"paths":        {func(_ *policy.Input, r *config.Rule) { r.Paths = []string{"**"} }, true},
		"when":         {func(_ *policy.Input, r *config.Rule) { r.When.Text += "0" }, true},
		"decision":     {func(_ *policy.Input, r *config.Rule) { r.Decision = ask }, true},
		"reason":       {func(_ *policy.Input, r *config.Rule) { r.Reason = "Fine." }, true},
		"alternatives": {func(_ *policy.Input, r *config.Rule) { r.Alternatives = []string{"shop.open_ticket"} }, true},
		"waive":        {func(_ *policy.Input, r *config.Rule) { r.Waive = nil }, true},
		"approvers":    {func(_ *policy.Input, r *config.Rule) { r.Approvers = []string{"user:kim"} }, true},
	} {
		in := refunds()
		c.change(&in, &in.Policy.Rules[0])
		if differs := compile(t, in).Version() != base; differs != c.differs {
			t.Errorf("%s: version differs: %t", name, differs)
		}
	}
}

func TestResourceAndKey(t *testing.T) {
	tool := newTool("shop.refund", action.Irreversible, "")
	tool.Config.Resource = config.Resource{ID: config.Expr{Text: "args.id"}, Tenant: config.Expr{Text: `args.?tenant.orValue(actor.tenant)`}}
	tool.Config.IdempotencyKey = config.Expr{Text: "args.id"}
	p := compile(t, input([]policy.Tool{tool, newTool("shop.plain", action.Read, "")}))
	for _, c := range []struct{ args, want, wantErr string }{
		{`{"id": "o-1"}`, "o-1", ""},
		{`{"id": 50}`, "50", ""},
		{`{"id": 50.0}`, "50", ""},
		{`{"id": 5e1}`, "50", ""},
		{`{"id": -0.0}`, "0", ""},
		{`{"id": 1.50e-3}`, "0.0015", ""},
		{`{"id": 123456789012345678901234567890}`, "123456789012345678901234567890", ""},
		{`{}`, "", "args.id is missing"},
		{`{"id": null}`, "", "it gives null"},
		{`{"id": ["o-1"]}`, "", "it gives list"},
	} {
		f := facts(t, c.args)
		resource, resourceErr := p.For("shop.refund").Resource(f)
		key, keyErr := p.For("shop.refund").Key(f)
		if resource.ID != c.want || key != c.want || c.wantErr == "" && resource.Tenant != "acme" {
			t.Errorf("%s: got %+v and key %q", c.args, resource, key)
		}
		for _, err := range []error{resourceErr, keyErr} {
			if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("%s: got error %v, want %q", c.args, err, c.wantErr)
			}
		}
	}
	if _, err := p.For("shop.refund").Key(facts(t, `{"id": ""}`)); err == nil {
		t.Error("an empty key was accepted")
	}
	resource, resourceErr := p.For("shop.plain").Resource(facts(t, `{}`))
	key, keyErr := p.For("shop.plain").Key(facts(t, `{}`))
	if resource != (action.Resource{}) || key != "" || resourceErr != nil || keyErr != nil {
		t.Errorf("undeclared: %+v, %v, %q, %v", resource, resourceErr, key, keyErr)
	}
}
