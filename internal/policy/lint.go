package policy

import (
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
)

// lint warns of what loads but cannot work as its author meant.
func (c *compiler) lint() {
	unreachable := map[config.Pos]*misfits{} // one entry may declare many tools
	for _, t := range c.tools {
		if t.tool.Declared && t.shutOut() {
			if unreachable[t.tool.DeclaredAt] == nil {
				unreachable[t.tool.DeclaredAt] = new(misfits)
			}
			unreachable[t.tool.DeclaredAt].add(t, "")
		}
	}
	for pos, tools := range unreachable {
		c.warn(pos, "%s is declared, but no rule can allow or ask for it", tools)
	}

	for _, r := range c.Policy.Rules {
		for _, id := range r.Alternatives {
			switch t := c.policy.tools[id]; {
			case t == nil && !c.mayMatchPending(id):
				c.warn(r.Pos, "rule %q: the alternative %s is no tool%s", r.ID, id, c.toolHint(id))
			case t != nil && t.shutOut():
				c.warn(r.Pos, "rule %q: no rule can allow or ask for the alternative %s", r.ID, id)
			}
		}
	}

	if slices.Contains(c.policy.floors, action.FloorExfiltration) && !c.policy.sensitive && len(c.Pending) == 0 {
		c.warn(config.Pos{File: c.ConfigPath}, "no tool returns sensitive content, so the exfiltration floor never asks; "+
			"declare `returns: [untrusted, sensitive]` on the tools that read private data")
	}
}

// shutOut reports whether sound rules deny the tool to everyone. A broken rule
// has its own error, which a warning would only echo.
func (r *Rules) shutOut() bool {
	return !r.reach.Visible && !slices.ContainsFunc(r.rules, func(b bound) bool { return b.fault != nil })
}

// toolHint suggests a tool for the first name that is near one.
func (c *compiler) toolHint(names ...string) string {
	ids := make([]string, len(c.tools))
	for i, t := range c.tools {
		ids[i] = t.tool.ID
	}
	for _, name := range names {
		if hint := expr.Hint(name, ids); hint != "" {
			return hint
		}
	}
	return ""
}
