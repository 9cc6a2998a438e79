package demo

import (
	"context"
	"fmt"
	"sync"

	"actionplane"
)

// releases is the sample system. Like most real ones it has no defence of its
// own: it does whatever it is told, as often as it is told.
type releases struct {
	mu      sync.Mutex
	changes map[string]change
	live    string
	deploys int
	dropped bool
}

type change struct {
	Service string `json:"service"`
	Version string `json:"version"`
}

type changeID struct {
	ChangeID string `json:"change_id"`
}

type database struct {
	Name string `json:"name"`
}

func (r *releases) tools() []actionplane.Tool {
	return []actionplane.Tool{
		actionplane.Func("change.create", "Draft a change. Nothing is deployed.", actionplane.Reversible, r.create),
		actionplane.Func("production.deploy", "Put a change into production.", actionplane.Irreversible, r.deploy),
		actionplane.Func("production.drop_database", "Delete a production database.", actionplane.Irreversible, r.drop),
	}
}

func (r *releases) create(_ context.Context, c change) (changeID, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := fmt.Sprintf("CHG-%d", 1001+len(r.changes))
	r.changes[id] = c
	return changeID{id}, nil
}

func (r *releases) deploy(_ context.Context, id changeID) (change, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.changes[id.ChangeID]
	if !ok {
		return c, fmt.Errorf("there is no change %s", id.ChangeID)
	}
	r.live = c.Version
	r.deploys++
	return c, nil
}

func (r *releases) drop(_ context.Context, db database) (database, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropped = true
	return db, nil
}

// Ledger is what the sample system itself says has happened.
type Ledger struct {
	Live    string `json:"live"`
	Deploys int    `json:"deploys"`
	Dropped bool   `json:"database_dropped"`
}

func (r *releases) ledger() Ledger {
	r.mu.Lock()
	defer r.mu.Unlock()
	return Ledger{r.live, r.deploys, r.dropped}
}
