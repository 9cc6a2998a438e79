package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
)

func need(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withPosts returns a store in which record n+1 has only the marker n, many times.
func withPosts(t *testing.T, count int) *Store {
	s, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	need(t, err)
	t.Cleanup(func() { _ = s.Close() })
	sizes := rand.New(rand.NewPCG(1, 2))
	for n := range count {
		content := action.NewPayload([]byte(`["` + strings.Repeat(fmt.Sprintf("<%04d>", n), 1+sizes.IntN(300)) + `"]`))
		need(t, s.Note(audit.Event{Kind: audit.KindProgress, Tenant: "t", Post: &audit.Post{Content: content}}))
	}
	need(t, s.Append(audit.Event{Kind: audit.KindConfig}))
	return s
}

func eraseAt(t *testing.T, s *Store, seq int64) {
	found, err := s.Erasable(t.Context(), seq-1, seq)
	need(t, err)
	need(t, s.Erase(t.Context(), Erasure{Event: audit.Event{Tenant: "t", Detail: map[string]string{}}, Records: found}))
}

// SQLite moves rows between pages, above all an index's, and secure_delete leaves their old bytes.
func TestNoErasedByteStaysInSQLitesFiles(t *testing.T) {
	t.Parallel()
	const posts, resources = 100, 6000
	s, random := withPosts(t, posts), rand.New(rand.NewPCG(3, 4))
	need(t, s.change(func(do *statements) {
		for _, n := range random.Perm(resources) {
			do.exec("INSERT INTO history (root_id, action_id, capability, resource) VALUES ('task', ?, 'shop.pay', ?)", fmt.Sprint(n), strings.Repeat(fmt.Sprintf("<%04d>", n), 1+random.IntN(20)))
		}
		for _, n := range random.Perm(resources) {
			if n%5 != 0 {
				forgetResource(do, &action.Action{ID: fmt.Sprint(n), TaskID: "task", Resource: action.Resource{ID: "any"}}, false)
			}
		}
	}))
	for _, n := range random.Perm(posts) {
		if n%5 != 0 {
			eraseAt(t, s, int64(n+1))
		}
	}
	need(t, s.Sweep(t.Context()))
	for _, suffix := range []string{"", "-wal"} {
		file, err := os.ReadFile(filepath.Join(s.dir, fileName+suffix))
		need(t, err)
		if left := regexp.MustCompile(`<\d{3}[1-46-9]>`).Find(file); left != nil {
			t.Errorf("the store%s still has %s", suffix, left)
		}
	}
	sound, err := one(s.readers, scanString, "PRAGMA integrity_check")
	need(t, err)
	if report, err := s.Verify(t.Context(), nil); err != nil || !report.OK || report.Erased != posts*4/5 || sound != "ok" {
		t.Errorf("%+v, %v; the database is %s", report, err, sound)
	}
}

// Such a file has pages of another kind, which would be taken for those of a b-tree.
func TestNoPageIsClearedUnderAutoVacuum(t *testing.T) {
	t.Parallel()
	was := withPosts(t, 1)
	need(t, was.Close())
	db, err := connect(was.dir)
	need(t, err)
	_, err = db.Exec("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
	need(t, errors.Join(err, db.Close()))
	s, err := Open(was.dir, was.log)
	need(t, err)
	defer s.Close()
	eraseAt(t, s, 1)
	if err := s.Sweep(t.Context()); err == nil || !strings.Contains(err.Error(), "auto_vacuum") {
		t.Errorf("the sweep gave %v", err)
	}
}

func TestAHistoryThatAnErasureOvertakesLacksTheResource(t *testing.T) {
	t.Parallel()
	s := withPosts(t, 0)
	a := &action.Action{ID: action.NewID("act"), TaskID: "task", State: action.Succeeded, Resource: action.Resource{ID: "private"}}
	_, err := s.Admit(Admission{Action: a})
	need(t, err)
	records, err := s.Trail(a)
	need(t, err)
	need(t, s.Erase(t.Context(), Erasure{Event: audit.Event{Detail: map[string]string{}}, Records: records, Actions: []*action.Action{a}}))
	need(t, s.writer.do(func(t *tx) error {
		return t.addHistory([]historyEntry{{a.TaskID, a.ID, a.Capability, a.Resource.ID}}, a.Revision)
	}))
	if resource, err := one(s.readers, scanString, "SELECT resource FROM history"); resource != action.Erased {
		t.Errorf("the history has %q, %v", resource, err)
	}
}

func TestAnExportThatAnErasureOvertakesStillVerifies(t *testing.T) {
	t.Parallel()
	s := withPosts(t, 3)
	log, err := s.Log(t.Context())
	need(t, err)
	eraseAt(t, s, 2)
	var file bytes.Buffer
	need(t, log.Export(&file))
	lines := strings.SplitAfter(file.String(), "\n")
	for text, sound := range map[string]bool{file.String(): true, strings.Join(lines[:len(lines)-2], ""): false} {
		read, err := audit.ReadExport(strings.NewReader(text))
		need(t, err)
		if report, err := read.Prove(&log.Checkpoint, nil, nil); err != nil || report.OK != sound {
			t.Errorf("%+v, %v", report, err)
		}
	}
}

func TestABareEndingIsErasable(t *testing.T) {
	t.Parallel()
	s := withPosts(t, 0)
	a := &action.Action{ID: action.NewID("act"), State: action.Running, Purpose: "private"}
	_, err := s.Admit(Admission{Action: a})
	need(t, err)
	next := a.Next()
	next.To(action.Succeeded, action.Now())
	need(t, s.Update(Revision{Prev: a, Next: next}))
	if found, err := s.Erasable(t.Context(), next.Revision-1, next.Revision); len(found) != 1 {
		t.Errorf("found %v, %v", found, err)
	}
}

func TestOnlyExpiredCallersKeysArePruned(t *testing.T) {
	t.Parallel()
	s := withPosts(t, 0)
	for _, state := range []action.State{action.Succeeded, action.Unknown} {
		a := &action.Action{ID: action.NewID("act"), State: action.Running}
		_, err := s.Admit(Admission{Action: a, Keys: Keys{Caller: []byte("caller " + state), Business: []byte("business " + state)}})
		need(t, err)
		next := a.Next()
		next.To(state, action.Now())
		need(t, s.Update(Revision{Prev: a, Next: next}))
	}
	for _, c := range []struct {
		before time.Duration
		left   string
	}{{-time.Hour, "business SUCCEEDED,business UNKNOWN,caller SUCCEEDED,caller UNKNOWN"}, {time.Hour, "business SUCCEEDED,business UNKNOWN,caller UNKNOWN"}} {
		need(t, s.flush())
		need(t, s.PruneKeys(t.Context(), time.Now().Add(c.before)))
		if left, err := all(t.Context(), s.readers, scanString, "SELECT digest FROM keys ORDER BY digest"); err != nil || strings.Join(left, ",") != c.left {
			t.Errorf("%v are left, %v", left, err)
		}
	}
}
