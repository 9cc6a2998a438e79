package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
)

// Admission is a new action, and how to tell whether it repeats an older one.
type Admission struct {
	Action *action.Action
	// An action that is still open takes its Keys; a refusal only looks.
	Keys Keys
	// Twins widens the look to every action with the same fingerprint that a
	// repeat could join. Without it, only those that a person denied count.
	Twins bool
	// Passed are older actions that the caller has seen and found no obstacle.
	Passed []Prior
}

// Keys are digests that name one action each. Either may be nil.
type Keys struct{ Caller, Business []byte }

// Prior is an older action in the way of a new one.
type Prior struct {
	ID string
	By Way
	// Since is when it took the key, in Unix milliseconds.
	Since int64
}

// Way is how a prior action was found.
type Way int

// The ways.
const (
	ByCallersKey Way = iota
	ByBusinessKey
	ByFingerprint
)

// Admit records a new action, unless older ones stand in its way: then it
// writes nothing and returns them, holders of keys first. Looking and
// writing are one transaction, so of any number of equal calls one is admitted.
func (s *Store) Admit(admission Admission) (priors []Prior, err error) {
	a := admission.Action
	e, err := s.encode(&audit.Event{
		Kind: audit.KindAction, Tenant: a.Actor.Tenant, Path: a.Path, Action: a,
		HasArguments: a.Input.SHA256 != "", HasResult: a.Answered(),
	})
	if err != nil {
		return nil, err
	}
	fingerprint := a.Fingerprint()
	var seq int64
	err = s.writer.do(func(t *tx) (err error) {
		// A finished read has no answer but its own to give.
		if a.StartedAt.IsZero() || a.State.Open() {
			if priors, err = t.priors(admission, fingerprint); err != nil || len(priors) > 0 {
				return err
			}
		}
		if err := t.append(e); err != nil {
			return err
		}
		seq = t.seq
		return t.index(admission, fingerprint)
	})
	if err == nil && seq != 0 {
		a.Revision, a.Path = seq, nil
	}
	return priors, err
}

func (t *tx) priors(admission Admission, fingerprint []byte) (priors []Prior, err error) {
	const holder = "SELECT action_id, since FROM keys WHERE digest = ?"
	twins := "SELECT id, 0 FROM actions WHERE fingerprint = ? AND state = 'DENIED'"
	if admission.Twins {
		twins = "SELECT id, 0 FROM actions WHERE fingerprint = ? ORDER BY id DESC"
	}
	queries := [...]string{ByCallersKey: holder, ByBusinessKey: holder, ByFingerprint: twins}
	for way, digest := range [...][]byte{admission.Keys.Caller, admission.Keys.Business, fingerprint} {
		if digest == nil {
			continue
		}
		found, err := inTx(t, func(rows *sql.Rows) (Prior, error) {
			prior := Prior{By: Way(way)}
			err := rows.Scan(&prior.ID, &prior.Since)
			return prior, err
		}, queries[way], digest)
		if err != nil {
			return nil, err
		}
		priors = append(priors, found...)
	}
	return slices.DeleteFunc(priors, func(prior Prior) bool { return slices.Contains(admission.Passed, prior) }), nil
}

// take gives keys to an action.
func (t *tx) take(keys Keys, id string) error {
	for _, digest := range [...][]byte{keys.Caller, keys.Business} {
		if digest == nil {
			continue
		}
		if _, err := t.exec(`INSERT INTO keys (digest, action_id, since) VALUES (?, ?, ?)
			ON CONFLICT (digest) DO UPDATE SET action_id = excluded.action_id, since = excluded.since`, digest, id, time.Now().UnixMilli()); err != nil {
			return err
		}
	}
	return nil
}

// Join records that a call was answered with an earlier action. A caller's key
// that is new names that action from now on, unless another has just taken it:
// then Join writes nothing and returns ErrStale.
func (s *Store) Join(admission Admission, prior Prior, event audit.Event) error {
	e, err := s.encode(&event)
	if err != nil {
		return err
	}
	if admission.Keys.Business = nil; prior.By == ByCallersKey {
		admission.Keys.Caller = nil
	}
	var rivals []Prior
	err = s.writer.do(func(t *tx) (err error) {
		if rivals, err = t.priors(admission, nil); err != nil || len(rivals) > 0 {
			return err
		}
		if err := t.take(admission.Keys, prior.ID); err != nil {
			return err
		}
		return t.append(e)
	})
	if err == nil && len(rivals) > 0 {
		return ErrStale
	}
	return err
}

// index makes the event just appended findable as a new action.
func (t *tx) index(admission Admission, fingerprint []byte) error {
	a := admission.Action
	var joinable, output any
	if a.State.Open() {
		joinable = fingerprint
		if err := t.take(admission.Keys, a.ID); err != nil {
			return err
		}
	}
	if a.Answered() {
		output = t.seq
	}
	if _, err := t.exec(`INSERT INTO actions (id, state, head, input_seq, output_seq, fingerprint, due, tenant, actor, capability, task_id)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		a.ID, string(a.State), t.seq, t.seq, output, joinable, due(a), a.Actor.Tenant, a.Actor.Name, a.Capability, a.TaskID); err != nil {
		return err
	}
	return t.indexApproval(a)
}

func (t *tx) indexApproval(a *action.Action) error {
	if a.State != action.WaitingApproval {
		return nil
	}
	_, err := t.exec("INSERT INTO approvals (id, action_id) VALUES (?, ?) ON CONFLICT DO NOTHING", a.Approval.ID, a.ID)
	return err
}

// due is when background work must next look at an action; nil for one that
// waits for nothing.
func due(a *action.Action) any {
	switch a.State {
	case action.WaitingApproval:
		return a.Approval.ExpiresAt.UnixMilli()
	case action.Authorized:
		return int64(0)
	case action.Unknown:
		return int64(math.MaxInt64)
	default:
		return nil
	}
}

// Update records next as the revision after prev. It returns ErrStale if prev
// is no longer the latest. by is nil where the plane itself acted.
func (s *Store) Update(prev, next *action.Action, by *action.Actor) error {
	answered := next.Output.SHA256 != prev.Output.SHA256
	event := &audit.Event{Kind: audit.KindAction, Tenant: next.Actor.Tenant, By: by, Prev: prev.Revision, Path: next.Path, HasResult: answered}
	if event.Ending = audit.EndingOf(prev, next); event.Ending == nil {
		event.Action = next
	}
	e, err := s.encode(event)
	if err != nil {
		return err
	}
	var seq int64
	err = s.writer.do(func(t *tx) error {
		var output any
		if answered {
			output = t.seq + 1
		}
		changed, err := t.exec("UPDATE actions SET state = ?, head = ?, output_seq = coalesce(?, output_seq), due = ? WHERE id = ? AND head = ?",
			string(next.State), t.seq+1, output, due(next), next.ID, prev.Revision)
		if err != nil || changed == 0 {
			return err
		}
		if err := t.append(e); err != nil {
			return err
		}
		seq = t.seq
		return t.indexApproval(next)
	})
	if err != nil {
		return err
	}
	if seq == 0 {
		return ErrStale
	}
	next.Revision, next.Path = seq, nil
	return nil
}

// Collect notes that a repeat of the call must no longer join this action.
// Every later Admit sees that at once. It reaches the disk with the next
// commit; if a crash comes first, a repeat is replayed once more, never run twice.
func (s *Store) Collect(id string) {
	s.writer.later(func(t *tx) error {
		_, err := t.exec("UPDATE actions SET fingerprint = NULL WHERE id = ?", id)
		return err
	})
}

// Uncollect takes Collect back.
func (s *Store) Uncollect(a *action.Action) error {
	return s.writer.do(func(t *tx) error {
		_, err := t.exec("UPDATE actions SET fingerprint = ? WHERE id = ?", a.Fingerprint(), a.ID)
		return err
	})
}

const selectActions = "SELECT " + eventColumns + `, input.arguments, output.result FROM actions a
	JOIN events e ON e.seq = a.head` + withWhole + `
	JOIN events input ON input.seq = a.input_seq
	LEFT JOIN events output ON output.seq = a.output_seq`

func scanAction(rows *sql.Rows) (*action.Action, error) {
	var seq int64
	var body, before, arguments, result []byte
	if err := rows.Scan(&seq, &body, &before, &arguments, &result); err != nil {
		return nil, err
	}
	event, err := decode(seq, body, before)
	if err != nil {
		return nil, err
	}
	if event.Action == nil {
		return nil, fmt.Errorf("record %d of the log is not an action (run `actionplane audit verify`)", seq)
	}
	event.Action.Input.Data, event.Action.Output.Data = arguments, result
	return event.Action, nil
}

// Action returns the latest revision of an action.
func (s *Store) Action(id string) (*action.Action, error) {
	return one(s.readers, scanAction, selectActions+" WHERE a.id = ?", id)
}

// ActionOfApproval returns the action that an approval is or was for.
func (s *Store) ActionOfApproval(id string) (*action.Action, error) {
	return one(s.readers, scanAction, selectActions+" WHERE a.id = (SELECT action_id FROM approvals WHERE id = ?)", id)
}

// Filter selects actions. A zero field selects all.
type Filter struct {
	Tenant, Actor, TaskID string
	// Capability is an id or a glob.
	Capability string
	State      action.State
	// Before continues a listing below that id.
	Before string
	Limit  int
}

// Actions returns matching actions, newest first.
func (s *Store) Actions(ctx context.Context, filter Filter) ([]*action.Action, error) {
	var c conditions
	if slices.Contains([]action.State{action.WaitingApproval, action.Authorized, action.Unknown}, filter.State) {
		c.clauses = append(c.clauses, "a.id IN (SELECT id FROM actions WHERE due IS NOT NULL)")
	}
	c.add("a.tenant = ?", filter.Tenant)
	c.add("a.actor = ?", filter.Actor)
	c.add("a.task_id = ?", filter.TaskID)
	c.add("a.capability GLOB ?", glob(filter.Capability))
	c.add("a.state = ?", string(filter.State))
	c.add("a.id < ?", filter.Before)
	if filter.Limit == 0 {
		filter.Limit = -1
	}
	return all(ctx, s.readers, scanAction, selectActions+c.where()+" ORDER BY a.id DESC LIMIT ?", append(c.args, filter.Limit)...)
}

// Due returns the ids of actions that background work must look at.
func (s *Store) Due(ctx context.Context, now time.Time) ([]string, error) {
	return all(ctx, s.readers, scanString, "SELECT id FROM actions WHERE due <= ? ORDER BY due, id", now.UnixMilli())
}

// InFlight returns the actions that are recorded as running.
func (s *Store) InFlight(ctx context.Context) ([]*action.Action, error) {
	return all(ctx, s.readers, scanAction,
		selectActions+" WHERE a.id IN (SELECT id FROM actions INDEXED BY actions_fingerprint WHERE fingerprint IS NOT NULL AND state = 'RUNNING')")
}

// OpenApprovals counts an actor's requests that wait for a person.
func (s *Store) OpenApprovals(actor action.Actor) (int, error) {
	return one(s.readers, func(rows *sql.Rows) (count int, err error) {
		err = rows.Scan(&count)
		return count, err
	}, `SELECT count(*) FROM actions INDEXED BY actions_due
		WHERE due IS NOT NULL AND state = 'WAITING_APPROVAL' AND tenant = ? AND actor = ?`, actor.Tenant, actor.Name)
}

// OpenCapabilities returns each capability that has an open action.
func (s *Store) OpenCapabilities(ctx context.Context) ([]string, error) {
	return all(ctx, s.readers, scanString, `SELECT DISTINCT capability FROM actions INDEXED BY actions_fingerprint
		WHERE fingerprint IS NOT NULL AND state IN ('WAITING_APPROVAL', 'AUTHORIZED', 'RUNNING')`)
}
