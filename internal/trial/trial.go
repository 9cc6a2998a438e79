// Package trial tries calls against a policy without running or recording them.
package trial

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/identity"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
)

// Case is a call to try and, in a test file, what must come of it.
type Case struct {
	Pos        config.Pos
	Name       string         `yaml:"name"`
	Capability string         `yaml:"capability,required,nonempty"`
	Args       jsontext.Value `yaml:"args"`
	Actor      Actor          `yaml:"actor"`
	Task       Task           `yaml:"task"`
	Now        time.Time      `yaml:"now"`

	Expect action.Outcome `yaml:"expect,required"`
	// Rule, if set, must be the rule that decides.
	Rule string `yaml:"rule"`
}

// Actor is the caller of a case: by default an agent of the default tenant.
type Actor struct {
	Name    string   `yaml:"name"`
	User    string   `yaml:"user"`
	Version string   `yaml:"version"`
	Tenant  string   `yaml:"tenant"`
	Roles   []string `yaml:"roles,single"`
}

// Task is the task of a case.
type Task struct {
	Purpose string         `yaml:"purpose"`
	Labels  []action.Label `yaml:"labels,single"`
}

// Verdict is an explained decision.
type Verdict struct {
	policy.Explanation
	Capability string `json:"capability"`
	action.Traits
	// Assumed is set if the provider did not answer, so no schema was checked.
	Assumed bool `json:"assumed,omitzero"`
}

// ruleSchema stands for arguments that never reach the rules.
const ruleSchema = "actionplane/schema"

// Try decides a case as the chain would decide the call. Its error is a fault
// in the case itself.
func Try(catalog *registry.Catalog, c Case) (Verdict, error) {
	capability, assumed := catalog.Find(c.Capability), false
	if capability == nil {
		capability, assumed = catalog.Assume(c.Capability), true
	}
	if capability == nil {
		return Verdict{}, fmt.Errorf("there is no tool %q.%s", c.Capability, registry.Suggest(c.Capability, catalog.All()))
	}
	facts, err := c.facts()
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Capability: capability.ID, Traits: capability.Traits, Assumed: assumed}
	deny := func(rule string, why error) (Verdict, error) {
		verdict.Decision = action.Decision{Outcome: action.Deny, Rule: rule, PolicyVersion: catalog.Policy.Version(), Reason: why.Error()}
		return verdict, nil
	}
	if capability.Held {
		return deny("actionplane/held", registry.ErrHeld)
	}
	if !assumed {
		if err := capability.Schema.Validate(facts.Args); err != nil {
			return deny(ruleSchema, fmt.Errorf("the arguments do not fit the tool's schema: %w", err))
		}
	}
	if facts.Resource, err = capability.Rules.Resource(facts); err == nil {
		_, err = capability.Rules.Key(facts)
	}
	if err != nil {
		return deny("actionplane/declaration", err)
	}
	verdict.Explanation = capability.Rules.Explain(facts)
	return verdict, nil
}

func (c Case) facts() (*policy.Facts, error) {
	spec := identity.Spec{Name: cmp.Or(c.Actor.Name, "agent"), User: c.Actor.User, AgentVersion: c.Actor.Version, Tenant: c.Actor.Tenant, Roles: c.Actor.Roles}
	// Only agents and admins call tools.
	if !slices.Contains(spec.Roles, action.RoleAdmin) {
		spec.Roles = append(slices.Clip(spec.Roles), action.RoleAgent)
	}
	actor, err := spec.Actor()
	if err != nil {
		return nil, fmt.Errorf("actor: %w", err)
	}
	facts := &policy.Facts{Actor: actor, Args: map[string]any{}, Now: c.Now, Task: policy.Task{Purpose: c.Task.Purpose, Labels: c.Task.Labels}}
	if c.Now.IsZero() {
		facts.Now = action.Now()
	}
	if c.Args != nil {
		if facts.Args, err = rawjson.ParseObject(c.Args); err != nil {
			return nil, fmt.Errorf("args: %w", err)
		}
	}
	return facts, nil
}
