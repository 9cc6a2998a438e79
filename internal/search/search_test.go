package search

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/config"
	"actionplane/internal/search/sample"
)

// startAt has the next action get a number, as if so many had come before.
func (r *rig) startAt(n int64) {
	db := must(r.index.Current(r.t.Context()))
	must(db.Exec("INSERT INTO actions VALUES (?, ?, 0)", n-1, action.NewID("none")))
}

// all reads the log itself, and returns each action's latest record, the newest first.
func (r *rig) all() (actions []*action.Action) {
	for _, e := range must(r.store.Read(r.t.Context(), 0, r.store.End())) {
		if e.Action != nil && e.Prev == 0 {
			actions = append(actions, must(r.store.Action(e.Action.ID)))
		}
	}
	slices.Reverse(actions)
	return actions
}

func TestSearchesAgreeWithAReadingOfTheWholeLog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.startAt(blockSize - 130)
	must(0, sample.Fill(r.store, 240))
	r.ids(operator, Query{Text: "x"})
	r.startAt(3*blockSize - 7)
	must(0, sample.Fill(r.store, 120)) // its clock starts again
	for _, a := range r.all() {
		if a.State == action.Unknown && a.CreatedAt.Day()%2 == 0 {
			r.update(a, func(a *action.Action) { a.State = action.Failed })
		}
	}
	all, random, hits := r.all(), rand.New(rand.NewPCG(1, 1)), 0
	for range 160 {
		var q Query
		var tests []func(*action.Action) bool
		like := all[random.IntN(len(all))]
		sometimes := func(set func(), test func(*action.Action) bool) {
			if random.IntN(5) == 0 {
				set()
				tests = append(tests, test)
			}
		}
		same := func(field *string, of func(*action.Action) string) {
			sometimes(func() { *field = of(like) }, func(a *action.Action) bool { return *field == "" || of(a) == *field })
		}
		same(&q.Tenant, func(a *action.Action) string { return a.Actor.Tenant })
		same(&q.Actor, func(a *action.Action) string { return a.Actor.Name })
		same(&q.User, func(a *action.Action) string { return a.Actor.User })
		same(&q.Rule, func(a *action.Action) string { return a.Decision.Rule })
		same(&q.TaskID, func(a *action.Action) string { return a.TaskID })
		same(&q.Resource, func(a *action.Action) string { return a.Resource.ID })
		same((*string)(&q.State), func(a *action.Action) string { return string(a.State) })
		same(&q.Approver, func(a *action.Action) string {
			if a.Approval == nil || a.Approval.Decided == nil {
				return ""
			}
			return a.Approval.Decided.By.Name
		})
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		sometimes(func() { q.Capability = pick(like.Capability, "shop.*", "*.file_*", "*", "s*d", "none*") }, func(a *action.Action) bool { return config.Matches(q.Capability, a.Capability) })
		sometimes(func() {
			q.Text = pick("EUR", "parcel", "example.com", "退款", "module3/", sample.Order(random.IntN(240)))
		}, func(a *action.Action) bool { return strings.Contains(string(a.Input.Data), q.Text) })
		sometimes(func() { q.Since = like.CreatedAt }, func(a *action.Action) bool { return !a.CreatedAt.Before(q.Since) })
		sometimes(func() { q.Until = all[random.IntN(len(all))].CreatedAt }, func(a *action.Action) bool { return a.CreatedAt.Before(q.Until) })
		want := slices.DeleteFunc(slices.Clone(all), func(a *action.Action) bool {
			return slices.ContainsFunc(tests, func(test func(*action.Action) bool) bool { return !test(a) })
		})
		q.Limit, hits = 1+len(want)/(1+random.IntN(3)), hits+min(len(want), 1)
		r.finds(operator, q, want...)
	}
	if hits < 80 {
		t.Errorf("only %d searches had a result", hits)
	}
}

func TestASearchThatFindsLittleReadsLittleHoweverMuchIsOnRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	must(0, sample.Fill(r.store, 2000))
	must(r.index.Current(t.Context()))
	for _, c := range []struct {
		Query
		found, offered int
	}{
		{Query{Limit: 5}, 5, 6},
		{Query{Tenant: "tiny", Text: "ord", Limit: 5}, 5, 6},
		{Query{Until: sample.Start.Add(3 * time.Hour)}, 3, 3},
		{Query{Text: sample.Order(77)}, 1, 1},
		{Query{Text: "nowhere"}, 0, 0},
		{Query{Text: "EUR workspace"}, 0, 0},
		{Query{Text: "EUR", State: action.Denied}, 0, 0},
		{Query{Tenant: "acme", Actor: "coder", Capability: "shop.*"}, 0, 0},
		{Query{State: action.Running}, 0, 0},
	} {
		reader, offered := newReader(must(r.index.Current(t.Context()))), 0
		s := must(newSearch(operator, c.Query))
		must(0, reader.find(t.Context(), s, func(string) bool { offered++; return offered <= s.Limit }))
		// Actions are recorded by 128 writers at once, so a time's edge spans a few words of a bitmap.
		rows := int64(15)
		if !c.Until.IsZero() {
			rows += 5 * 64
		}
		if offered != c.offered || reader.rows.Load() > rows || len(must(r.Actions(t.Context(), operator, c.Query)).Actions) != c.found {
			t.Errorf("%+v: %d rows of the index and %d records were read", c.Query, reader.rows.Load(), offered)
		}
	}
	reader := r.reader.Load()
	var inRare int
	must(0, reader.db.QueryRow("SELECT count(*) FROM rare WHERE rare MATCH ?", string(byWord.term("eur").token(nil))).Scan(&inRare))
	if inRare > 16 {
		t.Errorf("a common word is listed %d times among the rare", inRare)
	}
	for _, query := range []string{selectSets, selectEnd, selectIDs, ofTenant} {
		var step string
		must(0, reader.each("EXPLAIN QUERY PLAN "+query, []any{"[]", 0, 0, 0}[:strings.Count(strings.Replace(query, "?2", "", 1), "?")], []any{new(any), new(any), new(any), &step}, func() {
			if strings.HasPrefix(step, "SCAN") && !strings.Contains(step, "wanted") && !strings.Contains(step, "CONSTANT") {
				t.Errorf("%s: %s", query, step)
			}
		}))
	}
}

func TestAnActionIsFoundByWhatItIsNowAndByBothItsArguments(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.add(`{"amount":900}`, ask("large"))
	r.finds(viewer, Query{State: action.WaitingApproval, Rule: "large"}, a)
	a = r.update(a, edit(`{"amount":400}`))
	a = r.update(a, func(a *action.Action) { a.Input, a.Decision.Rule = action.NewPayload([]byte(`{"amount":40}`)), "small" })
	a = r.update(a, decide("kim", action.ApprovalApproved, time.Second))
	granted := r.add(`{}`, func(a *action.Action) { a.Decision.GrantedBy = []string{"kim"} })
	for _, q := range []Query{{Text: "900"}, {Text: "40"}, {Rule: "small", State: action.Succeeded}} {
		r.finds(viewer, q, a)
	}
	for _, q := range []Query{{Text: "400"}, {Rule: "large"}, {State: action.WaitingApproval}, {Approver: "lee"}} {
		r.finds(viewer, q)
	}
	r.finds(viewer, Query{Approver: "kim"}, granted, a)
}

func TestNobodyFindsMoreThanTheyMaySee(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const arguments = `{"order":"A-7"}`
	own := r.add(arguments, func(a *action.Action) { a.Preview = &action.Preview{Version: "3"} })
	look := r.add(arguments, func(a *action.Action) { a.ParentID, a.Role = own.ID, action.RolePreview })
	undo := r.add(arguments, func(a *action.Action) { a.ParentID, a.Role = own.ID, action.RoleCompensate })
	forBob := r.add(arguments, func(a *action.Action) { a.Actor.User = "bob" })
	foreign := r.add(arguments, func(a *action.Action) { a.Actor.Tenant = "globex" })

	r.finds(operator, Query{Text: "A-7"}, foreign, forBob, undo, own)
	r.finds(operator, Query{Tenant: "globex"}, foreign)
	r.finds(viewer, Query{Tenant: "globex", Reads: true, Limit: 1}, forBob, undo, look, own)
	r.finds(bot, Query{Text: "A-7", Tenant: "globex", Reads: true, Limit: 1}, undo, own)
	r.finds(bot, Query{User: "bob"})
	if page := must(r.Actions(t.Context(), bot, Query{})); page.Actions[1].Preview != nil {
		t.Error("an agent is shown the preview")
	}
	if _, err := r.Actions(t.Context(), viewer, Query{Before: foreign.ID}); !errors.Is(err, chain.ErrInvalid) {
		t.Errorf("another tenant's action as the cursor: %v", err)
	}
	endUser := action.Actor{Name: "ann", User: "ann", Tenant: "acme", Roles: []string{action.RoleUser}}
	_, searching := r.Actions(t.Context(), endUser, Query{})
	_, counting := r.Figures(t.Context(), endUser, Span{})
	_, agents := r.Figures(t.Context(), bot, Span{})
	for i, err := range []error{searching, counting, agents} {
		if !errors.Is(err, chain.ErrForbidden) {
			t.Errorf("request %d: got %v, want a refusal", i, err)
		}
	}

	// An index that is wrong costs a look, and shows nothing.
	must(must(r.index.Current(t.Context())).Exec("UPDATE sets SET members = x'00000100020003000400', changed = 99 WHERE term <> ?", clock.term()))
	r.finds(viewer, Query{}, forBob, undo, own)
	r.finds(bot, Query{}, undo, own)
}

func TestASearchThatMeetsDamageHasTheIndexMadeAnew(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.add(`{"order":"A-7"}`)
	r.finds(viewer, Query{Text: "A-7"}, a)
	var page int
	must(0, r.reader.Load().db.QueryRow("SELECT rootpage FROM sqlite_schema WHERE name = 'sets'").Scan(&page))
	r.Close()
	file := must(os.OpenFile(filepath.Join(r.dir, "indexes", "search.db"), os.O_WRONLY, 0))
	must(file.WriteAt([]byte(strings.Repeat("x", 4096)), int64(page-1)*4096))
	must(0, file.Close())
	r.Index = New(r.dir, r.chain)
	r.finds(viewer, Query{Text: "A-7"}, a)
}

func TestASetIsTheSameInBothItsStoredForms(t *testing.T) {
	for _, size := range []int64{0, 1, 64, fullSize/2 - 1, fullSize / 2, blockSize - 1, blockSize} {
		var read bitmap
		set := below(size)
		if read.or(set.store(nil)); read != set || int64(len(slices.Collect(read.descending))) != size {
			t.Errorf("a set of %d has changed", size)
		}
	}
}

func BenchmarkIndexing(b *testing.B) {
	r := newRig(b)
	must(0, sample.Fill(r.store, max(b.N, 2*sample.Few)))
	b.ResetTimer()
	must(r.index.Current(b.Context()))
}
