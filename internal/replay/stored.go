package replay

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/audit"
	"actionplane/internal/chain"
	"actionplane/internal/registry"
	"actionplane/internal/store"
)

// A reason may quote any bytes of an argument.
var encoding = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

// begin takes a shadow policy up where it was left, or else after a position. Budgets and grants
// count what came before that, so the log is followed from as far back as they reach.
func (s *Shadow) begin(catalog *registry.Catalog, version string, after int64) error {
	w := &watch{follower: newFollower(Of(catalog), Options{}), catalog: catalog, version: version, agreed: agreements{}}
	from := s.chain.Store
	mark, err := from.Mark(markName)
	if err != nil {
		return err
	}
	var marked string
	if _, err := fmt.Sscan(mark, &marked, &w.tallied, &w.told); err != nil || marked != version {
		w.tallied, w.told = after, after
		if err := from.SetMark(markName, fmt.Sprint(w.version, " ", after, " ", after)); err != nil {
			return err
		}
	}
	if w.records.grants, err = store.Standing[*approval.Grant](from, audit.KindGrant); err != nil {
		return err
	}
	w.reached, w.on = w.horizon(from), w.tallied != after
	past := &stored{Past: s.chain.Past(), store: from, before: &w.reached}
	w.records.Past, w.whole, w.tasks.load = past, past.whole, func(id string) { past.load(&w.tasks, id) }
	s.watch = w
	return nil
}

// horizon is the position before the first event that may still count.
func (w *watch) horizon(from *store.Store) int64 {
	last, err := from.Event(w.tallied)
	if err != nil {
		return w.tallied
	}
	earliest := last.At
	for _, budget := range w.config.Policy.Budgets {
		if start := last.At.Add(-budget.Window); start.Before(earliest) {
			earliest = start
		}
	}
	for _, grant := range w.records.grants {
		if grant.Uses > 0 && grant.CreatedAt.Before(earliest) {
			earliest = grant.CreatedAt
		}
	}
	return int64(sort.Search(int(w.tallied), func(i int) bool {
		event, err := from.Event(int64(i) + 1)
		return err != nil || !event.At.Before(earliest)
	}))
}

// cached bounds what a shadow holds that the store can give again, or that nothing will ask for.
const cached = 10000

func (w *watch) forget(now time.Time) {
	if len(w.tasks.known) > cached {
		clear(w.tasks.known)
	}
	if len(w.previews) > cached { // those of dry runs are never claimed
		for id, reads := range w.previews {
			if now.Sub(reads[0].CreatedAt) > time.Hour {
				delete(w.previews, id)
			}
		}
	}
	if len(w.ledger.accounts) > max(cached, 2*w.ledger.swept) {
		w.ledger.sweep(now)
	}
}

// stored is the store's history as it was at a position of the log.
type stored struct {
	chain.Past
	store  *store.Store
	before *int64
}

func (p *stored) History(query store.History) ([]*action.Action, error) {
	found, err := p.rewind(p.Past.History(query))
	return slices.DeleteFunc(found, func(a *action.Action) bool { return query.State != "" && a.State != query.State }), err
}

func (p *stored) Actions(ids []string) ([]*action.Action, error) {
	return p.rewind(p.Past.Actions(ids))
}

// rewind gives each action the revision that it had, and leaves out those that came later.
func (p *stored) rewind(found []*action.Action, err error) ([]*action.Action, error) {
	for i, latest := range found {
		if latest.Revision <= *p.before || err != nil {
			continue
		}
		var trail []store.Found
		trail, err = p.store.Trail(latest)
		found[i] = nil
		for _, event := range trail {
			if event.Seq <= *p.before {
				found[i] = withPayloads(event.Action, latest)
			}
		}
	}
	return slices.DeleteFunc(found, func(a *action.Action) bool { return a == nil }), err
}

// whole fetches the payloads of a revision. What cannot be had is left out, and so is not recorded.
func (p *stored) whole(a *action.Action) *action.Action {
	latest, err := p.store.Action(a.ID)
	if err == nil {
		latest, err = p.store.Whole(latest)
	}
	if err != nil {
		return a
	}
	return withPayloads(a, latest)
}

func withPayloads(revision, latest *action.Action) *action.Action {
	a := *revision
	if a.Input.SHA256 == latest.Input.SHA256 {
		a.Input = latest.Input
	} else if latest.Submitted != nil && a.Input.SHA256 == latest.Submitted.Input.SHA256 {
		a.Input = latest.Submitted.Input
	}
	if a.Output.SHA256 == latest.Output.SHA256 {
		a.Output = latest.Output
	}
	return &a
}

// load adds a task's last two revisions: the later may hold the labels of the read that is next.
func (p *stored) load(into *tasks, id string) {
	t, err := p.store.Task(id)
	if err != nil {
		return
	}
	var found []store.Found
	for seq := t.Revision; seq != 0 && len(found) < 2; {
		event, err := p.store.Event(seq)
		if err != nil || event.Task == nil || event.Prev >= seq {
			return
		}
		if seq = event.Prev; event.Seq <= *p.before {
			found = append(found, event)
		}
	}
	for _, event := range slices.Backward(found) {
		into.add(event.Task, event.At)
	}
}
