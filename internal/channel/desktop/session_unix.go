//go:build unix

package desktop

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

// loggedIn reports whether the user owns the console of macOS, or has the files of a Wayland
// or X session.
func loggedIn() bool {
	signs := []string{"/dev/console"}
	if runtime.GOOS != "darwin" {
		signs = []string{runtimeDir() + "/wayland-*", runtimeDir() + "/systemd/units/*graphical-session.target", runtimeDir() + "/ICEauthority"}
	}
	return slices.ContainsFunc(signs, func(pattern string) bool {
		paths, _ := filepath.Glob(pattern)
		return slices.ContainsFunc(paths, func(path string) bool {
			info, err := os.Lstat(path)
			return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Getuid()
		})
	})
}
