package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/bash"
	"actionplane/internal/policy/expr"
	"actionplane/internal/policy/paths"
)

// rule is a compiled rule, shared by all the tools that it matches.
type rule struct {
	config.Rule
	when  *expression  // nil without a condition
	globs *paths.Globs // nil without paths
	// Each is nil without its key.
	commands, except []bash.Pattern
	// searches is that of a grant's bound. No rule of a config has it.
	searches bool
	// fault is why the rule did not compile. It then denies all that it matches.
	fault error
}

// bound is a rule on one tool.
type bound struct {
	*rule
	// fixed is the value of the condition if the tool alone settles it.
	fixed truth
	// nth is the place of the condition among the tool's unsettled ones, from 1; or else 0.
	nth int
}

// truth is the value of a condition, as far as it is known.
type truth uint8

const (
	unsettled truth = iota
	always
	never
)

type compiler struct {
	Input
	policy   *Policy
	programs map[source]*expr.Program
	shapes   map[*Rules]*expr.Shape
	readers  map[*Rules]bool // the tools that serve as a preview, a verifier or a poll
	defined  *expr.Definitions
	history  bool // some program asks about earlier actions
	problems config.Problems
}

func (p *Policy) compiler() *compiler {
	return &compiler{
		Input: p.input, policy: p,
		programs: map[source]*expr.Program{}, shapes: map[*Rules]*expr.Shape{}, readers: map[*Rules]bool{},
	}
}

// Compile always returns a usable Policy: a rule or an expression that does not
// compile denies every tool that it matches. The problems are in line order.
func Compile(in Input) (*Policy, config.Problems) {
	p := &Policy{tools: make(map[string]*Rules, len(in.Tools)), kinds: map[string]*Kind{}, input: in}
	p.floors = floorsOf(in.Policy)
	p.version = version(in.Policy, p.floors)
	p.home, _ = os.UserHomeDir() // without one, a glob under ~ does not compile

	c := p.compiler()
	c.addTools()
	c.addBuiltins()
	c.protectOperator()
	c.protectAgentSettings()
	c.addDeclarations()
	c.addKinds()
	c.addDefinitions()
	byID := func(a, b config.Rule) int { return cmp.Compare(a.ID, b.ID) }
	for _, r := range slices.SortedStableFunc(slices.Values(in.Policy.Rules), byID) {
		c.addRule(r)
	}
	c.addBudgets()
	c.addHiding()
	c.addSieves()
	for _, t := range c.policy.byID {
		t.reach = t.reachIn(&scope{rules: t, stage: toolKnown})
	}
	c.lint()
	p.history = c.history

	slices.SortFunc(c.problems, func(a, b config.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return p, slices.Compact(c.problems)
}

func (c *compiler) fail(pos config.Pos, format string, args ...any) {
	c.problems = append(c.problems, config.Problem{Pos: pos, Message: fmt.Sprintf(format, args...)})
}

func (c *compiler) warn(pos config.Pos, format string, args ...any) {
	c.problems = append(c.problems, config.Problem{Pos: pos, Message: fmt.Sprintf(format, args...), Warning: true})
}

func (c *compiler) addTools() {
	hidden := &rule{Rule: config.Rule{ID: RuleHidden, Decision: action.Deny, Reason: "This tool is not offered. Use one that is listed."}}
	for i, tool := range c.Tools {
		t := &Rules{policy: c.policy, index: i, tool: tool, capability: capabilityValue(tool)}
		t.finder = paths.Finder{Home: c.policy.home, Roots: tool.Roots, AbsoluteOnly: true, View: tool.View, KeyedOnly: tool.knownArguments(), URIs: tool.Implied}
		if tool.View != nil {
			t.finder.Home, t.finder.Roots = tool.View.Home, []string{tool.View.Workdir}
		}
		t.takesCommand = sync.OnceValue(func() bool { return declaresCommand(t.tool) })
		if tool.Hidden {
			t.rules = append(t.rules, bound{rule: hidden, fixed: always})
		}
		c.policy.byID = append(c.policy.byID, t)
		c.policy.tools[tool.ID] = t
		c.policy.sensitive = c.policy.sensitive || slices.Contains(tool.Traits.Returns, action.Sensitive)
	}
	c.policy.reaches.tools = len(c.policy.byID)
	slices.SortFunc(c.policy.byID, func(a, b *Rules) int { return cmp.Compare(a.tool.ID, b.tool.ID) })
}

// addBuiltins adds the rules that keep an agent from the plane's own files.
func (c *compiler) addBuiltins() {
	protect := func(id, file, reason string, reads bool) {
		if file == "" {
			return
		}
		r := &rule{globs: paths.Under(file), Rule: config.Rule{ID: id, Paths: []string{file}, Decision: action.Deny, Reason: reason}}
		for _, t := range c.policy.byID {
			if reads || t.tool.Traits.Effect != action.Read {
				t.rules = append(t.rules, bound{rule: r, fixed: always})
			}
		}
	}
	protect(RuleDataFolder, c.DataDir, "The path is in actionplane's own data folder, which no tool may touch.", true)
	protect(RuleConfig, c.ConfigPath, "The path is actionplane's config, which only its operator may change.", false)
}

func (c *compiler) addRule(written config.Rule) {
	r := &rule{Rule: written}
	name := fmt.Sprintf("rule %q", r.ID)
	when := source{r.When.Text, expr.Condition}
	tools := c.lessQuestions(r.Match, c.matching(r.Match), when)
	if r.Decision != action.Allow && r.Decision != action.Ask && r.Decision != action.Deny {
		r.fault = errors.New("its decision is not allow, ask or deny")
	} else if len(r.Paths) > 0 {
		r.globs, r.fault = paths.Compile(r.Paths, c.Dir, c.policy.home)
	}
	if r.fault == nil {
		r.commands, r.fault = patterns(r.Commands)
	}
	if r.fault == nil {
		r.except, r.fault = patterns(r.ExceptCommands)
	}
	if r.fault != nil {
		c.fail(r.Pos, "%s: %v", name, r.fault)
	}
	pending := slices.ContainsFunc(r.Match, c.mayMatchPending) || onlyImplied(r.Match, tools)
	if r.When.Text != "" {
		r.When.Pos = cmp.Or(r.When.Pos, r.Pos)
		r.when = c.compile(site{name, expr.Condition, deciding}, r.When, c.meant(r.Match, tools, when), pending)
		r.fault = cmp.Or(r.fault, r.when.fault)
	}
	if len(tools) == 0 && !pending {
		c.warn(r.Pos, "%s matches no tool%s", name, c.toolHint(r.Match...))
	}
	var concerned []*Rules
	for _, t := range tools {
		b := bound{rule: r, fixed: always}
		if r.when != nil && r.fault == nil {
			b.fixed = r.when.settle(t)
		}
		if b.fixed == unsettled {
			t.conditions, t.readsActor = append(t.conditions, r.when.program), t.readsActor || r.when.program.Reads("actor")
			b.nth = len(t.conditions)
		}
		if b.fixed != never {
			concerned = append(concerned, t)
		}
		t.finder.AbsoluteOnly = t.finder.AbsoluteOnly && r.globs == nil
		t.rules = append(t.rules, b)
	}
	if !pending {
		c.lintCommands(r, concerned)
	}
}

// addSieves gives one to each run of tools that have the same conditions, as those of a provider often do.
// It is built when it is first needed.
func (c *compiler) addSieves() {
	var last *Rules
	for _, t := range c.policy.byID {
		if last == nil || !slices.Equal(last.conditions, t.conditions) {
			last, t.sieve = t, sync.OnceValue(func() *expr.Sieve { return expr.NewSieve(t.conditions) })
		}
		t.conditions, t.sieve = last.conditions, last.sieve
	}
}

// breaks denies every call of the tool, in the name of a rule or budget.
func (r *Rules) breaks(id string, pos config.Pos, fault error) {
	r.rules = append(r.rules, bound{rule: &rule{Rule: config.Rule{Pos: pos, ID: id, Decision: action.Deny}, fault: fault}})
}

// matching lists the tools that fit any of the patterns, by id.
func (c *compiler) matching(patterns []string) (tools []*Rules) {
	if len(patterns) == 1 && !strings.Contains(patterns[0], "*") {
		if t := c.policy.tools[patterns[0]]; t != nil {
			tools = append(tools, t)
		}
		return tools
	}
	for _, t := range c.policy.byID {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return config.Matches(pattern, t.tool.ID) }) {
			tools = append(tools, t)
		}
	}
	return tools
}

// mayMatchPending reports whether a tool that is not known yet could fit.
func (c *compiler) mayMatchPending(pattern string) bool {
	head, _, wild := strings.Cut(pattern, "*")
	if !wild && c.policy.tools[pattern] != nil {
		return false
	}
	// An adopted server may come at any time.
	return config.IsAdopted(pattern) || slices.ContainsFunc(c.Pending, func(provider string) bool {
		return strings.HasPrefix(head, provider+".") || wild && strings.HasPrefix(provider, head)
	})
}

// providerPending reports whether the provider of a capability has yet to say
// what its tools are.
func (c *compiler) providerPending(id string) bool {
	provider, _, _ := strings.Cut(id, ".")
	return slices.Contains(c.Pending, provider)
}
