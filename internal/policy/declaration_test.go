package policy_test

import (
	"strings"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/policy"
)

const (
	readOrder = `call: shop.get_order, args: {order_id: args.order_id}`
	previewed = `preview: {` + readOrder + `}`
)

// declare allows everything, and gives shop.refund an entry on line 5.
func declare(t fataler, entry string) policy.Input {
	return configure(t, `
capabilities:
  shop.get_order: {effect: read}
  shop.refund: {`+entry+`}
policy: {rules: [{id: all, match: "*", decision: allow}]}`)
}

func declared(t fataler, entry string) *policy.Rules {
	return compile(t, declare(t, entry)).For("shop.refund")
}

func TestAFaultyDeclarationDeniesItsTool(t *testing.T) {
	const tenant = previewed + `, resource: {id: args.order_id, tenant: preview.tenant}, `
	for entry, fault := range map[string]string{
		`preview: {call: shop.get_order, args: {order_id: preview.id}}`:                              "preview.args.order_id: it cannot read preview",
		previewed + `, idempotency_key: preview.id`:                                                  "idempotency_key: it cannot read preview",
		tenant + `idempotency_key: resource.tenant`:                                                  "idempotency_key: it cannot read resource.tenant, which reads preview",
		tenant + `idempotency_key: digest(resource)`:                                                 "idempotency_key: it cannot read resource.tenant",
		`resource: {id: result.id}`:                                                                  "resource.id: it cannot read result",
		`resource: {tenant: preview.tenant}`:                                                         "resource.tenant: it reads preview, but shop.refund declares none",
		`preview: {` + readOrder + `, version: observed.v}`:                                          "preview.version: it cannot read observed",
		`preview: {` + readOrder + `, after: {a: result.a}}`:                                         "preview.after.a: it cannot read result",
		`verify: {call: shop.get_order, args: {order_id: observed.id}, expect: "true"}`:              "verify.args.order_id: it cannot read observed",
		`verify: {` + readOrder + `, expect: observed.a == args.ammount}`:                            "verify.expect: shop.refund has no args.ammount",
		`verify: {` + readOrder + `, expect: "true", no_effect: args.amount}`:                        "verify.no_effect: it gives number",
		`async: {poll: {call: shop.get_order, args: {order_id: observed.id}}, done: "true"}`:         "async.poll.args.order_id: it cannot read observed",
		`async: {poll: {call: shop.open_ticket}, done: "true"}`:                                      "async.poll.call: shop.open_ticket is not known to be a read; if it changes nothing, declare `effect: read`",
		`preview: {call: shop.get_ordr}`:                                                             `preview.call: shop.get_ordr is no known tool; did you mean "shop.get_order"?`,
		`preview: {call: shop.get_order}`:                                                            `preview.args: shop.get_order requires the argument "order_id"`,
		`compensate: {call: shop.open_ticket, args: {txet: args.order_id}}`:                          `compensate.args: shop.open_ticket has no argument "txet"; did you mean "text"?`,
		`compensate: {call: shop.undo}`:                                                              "compensate.call: shop.undo is no known tool",
		`patch: {/a~b: "1"}`:                                                                         `patch: "/a~b" is no JSON Pointer`,
		`patch: {a: "1", /a/b: "2"}`:                                                                 "patch: /a/b and /a set the same field",
		`resource: {id: preview.id}, preview: {call: shop.get_order, args: {order_id: resource.id}}`: "preview.args.order_id: it cannot read resource.id",
	} {
		t.Run(fault, func(t *testing.T) {
			p, problems := policy.Compile(declare(t, entry))
			wantProblems(t, problems, "actionplane.yaml:5: "+fault)
			d, denied := p.For("shop.refund").Screen(refund(t, "1"))
			want(t, "screened", denied, true)
			wantDecision(t, d, deny, policy.RuleBrokenCapability, fault)
			wantDecision(t, p.For("shop.refund").Decide(refund(t, "1")), deny, policy.RuleBrokenCapability, fault)
		})
	}
}

func TestACallOfAPendingProviderOnlyWarns(t *testing.T) {
	in := declare(t, `preview: {call: late.get}`)
	in.Pending = []string{"late"}
	p, problems := policy.Compile(in)
	wantProblems(t, problems, "warning: preview.call: late.get is no known tool")
	want(t, "listed", p.For("shop.refund").Reach(agent).Visible, true)

	in.Tools = append(in.Tools, newTool("late.get", action.Irreversible, ""))
	p, problems = policy.Compile(in)
	wantProblems(t, problems, "warning: preview.call: late.get is not known to be a read")
	want(t, "listed with a write for a preview", p.For("shop.refund").Reach(agent).Visible, false)
}

func TestFixedArgumentsAreNeitherRequiredNorSettable(t *testing.T) {
	const text = `
capabilities:
  production.deploy: {from: billing.run_pipeline, fixed: {target: production}}
  billing.*: {risk: high}
  shop.refund: {compensate: {call: production.deploy, args: {ARG: '"x"'}}}
policy: {rules: [{id: all, match: "*", decision: allow}]}`
	p, problems := policy.Compile(configure(t, strings.Replace(text, "ARG", "ref", 1)))
	wantProblems(t, problems)
	want(t, "reach of the hidden tool", p.For("billing.run_pipeline").Reach(agent), policy.Reach{})
	_, problems = policy.Compile(configure(t, strings.Replace(text, "ARG", "target", 1)))
	wantProblems(t, problems, `the argument "target" of production.deploy is fixed`)
}

func TestWarningsOfDeclarations(t *testing.T) {
	const text = `
capabilities:
  shop.get_order: {effect: read}
  shop.refund: {` + previewed + `, compensate: {call: shop.open_ticket}}
  billing.run_pipeline: {effect: read, compensate: {call: shop.refund, args: {order_id: args.ref, amount: "1"}}}
policy:
  rules:
    - {id: open, match: [shop.refund, "billing.*"], when: preview.open, decision: allow}
    - {id: undo, match: shop.open_ticket, when: 'WHEN', decision: allow}
  budgets: [{id: typo, match: shop.refnd, limit: 1, window: 1h}]`
	warnings := []string{
		":5: warning: shop.refund is undone by shop.open_ticket, but no rule can allow or ask for that",
		":6: warning: billing.run_pipeline is a read, so it has no effect for compensate to undo",
		`:9: warning: rule "open": it will fail on calls of billing.run_pipeline, for lack of a preview`,
		`:11: warning: budget "typo" matches no tool; did you mean "shop.refund"?`,
	}
	for when, warnings := range map[string][]string{
		`"compensation" in actor.roles`:                                warnings[1:],
		`"support" in actor.roles && actor.tenant == "acme"`:           warnings[1:],
		`"support" in actor.roles && !("compensation" in actor.roles)`: warnings,
	} {
		_, problems := policy.Compile(configure(t, strings.Replace(text, "WHEN", when, 1)))
		wantProblems(t, problems, warnings...)
	}
}

func TestArguments(t *testing.T) {
	f := refund(t, "9007199254740993.10")
	f.Result, f.Observed = tree(t, `{"id": "r-1", "lines": [{"n": 1e2}, null]}`), tree(t, `{"secret": "s3cret"}`)
	const failed = "null the compensate.args.data of shop.refund could not be evaluated: "
	for text, wanted := range map[string]string{
		`args.amount * 2`:                `{"data":18014398509481986.2} null`,
		`{"b": result.lines, "a": true}`: `{"data":{"a":true,"b":[{"n":100},null]}} null`,
		`now`:                            `{"data":"2026-03-02T14:30:00Z"} null`,
		`result.?id`:                     `{"data":"r-1"} null`,
		`result.?none`:                   `{} null`,
		`[1 / 3]`:                        failed + "a quotient has no exact decimal form; round it with int()",
		`{1: 2}`:                         failed + "the keys of a JSON object are strings, not number",
		`b"x"`:                           failed + "JSON has no form for bytes",
		`observed.none`:                  failed + "observed.none is missing",
	} {
		rules := declared(t, `compensate: {call: shop.open_ticket, args: {data: '`+text+`'}}`)
		want(t, text, show(rules.Arguments(policy.StepCompensate, f)), wanted)
		want(t, text+" needs the result", rules.NeedsResult(policy.StepCompensate), strings.Contains(text, "result"))
		want(t, "undeclared", show(rules.Arguments(policy.StepPoll, f)), "null shop.refund declares no async.poll")
	}
}

func TestTheResourceBeforeThePreview(t *testing.T) {
	rules := declared(t, `resource: {id: args.order_id, tenant: preview.tenant}, idempotency_key: resource.id,
    preview: {call: shop.get_order, args: {order_id: resource.id}}`)
	want(t, "preview", show(rules.Arguments(policy.StepPreview, refund(t, "1"))), `{"order_id":"A-7"} null`)
	want(t, "Key", show(rules.Key(refund(t, "1"))), `"A-7" null`)
	wantIn(t, show(rules.Key(facts(t, `{}`))), "args.order_id is missing")
	want(t, "a failing id", show(rules.ResourceID(facts(t, `{}`))), `"" false`)
	want(t, "no version", show(rules.ObjectVersion(refund(t, "1"))), `"" false null`)
	for _, entry := range []string{previewed, previewed + `, resource: {id: preview.id}`} {
		want(t, entry, show(declared(t, entry).ResourceID(refund(t, "1"))), `"" false`)
	}
}

func TestErrorsNeverQuoteAReading(t *testing.T) {
	for _, text := range []string{
		`decimal(V.s) > 1`, `int(V.s) > 1`, `timestamp(V.s) < now`, `duration(V.s) > duration("1s")`, `bool(V.s)`, `args[V.s] == 1`,
		`[1][V.n] == 1`, `"a".matches(V.s)`, `"a".substring(V.n) == ""`, `now.getHours(V.s) > 1`, `V.s > 1`, `V.s`, `V.s + V.n == 1`,
		`[V.s].all(s, decimal(s) > 1)`, `[1].slice(V.n, V.n) == []`,
	} {
		for _, variable := range []string{"preview", "observed", "result"} {
			rules := declared(t, previewed+`, verify: {`+readOrder+`, expect: '`+strings.ReplaceAll(text, "V", variable)+`'}`)
			f := refund(t, "1")
			f.Preview = tree(t, `{"s": "(s3cret", "n": 31337}`)
			f.Observed, f.Result = f.Preview, f.Preview
			_, _, err := rules.Expect(f)
			if wantIn(t, show(err), "the verify.expect of shop.refund"); strings.Contains(show(err), "s3cret") || strings.Contains(show(err), "31337") {
				t.Errorf("%s on %s: %v", text, variable, err)
			}
		}
	}
}

func TestFinished(t *testing.T) {
	rules := declared(t, `async: {poll: {call: shop.get_order, args: {order_id: result.job}}, done: observed.over, failed: observed.bad}`)
	for observed, wanted := range map[string]string{
		`{"over": false, "bad": false}`: "false false null",
		`{"over": true, "bad": false}`:  "true false null",
		`{"over": true, "bad": true}`:   "false true null",
		`{"bad": true}`:                 "false true null",
		`{"over": true}`:                "false false the async.failed of shop.refund could not be evaluated: observed.bad is missing",
	} {
		want(t, observed, show(rules.Finished(&policy.Facts{Observed: tree(t, observed)})), wanted)
	}
}

func TestPatch(t *testing.T) {
	rules := declared(t, `patch: {total: task.state.total + args.amount, /orders/last: result.id, a/b: "null", seen: observed, skip: 'result.?none'}`)
	f := refund(t, "0.2")
	f.Result, f.Task.State = tree(t, `{"id": 7}`), tree(t, `{"total": 0.1}`).(map[string]any)
	want(t, "Patch", show(rules.Patch(f)), `[{"path":"/a~1b"},{"path":"/orders/last","after":7},{"path":"/seen"},{"path":"/total","after":0.3}] null`)
	f.Task.State = nil
	want(t, "no state", show(rules.Patch(f)), "[] the patch.total of shop.refund could not be evaluated: task.state.total is missing")
}
