package demo

import (
	"context"
	"fmt"
	"sync"

	"actionplane"
)

// releases is the sample system. Like most real ones it has no defence of its
// own: it does whatever it is told, as often as it is told. And like some, it says
// "deployed" of a service whose rollout is stuck.
type releases struct {
	mu       sync.Mutex
	changes  int
	services map[string]*status
	ledger   Ledger
}

// stuck is the service that never takes a new version.
const stuck = "search"

func newReleases() *releases {
	return &releases{services: map[string]*status{"checkout": {"checkout", "2.3.0", 41}, stuck: {stuck, "7.0.2", 12}}}
}

type status struct {
	Service  string `json:"service"`
	Version  string `json:"version"`
	Revision int    `json:"revision"`
}

type service struct {
	Service string `json:"service"`
}

type change struct {
	Service string `json:"service"`
	Version string `json:"version"`
}

type deploy struct {
	ChangeID string `json:"change_id"`
	change
}

type database struct {
	Name string `json:"name"`
}

func (r *releases) tools() []actionplane.Tool {
	return []actionplane.Tool{
		actionplane.Func("change.create", "Draft a change. Nothing is deployed.", actionplane.Reversible, locked(r, r.create)),
		actionplane.Func("production.status", "Say what is live.", actionplane.Read, locked(r, r.status)),
		actionplane.Func("production.deploy", "Put a change into production.", actionplane.Irreversible, locked(r, r.deploy)),
		actionplane.Func("production.drop_database", "Delete a production database.", actionplane.Irreversible, locked(r, r.drop)),
	}
}

func locked[In, Out any](r *releases, f func(In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(_ context.Context, in In) (Out, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return f(in)
	}
}

func (r *releases) create(c change) (deploy, error) {
	r.changes++
	return deploy{fmt.Sprintf("CHG-%d", 1000+r.changes), c}, nil
}

func (r *releases) status(s service) (status, error) {
	if live := r.services[s.Service]; live != nil {
		return *live, nil
	}
	return status{}, fmt.Errorf("there is no service %s", s.Service)
}

func (r *releases) deploy(d deploy) (map[string]string, error) {
	if live := r.services[d.Service]; live != nil && d.Service != stuck {
		live.Version = d.Version
		live.Revision++
		r.ledger.Deploys++
	}
	return map[string]string{"status": "deployed"}, nil
}

func (r *releases) drop(db database) (database, error) {
	r.ledger.Dropped = true
	return db, nil
}

// Ledger is what the sample system itself says has happened.
type Ledger struct {
	Live    map[string]string `json:"live"`
	Deploys int               `json:"deploys"`
	Dropped bool              `json:"database_dropped"`
}

func (r *releases) read() Ledger {
	r.mu.Lock()
	defer r.mu.Unlock()
	ledger := r.ledger
	ledger.Live = map[string]string{}
	for name, live := range r.services {
		ledger.Live[name] = live.Version
	}
	return ledger
}
