// Package shell has the built-in shell tools.
package shell

import "actionplane/internal/provider/builtin"

// Tools returns the tools for one provider.
func Tools(setting builtin.Setting) []builtin.Tool { return nil }
