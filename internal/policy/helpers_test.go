package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

const (
	allow = action.Allow
	ask   = action.Ask
	deny  = action.Deny

	refundSchema = `{"type": "object", "properties": {"order_id": {"type": "string"}, "amount": {"type": "number"}}}`
)

var (
	floors = []action.Floor{action.FloorIrreversible, action.FloorHighImpact, action.FloorCrossTenant, action.FloorExfiltration}
	agent  = action.Actor{Name: "support", User: "ana", Agent: "helpdesk", Version: "1.2", Tenant: "acme", Roles: []string{"agent"}}
)

// fataler is a *testing.T, a *testing.B or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func newTool(id string, effect action.Effect, schema string) policy.Tool {
	provider, name, _ := strings.Cut(id, ".")
	tool := policy.Tool{ID: id, Provider: provider, Name: name, Traits: action.Traits{Effect: effect, Risk: action.RiskLow}}
	if schema != "" {
		tool.Schema = []byte(schema)
	}
	return tool
}

func newRule(id, match, when string, decision action.Outcome) config.Rule {
	return config.Rule{ID: id, Match: []string{match}, When: config.Expr{Text: when}, Decision: decision}
}

func at(line int) config.Pos { return config.Pos{File: "actionplane.yaml", Line: line} }

// input has no floors. The nth rule is on line 10n, and its condition on the next.
func input(tools []policy.Tool, rules ...config.Rule) policy.Input {
	in := policy.Input{Tools: tools}
	for i, r := range rules {
		r.Pos, r.When.Pos = at(10*i+10), at(10*i+11)
		in.Policy.Rules = append(in.Policy.Rules, r)
	}
	return in
}

func compile(t fataler, in policy.Input) *policy.Policy {
	t.Helper()
	p, problems := policy.Compile(in)
	if err := problems.Err(); err != nil {
		t.Fatalf("Compile: %v", err)
	}
	return p
}

func facts(t fataler, args string) *policy.Facts {
	t.Helper()
	tree, err := rawjson.ParseObject([]byte(args))
	if err != nil {
		t.Fatalf("%s: %v", args, err)
	}
	return &policy.Facts{Args: tree, Actor: agent, Now: time.Date(2026, 3, 2, 14, 30, 0, 0, time.UTC)}
}

// evaluate gives "true", "false" or the error of a condition on a tool with no schema.
func evaluate(t fataler, when string, f *policy.Facts) string {
	t.Helper()
	p := compile(t, input([]policy.Tool{newTool("shop.refund", action.Read, "")}, newRule("r", "*", when, allow)))
	switch result := p.For("shop.refund").Explain(f).Rules[0]; result.Result {
	case policy.Matched:
		return "true"
	case policy.NotMatched:
		return "false"
	default:
		return result.Error
	}
}

func wantDecision(t *testing.T, got action.Decision, outcome action.Outcome, rule string, inReason ...string) {
	t.Helper()
	if got.Outcome != outcome || got.Rule != rule {
		t.Errorf("got %s by %s (%s), want %s by %s", got.Outcome, got.Rule, got.Reason, outcome, rule)
	}
	if got.Reason == "" || got.PolicyVersion == "" || got.Alternatives == nil {
		t.Errorf("incomplete decision: %+v", got)
	}
	for _, part := range inReason {
		if !strings.Contains(got.Reason, part) {
			t.Errorf("reason %q lacks %q", got.Reason, part)
		}
	}
}

// wantProblems expects one problem for each want, in order, that holds its text.
func wantProblems(t *testing.T, got config.Problems, want ...string) {
	t.Helper()
	ok := len(got) == len(want)
	for i := 0; ok && i < len(got); i++ {
		ok = strings.Contains(got[i].String(), want[i])
	}
	if !ok {
		t.Errorf("got problems:\n%v\nwant:\n%s", got, strings.Join(want, "\n"))
	}
}

// show writes the results of a call as JSON, and an error as its text.
func show(results ...any) string {
	parts := make([]string, len(results))
	for i, result := range results {
		text, _ := json.Marshal(result)
		parts[i] = string(text)
		if err, ok := result.(error); ok {
			parts[i] = err.Error()
		}
	}
	return strings.Join(parts, " ")
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

func wantIn(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%q lacks %q", got, part)
	}
}
