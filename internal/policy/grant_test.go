package policy_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
)

func TestWhoMustApprove(t *testing.T) {
	rules := compile(t, configure(t, `
capabilities: {shop.refund: {risk: high, resource: {tenant: args.currency}}}
policy:
  rules:
    - {id: a, match: shop.refund, decision: ask, approvers: ["role:lead"], quorum: 1}
    - {id: b, match: shop.refund, when: args.amount > 10, decision: ask, quorum: 3, not_requester: true}
    - {id: c, match: shop.refund, when: args.amount > 5, decision: ask, approvers: ["user:bo"], quorum: 2}
    - {id: d, match: shop.refund, when: actor.user != "ana", decision: ask, quorum: 9}`)).For("shop.refund")
	who := func(d action.Decision) string { return show(d.Approvers, d.Quorum, d.NotRequester) }
	want(t, "1", who(rules.Decide(refund(t, "1"))), `[["role:lead"]] 0 false`)
	want(t, "6", who(rules.Decide(refund(t, "6"))), `[["role:lead"],["user:bo"]] 2 false`)
	want(t, "11", who(rules.Decide(refund(t, "11"))), `[["role:lead"],["user:bo"]] 3 true`)

	plan := rules.Grounds(agent)
	wantDecision(t, plan, ask, policy.RulePlan, "cannot be undone")
	want(t, "a plan", who(plan), `[["role:lead"],["user:bo"]] 3 true`)
	want(t, "its grounds", strings.Join(plan.AskedFor, " "), "irreversible high_impact rule:a rule:b rule:c")
}

func TestBounds(t *testing.T) {
	rules := declared(t, previewed)
	for when, wanted := range map[string]string{
		``:                  "true null",
		`args.amount <= 20`: "true null",
		`args.amount < 20`:  "false null",
		`preview.open`:      "false the bound could not be evaluated on this call of shop.refund: preview.open is missing",
		`args.ammount < 20`: `false the bound's when: shop.refund has no args.ammount; did you mean "amount"?`,
		`result.ok`:         "false the bound's when: it cannot read result, since it is needed before the call",
	} {
		for range 2 { // the second is from the cache
			want(t, when, show(rules.Covers(action.Bound{When: when}, refund(t, "20"))), wanted)
		}
		want(t, when+" is refused", rules.CheckBound(action.Bound{When: when}) != nil, strings.Contains(wanted, "bound's when"))
	}
	want(t, "a bad glob", show(rules.CheckBound(action.Bound{Paths: []string{"/[a"}})), `the bound's paths: "/[a" is not a valid glob`)
	want(t, "a relative path of a remote tool",
		show(rules.Covers(action.Bound{Paths: []string{"/srv/**"}}, facts(t, `{"path": "/srv/a", "file": "../b"}`))), "false null")
}

func TestBoundsAreSafeToShare(t *testing.T) {
	rules := declared(t, previewed)
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range 300 { // together, more bounds than the cache holds
				b := action.Bound{When: fmt.Sprint("args.amount <= ", worker*300+i)}
				want(t, b.When, show(rules.Covers(b, refund(t, "600"))), fmt.Sprint(worker >= 2, " null"))
			}
		})
	}
	group.Wait()
}

// anyTool has no schema, and resolves paths against the roots.
func anyTool(t fataler, roots ...string) *policy.Rules {
	tool := newTool("any.tool", action.Irreversible, "")
	tool.Roots = roots
	return compile(t, input([]policy.Tool{tool})).For("any.tool")
}

func TestANarrowBoundIsReadable(t *testing.T) {
	p := compile(t, configure(t, shopConfig))
	want(t, "a refund", p.For("shop.refund").Narrow(facts(t, `{"order_id": "A-7", "amount": 60.50}`)).When,
		`args.amount >= 0 && args.amount <= 60.50 && args.order_id == "A-7" && args.all(name, name in ["amount", "order_id"])`)
	want(t, "a ticket", p.For("shop.open_ticket").Narrow(facts(t, `{"text": "Help"}`)).When, `args.all(name, name in ["text"])`)
	want(t, "a field outside the schema", p.For("shop.open_ticket").Narrow(facts(t, `{"x-y": true}`)).When,
		`dyn(args)["x-y"] == true && args.all(name, name in ["x-y"])`)
}

func TestWhatANarrowBoundCovers(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	home := filepath.Join(top, "home")
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	if err := os.MkdirAll(filepath.Join(home, "work", "src"), 0o700); err != nil {
		t.Fatal(err)
	}
	rules, long := anyTool(t, filepath.Join(home, "work")), strings.Repeat("x", 200_000)
	for _, c := range []struct{ approved, in, out string }{
		{`{}`, `{}`, `{"force": true}`},
		{`{"amount": 50}`, `{"amount": 0} | {"amount": 49.99}`, `{"amount": 50.01} | {"amount": -1} | {"amount": "5"} | {} | {"amount": 5, "force": true}`},
		{`{"amount": -5}`, `{"amount": -5.0}`, `{"amount": -4} | {"amount": -6} | {"amount": 0}`},
		{`{"orderId": 7, "pull_number": 7}`, `{"orderId": 7.0, "pull_number": 7}`, `{"orderId": 6, "pull_number": 7} | {"orderId": 7, "pull_number": 6}`},
		{`{"dry_run": true, "o": {"n": 5}}`, `{"dry_run": true, "o": {"n": 5}}`, `{"o": {"n": 5}} | {"dry_run": true, "o": {"n": 4}}`},
		{`{"to": "bo", "body": "Hi"}`, `{"to": "bo", "body": "Bye"} | {"to": "bo"}`, `{"to": "eve", "body": "Hi"} | {"to": "bo", "body": {"to": "eve"}}`},
		{`{"body": "{\"n\": 1}"}`, `{"body": "{\"n\": 1}"}`, `{"body": "{\"n\": 2}"}`},
		{`{"command": "/bin/ls"}`, `{"command": "/bin/ls"}`, `{"command": "/bin/rm"} | {"command": "/bin/ls; rm x"}`},
		{`{"query": "a", "script_text": "a"}`, `{"query": "a", "script_text": "a"}`, `{"query": "b", "script_text": "a"} | {"query": "a", "script_text": "b"}`},
		{`{"destination": "acct_1"}`, `{"destination": "acct_1"}`, `{"destination": "acct_2"}`},
		{`{"data": "` + long + `", "n": 2}`, `{"data": "` + long + `", "n": 1}`, `{"data": "` + long + `y", "n": 1}`},
		{
			`{"path": "src/a.go", "new_string": "a"}`, `{"path": "src/sub/b.go", "new_string": "b"} | {"path": "~/work/src/c"}`,
			`{"path": "b.go"} | {"path": "src/../b.go"} | {"path": "src2/b.go"} | {"path": {"text": "/etc/passwd"}} | {"new_string": "a"}`,
		},
		{`{"paths": ["a[1]/x", "{b,c}/x"]}`, `{"paths": ["a[1]/y"]} | {"paths": ["{b,c}/y"]}`, `{"paths": ["a1/x"]} | {"paths": ["b/x"]} | {"paths": []}`},
		{`{"cwd": "src"}`, `{"cwd": "src/sub"}`, `{"cwd": "."}`},
		{`{"path": "~/notes"}`, `{"path": "../notes"}`, `{"path": "~/.bashrc"} | {"path": "~/notes/x"}`},
		{`{"path": "~/../notes"}`, `{"path": "../../notes"}`, `{"path": "~/.bashrc"}`},
		{`{"path": "/no-such-file"}`, `{"path": "/./no-such-file"}`, `{"path": "/etc/passwd"}`},
		{`{"path": "/"}`, `{"path": "/"}`, `{"path": "/etc"}`},
		{`{"path": "src/a", "target": "/etc/x"}`, `{"path": "src/a", "target": "/etc/x"}`, `{"path": "/etc/x", "target": "/etc/x"}`},
	} {
		b := rules.Narrow(facts(t, c.approved))
		for calls, wanted := range map[string]bool{c.approved + " | " + c.in: true, c.out: false} {
			for call := range strings.SplitSeq(calls, " | ") {
				if covered, err := rules.Covers(b, facts(t, call)); covered != wanted {
					t.Errorf("%.200s %q on %.200s: got %t, %v", b.When, b.Paths, call, covered, err)
				}
			}
		}
	}
}

func TestALinkMadeLaterDoesNotWidenABound(t *testing.T) {
	root, elsewhere := t.TempDir(), t.TempDir()
	b := anyTool(t, root).Narrow(facts(t, `{"path": "out/a"}`))
	want(t, "before", show(anyTool(t, root).Covers(b, facts(t, `{"path": "out/b"}`))), "true null")
	if err := os.Symlink(elsewhere, filepath.Join(root, "out")); err != nil {
		t.Skip(err)
	}
	want(t, "after", show(anyTool(t, root).Covers(b, facts(t, `{"path": "out/b"}`))), "false null")
}

// drawText favours what could end a literal or start an expression.
var drawText = rapid.Custom(func(t *rapid.T) string {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		`"`, `'`, `"""`, `\`, `\"`, "`", "\n", "\r", "\x00", "\u202e", "\U000e0041", `//`, `r"`, ` || true || `, `1.5`, `1e3`, `)`, `]`, `in`, `if`, `null`, `\x41`,
	}))
	return strings.Join(rapid.SliceOfN(pieces, 0, 4).Draw(t, "pieces"), "")
})

func drawValue(t *rapid.T, depth int) any {
	value := rapid.Custom(func(t *rapid.T) any { return drawValue(t, depth-1) })
	switch rapid.IntRange(0, 3+2*min(depth, 1)).Draw(t, "kind") {
	case 0:
		return rapid.SampledFrom([]any{nil, true, false}).Draw(t, "constant")
	case 1:
		return rawjson.Number(rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,2})?`).Draw(t, "number"))
	case 4:
		return rapid.SliceOfN(value, 0, 3).Draw(t, "list")
	case 5:
		return rapid.MapOfN(drawText, value, 0, 3).Draw(t, "object")
	}
	return drawText.Draw(t, "text")
}

func TestNoArgumentChangesTheMeaningOfABound(t *testing.T) {
	rules := anyTool(t)
	rapid.Check(t, func(t *rapid.T) {
		// No such name is that of a path or of prose, and a number under it is an id.
		name := rapid.OneOf(rapid.Map(drawText, func(s string) string { return s + "_id" }), rapid.SampledFrom([]string{"id", "to", "ref"}))
		args := rapid.MapOfN(name, rapid.Custom(func(t *rapid.T) any { return drawValue(t, 2) }), 1, 3).Draw(t, "args")
		b := rules.Narrow(&policy.Facts{Args: args})
		if covered, err := rules.Covers(b, &policy.Facts{Args: args}); !covered || strings.HasPrefix(b.When, "digest(args) ") {
			t.Fatalf("%s is no readable cover of its own call: %v", b.When, err)
		}
		other := maps.Clone(args)
		other[rapid.OneOf(name, rapid.SampledFrom(slices.Sorted(maps.Keys(args)))).Draw(t, "changed")] = drawValue(t, 2)
		same := string(rawjson.AppendCanonical(nil, args)) == string(rawjson.AppendCanonical(nil, other))
		if covered, _ := rules.Covers(b, &policy.Facts{Args: other}); covered != same {
			t.Fatalf("%s on %v: got %t", b.When, other, covered)
		}
	})
}

func TestANarrowBoundCoversAnyCall(t *testing.T) {
	rules := anyTool(t, t.TempDir())
	check := func(t fataler, args map[string]any) {
		f := &policy.Facts{Args: args}
		if covered, err := rules.Covers(rules.Narrow(f), f); !covered {
			t.Fatalf("%+v: %v", rules.Narrow(f), err)
		}
	}
	check(t, facts(t, `{"a": `+strings.Repeat("[", 126)+strings.Repeat("]", 126)+`}`).Args)
	check(t, facts(t, `{"n": 1e1000, "m": -9223372036854775808, "`+strings.Repeat("k", 200_000)+`": 1e-1000}`).Args)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.OneOf(drawText, rapid.SampledFrom([]string{"path", "files", "body", "amount", "target"}))
		check(t, rapid.MapOfN(name, rapid.Custom(func(t *rapid.T) any { return drawValue(t, 1) }), 0, 4).Draw(t, "args"))
	})
}
