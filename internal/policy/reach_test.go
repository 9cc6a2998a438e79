package policy_test

import (
	"fmt"
	"sync"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

func TestP5ARoleSeesEightOf300Tools(t *testing.T) {
	var tools []policy.Tool
	for i := range 300 {
		tools = append(tools, newTool(fmt.Sprintf("crm.tool_%03d", i), action.Read, ""))
	}
	p := compile(t, input(tools,
		newRule("support", "crm.tool_00*", `"support" in actor.roles && args.n < 5`, allow),
		newRule("not-these", "*", `capability.name in ["tool_000", "tool_001"] && !("admin" in actor.roles)`, deny),
		newRule("admins", "*", `"admin" in actor.roles`, allow),
	))
	for role, want := range map[string]int{"support": 8, "admin": 300, "agent": 0} {
		f := facts(t, `{"n": 1}`)
		f.Actor.Roles = []string{role}
		listed := 0
		for _, tool := range tools {
			visible := p.For(tool.ID).Reach(f.Actor).Visible
			if d := p.For(tool.ID).Decide(f); visible != (d.Outcome == allow) {
				t.Errorf("%s, %s: visible %t, but %+v", role, tool.ID, visible, d)
			}
			if visible {
				listed++
			}
		}
		if listed != want {
			t.Errorf("%s sees %d tools, want %d", role, listed, want)
		}
	}
}

func TestReach(t *testing.T) {
	hidden, quiet, asks := policy.Reach{}, policy.Reach{Visible: true}, policy.Reach{Visible: true, MayAsk: true}
	rule := func(decision action.Outcome, when string, waive ...action.Floor) config.Rule {
		r := newRule(string(decision)+when, "*", when, decision)
		r.Waive = waive
		return r
	}
	onPaths := rule(deny, "")
	onPaths.Paths = []string{"**"}
	all := rule(allow, "")
	plain := func(*policy.Tool) {}
	irreversible := func(t *policy.Tool) { t.Traits.Effect = action.Irreversible }
	for name, c := range map[string]struct {
		declare func(*policy.Tool)
		rules   []config.Rule
		want    policy.Reach
	}{
		"no rule":              {plain, nil, hidden},
		"allowed":              {plain, []config.Rule{all}, quiet},
		"always denied":        {plain, []config.Rule{all, rule(ask, ""), rule(deny, `actor.tenant == "acme" || args.n > 1`)}, hidden},
		"always failing":       {plain, []config.Rule{all, rule(allow, `actor.roles[3] == "x"`)}, hidden},
		"denied for paths":     {plain, []config.Rule{all, onPaths}, quiet},
		"denied at night":      {plain, []config.Rule{all, rule(deny, `now.getHours() < 6`)}, quiet},
		"asked":                {plain, []config.Rule{rule(ask, `task.purpose != ""`)}, asks},
		"others are asked":     {plain, []config.Rule{all, rule(ask, `actor.user != "ana"`)}, quiet},
		"floor":                {irreversible, []config.Rule{all}, asks},
		"floor waived":         {irreversible, []config.Rule{rule(allow, "args.n < 5", action.FloorIrreversible)}, quiet},
		"floor waived at last": {irreversible, []config.Rule{all, rule(allow, "true", action.FloorIrreversible)}, quiet},
		"floor waived in part": {irreversible, []config.Rule{all, rule(allow, "args.n < 5", action.FloorIrreversible)}, asks},
		"high risk":            {func(t *policy.Tool) { t.Traits.Risk = action.RiskHigh }, []config.Rule{all}, asks},
		"has a tenant":         {func(t *policy.Tool) { t.Config.Resource.Tenant.Text = "args.tenant" }, []config.Rule{all}, asks},
		"nothing to leak":      {func(t *policy.Tool) { t.Traits.Outbound = true }, []config.Rule{all}, quiet},
		"something to leak": {
			func(t *policy.Tool) { t.Traits.Outbound, t.Traits.Returns = true, []action.Label{action.Sensitive} }, []config.Rule{all}, asks,
		},
	} {
		in := input([]policy.Tool{newTool("shop.get", action.Read, "")}, c.rules...)
		in.Policy.AskFor = floors
		c.declare(&in.Tools[0])
		if got := compile(t, in).For("shop.get").Reach(agent); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTheCacheNeverConfusesActors(t *testing.T) {
	when := `[actor.name, actor.user, actor.agent, actor.version, actor.tenant] + actor.roles == ["support", "ana", "helpdesk", "1.2", "acme", "agent"]`
	rules := compile(t, input([]policy.Tool{newTool("shop.get", action.Read, "")}, newRule("r", "*", when, allow))).For("shop.get")
	changes := []func(*action.Actor, string){
		func(a *action.Actor, s string) { a.Name = s },
		func(a *action.Actor, s string) { a.User = s },
		func(a *action.Actor, s string) { a.Agent = s },
		func(a *action.Actor, s string) { a.Version = s },
		func(a *action.Actor, s string) { a.Tenant = s },
		func(a *action.Actor, s string) { a.Roles = []string{s} },
		func(a *action.Actor, _ string) { a.Roles = []string{"age", "nt"} },
		func(a *action.Actor, _ string) { a.Name, a.User = "supporta", "na" },
	}
	var group sync.WaitGroup
	for _, change := range changes {
		group.Go(func() {
			for i := range 400 { // together, more actors than the cache holds
				other := agent
				change(&other, fmt.Sprint(i))
				if !rules.Reach(agent).Visible || rules.Reach(other).Visible {
					t.Errorf("%+v was taken for %+v", other, agent)
					return
				}
			}
		})
	}
	group.Wait()
}
