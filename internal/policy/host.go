package policy

import (
	"maps"
	"slices"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
	"actionplane/internal/policy/paths"
)

// RuleAgentSettings asks about writes to the files that put the plane in an agent's way.
// It only raises what another rule allows.
const RuleAgentSettings = "actionplane/agent-settings"

func (c *compiler) protectAgentSettings() {
	r := &rule{Rule: config.Rule{
		ID: RuleAgentSettings, Decision: action.Ask,
		Reason: "The path holds an agent's hook or MCP settings, so a change could take that agent out of actionplane's sight.",
		Paths: []string{
			"**/.claude", "**/.claude/settings*.json", "**/.claude.json", "**/.mcp.json", "**/managed-settings.json", "**/claude_desktop_config.json",
			"**/.codex", "**/.codex/*.toml", "**/.codex/hooks.json",
			"**/.gemini", "**/.gemini/settings.json", "**/.gemini/.env", "**/.gemini/extensions/**", "**/.gemini/policies/**",
			"**/.cursor", "**/.cursor/hooks.json", "**/.cursor/mcp.json", "**/.vscode/mcp.json", "**/User/mcp.json",
		},
	}}
	for _, t := range c.policy.byID {
		tool, effect := &t.tool, t.tool.Traits.Effect
		local := tool.View == nil && (tool.Hosted || len(tool.Roots) > 0) && effect != action.Read
		// What an overlay holds reaches the host by a commit, which withholds these files.
		mounted := tool.View != nil && effect == action.Irreversible && !t.commits()
		if !local && !mounted {
			continue
		}
		if r.globs == nil {
			r.globs, r.fault = paths.Compile(r.Paths, c.Dir, c.policy.home)
		}
		t.rules = append(t.rules, bound{rule: r, fixed: always})
	}
}

func isAgentSettings(r *rule) bool { return r.ID == RuleAgentSettings }

// changesSettings reports whether a call writes an agent's settings, which is never remembered by its folder.
func (r *Rules) changesSettings(f *Facts) bool {
	return slices.ContainsFunc(r.rules, func(b bound) bool { return isAgentSettings(b.rule) }) &&
		slices.Contains(r.Decide(f).AskedFor, "rule:"+RuleAgentSettings)
}

// guardsWrites reports whether a rule lets a command read its paths.
func (r *rule) guardsWrites() bool { return r.ID == RuleConfig || r.ID == RuleAgentSettings }

// knownArguments reports whether the names of a tool's arguments say which are paths.
func (t *Tool) knownArguments() bool {
	return t.Builtin && (!t.Hosted || !strings.HasSuffix(t.Name, "_call"))
}

// scansHost reports whether a tool lists or searches a folder of the host, by a glob within it.
func (t *Tool) scansHost() bool {
	return t.Hosted && (t.Name == "file_list" || t.Name == "file_search")
}

// scanned is the arguments of such a call, with the glob put in its folder.
func scanned(args map[string]any) map[string]any {
	dir, _ := args["path"].(string)
	if glob, _ := args["glob"].(string); glob != "" {
		args = maps.Clone(args)
		args["glob"] = paths.Join(dir, glob)
	}
	return args
}

// mayReveal reports whether a search of the host may print lines of a file that a rule
// guards. Unlike a sandbox, the host hides nothing from it.
func (c *call) mayReveal(r *rule) bool {
	if tool := &c.rules.tool; !tool.Hosted || tool.Name != "file_search" || r.Decision == action.Allow || r.guardsWrites() {
		return false
	}
	search := c.rules.finder.Search(nil) // each rule may list as much as any
	folder := search.Args(map[string]any{"path": c.facts.Args["path"]})
	return search.Holds(&folder, []*paths.Globs{r.globs})
}

// narrowHosted bounds a call of a host's file tool by its folder alone, and a fetch by its
// site. Their other arguments change with every call, and only say which part is meant.
func (r *Rules) narrowHosted(f *Facts, search *paths.Search) (b action.Bound, ok bool) {
	switch address, _ := f.Args["url"].(string); {
	case !r.tool.Hosted || f.Args["delete"] != nil:
		return b, false
	case strings.HasPrefix(r.tool.Name, "file_"):
		b.Paths = slices.Compact(sorted(append(search.Around("path", f.Args["path"]), search.Around("paths", f.Args["paths"])...)))
		if ok = len(b.Paths) > 0; r.tool.Name == "file_write" {
			b.When = `!("delete" in args)`
		}
	case r.tool.Name == "web_fetch":
		if parts := strings.SplitAfterN(address, "/", 4); len(parts) == 4 && parts[1] == "/" && len(address) <= maxLiteral {
			b.When, ok = "args.url.startsWith("+expr.Literal(strings.Join(parts[:3], ""))+")", true
		}
	}
	if ok {
		ok, _ = r.within(r.compileBound(b), f)
	}
	return b, ok
}
