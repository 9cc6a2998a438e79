package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"strconv"
	"sync"

	"actionplane/internal/action"
)

// historyMark is how far into the log the history table reaches.
type historyMark struct {
	sync.Mutex
	seq    int64
	loaded bool
}

// historyBatch keeps one catch-up from holding the writer for long.
const historyBatch = 2000

// catchUp brings the history table up to the last commit. The plane's own reads
// are no part of a task's history.
func (s *Store) catchUp() error {
	mark := &s.history
	mark.Lock()
	defer mark.Unlock()
	end := s.End()
	if !mark.loaded || s.Shared() && end-mark.seq > historyBatch { // another replica may have come further
		stored, err := ignoreNotFound(s.mark("history"))
		if err != nil {
			return err
		}
		mark.seq, mark.loaded = max(mark.seq, stored), true
	}
	for mark.seq < end {
		last := min(end, mark.seq+historyBatch)
		entries, err := all(context.Background(), s.readers, func(rows *sql.Rows) (e historyEntry, err error) {
			err = rows.Scan(&e.rootID, &e.actionID, &e.capability, &e.resource)
			return e, err
		}, `SELECT coalesce(body ->> '$.action.root_task_id', body ->> '$.action.task_id'), body ->> '$.action.id',
				body ->> '$.action.capability', coalesce(body ->> '$.action.resource.id', '')
			FROM events WHERE seq > ? AND seq <= ? AND body ->> '$.action.id' IS NOT NULL AND coalesce(body ->> '$.action.role', ?3) = ?3
			ORDER BY seq`, mark.seq, last, string(action.RoleCompensate))
		if err == nil && len(entries) > 0 {
			err = s.writer.do(func(t *tx) error { return t.addHistory(entries, last) })
		}
		if err != nil {
			return err
		}
		mark.seq = last
	}
	return nil
}

type historyEntry struct{ rootID, actionID, capability, resource string }

// addHistory writes the entries up to a position, unless another replica has got there.
func (t *tx) addHistory(entries []historyEntry, last int64) error {
	further, err := inTx(t, scanInt, "SELECT 1 FROM settings WHERE CASE WHEN name = 'history' THEN CAST(value AS BIGINT) >= ? END AND name = 'history'", last)
	if err != nil || further != nil {
		return err
	}
	for _, e := range entries {
		if err := t.noteHistory(e, setResource+unlessErased); err != nil {
			return err
		}
	}
	return t.set("history", strconv.FormatInt(last, 10))
}

const (
	setResource  = "UPDATE SET resource = excluded.resource"
	unlessErased = " WHERE history.resource NOT LIKE '" + action.Erased + "%'"
)

func (t *tx) noteHistory(e historyEntry, onConflict string) error {
	return t.write("INSERT INTO history (root_id, action_id, capability, resource, nth) VALUES (?1, ?2, ?3, ?4, 1 + "+lastInFamily+")"+
		" ON CONFLICT (root_id, action_id) DO "+onConflict, e.rootID, e.actionID, indexable(e.capability), indexable(e.resource))
}

// indexable stands a digest in for text that is too long for an index of PostgreSQL.
func indexable(text string) string {
	if len(text) <= 512 {
		return text
	}
	return "sha256:" + hex.EncodeToString(action.Digest(text))
}

// History selects among the actions of a family of tasks. A zero field selects all.
type History struct {
	RootID, Capability, Resource string
	State                        action.State
	Limit                        int
}

// History returns the newest matching actions, oldest first.
func (s *Store) History(ctx context.Context, h History) ([]*action.Action, error) {
	if err := s.catchUp(); err != nil {
		return nil, err
	}
	var c conditions
	c.add("h.root_id = ?", h.RootID)
	c.add("h.capability = ?", indexable(h.Capability))
	c.add("h.resource = ?", indexable(h.Resource))
	c.add("(SELECT state FROM actions WHERE id = h.action_id) = ?", string(h.State))
	return s.actions(ctx, selectActions+" WHERE a.id IN (SELECT action_id FROM history h"+c.where()+" ORDER BY action_id DESC LIMIT ?) ORDER BY a.id", append(c.args, h.Limit)...)
}

// Adopt adds to a family's history an action of another task whose result has
// been brought into it.
func (s *Store) Adopt(rootID string, a *action.Action) error {
	return s.writer.do(func(t *tx) error {
		return t.noteHistory(historyEntry{rootID, a.ID, a.Capability, a.Resource.ID}, "NOTHING")
	})
}
