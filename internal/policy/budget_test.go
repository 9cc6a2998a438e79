package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/policy"
)

func showCharges(charges []policy.Charge, refusal *action.Decision) (text string) {
	for _, c := range charges {
		text += fmt.Sprintf("%s %v %s of %s in %s;", c.Budget, c.Scope, c.Amount.RatString(), c.Limit.RatString(), c.Window)
	}
	if refusal != nil {
		text += refusal.Reason
	}
	return text
}

func budgeted(t fataler, keys string) policy.Input {
	return configure(t, `
capabilities: {shop.get_order: {effect: read}, shop.refund: {`+previewed+`}}
policy:
  rules: [{id: all, match: "*", decision: allow}]
  budgets: [{id: b, match: shop.refund, limit: 99.50, window: 1h, `+keys+`}]`)
}

func TestCharges(t *testing.T) {
	f := refund(t, "99.5")
	f.Task, f.Preview = policy.Task{ID: "child", Root: "root"}, tree(t, `{"fee": 0}`)
	for keys, wanted := range map[string]string{
		`sum: args.amount`:                    "[acme] 199/2",
		`sum: preview.fee`:                    "[acme] 0",
		`per: agent`:                          "[acme helpdesk] 1",
		`per: user, when: args.amount > 1`:    "[acme ana] 1",
		`per: task, group_by: args.amount`:    "[acme root 99.5] 1",
		`per: plane, group_by: args.currency`: "[EUR] 1",
	} {
		want(t, keys, showCharges(compile(t, budgeted(t, keys)).For("shop.refund").Charges(f)), "b "+wanted+" of 199/2 in 1h0m0s;")
	}
	p := compile(t, budgeted(t, `when: args.amount < 1`))
	want(t, "a call that does not count", showCharges(p.For("shop.refund").Charges(f)), "")
	want(t, "allocations with no budget", testing.AllocsPerRun(10, func() { p.For("shop.get_order").Charges(f) }), 0)
}

func TestP7ABudgetRefusesWhatItCannotCount(t *testing.T) {
	for keys, reason := range map[string]string{
		`sum: args.amount - 21`:      "its amount is negative",
		`sum: args.amount * 5`:       "it alone is more than the limit of 99.5",
		`sum: dyn(args.currency)`:    "its sum could not be evaluated: it gives string, not a number",
		`when: args.amount / 0 > 1`:  "its when could not be evaluated: division by zero",
		`sum: preview.fee`:           "its amount is negative",
		`group_by: preview.currency`: "its group_by could not be evaluated: preview.currency is missing",
	} {
		rules, f := compile(t, budgeted(t, keys)).For("shop.refund"), refund(t, "20")
		_, screened := rules.Screen(f)
		want(t, keys+" is screened", screened, !strings.Contains(keys, "preview"))
		f.Preview = tree(t, `{"fee": -1}`)
		charges, refusal := rules.Charges(f)
		if charges != nil || refusal == nil {
			t.Fatalf("%s: got %v", keys, charges)
		}
		wantDecision(t, *refusal, deny, "b", reason)
	}
}

func TestABrokenBudgetDeniesWhatItMatches(t *testing.T) {
	p, problems := policy.Compile(budgeted(t, `sum: args.currency`))
	wantProblems(t, problems, `:6: sum of budget "b": it gives string, not a number`)
	wantDecision(t, p.For("shop.refund").Decide(refund(t, "1")), deny, "b")
	wantIn(t, showCharges(p.For("shop.refund").Charges(refund(t, "1"))), `Budget "b" refuses`)
}

func TestTheVersionCoversBudgetsAndWhoApproves(t *testing.T) {
	seen := map[string]string{}
	for _, change := range [][2]string{
		{"", ""}, {"limit: 2000", "limit: 2001"}, {"window: 24h", "window: 1h"}, {"per: tenant", "per: user"}, {"id: daily", "id: day"},
		{"sum: args.amount,", ""}, {"group_by: args.currency,", ""}, {"id: daily,", "id: daily, when: args.amount > 1,"},
		{"id: deploys,", "id: deploys, quorum: 2,"}, {"id: deploys,", "id: deploys, not_requester: true,"},
	} {
		version := compile(t, configure(t, strings.Replace(shopConfig, change[0], change[1], 1))).Version()
		if other, taken := seen[version]; taken {
			t.Errorf("%q has the version of %q", change, other)
		}
		seen[version] = fmt.Sprint(change)
	}
}
