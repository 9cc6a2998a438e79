// Package desktop has the built-in desktop tools.
package desktop

import "actionplane/internal/provider/builtin"

// Tools returns the tools for one provider.
func Tools(setting builtin.Setting) []builtin.Tool { return nil }
