package policy

import (
	"sync"

	"actionplane/internal/action"
	"actionplane/internal/policy/expr"
)

// stage says how much is known. Each stage knows all that the earlier ones do.
type stage int

const (
	toolKnown  stage = iota // in Compile
	actorKnown              // in Reach
	callKnown               // in Decide
)

const (
	aString   = `{"type": "string"}`
	labelList = `{"type": "array", "items": {"enum": ["untrusted", "sensitive"]}}`
)

// variables is all that expressions see. To add one, add a row.
var variables = [...]struct {
	name   string
	stage  stage
	schema string // empty if the value may be anything
	value  func(*Rules, *Facts) any
}{
	{"args", callKnown, "", func(_ *Rules, f *Facts) any { return f.Args }},
	{
		"capability", toolKnown,
		`{"type": "object", "properties": {"id": ` + aString + `, "provider": ` + aString + `, "name": ` + aString + `,
			"effect": {"enum": ["read", "reversible", "irreversible"]}, "risk": {"enum": ["low", "medium", "high"]},
			"outbound": {"type": "boolean"}, "returns": ` + labelList + `}}`,
		func(r *Rules, _ *Facts) any { return r.capability },
	},
	{
		// A field added here belongs in appendIdentity too.
		"actor", actorKnown,
		`{"type": "object", "properties": {"name": ` + aString + `, "user": ` + aString + `, "agent": ` + aString + `,
			"version": ` + aString + `, "tenant": ` + aString + `, "roles": {"type": "array", "items": ` + aString + `}}}`,
		func(_ *Rules, f *Facts) any {
			a := &f.Actor
			return map[string]any{"name": a.Name, "user": a.User, "agent": a.Agent, "version": a.Version, "tenant": a.Tenant, "roles": a.Roles}
		},
	},
	{
		"resource", callKnown,
		`{"type": "object", "properties": {"id": ` + aString + `, "tenant": ` + aString + `}}`,
		func(_ *Rules, f *Facts) any { return map[string]any{"id": f.Resource.ID, "tenant": f.Resource.Tenant} },
	},
	{
		"task", callKnown,
		`{"type": "object", "properties": {"id": ` + aString + `, "purpose": ` + aString + `, "labels": ` + labelList + `}}`,
		func(_ *Rules, f *Facts) any {
			return map[string]any{"id": f.Task.ID, "purpose": f.Task.Purpose, "labels": labelNames(f.Task.Labels)}
		},
	},
	{"now", callKnown, `{"type": "string", "format": "date-time"}`, func(_ *Rules, f *Facts) any { return f.Now.UTC() }},
}

func capabilityValue(t Tool) map[string]any {
	return map[string]any{
		"id": t.ID, "provider": t.Provider, "name": t.Name, "effect": string(t.Traits.Effect), "risk": string(t.Traits.Risk),
		"outbound": t.Traits.Outbound, "returns": labelNames(t.Traits.Returns),
	}
}

func labelNames(labels []action.Label) []string {
	names := make([]string, len(labels))
	for i, label := range labels {
		names[i] = string(label)
	}
	return names
}

// language is built on first use: a process that compiles no condition never
// pays for it.
var language = sync.OnceValues(func() (*expr.Env, error) {
	shapes := map[string]*expr.Shape{}
	for _, v := range variables {
		shapes[v.name] = expr.BuiltinShape(v.schema)
	}
	return expr.NewEnv(shapes)
})

// scope gives expressions the variables known at a stage, building each when
// it is first read.
type scope struct {
	rules  *Rules
	facts  *Facts
	stage  stage
	values [len(variables)]any
}

func (s *scope) Parent() expr.Vars { return nil }

func (s *scope) ResolveName(name string) (any, bool) {
	for i := range variables {
		v := &variables[i]
		switch {
		case v.name != name:
			continue
		case v.stage > s.stage:
			return expr.Unknown(), true
		case s.values[i] == nil:
			s.values[i] = v.value(s.rules, s.facts)
		}
		return s.values[i], true
	}
	return nil, false
}
