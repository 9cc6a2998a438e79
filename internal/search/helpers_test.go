package search

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/secret"
	"actionplane/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	operator = action.Actor{Name: "root", Roles: []string{action.RoleAdmin}, Operator: true}
	viewer   = action.Actor{Name: "val", Tenant: "acme", Roles: []string{action.RoleViewer}}
	bot      = action.Actor{Name: "bot", User: "ann", Tenant: "acme", Roles: []string{action.RoleAgent}}
	noon     = time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC)
)

// rig is an index of a real store.
type rig struct {
	*Index
	t     testing.TB
	dir   string
	store *store.Store
}

func newRig(t testing.TB) *rig {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	r := &rig{t: t, dir: dir, store: must(store.Open(dir, log))}
	r.Index = New(dir, &chain.Chain{Parts: chain.Parts{Store: r.store, Log: log, Vault: secret.NewVault()}})
	t.Cleanup(func() {
		r.Close()
		_ = r.store.Close()
	})
	return r
}

// add records a running call, after any changes to it.
func (r *rig) add(arguments string, changes ...func(*action.Action)) *action.Action {
	a := &action.Action{
		ID: action.NewID("act"), TaskID: "task_1", Capability: "shop.refund", State: action.Running, CreatedAt: noon, StartedAt: noon,
		Actor: bot, Input: action.NewPayload([]byte(arguments)),
	}
	for _, change := range changes {
		change(a)
	}
	must(r.store.Admit(store.Admission{Action: a}))
	return a
}

func (r *rig) update(a *action.Action, change func(*action.Action)) *action.Action {
	next := a.Next()
	change(next)
	return must(next, r.store.Update(store.Revision{Prev: a, Next: next}))
}

// ids reads every page of a search.
func (r *rig) ids(by action.Actor, q Query) (ids []string) {
	r.t.Helper()
	must(r.index.Current(r.t.Context())) // however slow the machine is
	for {
		page, err := r.Actions(r.t.Context(), by, q)
		if err != nil {
			r.t.Fatalf("%+v: %v", q, err)
		}
		for _, a := range page.Actions {
			ids = append(ids, a.ID)
		}
		if q.Before = page.Next; page.Next == "" {
			return ids
		}
	}
}

func (r *rig) finds(by action.Actor, q Query, want ...*action.Action) {
	r.t.Helper()
	if got := r.ids(by, q); !slices.EqualFunc(got, want, func(id string, a *action.Action) bool { return id == a.ID }) {
		r.t.Errorf("%s searching %+v: got %d actions %q, want %d", by.Name, q, len(got), got, len(want))
	}
}

// ask makes a call wait for approval, and decide ends that.
func ask(rule string) func(*action.Action) {
	return func(a *action.Action) {
		a.State, a.StartedAt, a.Decision.Rule = action.WaitingApproval, time.Time{}, rule
		a.Approval = &action.Approval{ID: action.NewID("apr"), Status: action.ApprovalPending, RequestedAt: noon, ExpiresAt: noon.Add(time.Hour)}
	}
}

func decide(name string, status action.ApprovalStatus, after time.Duration) func(*action.Action) {
	return func(a *action.Action) {
		a.Approval.Status, a.Approval.Decided = status, &action.Note{By: action.Actor{Name: name}, At: noon.Add(after)}
		if a.State = action.Succeeded; status == action.ApprovalDenied {
			a.State = action.Denied
		}
	}
}

func edit(arguments string) func(*action.Action) {
	return func(a *action.Action) {
		a.Submitted, a.Input = &action.Submitted{Input: a.Input}, action.NewPayload([]byte(arguments))
	}
}
