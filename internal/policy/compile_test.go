package policy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

const orderSchema = `{
	"type": "object",
	"properties": {
		"amount": {"type": "number"}, "count": {"type": "integer"}, "force": {"type": "boolean"},
		"note": {"type": ["string", "null"]}, "memo": {"anyOf": [{"type": "string"}, {"type": "null"}]},
		"id": {"type": ["string", "integer"]}, "mode": {"enum": ["fast", "slow"]}, "dry-run": {"type": "boolean"},
		"tags": {"type": "array", "items": {"type": "string"}},
		"lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
		"pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "number"}},
		"tree": {"$ref": "#/definitions/a~1node"}, "loop": {"$ref": "#/$defs/loop"}, "self": {"$ref": "#"},
		"remote": {"$ref": "other.json"},
		"free": {"type": "object"},
		"either": {"anyOf": [{"$ref": "#/$defs/line"}, {"type": "object"}]},
		"limits": {"type": "object", "additionalProperties": {"type": "number"}},
		"extra": {"type": "object", "properties": {"colour": {"type": "string"}}, "additionalProperties": true},
		"headers": {"type": "object", "properties": {"host": {"type": "string"}}, "patternProperties": {"^x_": {"type": "string"}}}
	},
	"allOf": [{"properties": {"currency": {"type": "string"}}}],
	"oneOf": [{"properties": {"card": {"type": "string"}}}, {"properties": {"iban": {"type": "string"}}}],
	"$defs": {
		"line": {"type": "object", "properties": {"price": {"type": "number"}}},
		"loop": {"allOf": [{"$ref": "#/$defs/loop"}]}
	},
	"definitions": {"a/node": {"type": "object", "properties": {"label": {"type": "string"}, "next": {"$ref": "#/definitions/a~1node"}}}}
}`

func checkCondition(when string) (*policy.Policy, config.Problems) {
	tools := []policy.Tool{newTool("shop.order", action.Read, orderSchema)}
	return policy.Compile(input(tools, newRule("r", "shop.order", when, deny), newRule("all", "*", "", allow)))
}

func TestConditionsThatLoad(t *testing.T) {
	for _, when := range []string{
		`args.amount > 0.5 && args.count < args.amount && args.force`,
		`args.note == null || args.note.startsWith("a") || null != args.memo`,
		`args.id == 5 || args.id == "5"`, `args["dry-run"]`, `"note" in args`, `size(args) < 9 && args.all(k, k != "")`,
		`"x" in args.tags && args.tags[0] == args.mode`, `args.lines.all(l, l.price > 0)`, `args.lines[args.count].price > 0`,
		`args.pair[0] == "a"`, `args.tree.next.next.label == ""`, `args.self.self.amount > 1`, `args.loop.x == args.remote.y`,
		`args.free.anything.at.all > 1`, `args.either.other == 1`, `args.limits.daily > 1`, `args.extra.weight > 1`,
		`dyn(args.extra).color == "red"`, `args.headers.x_trace == args.headers.host`,
		`args.currency == "EUR" && (has(args.card) || has(args.iban))`, `args.?tree.label.orValue("") == ""`,
		`args.lines.exists(args, args.price > 1)`, `args.lines.map(l, {"cost": l.price}).all(m, m.cost > 1)`,
		`capability.risk in ["low", "high"] && "sensitive" in capability.returns`,
	} {
		t.Run(when, func(t *testing.T) {
			_, problems := checkCondition(when)
			wantProblems(t, problems)
		})
	}
}

func TestP1AMisspeltFieldFailsAtLoad(t *testing.T) {
	const amount = `shop.order has no args.ammount; did you mean "amount"?`
	wantLoadErrors(t, map[string]string{
		`args.ammount > 50`:                            amount,
		`has(args.ammount)`:                            amount,
		`args["ammount"] > 50`:                         amount,
		`"ammount" in args`:                            amount,
		`args.?ammount.orValue(0) > 50`:                amount,
		`false && args.ammount > 50`:                   amount,
		`args.zzz > 1`:                                 `shop.order has no args.zzz`,
		`args.curency == "EUR"`:                        `shop.order has no args.curency; did you mean "currency"?`,
		`args.lines[0].prise > 1`:                      `shop.order has no args.lines[].prise; did you mean "price"?`,
		`args.lines.all(l, l.prise > 1)`:               `shop.order has no l.prise; did you mean "price"?`,
		`args.lines.filter(l, true).all(m, m.prise>1)`: `shop.order has no m.prise; did you mean "price"?`,
		`args.tree.next.next.lable == ""`:              `shop.order has no args.tree.next.next.lable; did you mean "label"?`,
		`args.extra.color == "red"`:                    `shop.order has no args.extra.color; did you mean "colour"?`,
		`args.headers.y_trace == ""`:                   `shop.order has no args.headers.y_trace`,
		`actor.tennant == "acme"`:                      `there is no actor.tennant; did you mean "tenant"?`,
		`has(task.lables)`:                             `there is no task.lables; did you mean "labels"?`,
		`arg.amount > 1`:                               `unknown name "arg"; did you mean "args"?`,
		`args.note.startWith("a")`:                     `unknown name "startWith"; did you mean "startsWith"?`,
	})
}

func TestTypeFaultsFailAtLoad(t *testing.T) {
	wantLoadErrors(t, map[string]string{
		`args.amount == "50"`:                 `cannot apply == to (number, string), by the schema of shop.order`,
		`args.note > 0.5`:                     `cannot apply > to (string, number)`,
		`args.memo == 1`:                      `cannot apply == to (string, number)`,
		`args.mode == 1`:                      `cannot apply == to (string, number)`,
		`5 in args.tags`:                      `cannot apply in to (number, list(string))`,
		`args.limits.daily == "1"`:            `cannot apply == to (number, string)`,
		`args.lines.all(l, l.price == "1")`:   `cannot apply == to (number, string)`,
		`args.amount.value > 1`:               `type 'number' does not support field selection`,
		`actor.roles == "admin"`:              `cannot apply == to (list(string), string)`,
		`now > 5`:                             `cannot apply > to (timestamp, number)`,
		`args.amount`:                         `it gives number, not true or false`,
		`actor.name`:                          `it gives string, not true or false`,
		`capability.effect == "readonly"`:     `capability.effect is never "readonly", only read, reversible, irreversible`,
		`"irreversable" != capability.effect`: `capability.effect is never "irreversable", only read, reversible, irreversible; did you mean "irreversible"?`,
		`capability.risk in ["low", "hihg"]`:  `capability.risk is never "hihg"`,
		`"secret" in task.labels`:             `task.labels is never "secret"`,
		`capability.risk >= "medium"`:         `capability.risk would be ordered by its spelling`,
		`type(args.amount) == double`:         `every number has the type decimal`,
		`"%f".format([args.amount]) == ""`:    `format() is not available`,
		`args.amount > 1e99999`:               `"1e99999" is not a number, or has too many digits`,
		`args.note.matches("(")`:              `error parsing regexp`,
		`now - duration("soon") < now`:        ``,
		`args.amount > 1.5 and true`:          `Syntax error: unexpected token after expression, at "and true"`,
		`args.amount > 1 1.5`:                 `Syntax error: unexpected token after expression, at "1.5"`,
		`args.amount >`:                       `Syntax error`,
	})
}

func TestP6ABlankConditionIsNeverAWiderRule(t *testing.T) {
	wantLoadErrors(t, map[string]string{" ": "Syntax error", "// to do": "Syntax error"})
}

// wantLoadErrors expects each condition to fail on its line, and to deny its tool.
func wantLoadErrors(t *testing.T, cases map[string]string) {
	for when, want := range cases {
		t.Run(when, func(t *testing.T) {
			p, problems := checkCondition(when)
			wantProblems(t, problems, `actionplane.yaml:11: rule "r": `+want)
			wantDecision(t, p.For("shop.order").Decide(facts(t, `{"amount": 1}`)), deny, "r", `Rule "r" is broken`, want)
			if p.For("shop.order").Reach(agent).Visible {
				t.Error("the tool is still listed")
			}
		})
	}
}

func TestARuleOnManyTools(t *testing.T) {
	tools := []policy.Tool{
		newTool("shop.refund", action.Irreversible, refundSchema),
		newTool("shop.get", action.Read, `{"properties": {"order_id": {"type": "integer"}}}`),
		newTool("shop.ping", action.Read, `{"type": "object", "properties": {}}`),
	}
	const lacking = `warning: rule "r": calls of shop.get (and 1 more) will be denied for lack of args.amount`
	for when, want := range map[string][]string{
		`args.amount > 5`:                                                     {lacking},
		`has(args.amount) || args.amount > 5`:                                 {lacking},
		`actor.name == "a" && args["amount"] > 5`:                             {lacking},
		`has(args.amount) && args.amount > 5`:                                 nil,
		`!has(args.amount) || args.amount > 5`:                                nil,
		`"amount" in args && args.amount > 5`:                                 nil,
		`(has(args.amount) ? args.amount : 0) > 5`:                            nil,
		`has(args.amount) && args.amount > task.state.limit`:                  nil,
		`task.actions.exists(a, a.args.amount == args.?amount.orValue(0))`:    nil,
		`!has(task.state.limit) || args.amount > task.state.limit`:            {lacking},
		`args.?amount.orValue(0) > 5`:                                         nil,
		`capability.name == "refund" && args.amount > 5`:                      nil,
		`capability.effect != "read" && args.amount > 5 || actor.name == "a"`: nil,
		`has(args.ammount)`:                                                   {`:11: rule "r": no matched tool has args.ammount; did you mean "amount"?`},
		`has(args.order_id) && args.order_id == "1"`:                          {`warning: rule "r": calls of shop.get will be denied: cannot apply == to (number, string)`},
		`has(args.amount) && args.amount == "1"`:                              {`:11: rule "r": cannot apply == to (number, string), by the schema of shop.refund`},
		`capability.name == "get" && args.order_id == "1"`:                    {`:11: rule "r": cannot apply == to (number, string), by the schema of shop.get`},
	} {
		t.Run(when, func(t *testing.T) {
			_, problems := policy.Compile(input(tools, newRule("r", "shop.*", when, deny)))
			wantProblems(t, problems, want...)
		})
	}
}

func TestAnUnknownSchemaLeavesRoomForAField(t *testing.T) {
	const doubt = `warning: rule "r": as far as schemas tell, `
	known := newTool("shop.refund", action.Read, refundSchema)
	rule := newRule("r", "*", `has(args.force)`, deny)
	_, problems := policy.Compile(input([]policy.Tool{known, newTool("git.push", action.Read, "")}, rule))
	wantProblems(t, problems, doubt+"no matched tool has args.force")

	in := input([]policy.Tool{known}, rule)
	in.Pending = []string{"git"}
	_, problems = policy.Compile(in)
	wantProblems(t, problems, doubt+"shop.refund has no args.force")

	for _, schema := range []string{"", "true", "{", `{"type": "object"}`, `{"properties": {}}`} {
		_, problems = policy.Compile(input([]policy.Tool{newTool("git.push", action.Read, schema)}, newRule("r", "*", `args.a.b > 1`, deny)))
		wantProblems(t, problems)
	}
}

func TestABrokenRuleDeniesOnlyWhatItMatches(t *testing.T) {
	badGlob := newRule("broken", "shop.*", "", allow)
	badGlob.Paths = []string{"[a"}
	for want, broken := range map[string]config.Rule{
		`"[a" is not a valid glob`:  badGlob,
		"is not allow, ask or deny": newRule("broken", "shop.*", "", "PERMIT"),
		"there is no actor.role":    newRule("broken", "shop.*", `false && actor.role == "x"`, allow),
	} {
		tools := []policy.Tool{newTool("shop.get", action.Read, ""), newTool("git.log", action.Read, "")}
		p, problems := policy.Compile(input(tools, broken, newRule("all", "*", "", allow)))
		wantProblems(t, problems, want)
		wantDecision(t, p.For("shop.get").Decide(facts(t, `{}`)), deny, "broken", want)
		wantDecision(t, p.For("git.log").Decide(facts(t, `{}`)), allow, "all")
	}
}

func TestABrokenCapabilityExpressionDeniesItsTools(t *testing.T) {
	for want, declare := range map[string]func(*policy.Tool){
		`:3: idempotency_key: no matched tool has args.order`: func(t *policy.Tool) { t.Config.IdempotencyKey = config.Expr{Pos: at(3), Text: "args.order"} },
		`:3: resource.id: it gives bool`:                      func(t *policy.Tool) { t.Config.Resource.ID = config.Expr{Pos: at(3), Text: "args.amount > 1"} },
		`:3: resource.tenant: it cannot read resource`:        func(t *policy.Tool) { t.Config.Resource.Tenant = config.Expr{Pos: at(3), Text: "resource.id"} },
	} {
		tools := []policy.Tool{newTool("shop.a", action.Read, refundSchema), newTool("shop.b", action.Read, refundSchema)}
		declare(&tools[0])
		declare(&tools[1])
		p, problems := policy.Compile(input(tools, newRule("all", "*", "", allow)))
		wantProblems(t, problems, want)
		rules, f := p.For("shop.b"), facts(t, `{"amount": 2}`)
		wantDecision(t, rules.Decide(f), deny, policy.RuleBrokenCapability)
		_, resourceErr := rules.Resource(f)
		if _, keyErr := rules.Key(f); resourceErr == nil && keyErr == nil {
			t.Errorf("%s: the expression still evaluates", want)
		}
	}
}

func TestWarnings(t *testing.T) {
	tools := []policy.Tool{newTool("shop.refund", action.Read, ""), newTool("shop.ticket", action.Read, ""), newTool("shop.wipe", action.Read, "")}
	tools[0].Declared, tools[0].Config.Pos = true, at(2)
	tools[2].Declared, tools[2].Config.Pos = true, at(3)
	offer := newRule("offer", "shop.wipe", "", deny)
	offer.Alternatives = []string{"shop.refund", "shop.ticket", "shop.tiket", "git.log"}
	in := input(tools,
		newRule("typo", "shop.refnd", "", allow),
		offer,
		newRule("admins", "shop.refund", `"admin" in actor.roles`, ask),
		newRule("later", "git.*", `args.anything > 1`, allow),
		newRule("later-too", "*.push", "", deny),
		newRule("later-typo", "git.push", `actor.usr == ""`, allow),
	)
	in.Pending, in.ConfigPath, in.Policy.AskFor = []string{"git"}, "actionplane.yaml", floors
	_, problems := policy.Compile(in)
	wantProblems(t, problems,
		`:3: warning: shop.wipe is declared, but no rule can allow or ask for it`,
		`:10: warning: rule "typo" matches no tool; did you mean "shop.refund"?`,
		`:20: warning: rule "offer": no rule can allow or ask for the alternative shop.ticket`,
		`:20: warning: rule "offer": the alternative shop.tiket is no tool; did you mean "shop.ticket"?`,
		`:61: rule "later-typo": there is no actor.usr; did you mean "user"?`,
	)

	in = refunds()
	in.ConfigPath = "actionplane.yaml"
	_, problems = policy.Compile(in)
	wantProblems(t, problems, `actionplane.yaml: warning: no tool returns sensitive content`)
	in.Tools[0].Traits.Returns = []action.Label{action.Sensitive}
	_, problems = policy.Compile(in)
	wantProblems(t, problems)
	_, problems = policy.Compile(policy.Input{Policy: config.Policy{AskFor: floors}})
	wantProblems(t, problems)
	adopted := []policy.Tool{{ID: "host.read", Hosted: true}, {ID: "mcp--git.log"}}
	_, problems = policy.Compile(policy.Input{Tools: adopted, Policy: config.Policy{AskFor: floors}})
	wantProblems(t, problems)
}

func TestGitHubSchemas(t *testing.T) {
	const file = "../../../shared/data/tools/github-mcp-tools.json"
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("needs the tool list of GitHub's MCP server at " + file)
	}
	var listed []struct {
		Name   string         `json:"name"`
		Schema jsontext.Value `json:"inputSchema"`
	}
	if err := errors.Join(err, json.Unmarshal(data, &listed)); err != nil || len(listed) == 0 {
		t.Fatalf("%d tools: %v", len(listed), err)
	}
	var tools []policy.Tool
	var rules []config.Rule
	for _, tool := range listed {
		id := "github." + tool.Name
		tools = append(tools, newTool(id, action.Read, string(tool.Schema)))
		var schema struct {
			Properties map[string]any `json:"properties"`
		}
		if err := json.Unmarshal(tool.Schema, &schema); err != nil {
			t.Fatal(err)
		}
		for name := range schema.Properties {
			rules = append(rules, newRule(id+name, id, fmt.Sprintf("args[%q] != null", name), allow))
		}
	}
	rules = append(rules, newRule("ours", "github.*", `has(args.owner) && args.owner != "acme"`, deny))
	_, problems := policy.Compile(input(tools, rules...))
	wantProblems(t, problems)

	_, problems = policy.Compile(input(tools,
		newRule("typo", "github.*", `has(args.onwer)`, deny),
		newRule("unguarded", "github.*", `args.owner != "acme"`, deny),
		newRule("nested", "github.push_files", `args.files.exists(f, f.pth == "")`, deny),
	))
	wantProblems(t, problems, `:11: rule "typo": no matched tool has args.onwer; did you mean "owner"?`,
		"will be denied for lack of args.owner", `did you mean "path"?`)
}

func TestWhatIsNoToolAddsNoProblemToARuleForTools(t *testing.T) {
	read := action.Traits{Effect: action.Read}
	beside := []policy.Tool{
		{ID: "shop.resources/read", Provider: "shop", Name: "resources/read", Traits: read, Implied: true, Schema: []byte(`{"type":"object","properties":{"uri":{"type":"string"}}}`)},
		{ID: "shop.elicitation/create", Provider: "shop", Name: "elicitation/create", Traits: read, Question: true},
	}
	for _, schema := range []string{`{"type":"object","properties":{"amount":{"type":"number"}}}`, `{"type":"object"}`} {
		for _, when := range []string{`args.amount > 50`, `has(args.amount) && args.amount > 50`, `args.ammount > 50`, `preview.total > 50`} {
			in := policy.Input{Tools: []policy.Tool{{ID: "shop.refund", Provider: "shop", Name: "refund", Traits: read, Schema: []byte(schema)}}, Policy: config.Policy{
				Rules:   []config.Rule{newRule("all", "*", "", allow), newRule("ceiling", "shop.*", when, deny)},
				Budgets: []config.Budget{{ID: "daily", Match: []string{"shop.*"}, Sum: config.Expr{Text: "args.amount"}, Limit: []byte("9")}},
			}}
			_, alone := policy.Compile(in)
			in.Tools = append(in.Tools, beside...)
			p, together := policy.Compile(in)
			if !slices.Equal(alone, together) {
				t.Errorf("%s on %s: the problems %v became %v", when, schema, alone, together)
			}
			if d := p.For("shop.resources/read").Decide(&policy.Facts{}); when == `args.amount > 50` && d.Outcome != action.Deny {
				t.Errorf("a rule that cannot be evaluated let a resource be read: %+v", d)
			}
		}
	}
}

func TestDefinedNameLeavesQuestionsAloneAsItsTextDoes(t *testing.T) {
	t.Parallel()
	for _, when := range []string{`args.amount > 50`, `large`} {
		in := input([]policy.Tool{
			newTool("shop.refund", action.Read, `{"type":"object","properties":{"amount":{"type":"number"}}}`),
			{ID: "shop.elicitation/create", Provider: "shop", Name: "elicitation/create", Traits: action.Traits{Effect: action.Read}, Question: true},
		}, newRule("all", "*", "", allow), newRule("ceiling", "shop.*", when, deny))
		in.Policy.Define = map[string]config.Expr{"large": {Text: `args.amount > 50`}}
		if d := compile(t, in).For("shop.elicitation/create").Decide(&policy.Facts{}); d.Outcome == action.Deny {
			t.Errorf("%s denied a question: %+v", when, d)
		}
	}
}

func TestEntryThatMatchesNoToolIsWarnedOf(t *testing.T) {
	t.Parallel()
	in := input([]policy.Tool{newTool("shop.refund", action.Read, "")}, newRule("all", "*", "", allow))
	in.Pending = []string{"git"}
	in.Entries = []config.Capability{
		{Pos: at(2), Match: "shop.refunds"}, {Match: "shop.refund"}, {Match: "shop.*"}, {Match: "git.log"}, {Match: "mcp--*"},
		{Match: "shop.small_refund", From: "shop.gone"}, {Match: "shop.sampling/createMessage"},
	}
	_, problems := policy.Compile(in)
	wantProblems(t, problems, `:2: warning: capabilities: "shop.refunds" matches no tool; did you mean "shop.refund"?`)
}
