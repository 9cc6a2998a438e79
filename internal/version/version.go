// Package version names this build.
package version

import (
	"runtime/debug"
	"sync"
)

// String is the module's version, or "dev" for a build that has none.
var String = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == "actionplane" && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return "dev"
})
