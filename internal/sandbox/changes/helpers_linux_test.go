package changes

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/changes/tree/treetest"
	"actionplane/internal/sandbox/jail"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) {
	// Each case builds several jails. A -rapid.checks flag overrides this.
	if err := flag.Set("rapid.checks", "15"); err != nil {
		panic(err)
	}
	seeded.Main(m)
}

var must, same = treetest.Must, treetest.Same

// box drives a set as the plane does, on a real jail. The host's folder is at /w.
type box struct {
	treetest.T
	top, host, dir string
	options        Options
	hide           []string
	limits         jail.Limits
	workspace      *Workspace
	set            *Set
	jail           *jail.Jail
	commits, jails int
}

var overlays = sync.OnceValue(func() jail.Term {
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		return jail.Term{Why: err.Error()}
	}
	defer os.RemoveAll(dir)
	return jail.Probe(jail.Namespaces, dir, jail.Limits{})["overlay"]
})

func needOverlay(t *testing.T, programs ...string) {
	t.Helper()
	if term := overlays(); term.How == "" {
		t.Skip("this needs an overlay in a user namespace: ", term.Why)
	}
	for _, program := range programs {
		if _, err := os.Stat("/usr/bin/" + program); err != nil {
			t.Skip("this needs ", program)
		}
	}
}

func newBox(t *testing.T, script string, programs ...string) *box {
	t.Helper()
	needOverlay(t, programs...)
	t.Parallel()
	b := boxIn(t, treetest.Dir(t), script)
	t.Cleanup(b.shutDown)
	return b
}

func boxIn(t treetest.T, top, script string) *box {
	b := &box{T: t, top: top, host: top + "/host", dir: top + "/sandbox", hide: []string{"**/.env"}}
	b.options = Options{Mounts: []config.Mount{{Host: b.host, At: "/w", Mode: config.MountOverlay}}, Snapshots: 2, Journal: top + "/journal"}
	must(t, errors.Join(os.Mkdir(b.host, 0o755), os.Mkdir(b.dir, 0o700)))
	b.onHost(script)
	return b
}

func (b *box) onHost(script string) string {
	b.Helper()
	return treetest.Run(b, b.host, script)
}

func (b *box) stop() {
	if b.jail != nil {
		b.jail.Close()
	}
	b.jail = nil
}

// shutDown is what a kill of the plane does.
func (b *box) shutDown() {
	if b.stop(); b.workspace != nil {
		b.workspace.Close()
	}
	b.workspace = nil
}

func (b *box) Alone(_ context.Context, f func() error) error { b.stop(); return f() }
func (b *box) Room(bytes int64) error                        { return b.jail.Room(bytes) }

// enter is what goes before each action.
func (b *box) enter() (set *Set) {
	b.Helper()
	var err error
	if b.workspace == nil {
		b.workspace, err = Watch(b.options)
		must(b, err)
	}
	if b.jail != nil {
		rebuild, err := b.set.Sync(b.jail)
		if must(b, err); !rebuild {
			return b.set
		}
		b.stop()
	}
	b.set, err = b.workspace.Open(b.dir, b.hide)
	must(b, err)
	spec := jail.Spec{Tier: jail.Namespaces, Dir: b.dir, Limits: b.limits}
	must(b, b.set.Lay(&spec))
	b.jail, err = jail.New(spec)
	must(b, err)
	_, err = b.set.Sync(b.jail)
	must(b, err)
	b.jails++
	return b.set
}

// inside runs a script in the sandbox, and returns its output.
func (b *box) inside(script string) string {
	b.Helper()
	b.enter()
	read, write, err := os.Pipe()
	must(b, err)
	defer read.Close()
	process, err := b.jail.Start(jail.Command{
		Args: []string{"sh", "-ec", "umask 022; " + script}, Dir: "/w", Env: append([]string{"GIT_OPTIONAL_LOCKS=0"}, treetest.Env...), Files: []*os.File{nil, write, write},
	})
	must(b, errors.Join(err, write.Close()))
	output, _ := io.ReadAll(read)
	if exit := process.Wait(); exit.Code != 0 {
		b.Fatalf("%s: %v\n%s", script, exit, output)
	}
	return string(output)
}

func inW(names []string) (paths Paths) {
	for _, name := range names {
		paths = append(paths, "/w/"+name)
	}
	return paths
}

func (b *box) diff(names ...string) *Report {
	b.Helper()
	report, err := b.enter().Diff(context.Background(), inW(names))
	must(b, err)
	return report
}

// shows checks a report in brief: each change, then each thing withheld, then each conflict.
func (b *box) shows(r *Report, want string) {
	b.Helper()
	var lines []string
	for _, f := range r.Files {
		lines = append(lines, f.Change+" "+f.Path)
	}
	for _, reason := range r.Withheld {
		lines = append(lines, "withheld "+reason.Path)
	}
	for _, reason := range r.Conflicts {
		lines = append(lines, "conflict "+reason.Path)
	}
	same(b, "the report", strings.ReplaceAll(strings.Join(lines, "\n"), "/w/", "")+"\n", strings.ReplaceAll(want, ", ", "\n")+"\n")
}

func (b *box) id() string { b.commits++; return fmt.Sprint("act_", b.commits) }

func (b *box) tryCommit(version string, names ...string) (*Report, error) {
	return b.enter().Commit(context.Background(), b, b.id(), inW(names), version)
}

func (b *box) commit(names ...string) *Report {
	b.Helper()
	report, err := b.tryCommit(b.diff(names...).Version, names...)
	must(b, err)
	same(b, "the warning", report.Warning, "")
	return report
}

func (b *box) tryUndo(commit string) (*Report, error) {
	report, err := b.enter().UndoDiff(context.Background(), commit, nil)
	if err != nil {
		return nil, err
	}
	return b.enter().Undo(context.Background(), b.id(), commit, report.Version)
}

func (b *box) undo(commit string) *Report {
	b.Helper()
	report, err := b.tryUndo(commit)
	must(b, err)
	return report
}

func (b *box) discard(names ...string) (saved string) {
	b.Helper()
	done, err := b.enter().Discard(context.Background(), b, inW(names))
	must(b, err)
	return done.Snapshot
}

func (b *box) restore(name string) (saved string) {
	b.Helper()
	saved, err := b.enter().Restore(context.Background(), b, name)
	must(b, err)
	return saved
}

func (b *box) refused(err error, words string) {
	b.Helper()
	b.has(cmp.Or(err, errors.New("no error")).Error(), words)
}

func (b *box) has(text string, parts ...string) {
	b.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			b.Fatalf("%q is not in:\n%.4000s", part, text)
		}
	}
}

// listing is a script that describes the tree that it is run in.
const listing = `find . -mindepth 1 -printf '%p %y %m %l\n' | sort; grep -r '' . | sort`
