package harness

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// ordinary is the user and the group that a test takes for an ordinary user when it is root.
const ordinary = 65534

// users has the names of the tests whose planes run as that user.
var users sync.Map

// EachUser runs a test as root, where it can, and as an ordinary user. The planes that
// it makes are that user's. Files that it puts in their folders by other means than
// Write need [Plane.Own].
func EachUser(t *testing.T, test func(*testing.T)) {
	t.Helper()
	NeedSandbox(t)
	if os.Geteuid() == 0 {
		t.Run("root", func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
	t.Run("user", func(t *testing.T) {
		t.Parallel()
		AsUser(t)
		test(t)
	})
}

// AsUser has the planes of a test and its subtests run as an ordinary user.
func AsUser(t testing.TB) {
	if os.Geteuid() == 0 {
		users.Store(t.Name(), true)
	}
}

func isUsers(t testing.TB) bool {
	for name := t.Name(); ; name = name[:strings.LastIndexByte(name, '/')] {
		if _, ok := users.Load(name); ok || !strings.Contains(name, "/") {
			return ok
		}
	}
}

// Own gives everything in the installation's folders to the user that it runs as.
func (p *Plane) Own() {
	p.t.Helper()
	if !p.asUser {
		return
	}
	Must(p.t, os.Chmod(filepath.Dir(p.root), 0o755))
	Must(p.t, filepath.WalkDir(p.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path == filepath.Join(p.Home, "state") {
			return filepath.SkipDir // the plane's own, which may be changing
		} else if err != nil {
			return err
		}
		return os.Lchown(path, ordinary, ordinary)
	}))
}

// NeedSandbox skips a test on a machine that has no user namespaces, or that lacks
// one of the programs where a sandbox would look for it.
func NeedSandbox(t testing.TB, programs ...string) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("sandboxes need Linux")
	}
	if err := namespaces(); err != nil {
		t.Skipf("this machine does not allow user namespaces (see `actionplane doctor`): %v", err)
	}
	for _, program := range programs {
		if _, err := os.Stat("/usr/bin/" + program); err != nil {
			t.Skipf("this needs /usr/bin/%s", program)
		}
	}
}

// Processes counts the machine's processes whose command lines hold a marker.
func Processes(marker string) (count int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, line := range lines {
		if text, _ := os.ReadFile(line); strings.Contains(string(text), marker) {
			count++
		}
	}
	return count
}

// OnHost runs a script in the working folder, outside any sandbox, as the installation's user.
func (p *Plane) OnHost(script string) string {
	p.t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = p.Dir, p.Env
	p.Adopt(cmd)
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}
