// Package file has the built-in file tools.
package file

import "actionplane/internal/provider/builtin"

// Tools returns the tools for one provider.
func Tools(setting builtin.Setting) []builtin.Tool { return nil }
