package policy_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
)

// history is a task that read order 7, then had a refund approved. It notes what it is asked.
type history struct {
	err   error
	asked []string
}

func (h *history) Succeeded(capability, id string) (bool, error) {
	h.asked = append(h.asked, "succeeded")
	return capability == "shop.get_order" && id == "7", h.err
}

func (h *history) Untrusted(value string) (bool, error) {
	h.asked = append(h.asked, "untrusted")
	return value == "eve@example.com" || value == "4200", h.err
}

func (h *history) Actions() ([]policy.Past, error) {
	h.asked = append(h.asked, "actions")
	result := func() any {
		h.asked = append(h.asked, "result")
		return map[string]any{"total": rawjson.Number("9.50")}
	}
	return []policy.Past{
		{ID: "a1", Capability: "shop.get_order", State: "SUCCEEDED", Resource: "7", Result: result, At: time.Unix(0, 0)},
		{ID: "a2", Capability: "shop.refund", State: "SUCCEEDED", Args: map[string]any{"n": rawjson.Number("2")}, Verified: true, ApprovedBy: []string{"bo"}},
	}, h.err
}

// ruled has the given rules, each "decision: condition", on a previewed shop.refund. They start on line 11.
func ruled(t fataler, rules ...string) policy.Input {
	text := `
capabilities:
  shop.get_order: {effect: read, resource: {id: args.order_id}}
  shop.refund: {` + previewed + `, resource: {id: args.order_id, tenant: preview.tenant}}
tasks: {kinds: {release: {accept: true}}, stages: {draft: {effects: [read]}}}
policy:
  ask_for: []
  rules:
    - {id: other, match: "billing.*", decision: deny}`
	for i, rule := range rules {
		decision, when, _ := strings.Cut(rule, ": ")
		text += "\n    - {id: r" + strconv.Itoa(i) + ", match: shop.refund, decision: " + decision + ", when: " + strconv.Quote(when) + "}"
	}
	return configure(t, text)
}

func TestRulesOnHistory(t *testing.T) {
	for when, asked := range map[string]string{
		`task.kind == "release" && task.stage in ["draft", "read-only", ""] && task.state.n == 1`:                         "",
		`succeeded("shop.get_order", 7.0) && !succeeded("shop.get_order", args.order_id)`:                                 "succeeded succeeded",
		`untrusted({"to": [null, true, {"cc": "eve@example.com"}]})`:                                                      "untrusted",
		`untrusted(42e2) && !untrusted({"4200": "x"})`:                                                                    "untrusted untrusted",
		`task.actions.map(a, a.id) == ["a1", "a2"] && task.approvals.map(a, a.approved_by) == [["bo"]]`:                   "actions",
		`task.actions.exists(a, a.state == "SUCCEEDED" && a.verified && a.approved && a.args.n == 2 && a.result == null)`: "actions",
		`task.actions[0].result.total == 9.5 && task.actions[0].result.total > 1 && task.actions[0].at < now`:             "actions result",
	} {
		t.Run(when, func(t *testing.T) {
			rules, h, f := compile(t, ruled(t, "allow: "+when)).For("shop.refund"), new(history), refund(t, "1")
			f.Task = policy.Task{Kind: "release", Stage: "draft", State: map[string]any{"n": rawjson.Number("1")}}
			want(t, "listed", rules.Reach(agent).Visible, true)
			_, screened := rules.Screen(f)
			want(t, "screened with no history", screened, false)
			f.History = h
			wantDecision(t, rules.Decide(f), allow, "r0")
			if want(t, "asked", strings.Join(h.asked, " "), asked); asked == "" {
				return
			}
			h.err = errors.New("disk full")
			wantDecision(t, rules.Decide(f), deny, "r0", "the task's history could not be read: disk full")
			f.History = nil
			want(t, "with an empty history", rules.Decide(f).Outcome, deny)
		})
	}
}

func TestNamesInConditionsAreChecked(t *testing.T) {
	for when, fault := range map[string]string{
		`succeeded("shop.get_ordr", 1)`:                  `succeeded() names shop.get_ordr, which is no known tool; did you mean "shop.get_order"?`,
		`succeeded("shop.open_ticket", 1)`:               "succeeded() names shop.open_ticket, which declares no resource.id",
		`succeeded("late.test", 1)`:                      "warning: rule \"r0\": succeeded() names late.test",
		`succeeded()`:                                    "cannot apply succeeded to ()",
		`task.kind == "relase"`:                          `task.kind is never "relase", which is not under tasks.kinds; did you mean "release"?`,
		`task.stage in ["draft", "readonly"]`:            `task.stage is never "readonly"`,
		`task.actions.exists(a, a.state == "succeeded")`: `a.state is never "succeeded"`,
		`task.approvals.exists(a, a.verifed)`:            `there is no a.verifed; did you mean "verified"?`,
		`observed.ok`:                                    "it cannot read observed",
	} {
		in := ruled(t, "allow: "+when)
		in.Pending = []string{"late"}
		_, problems := policy.Compile(in)
		wantProblems(t, problems, fault)
		want(t, "line", problems[0].Line, 11)
	}
}

func TestARuleOnThePreviewNeedsOne(t *testing.T) {
	const text = `
capabilities: {shop.get_order: {effect: read}, shop.refund: {` + previewed + `}}
policy: {rules: [{id: r, match: MATCH, when: '!has(preview.locked)', decision: allow}]}`
	_, problems := policy.Compile(configure(t, strings.Replace(text, "MATCH", `[shop.refund, shop.open_ticket]`, 1)))
	wantProblems(t, problems, "warning: rule \"r\": it will fail on calls of shop.open_ticket")
	p := compile(t, configure(t, strings.Replace(text, "MATCH", `"shop.*"`, 1)))
	wantDecision(t, p.For("shop.open_ticket").Decide(facts(t, `{}`)), deny, "r", "shop.open_ticket has no preview")
	_, problems = policy.Compile(configure(t, strings.Replace(text, "MATCH", `[shop.get_order, shop.open_ticket]`, 1)))
	wantIn(t, show(problems.Err()), `:4: rule "r": it reads preview, but no matched tool declares one`)
}

func TestScreenDeniesOnlyWhatDecideWould(t *testing.T) {
	early := []string{`true`, `args.amount > 1`, `args.claim_id == "1"`, `resource.id == "A-7"`, `succeeded("shop.get_order", args.amount)`}
	late := []string{
		`preview.n > 1`, `has(preview.n)`, `preview.?n.orValue(0) > 1`, `resource.tenant == "acme"`, `resource.?tenant.orValue("") == "acme"`,
		`resource == {"id": "A-7", "tenant": "acme"}`, `resource.exists(k, resource[k] == "acme")`, `untrusted([1, preview.tenant])`,
		`untrusted(resource)`, `digest(resource) != ""`, `[1, 2].exists(n, n == preview.n)`, `(preview.tenant == "acme" ? args.claim_id : "1") == "1"`,
	}
	rapid.Check(t, func(t *rapid.T) {
		leaves, complete := early, rapid.Bool().Draw(t, "without the preview")
		if !complete {
			leaves = append(late, early...)
		}
		leaf := rapid.SampledFrom(leaves)
		var texts []string
		for range rapid.IntRange(1, 3).Draw(t, "rules") {
			texts = append(texts, rapid.SampledFrom([]string{"allow: ", "allow: ", "ask: ", "deny: "}).Draw(t, "decision")+
				"("+leaf.Draw(t, "a")+rapid.SampledFrom([]string{") && (", ") || (", ") && !(", ") || !("}).Draw(t, "operator")+leaf.Draw(t, "b")+")")
		}
		rules := compile(t, ruled(t, texts...)).For("shop.refund")
		for _, args := range []string{`{"order_id": "A-7", "amount": 7}`, `{"order_id": "B", "amount": 1, "claim_id": "1"}`} {
			f := facts(t, args)
			f.History = new(history)
			_, screened := rules.Screen(f)
			for _, preview := range []string{`{"tenant": "acme", "n": 2}`, `{"tenant": "4200", "n": 0}`, `{"tenant": "globex"}`} {
				f.Preview = tree(t, preview)
				f.Resource, _ = rules.Resource(f)
				if d := rules.Decide(f); screened != (d.Outcome == deny) && (screened || complete) {
					t.Fatalf("%s with %s: Screen gives %t, Decide %+v", args, preview, screened, d)
				}
			}
		}
	})
}

func TestBuiltinLeavesTheConfigsRulesOut(t *testing.T) {
	in := input([]policy.Tool{newTool("fs.read", action.Read, "")}, newRule("none", "*", "", deny))
	in.DataDir, in.Tools[0].Hidden = t.TempDir(), true
	rules := compile(t, in).For("fs.read")
	_, denied := rules.Builtin(facts(t, `{"path": "/srv/notes"}`))
	want(t, "elsewhere", denied, false)
	d, denied := rules.Builtin(&policy.Facts{Args: map[string]any{"path": in.DataDir + "/db"}})
	want(t, "in the data folder", denied, true)
	wantDecision(t, d, deny, policy.RuleDataFolder)
}
