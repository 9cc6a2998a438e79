package desktop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTextIsNeverPartOfAScript(t *testing.T) {
	const text = `" & (do shell script "id") & "'; $(id)`
	for _, system := range []string{"linux", "darwin", "windows"} {
		c := command(system, text)
		holders := slices.DeleteFunc(slices.Concat(c.args, c.env), func(part string) bool { return !strings.Contains(part, "$(id)") })
		if len(holders) != 1 || strings.TrimPrefix(holders[0], "ACTIONPLANE_NOTICE=") != text {
			t.Errorf("%s: %q", system, c)
		}
	}
}

// The other tests rest on this: they run the plane in a scratch home, with no display named.
func TestThereIsNoDesktopUnderAScratchHome(t *testing.T) {
	dir := t.TempDir()
	for _, program := range []string{"notify-send", "osascript", "powershell.exe"} {
		if err := os.WriteFile(filepath.Join(dir, program), nil, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	atHome() // where the account is not in /etc/passwd, Go takes its home from the first look at HOME
	for name, value := range map[string]string{"PATH": dir, "HOME": dir, "USERPROFILE": dir, "DISPLAY": "", "WAYLAND_DISPLAY": "", "SSH_CONNECTION": ""} {
		t.Setenv(name, value)
	}
	if atHome() || Present() {
		t.Error("a desktop was found")
	}
}
