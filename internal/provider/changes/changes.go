// Package changes has the built-in changes tools.
package changes

import "actionplane/internal/provider/builtin"

// Tools returns the tools for one provider.
func Tools(setting builtin.Setting) []builtin.Tool { return nil }
