package policy

import (
	"slices"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/bash"
	"actionplane/internal/policy/expr"
)

// patterns compiles a list of commands. It gives nil for none.
func patterns(commands []string) (compiled []bash.Pattern, _ error) {
	for _, command := range commands {
		pattern, err := bash.Compile(command)
		if err != nil {
			return nil, err
		}
		compiled = append(compiled, pattern)
	}
	return compiled, nil
}

// readsCommand reports whether a rule looks into a shell command.
func (r *rule) readsCommand() bool { return r.commands != nil || r.except != nil || r.globs != nil }

// declaresCommand reports whether a tool says that it takes a command, as far as is known.
func declaresCommand(t Tool) bool {
	_, name := t.origin()
	return name == "shell_run" || t.Schema == nil || expr.ParseShape(t.Schema).Declares("command")
}

// lintCommands warns of a rule that is about commands, and about no tool that takes one.
func (c *compiler) lintCommands(r *rule, tools []*Rules) {
	if r.commands != nil && len(tools) > 0 && !slices.ContainsFunc(tools, func(t *Rules) bool { return t.takesCommand() }) {
		c.warn(r.Pos, "rule %q has commands, but none of its tools declares the argument command", r.ID)
	}
}

// protectOperator keeps a shell on the host from using the plane as its operator.
func (c *compiler) protectOperator() {
	if c.DataDir == "" { // whose holder is the operator
		return
	}
	r := &rule{Rule: config.Rule{
		ID: RuleOperator, Decision: action.Deny,
		Reason: "That command acts as actionplane's operator, so only a person may run it.",
	}}
	for _, command := range []string{
		"eval run", // a suite can name the config's providers as live, and approve its own calls
		"actions", "approvals", "approve", "audit", "call", "cancel", "changes", "channels", "console", "deny", "exec", "figures", "freeze", "grants",
		"hook", "init", "login", "logout", "mcp", "reload", "replicas", "reply", "resolve", "sandboxes", "serve", "store", "tail", "tasks", "token", "tools", "trace", "unfreeze", "uninstall", "whoami",
		"__complete", "__completeNoDesc", // a shell's completions, which read the inbox
		"policy capture", "policy replay", "policy shadow", "policy suggest", // they read the plane's records
	} {
		command = "actionplane " + command
		r.Commands, r.commands = append(r.Commands, command), append(r.commands, bash.Words(strings.Fields(command)...))
	}
	for _, t := range c.policy.byID {
		if t.tool.View == nil {
			t.rules = append(t.rules, bound{rule: r, fixed: always})
		}
	}
}
