//go:build unix

package process_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"actionplane/internal/process"
)

// stubborn is a wrapper that heeds neither the end of its input nor SIGTERM, and
// whose own child does not either. Both hold the FIFO named by $1, so its end is
// proof that neither is left.
const stubborn = `trap '' TERM HUP; exec 3>"$1"; sleep 60 & echo up >&3; wait`

// With a command in PROCESS_TEST_PARENT, the test binary is a parent to be killed.
func TestMain(m *testing.M) {
	if os.Getenv("PROCESS_TEST_PARENT") == "" {
		m.Run()
		return
	}
	child, err := process.Start(process.Spec{Command: os.Args[1], Args: os.Args[2:]})
	if err != nil {
		panic(err)
	}
	fmt.Println("started")
	<-child.Exited()
	child.Stop()
}

// forEachWrapper gives a test a stubborn command, a wait until that is up, and a
// wait until all of it is gone.
func forEachWrapper(t *testing.T, test func(t *testing.T, command []string, up, gone func())) {
	for name, prefix := range map[string][]string{"script": nil, "script in a group of its own": {"setsid"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("setsid"); err != nil && prefix != nil {
				t.Skip("no setsid")
			}
			path := filepath.Join(t.TempDir(), "alive")
			if err := syscall.Mkfifo(path, 0o600); err != nil {
				t.Fatal(err)
			}
			lines := make(chan string, 1)
			go func() {
				defer close(lines)
				if fifo, err := os.Open(path); err == nil {
					defer fifo.Close()
					for scanner := bufio.NewScanner(fifo); scanner.Scan(); {
						lines <- scanner.Text()
					}
				}
			}()
			expect := func(want, problem string) func() {
				return func() {
					select {
					case line := <-lines:
						if line == want {
							return
						}
					case <-time.After(20 * time.Second):
					}
					t.Fatal(problem)
				}
			}
			test(t, append(prefix, "sh", "-c", stubborn, "sh", path), expect("up", "it did not start"), expect("", "a process is left"))
		})
	}
}

func TestStopLeavesNoProcess(t *testing.T) {
	t.Parallel()
	forEachWrapper(t, func(t *testing.T, command []string, up, gone func()) {
		child, err := process.Start(process.Spec{Command: command[0], Args: command[1:]})
		if err != nil {
			t.Fatal(err)
		}
		up()
		if status := child.Stop(); status != "signal: killed" {
			t.Errorf("ended with %q", status)
		}
		gone()
	})
}

func TestKillingTheParentLeavesNoProcess(t *testing.T) {
	t.Parallel()
	forEachWrapper(t, func(t *testing.T, command []string, up, gone func()) {
		parent := exec.CommandContext(t.Context(), os.Args[0], command...)
		parent.Env = append(os.Environ(), "PROCESS_TEST_PARENT=1")
		output, _ := parent.StdoutPipe()
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
		if _, err := fmt.Fscan(output, new(string)); err != nil {
			t.Fatal(err)
		}
		up()
		_ = parent.Process.Kill()
		_ = parent.Wait()
		gone()
	})
}

func TestStopIsGentleFirst(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`echo up; cat; exit 4`:                         "exit status 4",
		`trap 'exit 5' TERM; sleep 60 & echo up; wait`: "exit status 5",
	} {
		child, err := process.Start(process.Spec{Command: "sh", Args: []string{"-c", script}})
		if err == nil {
			_, err = fmt.Fscan(child.Stdout, new(string))
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := child.Stop(); got != want {
			t.Errorf("%s: ended with %q, want %q", script, got, want)
		}
	}
}

func TestCommandsAreFoundAsTheChildWouldFindThem(t *testing.T) {
	dir := t.TempDir()
	if err := errors.Join(
		os.Mkdir(filepath.Join(dir, "bin"), 0o700),
		os.WriteFile(filepath.Join(dir, "bin", "hello"), []byte("#!/bin/sh\necho ran"), 0o700),
		os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ command, dir, path, want string }{
		{"./bin/hello", "", "", "ran"},
		{"hello", "", "/nowhere:bin", "ran"},
		{"hello", "bin", ":/nowhere", `no "hello" in the PATH ":/nowhere"`},
		{"sh", "", "/nowhere", "command not found"},
		{"./hello", "", "", "there is no " + filepath.Join(dir, "hello")},
		{"./plain", "", "", "permission denied"},
		{"hello", "missing", "", "working directory"},
	} {
		child, err := process.Start(process.Spec{Command: test.command, Dir: filepath.Join(dir, test.dir), Env: []string{"PATH=" + test.path}})
		got := fmt.Sprint(err)
		if err == nil {
			output, _ := io.ReadAll(child.Stdout)
			got = string(output)
			child.Stop()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%v: got %q", test, got)
		}
	}
}
