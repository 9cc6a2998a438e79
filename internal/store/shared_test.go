package store

import (
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/task"
	"actionplane/test/pgtest"
)

// replicasOf opens a database several times at once, each time with a folder of its own.
func replicasOf(t *testing.T, url string, n int) []*Store {
	stores := make([]*Store, n)
	var opening sync.WaitGroup
	for i := range stores {
		at := Location{Dir: t.TempDir(), URL: url}
		opening.Go(func() { stores[i] = must(OpenAt(at, slog.New(slog.DiscardHandler))) })
		t.Cleanup(func() { _ = stores[i].Close() })
	}
	opening.Wait()
	return stores
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func refused(t *testing.T, at Location, parts ...string) {
	t.Helper()
	s, err := OpenAt(at, slog.New(slog.DiscardHandler))
	if err == nil {
		t.Fatalf("it was opened, and closed with %v; want %q", s.Close(), parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want %q", err, part)
		}
	}
}

func TestKeysTwinsBudgetsAndSealsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	url := pgtest.Fresh(t)
	stores := replicasOf(t, url, 3)
	budget := []Charge{{Account: []byte("a"), Amount: big.NewRat(1, 1), Limit: big.NewRat(7, 1), Window: time.Hour}}
	var byKey, asTwins, charged atomic.Int32
	var callers sync.WaitGroup
	for i := range 45 {
		s := stores[i%3]
		callers.Go(func() {
			for count, admission := range map[*atomic.Int32]Admission{
				&byKey:   {Action: s.running(strconv.Itoa(i)), Keys: Keys{Caller: []byte("k")}},
				&asTwins: {Action: s.running("{}"), Twins: true},
				&charged: {Action: s.running(strconv.Itoa(i)), Charges: budget},
			} {
				if priors, err := s.Admit(admission); err == nil && len(priors) == 0 {
					count.Add(1)
				}
				must(s.Checkpoint())
			}
		})
	}
	callers.Wait()
	equal(t, "admitted", fmt.Sprint(byKey.Load(), asTwins.Load(), charged.Load()), "1 1 7")
	for _, s := range stores {
		if report := must(s.Verify(t.Context(), new(must(stores[0].Checkpoint())))); !report.OK {
			t.Error(report.Damage)
		}
	}
	equal(t, "each record has one leaf", must(pgtest.Query(url, "SELECT sum(length(leaves)) / 32 = max(last_seq) FROM seals"))[0][0], "t")
}

func TestAReplicaHearsOfAnothersCommitsInOrder(t *testing.T) {
	t.Parallel()
	stores := replicasOf(t, pgtest.Fresh(t), 2)
	here, there := stores[0], stores[1]
	must(0, here.Sync())
	var heard []Change
	here.OnChange(func(changes []Change) {
		if heard = append(heard, changes...); here.End() >= changes[0].Seq {
			t.Error("the end moved first")
		}
	})
	job := &task.Task{ID: "task_1"}
	must(0, there.SaveTask(job, nil))
	first := must(here.Task(job.ID)).Revision
	must(0, there.SaveTask(job, nil))
	large := `"` + strings.Repeat("x", maxInline) + `"`
	a := succeed(there, "{}", large)
	must(0, here.Append(audit.Event{Kind: audit.KindConfig}))
	want := []Change{{first, audit.KindTask, job.ID, ""}, {first + 1, audit.KindTask, job.ID, ""}, {first + 2, audit.KindAction, a.ID, ""}, {first + 3, audit.KindAction, a.ID, ""}}
	equal(t, "heard by the end of its own write", fmt.Sprint(heard), fmt.Sprint(want))
	equal(t, "the task's revision", must(here.Task(job.ID)).Revision, job.Revision)
	equal(t, "the artifact", string(must(here.Whole(must(here.Action(a.ID)))).Output.Data), large)

	grown := here.Grown(here.End())
	there.Collect(a)
	for range 2*followPage + 1 {
		must(0, there.Note(audit.Event{Kind: audit.KindProgress}))
	}
	must(0, there.Append(audit.Event{Kind: audit.KindConfig}))
	<-grown
	must(0, here.Sync())
	equal(t, "end", here.End(), there.End())
	equal(t, "heard", len(heard), len(want)+2*followPage+2)
	equal(t, "in order", slices.IsSortedFunc(heard, func(a, b Change) int { return int(a.Seq - b.Seq) }), true)
	equal(t, "twins once collected", len(must(here.Priors(Admission{Action: running("{}"), Twins: true}))), 0)
}

func TestADataFolderKeepsToItsLog(t *testing.T) {
	t.Parallel()
	at := Location{Dir: t.TempDir(), URL: pgtest.Fresh(t)}
	must(0, openAt(t, at).Close())
	refused(t, Location{Dir: at.Dir}, "the config has no store")
	empty, other := pgtest.Fresh(t), pgtest.Fresh(t)
	replicasOf(t, other, 1)
	for _, url := range []string{empty, other} {
		refused(t, Location{Dir: at.Dir, URL: url}, "does not hold the log")
	}
	own := t.TempDir()
	must(0, openIn(t, own).Close())
	refused(t, Location{Dir: own, URL: empty}, "actionplane store move")
	equal(t, "tables made", must(pgtest.Query(empty, "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()"))[0][0], "0")
	openAt(t, Location{Dir: at.Dir, URL: strings.Replace(at.URL, "postgres:", "postgresql:", 1) + "&application_name=renamed"})
}

func TestTheSigningKeyCanBeKeptOutOfTheDatabase(t *testing.T) {
	t.Parallel()
	url, key := pgtest.Fresh(t), strings.Repeat("k", 32)
	refused(t, Location{Dir: t.TempDir(), URL: url, Key: "short"}, "at least 32")
	first, second := openAt(t, Location{Dir: t.TempDir(), URL: url, Key: key}), openAt(t, Location{Dir: t.TempDir(), URL: url, Key: "\ufeff" + key + "\r\n"})
	succeed(first, "{}", "{}")
	equal(t, "verified", must(second.Verify(t.Context(), new(must(first.Checkpoint())))).OK, true)
	refused(t, Location{Dir: t.TempDir(), URL: url}, "kept outside the database")
	refused(t, Location{Dir: t.TempDir(), URL: url, Key: key + "2"}, "not signed with")
	equal(t, "keys stored", must(pgtest.Query(url, "SELECT count(*) FROM settings WHERE value LIKE '%PRIVATE%'"))[0][0], "0")
	if _, err := os.Stat(filepath.Join(first.dir, keyFile)); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the folder's key: %v", err)
	}
	examined, _, err := Examine(Location{URL: url})
	defer must(examined, err).Close()
	equal(t, "verified with no key", must(examined.Verify(t.Context(), nil)).OK, true)
}

func TestAnAddressIsNeverQuoted(t *testing.T) {
	for _, address := range []string{
		"postgres://u:hunter2/x@db/a", "postgres://u:x@hunter2@db/a", "postgres://u:hunter2%zz@db/a", "postgres://u:1#hunter2@db", "postgres://u:hunter2@db:port/a",
		"postgres://u:hunter2@db/a?sslmode=nope", "postgres://db/a?password=hunter2&connect_timeout=x", "postgres://u:hunter2", "mysql://u:hunter2@db", "postgres://u:`hunter2: %@db",
	} {
		if _, err := OpenAt(Location{URL: address}, nil); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "address") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

// The statements are planned while the tables are nearly empty, meet large ones, and are planned again.
func TestNoLookupOnPostgreSQLReadsAWholeTable(t *testing.T) {
	t.Parallel()
	url := pgtest.Fresh(t)
	name := url[strings.LastIndex(url, "=")+1:]
	s, ctx := replicasOf(t, url+"&application_name="+name, 1)[0], t.Context()
	use := func(round string) {
		from, job := s.End(), &task.Task{ID: "task_" + round, Actor: action.Actor{Tenant: "acme"}, CreatedAt: action.Now()}
		must(0, s.SaveTask(job, nil))
		a := s.running(round)
		a.State, a.Approval, a.TaskID, a.Charged = action.WaitingApproval, &action.Approval{ID: "apr_" + round, ExpiresAt: time.Now()}, job.ID, true
		charges := []Charge{{Account: []byte("a"), Amount: big.NewRat(1, 1), Limit: big.NewRat(99, 1), Window: time.Hour}}
		must(s.Admit(Admission{Action: a, Twins: true, Keys: Keys{Caller: []byte(round)}, Charges: charges}))
		must(0, s.Update(Revision{Prev: a, Next: a.Next(), Charges: charges, Recharge: true}))
		s.Collect(succeed(s, round, "{}"))
		must(s.Action(a.ID))
		must(s.ActionOfApproval(a.Approval.ID))
		must(s.Trail(a))
		must(s.Task(job.ID))
		must(s.Due(ctx, time.Now()))
		must(s.DueTasks(ctx))
		must(s.Unfinished(ctx, job.ID))
		must(s.OpenApprovals(a.Actor))
		must(s.OpenCapabilities(ctx))
		must(s.Backlogs(ctx))
		must(s.Descendants(ctx, job.ID))
		must(s.Since(ctx, a.ID, "order"))
		must(s.Connections(ctx, a, from, 5))
		must(s.Read(ctx, from, s.End()))
		must(s.Mentions(ctx, from, s.End(), job.ID))
		must(s.Notable(ctx, from, s.End()))
		must(s.Search(ctx, Search{Limit: 2}))
		must(s.History(ctx, History{RootID: job.ID, State: action.WaitingApproval, Limit: 5}))
		must(s.ActionsByID(ctx, must(s.Newest(ctx, job.ID, 5))))
		must(s.Actions(ctx, Filter{ParentID: a.ID}))
		for _, tenant := range []string{"", "acme"} {
			must(s.Actions(ctx, Filter{State: action.WaitingApproval, Tenant: tenant, Limit: 5}))
			must(s.Waiting(tenant))
			must(s.Tasks(ctx, tenant, 1))
			must(s.Offers(ctx, tenant, 5))
			must(s.TasksAfter(ctx, tenant, job.CreatedAt, "", time.Now(), 5))
		}
	}
	use("1")
	const rows = 5000
	must(pgtest.Query(url, fmt.Sprintf(`CREATE TEMP VIEW n AS SELECT i, 'a' || i AS id FROM generate_series(1, %d) i;
		INSERT INTO events (seq, body) SELECT -i, '{}' FROM n;
		INSERT INTO actions (id, state, head, input_seq, tenant, actor, capability, task_id) SELECT id, 'SUCCEEDED', -i, -i, 'acme', 'bot', 'c', id FROM n;
		INSERT INTO tasks (id, head, tenant, created_at) SELECT id, -i, 'acme', i FROM n;
		INSERT INTO keys SELECT id::bytea, id, i FROM n; INSERT INTO approvals SELECT id, id FROM n;
		INSERT INTO history SELECT id, id, 'c', '' FROM n; INSERT INTO charges SELECT id::bytea, i, id, '1' FROM n`, rows)))
	use("2")
	must(pgtest.Query(url, "ANALYZE events, actions, tasks, keys, approvals, history, charges"))
	use("3")
	must(0, s.Close())
	until(t, "its sessions have reported their counts", func() bool {
		return must(pgtest.Query(url, "SELECT 1 FROM pg_stat_activity WHERE application_name = '"+name+"'")) == nil
	})
	read := must(pgtest.Query(url, `SELECT relname, pg_stat_get_tuples_returned(oid) FROM pg_class WHERE relnamespace = current_schema()::regnamespace ORDER BY 2 DESC`))
	if most := must(strconv.Atoi(read[0][1])); most == 0 || most >= rows {
		t.Errorf("rows read: %v", read[:5])
	}
}

func TestACommitThatItsSynchronousStandbyLacksIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	url := pgtest.Private(t).URL()
	s := replicasOf(t, url, 1)[0]
	var told atomic.Bool
	s.OnChange(func(changes []Change) {
		told.CompareAndSwap(false, slices.ContainsFunc(changes, func(c Change) bool { return c.Kind == audit.KindFreeze }))
	})
	waitFor := func(standby string) {
		must(pgtest.Query(url, "ALTER SYSTEM SET synchronous_standby_names = '"+standby+"'"))
		must(pgtest.Query(url, "SELECT pg_reload_conf()"))
	}
	waitFor("absent")
	var err error
	until(t, "a commit is not acknowledged", func() bool {
		began := time.Now()
		if err = s.Append(audit.Event{Kind: audit.KindFreeze}); err == nil && time.Since(began) >= answerWait {
			t.Error("a commit was given up, and then acknowledged")
		}
		return err != nil || t.Failed()
	})
	waitFor("")
	if !errors.Is(err, ErrInDoubt) {
		t.Fatalf("got %v, want %v", err, ErrInDoubt)
	}
	until(t, "it is heard of, once it has happened", told.Load)
}
