//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// roleVariable has the test binary play a part, in a jail or as the owner of one.
const roleVariable = "JAIL_TEST_ROLE"

// programs is a folder with a copy of the test binary, for jails to mount.
var programs string

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		roles[role](os.Args[1:])
		syscall.Exit(0) // the race detector would wait a second
	}
	code := m.Run()
	if programs != "" {
		os.RemoveAll(programs)
	}
	os.Exit(code)
}

// self is a mount with the test binary in it, as "self".
var self = sync.OnceValue(func() Mount {
	programs = sure(filepath.EvalSymlinks(sure(os.MkdirTemp("", "jail-programs-"))))
	if os.Link(sure(os.Executable()), programs+"/self") != nil {
		sure(0, os.WriteFile(programs+"/self", sure(os.ReadFile("/proc/self/exe")), 0o755))
	}
	return Mount{Host: programs, At: programs}
})

// play is a shell's words for running the test binary in a role.
func play(role string) string { return roleVariable + "=" + role + " " + self().At + "/self " }

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestAsOrdinaryUser runs all the tests again.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this is an ordinary user already")
	}
	t.Parallel()
	cmd := exec.Command("/proc/self/exe", "-test.timeout=2m", "-test.run="+flag.Lookup("test.run").Value.String())
	if strings.Contains(cmd.Args[2], t.Name()) {
		cmd.Args = cmd.Args[:2]
	}
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); errors.Is(err, syscall.EPERM) || errors.Is(err, syscall.EINVAL) {
		t.Skipf("no other user can be had here: %v", err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// inUserNamespace has a command run as root in namespaces of its own.
func inUserNamespace(cmd *exec.Cmd, more uintptr) *exec.Cmd {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | more,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return cmd
}

// namespacesWork does not ask this package, whose own fault must not make its tests skip.
var namespacesWork = sync.OnceValue(func() error {
	return inUserNamespace(exec.Command("/bin/sh", "-c", "mount -t proc proc /proc"), syscall.CLONE_NEWPID|syscall.CLONE_NEWNET).Run()
})

func need(t testing.TB, tier Tier, programs ...string) {
	t.Helper()
	if err := (&Spec{Tier: Landlock}).checkLandlock(); tier == Landlock && err != nil {
		t.Skip(err)
	}
	if tier == Namespaces && namespacesWork() != nil {
		t.Skipf("this machine does not allow user namespaces: %v", namespacesWork())
	}
	for _, program := range programs {
		if _, err := os.Stat("/usr/bin/" + program); err != nil {
			t.Skipf("this needs /usr/bin/%s", program)
		}
	}
}

func eachTier(t *testing.T, test func(*testing.T, Tier)) {
	t.Parallel()
	for _, tier := range []Tier{Namespaces, Landlock} {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			need(t, tier)
			test(t, tier)
		})
	}
}

// newFolder makes a folder with files in it. A name that ends in a slash is a folder, and
// content that starts with "-> " is a link.
func newFolder(t testing.TB, files ...string) string {
	t.Helper()
	dir := sure(filepath.EvalSymlinks(sure(os.MkdirTemp("", "jail-"))))
	t.Cleanup(func() { must(t, RemoveAll(dir)) })
	for ; len(files) > 0; files = files[2:] {
		path := dir + "/" + files[0]
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(files[1], "-> "); ok {
			must(t, os.Symlink(target, path))
		} else if !strings.HasSuffix(path, "/") {
			must(t, os.WriteFile(path, []byte(files[1]), 0o644))
		}
	}
	return dir
}

// overlay makes a mount whose layers are in a jail's folder.
func overlay(dir, host, at string) Mount {
	layers := sure(os.MkdirTemp(dir, ""))
	sure(0, errors.Join(os.Mkdir(layers+"/upper", 0o755), os.Mkdir(layers+"/work", 0o700)))
	return Mount{Host: host, At: at, Upper: layers + "/upper", Work: layers + "/work"}
}

// box is a jail in a test.
type box struct {
	*Jail
	t testing.TB
}

func open(t testing.TB, spec Spec) box {
	t.Helper()
	if spec.Tier == "" {
		spec.Tier = Namespaces
	}
	need(t, spec.Tier)
	if spec.Dir == "" {
		spec.Dir = newFolder(t)
	}
	j, err := New(spec)
	must(t, err)
	t.Cleanup(j.Close)
	return box{j, t}
}

// start starts a script. The pipe has its output and errors.
func (b box) start(script string) (*Process, *os.File) {
	b.t.Helper()
	r, w, err := os.Pipe()
	must(b.t, err)
	defer w.Close()
	b.t.Cleanup(func() { r.Close() })
	must(b.t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	p, err := b.Start(Command{Args: []string{"sh", "-c", script}, Files: []*os.File{nil, w, w}})
	must(b.t, err)
	return p, r
}

func (b box) run(script string) (string, Exit) {
	b.t.Helper()
	p, r := b.start(script)
	out, err := io.ReadAll(r)
	must(b.t, err)
	return strings.TrimSpace(string(out)), p.Wait()
}

// says checks that a script succeeds, and what it prints.
func (b box) says(script, want string) {
	b.t.Helper()
	if out, exit := b.run(script); out != want || exit != (Exit{}) {
		b.t.Errorf("%s\ngave %q, %+v\nwant %q", script, out, exit, want)
	}
}

// refuses checks that each script fails by itself.
func (b box) refuses(scripts ...string) {
	b.t.Helper()
	for _, script := range scripts {
		if out, exit := b.run(script); exit.Code == 0 || exit.Code == 127 || exit.Stopped != nil {
			b.t.Errorf("%s\ngave %q, %+v", script, out, exit)
		}
	}
}

// awaitLine reads one line, and no more.
func awaitLine(t testing.TB, r io.Reader) string {
	t.Helper()
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if _, err := r.Read(b); err != nil {
			t.Fatalf("after %q: %v", line, err)
		} else if b[0] == '\n' {
			return string(line)
		}
	}
}

// sleeper gives a command that sleeps for a minute, and a way to count those that do.
func sleeper() (command string, count func() int) {
	seconds := fmt.Sprintf("60.%d%d", os.Getpid(), time.Now().UnixNano())
	return "sleep " + seconds, func() (n int) {
		for _, path := range sure(filepath.Glob("/proc/[0-9]*/cmdline")) {
			if line, _ := os.ReadFile(path); string(line) == "sleep\x00"+seconds+"\x00" {
				n++
			}
		}
		return n
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("never: " + what)
		}
	}
}

func content(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

// listing names all that is in a folder.
func listing(dir string) string {
	var names []string
	_ = filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error {
		names = append(names, strings.TrimPrefix(path[len(dir):], "/"))
		return nil
	})
	return strings.TrimSpace(strings.Join(names, " "))
}
