// Package code has the built-in code tools.
package code

import "actionplane/internal/provider/builtin"

// Tools returns the tools for one provider.
func Tools(setting builtin.Setting) []builtin.Tool { return nil }
