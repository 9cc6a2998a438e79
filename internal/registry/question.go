package registry

import (
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
	"actionplane/internal/schema"
)

// What a provider may ask of a caller is a capability too, such as shop.sampling/createMessage.
// No caller can call one. Their rules are compiled at the first question: most planes see none.

var questionMethods = map[string]string{
	action.MethodElicit: "Ask the caller's user to fill in a form, or to open a link. The reply goes to the provider.",
	action.MethodSample: "Have the caller's model answer the provider's prompt. The reply goes to the provider.",
	action.MethodRoots:  "Ask the caller which folders to work in. A server may take them in place of its own limits.",
}

func isQuestion(name string) bool {
	return name == action.MethodElicit || name == action.MethodSample || name == action.MethodRoots
}

// question describes what a source may ask, less its rules.
func question(source Source, method string, cfg *config.Config) (*Capability, policy.Tool) {
	c := &Capability{
		ID: source.Name + "." + method, Provider: source.Name, Tool: method, InputSchema: jsontext.Value(`{"type":"object"}`),
		Definition: rawjson.Object{}.With("description", rawjson.String(questionMethods[method])).Append(nil),
		Traits:     action.Traits{Effect: action.Read, Risk: action.RiskLow, Outbound: true},
		link:       &link{}, owner: source.Owner,
	}
	if declared, _ := cfg.Declared(c.ID); declared.Outbound != nil {
		c.Traits.Outbound = *declared.Outbound
	}
	// A caller's roots can widen a server that is not its own, so a person or a waiver must agree.
	if method == action.MethodRoots && source.Owner == "" {
		c.Traits.Risk = action.RiskHigh
	}
	c.Name = c.ID
	return c, policy.Tool{ID: c.ID, Provider: c.Provider, Name: method, Traits: c.Traits, Question: true}
}

// addQuestions has the policy check, at load, the rules that name a question.
func (catalog *Catalog) addQuestions(input *policy.Input) {
	var patterns []string
	for _, rule := range input.Policy.Rules {
		patterns = append(patterns, rule.Match...)
	}
	for _, budget := range input.Policy.Budgets {
		patterns = append(patterns, budget.Match...)
	}
	var all []*Capability
	var unnamed []policy.Tool
	for method := range questionMethods {
		word, _, _ := strings.Cut(method, "/")
		for _, source := range catalog.plan.sources {
			if !source.Asks {
				continue
			}
			c, tool := question(source, method, catalog.Config)
			names := func(pattern string) bool { return strings.Contains(pattern, word) && config.Matches(pattern, c.ID) }
			if all = append(all, c); slices.ContainsFunc(patterns, names) {
				input.Tools = append(input.Tools, tool)
			} else {
				unnamed = append(unnamed, tool)
			}
		}
	}
	catalog.questions = sync.OnceValue(func() []*Capability {
		input := catalog.input
		input.Tools = slices.Concat(input.Tools, unnamed)
		rules, _ := policy.Compile(input)
		for _, c := range all {
			c.Rules = rules.For(c.ID)
			c.Schema, _ = schema.Compile(c.InputSchema) // which is ours
		}
		return all
	})
}

// Askable has, for each of a config's MCP servers, the kinds of question that the rules could
// let it ask of some caller. It needs no provider to be running.
func Askable(cfg *config.Config) map[string][]action.QuestionKind {
	input := policyInput(cfg)
	for name, p := range cfg.Providers {
		if input.Pending = append(input.Pending, name); p.MCP == nil {
			continue
		}
		for _, method := range []string{action.MethodElicit, action.MethodSample} {
			_, tool := question(Source{Name: name}, method, cfg)
			input.Tools = append(input.Tools, tool)
		}
	}
	input.Policy.Budgets = nil
	input.Policy.Rules = slices.DeleteFunc(slices.Clone(input.Policy.Rules), func(rule config.Rule) bool {
		return !slices.ContainsFunc(input.Tools, func(tool policy.Tool) bool {
			return slices.ContainsFunc(rule.Match, func(pattern string) bool { return config.Matches(pattern, tool.ID) })
		})
	})
	rules, _ := policy.Compile(input) // the catalog reports the problems
	kinds := map[string][]action.QuestionKind{}
	for _, tool := range input.Tools {
		switch {
		case !rules.For(tool.ID).Reachable():
		case tool.Name == action.MethodElicit:
			kinds[tool.Provider] = append(kinds[tool.Provider], action.Elicitation...)
		default:
			kinds[tool.Provider] = append(kinds[tool.Provider], action.AskSample)
		}
	}
	return kinds
}

// Question returns the capability of a provider's question, or nil if id names none.
func (catalog *Catalog) Question(id string) *Capability {
	if _, method, _ := strings.Cut(id, "."); !isQuestion(method) {
		return nil
	}
	all := catalog.questions()
	if at := slices.IndexFunc(all, func(c *Capability) bool { return c.ID == id }); at >= 0 {
		return all[at]
	}
	return nil
}

// Asker names the provider that does a capability's work: for a tool that is cut from another, that one's.
func (catalog *Catalog) Asker(id string) string {
	if c := catalog.Find(id); c != nil {
		return c.link.name
	}
	return catalog.ProviderOf(id)
}

// Asks reports whether the capability's tool may put questions to its caller.
func (c *Capability) Asks() bool { return c.link.asks }

// OwnedBy reports whether the capability's provider runs for an actor alone.
func (c *Capability) OwnedBy(actor action.Actor) bool { return c.owner != "" && c.owner == actor.Key() }
