package registry_test

import (
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
	"actionplane/internal/registry"
)

func TestAQuestionIsUnderTheWholePolicy(t *testing.T) {
	cfg, err := config.Parse("actionplane.yaml", []byte(`version: 1
providers: {shop: {mcp: {url: "http://127.0.0.1:9000/mcp"}}}
policy:
  define: {by_agent: '"agent" in actor.roles'}
  rules: [{id: all, match: "shop.*", decision: allow}]
  budgets: [{id: rate, match: "shop.*", when: by_agent, limit: 100, window: 1h}]
`))
	if err != nil {
		t.Fatal(err)
	}
	catalog := registry.Offline(cfg, []registry.Source{{Name: "shop", Asks: true}}, nil, t.TempDir())
	d := catalog.Question("shop." + action.MethodElicit).Rules.Decide(&policy.Facts{})
	if d.Outcome != action.Allow || d.PolicyVersion != catalog.Policy.Version() {
		t.Errorf("got %+v under policy %s", d, catalog.Policy.Version())
	}
}
