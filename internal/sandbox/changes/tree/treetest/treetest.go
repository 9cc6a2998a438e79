// Package treetest makes and compares folders in tests, by other means than package tree.
package treetest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

// T is what a test and a property have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Dir makes a folder, with no link in its path, that is removed whatever modes it comes to hold.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", dir).Run() })
	return dir
}

// Env is what a script's environment has beside PATH and HOME.
var Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com"}

// Run runs a script in a folder, and returns its output.
func Run(t T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("/bin/sh", "-ec", "umask 022; "+script)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=/usr/bin:/bin", "HOME=/nonexistent"}, Env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// List gives a line for each thing in a folder: its path, its mode, and its content or target.
func List(t T, dir string) string {
	t.Helper()
	var list strings.Builder
	Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			content = string(data)
		}
		fmt.Fprintf(&list, "%q %s %q\n", path[len(dir)+1:], info.Mode(), content)
		return err
	}))
	return list.String()
}

// Same ends the test unless two texts are equal.
func Same(t T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n%s", what, udiff.Unified("want", "got", want, got))
	}
}
