package journal

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"actionplane/internal/sandbox/changes/tree"
	. "actionplane/internal/sandbox/changes/tree/treetest"
)

const (
	before = `mkdir -p gone/deep was-folder shut mode; echo 1 >edited; echo 2 >gone/deep/f; echo 3 >was-folder/f; echo 4 >was-file
		echo 5 >shut/f; ln -s edited link; chmod 555 shut; chmod 750 gone`
	after = `mkdir -p new/deep was-file shut mode; echo one >edited; echo n >new/deep/f; ln -s new was-folder; echo f >was-file/f
		echo five >shut/f; ln -s new link; chmod 555 shut new/deep; chmod 711 mode`
)

// scene is a host, and another folder that a commit is to make it equal to.
type scene struct {
	*testing.T
	host, goal, journal string
	steps               []Step
}

func newScene(t *testing.T, before, after string) *scene {
	dir := Dir(t)
	s := &scene{T: t, host: dir + "/host", goal: dir + "/goal", journal: dir + "/journal"}
	Run(t, dir, "mkdir host goal; (cd host; "+before+"); cd goal; "+after)
	was, next := s.states(s.host), s.states(s.goal)
	all := maps.Clone(was)
	maps.Copy(all, next)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		if !was[path].Same(next[path]) {
			s.steps = append(s.steps, Step{tree.Name(s.host), tree.Name(path), was[path], next[path]})
		}
	}
	return s
}

func (s *scene) states(folder string) map[string]tree.State {
	dir, err := tree.Open(folder)
	Must(s, err)
	defer dir.Close()
	states := map[string]tree.State{}
	Must(s, dir.Walk(func(parent *tree.Dir, name, path string, info tree.Info) (err error) {
		states[path], err = parent.Describe(s.Context(), name, info)
		return err
	}))
	return states
}

func (s *scene) with(f func(*Journal) error) error {
	j, err := Open(s.Context(), s.journal)
	if err != nil {
		return err
	}
	defer j.Close()
	return f(j)
}

func (s *scene) apply() error {
	return s.with(func(j *Journal) error {
		return j.Apply(s.Context(), Commit{ID: "c", Owner: "me"}, s.steps, func(step Step) (*os.File, error) {
			return os.Open(filepath.Join(s.goal, string(step.Path)))
		})
	})
}

func (s *scene) recover() (outcomes map[string]bool) {
	Must(s, s.with(func(j *Journal) error { outcomes = j.Outcomes(); return nil }))
	return outcomes
}

// killWhen runs f, and ends it as a kill would at the first pause where now is true.
func killWhen(now func() bool, f func()) (killed bool) {
	pause = func() {
		if killed = now(); killed {
			runtime.Goexit()
		}
	}
	defer func() { pause = func() {} }()
	done := make(chan struct{})
	go func() { defer close(done); f() }()
	<-done
	return killed
}

func killAfter(pauses int, f func()) bool {
	return killWhen(func() bool { pauses--; return pauses < 0 }, f)
}

// inMemory spares the test its many syncs.
func inMemory(t *testing.T) {
	if info, err := os.Stat("/dev/shm"); err == nil && info.IsDir() {
		t.Setenv("TMPDIR", "/dev/shm")
	}
}

func TestAKillAtAnyStepLeavesAllOrNothing(t *testing.T) {
	inMemory(t)
	s := newScene(t, before, after)
	was, mixed := List(t, s.host), 0
	for n := 0; killAfter(n, func() { Must(t, s.apply()) }); n++ {
		if List(t, s.host) != was {
			mixed++
		}
		// Recovery is killed too, further on each time.
		for m := 0; killAfter(m, func() { s.recover() }); m++ {
			continue
		}
		if s.recover()["c"] {
			t.Fatalf("killed at %d, and said to be applied", n)
		}
		Same(t, fmt.Sprint("the host, after a kill at ", n), List(t, s.host), was)
	}
	if mixed < 15 || !s.recover()["c"] {
		t.Fatalf("%d kills fell half-way; the outcomes are %v", mixed, s.recover())
	}
	Same(t, "the host", List(t, s.host), List(t, s.goal))
	if s.apply() == nil {
		t.Fatal("it was applied twice")
	}
	Must(t, s.with(func(j *Journal) error {
		steps, source, err := j.Reverse(j.Find("me", ""))
		return errors.Join(err, j.Apply(t.Context(), Commit{ID: "u", Owner: "me", Undoes: "c"}, steps, source))
	}))
	Same(t, "the host, after the undo", List(t, s.host), was)
}

func TestRecoveryKeepsWhatTheUserHasDoneSince(t *testing.T) {
	s := newScene(t, "echo a >a; echo b >b; echo c >c; echo z >z", "echo A >a; echo B >b; mkdir new; echo N >new/n; echo Z >z")
	killWhen(func() bool { _, err := os.Stat(s.host + "/new/n"); return err == nil }, func() { _ = s.apply() })
	Run(t, s.host, "echo mine >a; echo mine >c; echo mine >new/mine; echo mine >z")
	s.recover()
	Run(t, s.goal, "rm -r ./*; mkdir new; echo b >b; for f in a c new/mine z; do echo mine >$f; done")
	Same(t, "the host", List(t, s.host), List(t, s.goal))
}

func TestWhatChangesUnderACommitStopsIt(t *testing.T) {
	for name, meddling := range map[string]string{
		"an edit":               "echo mine >host/sub/f",
		"a new file":            "echo mine >host/sub/new",
		"a file in a gone one":  "echo mine >host/gone/mine",
		"a link out of it":      "rm -r host/sub; ln -s ../outside host/sub",
		"other content to copy": "echo other >goal/sub/f",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "mkdir sub gone; echo a >a; echo f >sub/f", "mkdir sub; echo A >a; echo F >sub/f; echo N >sub/new")
			dir := filepath.Dir(s.host)
			Run(t, dir, "cp -a host/sub outside")
			outside, want := List(t, dir+"/outside"), ""
			var err error
			killWhen(func() bool {
				if want == "" { // it has been checked, and nothing is written yet
					Run(t, dir, meddling)
					want = List(t, s.host)
				}
				return false
			}, func() { err = s.apply() })
			if err == nil || errors.Is(err, ErrPartial) {
				t.Fatalf("the commit gave %v", err)
			}
			Same(t, "the host", List(t, s.host), want)
			Same(t, "what is outside", List(t, dir+"/outside"), outside)
		})
	}
}

func TestFindAndPrune(t *testing.T) {
	j := &Journal{dir: Dir(t)}
	add := func(c Commit) {
		if c.outcome = applied; c.Time.IsZero() {
			c.Time = time.Now()
		}
		Must(t, errors.Join(os.Mkdir(j.path(c.ID), 0o700), os.WriteFile(j.path(c.ID, headFile), nil, 0o600)))
		j.commits = slices.Insert(j.commits, 0, &c)
	}
	finds := func(owner, id, want string) {
		t.Helper()
		if c := j.Find(owner, id); c == nil && want != "" || c != nil && c.ID != want {
			t.Fatalf("%s's %q is %v, not %q", owner, id, c, want)
		}
	}
	add(Commit{ID: "old", Owner: "me", Time: time.Now().Add(-KeptFor)})
	add(Commit{ID: "a", Owner: "me"})
	add(Commit{ID: "b", Owner: "me"})
	add(Commit{ID: "theirs", Owner: "them"})
	finds("me", "", "b")
	finds("me", "theirs", "")
	add(Commit{ID: "undo", Owner: "me", Undoes: "b"})
	finds("me", "", "a")
	add(Commit{ID: "redo", Owner: "me", Undoes: "undo"})
	finds("me", "", "b")

	j.Prune()
	finds("me", "old", "")
	for i := range KeptEach {
		add(Commit{ID: fmt.Sprint("n", i), Owner: "me"})
	}
	j.Prune()
	finds("me", "b", "")
	finds("them", "", "theirs")
	add(Commit{ID: "huge", Owner: "me", Bytes: 2 * KeptBytes})
	j.Prune()
	Same(t, "the records", strings.TrimSpace(Run(t, j.dir, "ls")), "huge")
}
