package desktop

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Present reports whether the plane's user has a desktop, and the program to reach it.
//
// MCP clients start their servers with few variables, so a session is also looked for
// where none names it. That is not done under a home folder other than the account's
// own: such a plane is a test's or a service's.
func Present() bool {
	named := runtime.GOOS != "darwin" && runtime.GOOS != "windows" && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != ""
	if os.Getenv("SSH_CONNECTION") != "" || !named && (!atHome() || !loggedIn()) {
		return false
	}
	_, err := exec.LookPath(command(runtime.GOOS, "").program)
	return err == nil
}

func atHome() bool {
	account, err := user.Current()
	home, _ := os.UserHomeDir()
	return err == nil && home != "" && filepath.Clean(home) == filepath.Clean(account.HomeDir)
}

// runtimeDir is where a Linux session keeps its sockets.
func runtimeDir() string { return fmt.Sprint("/run/user/", os.Getuid()) }

// sessionEnvironment keeps what a notifier needs to find the desktop, and so no secret.
func sessionEnvironment(env []string) []string {
	kept := []string{
		"PATH", "HOME", "USER", "LANG", "LC_ALL", "TMPDIR", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR",
		"SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "PATHEXT",
	}
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains(kept, strings.ToUpper(name))
	})
	if runtime.GOOS == "linux" && atHome() {
		env = append([]string{"XDG_RUNTIME_DIR=" + runtimeDir()}, env...) // a later entry wins
	}
	return env
}
