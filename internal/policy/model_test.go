package policy_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

// world is one call, in terms that need no CEL. An amount of -1 is missing.
type world struct {
	traits                 action.Traits
	amount                 int
	admin, foreign, dotEnv bool
	untrusted, sensitive   bool
}

// outcome is the three-valued result of a condition.
type outcome int

const (
	no outcome = iota
	fails
	yes
)

func is(holds bool) outcome {
	if holds {
		return yes
	}
	return no
}

// condition is CEL text with its meaning.
type condition struct {
	text string
	eval func(world) outcome
}

func drawCondition(t *rapid.T, depth int) condition {
	above := func(w world) outcome {
		if w.amount < 0 {
			return fails
		}
		return is(w.amount > 1)
	}
	if depth == 0 || rapid.Bool().Draw(t, "leaf") {
		return rapid.SampledFrom([]condition{
			{`true`, func(world) outcome { return yes }},
			{`args.amount > 1.5`, above},
			{`[1].exists(n, args.amount > n)`, above},
			{`has(args.amount)`, func(w world) outcome { return is(w.amount >= 0) }},
			{`args.?amount.orValue(0) > 1`, func(w world) outcome { return is(w.amount > 1) }},
			{`args.?amount.hasValue()`, func(w world) outcome { return is(w.amount >= 0) }},
			{`"admin" in actor.roles`, func(w world) outcome { return is(w.admin) }},
			{`actor.roles[1] == "admin"`, func(w world) outcome { return max(is(w.admin), fails) }},
			{`actor.roles.filter(r, r == "admin" && has(args.amount)).size() > 0`, func(w world) outcome { return is(w.admin && w.amount >= 0) }},
			{`capability.effect == "read"`, func(w world) outcome { return is(w.traits.Effect == action.Read) }},
			{`"untrusted" in task.labels`, func(w world) outcome { return is(w.untrusted) }},
			{`(resource.tenant == "acme" ? false : true)`, func(w world) outcome { return is(w.foreign) }},
		}).Draw(t, "condition")
	}
	a, b := drawCondition(t, depth-1), drawCondition(t, depth-1)
	return rapid.SampledFrom([]condition{
		{"(" + a.text + " && " + b.text + ")", func(w world) outcome { return min(a.eval(w), b.eval(w)) }},
		{"(" + a.text + " || " + b.text + ")", func(w world) outcome { return max(a.eval(w), b.eval(w)) }},
		{"!(" + a.text + ")", func(w world) outcome { return yes - a.eval(w) }},
	}).Draw(t, "operator")
}

// model is a policy on one tool, with the meaning of each condition.
type model struct {
	in         policy.Input
	conditions []condition
}

func drawModel(t *rapid.T) model {
	someFloors := rapid.SliceOfDistinct(rapid.SampledFrom(floors), rapid.ID)
	tool := newTool("shop.refund", rapid.SampledFrom([]action.Effect{action.Read, action.Reversible, action.Irreversible}).Draw(t, "effect"), "")
	tool.Traits.Risk = rapid.SampledFrom([]action.Risk{action.RiskLow, action.RiskHigh}).Draw(t, "risk")
	tool.Traits.Outbound = rapid.Bool().Draw(t, "outbound")
	tool.Traits.Returns = []action.Label{action.Sensitive}
	tool.Config.Resource.Tenant.Text = "args.tenant"
	m := model{in: policy.Input{Tools: []policy.Tool{tool}, Policy: config.Policy{AskFor: someFloors.Draw(t, "ask_for")}}}
	for i := range rapid.IntRange(0, 5).Draw(t, "rules") {
		c := drawCondition(t, 2)
		r := newRule(fmt.Sprint("r", i), rapid.SampledFrom([]string{"*", "shop.refund", "git.*"}).Draw(t, "match"), c.text,
			rapid.SampledFrom([]action.Outcome{allow, allow, allow, ask, deny}).Draw(t, "decision"))
		r.Waive = someFloors.Draw(t, "waive")
		r.Paths = rapid.SampledFrom([][]string{nil, nil, nil, {"**/.env"}}).Draw(t, "paths")
		m.in.Policy.Rules, m.conditions = append(m.in.Policy.Rules, r), append(m.conditions, c)
	}
	return m
}

// calls yields every world of the model, with its facts.
func (m model) calls(t *rapid.T) func(func(world, *policy.Facts) bool) {
	return func(yield func(world, *policy.Facts) bool) {
		for bits := range 3 << 5 {
			w := world{m.in.Tools[0].Traits, bits>>5*2 - 1, bits&1 != 0, bits&2 != 0, bits&4 != 0, bits&8 != 0, bits&16 != 0}
			f := facts(t, fmt.Sprintf(`{"amount": %d, "path": "notes.txt"}`, w.amount))
			f.Resource.Tenant = "acme"
			if w.amount < 0 {
				delete(f.Args, "amount")
			}
			if w.dotEnv {
				f.Args["path"] = ".env"
			}
			if w.admin {
				f.Actor.Roles = []string{"agent", "admin"}
			}
			if w.foreign {
				f.Resource.Tenant = "globex"
			}
			if w.untrusted {
				f.Task.Labels = append(f.Task.Labels, action.Untrusted)
			}
			if w.sensitive {
				f.Task.Labels = append(f.Task.Labels, action.Sensitive)
			}
			if !yield(w, f) {
				return
			}
		}
	}
}

// decide is the contract, written as plainly as possible. It gives the rules
// that a decision may name.
func (m model) decide(w world) (_ action.Outcome, rules, askedFor []string) {
	matched := map[action.Outcome][]string{}
	var failed []string
	var waived []action.Floor
	for i, r := range m.in.Policy.Rules {
		switch min(is(r.Match[0] != "git.*"), is(r.Paths == nil || w.dotEnv), m.conditions[i].eval(w)) {
		case fails:
			failed = append(failed, r.ID)
		case yes:
			matched[r.Decision] = append(matched[r.Decision], r.ID)
			if r.Decision == allow {
				waived = append(waived, r.Waive...)
			}
		}
	}
	for i, applies := range []bool{
		w.traits.Effect == action.Irreversible, w.traits.Risk == action.RiskHigh, w.foreign, w.traits.Outbound && w.untrusted && w.sensitive,
	} {
		if applies && slices.Contains(m.in.Policy.AskFor, floors[i]) && !slices.Contains(waived, floors[i]) {
			askedFor = append(askedFor, string(floors[i]))
		}
	}
	for _, id := range matched[ask] {
		askedFor = append(askedFor, "rule:"+id)
	}
	switch {
	case matched[deny] != nil:
		return deny, matched[deny], nil
	case failed != nil:
		return deny, failed, nil
	case matched[ask] != nil:
		return ask, matched[ask], askedFor
	case matched[allow] == nil:
		return deny, []string{policy.RuleDefaultDeny}, nil
	case askedFor != nil:
		return ask, matched[allow], askedFor
	}
	return allow, matched[allow], nil
}

func TestDecisionsFollowTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		rules := compile(t, m.in).For("shop.refund")
		for w, f := range m.calls(t) {
			got := rules.Decide(f)
			outcome, named, askedFor := m.decide(w)
			if got.Outcome != outcome || !slices.Contains(named, got.Rule) || !slices.Equal(got.AskedFor, askedFor) {
				t.Fatalf("%+v: got %+v, want %s by one of %q for %q", w, got, outcome, named, askedFor)
			}
			if explained := rules.Explain(f).Decision; !reflect.DeepEqual(explained, got) {
				t.Fatalf("%+v: Explain gave %+v, Decide %+v", w, explained, got)
			}
		}
	})
}

func TestTheOrderOfRulesDecidesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		shuffled := m.in
		shuffled.Policy.Rules = rapid.Permutation(m.in.Policy.Rules).Draw(t, "order")
		shuffled.Policy.AskFor = rapid.Permutation(m.in.Policy.AskFor).Draw(t, "floors")
		a, b := compile(t, m.in).For("shop.refund"), compile(t, shuffled).For("shop.refund")
		for w, f := range m.calls(t) {
			if x, y := a.Decide(f), b.Decide(f); !reflect.DeepEqual(x, y) {
				t.Fatalf("%+v: %+v, but shuffled %+v", w, x, y)
			}
		}
	})
}

func TestReachNeverUnderstates(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		rules := compile(t, m.in).For("shop.refund")
		for w, f := range m.calls(t) {
			reach, d := rules.Reach(f.Actor), rules.Decide(f)
			if !reach.Visible && d.Outcome != deny || !reach.MayAsk && d.Outcome == ask {
				t.Fatalf("%+v: reach %+v, but %+v", w, reach, d)
			}
		}
	})
}
