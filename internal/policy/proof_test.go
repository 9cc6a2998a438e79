package policy_test

import (
	"strconv"
	"testing"

	"actionplane/internal/policy"
)

func verified(t fataler, expect string) *policy.Rules {
	return declared(t, previewed+`, verify: {`+readOrder+`, expect: `+strconv.Quote(expect)+`}`)
}

func reading(t fataler) *policy.Facts {
	f := refund(t, "5")
	f.Preview, f.Result = tree(t, `{"n": 1, "open": true, "a": {"b/c": [null]}}`), tree(t, `{"id": "r"}`)
	f.Observed = tree(t, `{"n": 2, "open": true, "s": "x && y", "a": {"b/c": [7]}}`)
	return f
}

func TestExpectSaysWhatDoesNotHold(t *testing.T) {
	for expect, wanted := range map[string]string{
		`observed.n == 2.0 && observed.open`:                             `true [] null`,
		`observed.s == "x && y" && 0.5 == observed.n`:                    `false [{"check":"0.5 == observed.n","expected":0.5,"observed":2}] null`,
		"((!observed.open) && // why && not\n (observed.n > 5 && true))": `false [{"check":"(!observed.open)","expected":false,"observed":true},{"check":"observed.n > 5"}] null`,
		`observed.a["b/c"][0] == result.id.size()`:                       `false [{"check":"observed.a[\"b/c\"][0] == result.id.size()","expected":1,"observed":7}] null`,
		`observed.n == 1 && true || false`:                               `false [{"check":"observed.n == 1 && true || false"}] null`,
		`observed.n != 2 && has(observed.z)`:                             `false [{"check":"observed.n != 2"},{"check":"has(observed.z)"}] null`,
		`[1].all(n, n == 1 && observed.n == n)`:                          `false [{"check":"[1].all(n, n == 1 && observed.n == n)"}] null`,
		`observed.z == 1 && observed.n < 0`:                              `false [{"check":"observed.z == 1","expected":1},{"check":"observed.n < 0"}] null`,
		`observed.z == 1 && observed.n > 0`: `false [{"check":"observed.z == 1","expected":1}] ` +
			`the verify.expect of shop.refund could not be evaluated: observed.z is missing`,
		`observed.n == "2"`: `false [{"check":"observed.n == \"2\"","expected":"2","observed":2}] ` +
			`the verify.expect of shop.refund could not be evaluated: cannot compare number with string`,
	} {
		want(t, expect, show(verified(t, expect).Expect(reading(t))), wanted)
	}
	want(t, "undeclared", show(declared(t, previewed).Expect(reading(t))), "false [] shop.refund declares no verify")
}

func TestNoEffect(t *testing.T) {
	want(t, "undeclared", show(verified(t, "true").NoEffect(reading(t))), "false false null")
	rules := declared(t, previewed+`, verify: {`+readOrder+`, expect: "true", no_effect: observed.open == preview.open}`)
	want(t, "declared", show(rules.NoEffect(reading(t))), "true true null")
}

func TestExpected(t *testing.T) {
	rules := verified(t, `preview.n + args.amount == observed.n && !observed.open && observed.paid && observed.a["b/c"][0] == "x" &&
		observed.id == result.id && observed.x == observed.y && observed.q == preview.none && observed.n == 9 && observed.m > 1`)
	want(t, "from expect", show(rules.Expected(reading(t))), `[{"path":"/n","before":1,"after":6},{"path":"/open","before":true,"after":false},`+
		`{"path":"/paid","after":true},{"path":"/a/b~1c/0","before":null,"after":"x"}]`)

	rules = declared(t, `verify: {`+readOrder+`, expect: observed.paid},
    preview: {`+readOrder+`, after: {n: args.amount, /a/new: '"x"', gone: preview.none}}`)
	want(t, "from after", show(rules.Expected(reading(t))), `[{"path":"/a/new","after":"x"},{"path":"/n","before":1,"after":5}]`)
}

func TestTheProofOfATask(t *testing.T) {
	p, problems := policy.Compile(configure(t, `
capabilities:
  shop.get_order: {effect: read}
tasks:
  kinds:
    free: {accept: true}
    refund:
      require: task.actions.exists(a, a.verified) && has(task.state.order)
      verify: {call: shop.get_order, args: {order_id: task.state.order}, expect: observed.tenant == actor.tenant}`))
	wantProblems(t, problems)
	want(t, "an unknown kind", p.Kind("other"), nil)
	kind, f := p.Kind("refund"), &policy.Facts{Actor: agent, Task: policy.Task{State: map[string]any{"order": "A-7"}}}
	want(t, "no requirement", show(p.Kind("free").Require(f)), "true [] null")
	want(t, "no verifier", show(p.Kind("free").Expect(f)), "false [] tasks.kinds.free declares no verify")
	want(t, "no history", show(kind.Require(f)), `false [{"check":"task.actions.exists(a, a.verified)"}] null`)
	f.History, f.Observed = new(history), tree(t, `{"tenant": "globex"}`)
	want(t, "Require", show(kind.Require(f)), "true [] null")
	want(t, "Arguments", show(kind.Arguments(f)), `{"order_id":"A-7"} null`)
	want(t, "Expect", show(kind.Expect(f)), `false [{"check":"observed.tenant == actor.tenant","expected":"acme","observed":"globex"}] null`)
}

func TestABrokenKindIsNeverMet(t *testing.T) {
	p, problems := policy.Compile(configure(t, `
tasks:
  kinds:
    k:
      require: observed.ok
      verify:
        call: shop.open_ticket
        args: {text: args.text}
        expect: preview.ok`))
	wantProblems(t, problems, ":6: tasks.kinds.k.require: it cannot read observed", "tasks.kinds.k.verify.call: shop.open_ticket is not known to be a read",
		":9: tasks.kinds.k.verify.args.text: it cannot read args", ":10: tasks.kinds.k.verify.expect: it cannot read preview")
	wantIn(t, show(p.Kind("k").Require(reading(t))), "false [] tasks.kinds.k.require could not be evaluated")
	wantIn(t, show(p.Kind("k").Arguments(reading(t))), "is not known to be a read")
	wantIn(t, show(p.Kind("k").Expect(reading(t))), "false [] tasks.kinds.k.verify.call")
}
