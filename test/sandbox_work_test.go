package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

const asAuthor = "export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.com GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.com; set -e; "

func TestGitWorksInside(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "git")
	h.EachUser(t, func(t *testing.T) {
		w := newWorkshop(t, projectMount).open(h.REST)
		w.sh(asAuthor + "git init -q -b main; git add .; git commit -qm first; git checkout -qb topic")
		w.does("file_edit", given{"path": "README", "old_text": "two", "new_text": "2"})
		h.Contains(t, w.sh("git diff"), "-two\n+2\n")
		h.Equal(t, "the log", w.sh(asAuthor+"git commit -qam second; git checkout -q main; git merge -q topic; git gc -q; git fsck; git log --format=%s"), "second\nfirst\n")
		h.Equal(t, "on the host", w.OnHost("ls -A project"), "README\n")
	})
}

func TestGitWorksInAWorktreeBehindALink(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "git")
	h.EachUser(t, func(t *testing.T) {
		for name, at := range map[string]string{"in place": "", "elsewhere": ", at: /workspace"} {
			t.Run(name, func(t *testing.T) {
				w := newWorkshop(t, "mounts: [{host: link"+at+"}]")
				w.OnHost(asAuthor + "ln -s tree link; cd project; git init -q -b main; git add .; git commit -qm first; git worktree add -q ../tree; echo private >untracked")
				w.open(h.REST).does("file_write", given{"path": "new", "content": "x"})
				h.Equal(t, "inside", w.sh(asAuthor+"git status -s; git add .; git commit -qm second; git log --format=%s"), "?? new\nsecond\nfirst\n")
				w.sh("! cat " + filepath.Join(w.Dir, "project", "untracked"))
				h.Equal(t, "on the host", w.OnHost("cd tree; git status -s; git log --all --format=%s"), "first\n")
			})
		}
	})
}

func TestPythonWorksInside(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "python3")
	h.EachUser(t, func(t *testing.T) {
		w := newWorkshop(t, projectMount)
		w.Write("project/sums.py", "def double(n):\n    return n + 2\n")
		w.Write("project/test_sums.py", `import multiprocessing, unittest, sums
class Sums(unittest.TestCase):
    def test_double(self):
        with multiprocessing.Pool(2) as pool:
            self.assertEqual(pool.map(sums.double, [2, 3]), [4, 6])
`)
		w.open(h.REST).call("shell_run", given{"command": "python3 -m venv --without-pip ~/venv && ~/venv/bin/python -B -m unittest"}).Is(succeeded).Says("[4, 5] != [4, 6]")
		w.does("file_edit", given{"path": "sums.py", "old_text": "+", "new_text": "*"})
		h.Contains(t, w.sh("~/venv/bin/python -m unittest 2>&1"), "Ran 1 test", "OK")
	})
}

// To build the standard library inside would take many seconds, so an overlay lends
// the sandbox this user's build cache. That rules out the run as another user.
func TestGoTestWorksInside(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t)
	settings, err := exec.Command("go", "env", "GOROOT", "GOCACHE", "CGO_ENABLED").Output()
	h.Must(t, err)
	values := strings.Split(string(settings), "\n")
	root, err := filepath.EvalSymlinks(values[0])
	h.Must(t, err)
	h.Must(t, os.MkdirAll(values[1], 0o700))
	w := newWorkshop(t, fmt.Sprintf(`mounts: [{host: project, at: /workspace}, {host: %q, mode: ro}, {host: %q, at: /cache}],
    env: {PATH: %q, GOCACHE: /cache, CGO_ENABLED: %q, GOFLAGS: -vet=off}`, root, values[1], root+"/bin:/usr/bin:/bin", values[2]))
	w.Write("project/go.mod", "module sums\n")
	w.Write("project/sums_test.go", "package sums\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) { t.Log(t.TempDir() != \"\", 1+2) }\n")
	h.Contains(t, w.open(h.REST).sh("go test -v"), "true 3", "PASS")
}
