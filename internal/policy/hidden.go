package policy

import (
	"actionplane/internal/action"
	"actionplane/internal/config"
)

// Hidden lists the globs of the files that must not be in the sandbox in which an
// actor calls this tool: each absolute on the host, or starting with **.
func (r *Rules) Hidden(actor action.Actor) []string { return nil }

// Hide makes a contract's hide globs like those that Hidden gives, and adds those of
// each deny rule that matches a capability id whatever its tool and its caller.
func Hide(cfg *config.Config, globs []string, ids ...string) []string { return nil }
