package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/mention"
)

// Erasable is Read, less arguments, for the events that have content. It passes quickly over the rest.
func (s *Store) Erasable(ctx context.Context, after, until int64) ([]Found, error) {
	found, err := all(ctx, s.readers, func(rows *sql.Rows) (Found, error) {
		var seq int64
		var body, before []byte
		// An ending may have none of its own, and still be what its action is erased at.
		if err := rows.Scan(&seq, &body, &before); err != nil || !audit.HasContent(body) && !audit.HasContent(before) {
			return Found{}, err
		}
		event, err := decode(seq, body, before)
		if err != nil {
			return Found{}, err
		}
		return Found{Seq: seq, Event: *event}, nil
	}, "SELECT "+eventColumns+" FROM events e"+withWhole+" WHERE e.seq > ? AND e.seq <= ? ORDER BY e.seq", after, until)
	return slices.DeleteFunc(found, func(f Found) bool { return f.Seq == 0 }), err
}

// Erasure is one step of an erasure, in one tenant.
type Erasure struct {
	// Event tells of it. Erase adds which records it took.
	Event   audit.Event
	Records []Found
	// Actions are those whose records these are, as they were read.
	Actions []*action.Action
	// Recalled are those of them that History is still to find by their resource, as Recall has it.
	Recalled []*action.Action
}

// The marks that say where the latest erasure is: of those that somebody asked for, and of the others.
const (
	MarkErased  = "erased"
	MarkExpired = "expired"
	// markUnswept is not 0 from an erasure until Sweep has done the rest.
	markUnswept = "unswept"
)

// Erase takes the content out of some records, and out of the tables that repeat it, together with
// the event that tells of that. It writes nothing, and returns ErrStale, if an action has changed.
// The bytes are gone only after Sweep.
func (s *Store) Erase(ctx context.Context, e Erasure) error {
	slices.SortFunc(e.Records, func(a, b Found) int { return cmp.Compare(a.Seq, b.Seq) })
	e.Event.Kind, e.Event.Erasure = audit.KindErasure, new(audit.Erasure)
	kept := make([]string, len(e.Records))
	for i, r := range e.Records {
		body, err := all(ctx, s.readers, scanBytes, selectBody, r.Seq)
		if err != nil || len(body) == 0 {
			return cmp.Or(err, ErrNotFound)
		}
		kept[i] = string(audit.Erase(nil, body[0]))
		e.Event.Erasure.Add(r.Seq)
	}
	e.Event.Detail = maps.Clone(e.Event.Detail)
	e.Event.Detail["records"] = strconv.Itoa(len(e.Records))
	entry, err := s.encode(&e.Event)
	if err != nil {
		return err
	}
	mark, stale := MarkErased, false
	if e.Event.By == nil {
		mark = MarkExpired
	}
	err = s.change(func(do *statements) {
		// A row that is still in memory could only be made again from what is about to go.
		if !s.Shared() {
			do.err = do.tx.flush()
		}
		for i := 0; i < len(e.Actions) && do.err == nil && !stale; i++ {
			var same []int64
			same, do.err = inTx(do.tx, scanInt, "SELECT 1 FROM actions WHERE id = ? AND head = ?", e.Actions[i].ID, e.Actions[i].Revision)
			stale = same == nil
		}
		if stale {
			return
		}
		for i, r := range e.Records {
			do.exec("UPDATE events SET body = ?, arguments = NULL, result = NULL WHERE seq = ?", kept[i], r.Seq)
			forgetRecord(do, r)
		}
		for _, a := range e.Actions {
			forgetAction(do, a)
			forgetResource(do, a, slices.Contains(e.Recalled, a))
		}
		if do.err == nil {
			at := strconv.FormatInt(do.tx.seq+1, 10)
			do.err = errors.Join(do.tx.append(entry), do.tx.set(mark, at), do.tx.set(markUnswept, at))
		}
	})
	if s.forgetErased(); err == nil && stale {
		return ErrStale
	}
	return err
}

const selectBody = "SELECT body FROM events WHERE seq = ?"

func forgetRecord(do *statements, r Found) {
	if arguments, result := r.Payloads(); max(arguments.Size, result.Size) > maxInline || r.Detail["evidence"] != "" {
		do.exec("DELETE FROM artifact_uses WHERE seq = ?", r.Seq)
	}
	switch {
	case r.Kind == audit.KindPost:
		for _, item := range r.Post.Items {
			do.exec("UPDATE keys SET action_id = ? WHERE digest = ?", fmt.Sprint(r.Seq, " ", action.Erased), receiptKey(r.Detail["task_id"], item.ID))
		}
	case r.Kind == audit.KindGrant: // which has expired, or it would be spared
		do.exec("DELETE FROM standing WHERE kind = ? AND id = ?", string(r.Kind), r.Detail["id"])
	case r.Detail["evidence"] != "":
		do.exec("INSERT INTO erased_files (name) VALUES (?) ON CONFLICT DO NOTHING", r.Detail["evidence"])
	}
}

// Recall stands in a family's history for the resource of an erased action.
func Recall(rootID, resource string) string {
	return action.Erased + hex.EncodeToString(action.Digest("resource", rootID, resource))
}

// forgetResource also writes the entry that the history has yet to catch up with, which may
// have been read from the record already.
func forgetResource(do *statements, a *action.Action, recalled bool) {
	if a.Resource.ID == "" || a.Erased {
		return
	}
	do.exec("UPDATE history SET resource = ? WHERE action_id = ? AND resource <> ''", action.Erased, a.ID)
	entry := historyEntry{cmp.Or(a.RootTaskID, a.TaskID), a.ID, a.Capability, action.Erased}
	if recalled {
		entry.resource = Recall(entry.rootID, a.Resource.ID)
	}
	if do.err == nil && (a.Role == "" || a.Role == action.RoleCompensate) {
		do.err = do.tx.noteHistory(entry, setResource)
	}
}

func forgetAction(do *statements, a *action.Action) {
	if a.Inquiry != nil { // what its provider needed to continue
		do.exec("DELETE FROM channel_notes WHERE name > ? AND name < ?", a.ID, a.ID+"~")
	}
	// The fingerprint of an effect stays for as long as it keeps a repeat from running.
	if a.SideEffect == action.SideEffectNone {
		do.exec("UPDATE actions SET fingerprint = NULL, edited = NULL WHERE id = ? AND fingerprint IS NOT NULL", a.ID)
	}
	if a.Erased || a.Canonical == "" {
		return
	}
	submitted := cmp.Or(a.Submitted, &action.Submitted{Canonical: a.Canonical})
	for _, canonical := range slices.Compact([]string{a.Canonical, submitted.Canonical}) {
		for i, key := range []string{a.Key, a.BusinessKey, submitted.BusinessKey} {
			if key != "" && do.err == nil && (i == 0 || !a.Harmless()) {
				do.err = do.tx.takeKey(witness(a.ID, key, canonical), a.ID, i == 0 && key != a.BusinessKey)
			}
		}
	}
}

// witness stands for the arguments of an erased action, to whoever also has its key.
func witness(id, key, canonical string) []byte { return action.Digest("erased", id, key, canonical) }

// Repeats reports whether a call has a key and the arguments of an action that has been erased.
func (s *Store) Repeats(call *action.Action, erasedID string) bool {
	return slices.ContainsFunc([]string{call.Key, call.BusinessKey}, func(key string) bool {
		_, err := one(s.readers, scanString, "SELECT action_id FROM keys WHERE digest = ?", witness(erasedID, key, call.Canonical))
		return key != "" && err == nil
	})
}

// erased reports whether a record has been. A revision that was read before that must not bring its content back.
func (t *tx) erased(seq int64) (bool, error) {
	body, err := inTx(t, scanBytes, selectBody, seq)
	return len(body) > 0 && audit.IsErased(body[0]), err
}

// forgetErased empties the caches.
func (s *Store) forgetErased() {
	s.taskMu.Lock()
	defer s.taskMu.Unlock()
	s.tasks.Purge()
	s.looks.Purge()
	s.mentioned.Store(new(mention.Index))
	s.erasures.Add(1)
}

// Erasures changes with each erasure, on any replica, so that a cache can tell.
func (s *Store) Erasures() int64 { return s.erasures.Load() }

// FileErased reports whether the record of a file of evidence has been erased.
func (s *Store) FileErased(name string) (bool, error) {
	found, err := ignoreNotFound(one(s.readers, scanInt, "SELECT 1 FROM erased_files WHERE name = ?", name))
	return found > 0, err
}

// EraseEarly drops the spans that wait for their task: a tenant's or, in that, one user's.
func (s *Store) EraseEarly(tenant, user string) error {
	return s.change(func(do *statements) {
		do.exec("DELETE FROM early_spans WHERE body ->> '$.by.tenant' = ? AND ? IN ('', body ->> '$.by.user')", tenant, user)
		if do.err == nil {
			do.err = do.tx.set(markUnswept, strconv.FormatInt(do.tx.seq+1, 10))
		}
	})
}

// Spared returns the next positions that Spare has noted.
func (s *Store) Spared(ctx context.Context, after int64, limit int) ([]int64, error) {
	return all(ctx, s.readers, scanInt, "SELECT seq FROM spared WHERE seq > ? ORDER BY seq LIMIT ?", after, limit)
}

// Spare notes records to be looked at again, and forgets those that are done.
func (s *Store) Spare(again, done []int64) error {
	if len(again)+len(done) == 0 {
		return nil
	}
	return s.change(func(do *statements) {
		for _, seq := range done {
			do.exec("DELETE FROM spared WHERE seq = ?", seq)
		}
		for _, seq := range again {
			do.exec("INSERT INTO spared (seq) VALUES (?) ON CONFLICT DO NOTHING", seq)
		}
	})
}

// ActiveTasks returns the ids of those in which an action has changed since a time, or may have.
func (s *Store) ActiveTasks(ctx context.Context, since time.Time) ([]string, error) {
	var failure error
	first := sort.Search(int(s.End()), func(i int) bool {
		found, err := s.Event(int64(i + 1))
		failure = cmp.Or(failure, err)
		return !found.At.Before(since)
	})
	if err := cmp.Or(failure, s.flush()); err != nil {
		return nil, err
	}
	return all(ctx, s.readers, scanString, "SELECT DISTINCT task_id FROM actions WHERE head > ?", first)
}

// PruneKeys forgets the callers' keys that are older than a time, of actions that have ended.
func (s *Store) PruneKeys(ctx context.Context, before time.Time) error {
	const expired = `expiring = 1 AND since < ? AND EXISTS
		(SELECT 1 FROM actions a WHERE a.id = keys.action_id AND a.state IN ('SUCCEEDED', 'FAILED', 'DENIED', 'EXPIRED', 'CANCELLED'))`
	for after := []byte{0}; ; {
		page, err := all(ctx, s.readers, scanBytes, "SELECT digest FROM keys WHERE digest > ? AND "+expired+" ORDER BY digest LIMIT 200", after, before.UnixMilli())
		if err != nil || len(page) == 0 {
			return err
		}
		if err := s.change(func(do *statements) {
			for _, digest := range page {
				do.exec("DELETE FROM keys WHERE digest = ? AND "+expired, digest, before.UnixMilli())
			}
		}); err != nil {
			return err
		}
		after = page[len(page)-1]
	}
}
