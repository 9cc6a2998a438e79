// Package task is the unit of work that actions belong to. It does no I/O.
package task

import (
	"slices"
	"time"

	"actionplane/internal/action"
)

// Task groups the actions of one piece of work, and remembers what kinds of
// content they have read. Like an action, it is copied to be changed.
type Task struct {
	ID      string       `json:"id"`
	State   State        `json:"state"`
	Purpose string       `json:"purpose,omitzero"`
	Actor   action.Actor `json:"actor"`
	// Implicit marks the task of a session or credential that named none.
	Implicit  bool           `json:"implicit,omitzero"`
	Labels    []action.Label `json:"labels"`
	CreatedAt time.Time      `json:"created_at"`

	// Revision is the log position of the latest record; 0 until stored.
	Revision int64 `json:"-"`
}

// State is where a task stands, apart from any of its actions.
type State string

// Running is the state of a task that takes calls.
const Running State = "RUNNING"

// ImplicitID is the task of a caller's session or, with no session, of its
// credential. It is derived, so it outlives a restart and no caller can reach
// another's.
func ImplicitID(actor action.Actor, session string) string {
	if session == "" {
		return action.DerivedID("task", actor.Key(), "credential", actor.Credential)
	}
	return action.DerivedID("task", actor.Key(), "session", session)
}

// OpenTo reports whether an actor may put calls in the task.
func (t *Task) OpenTo(actor action.Actor) bool {
	if t.Implicit {
		return t.Actor.Key() == actor.Key()
	}
	return t.Actor.Tenant == actor.Tenant
}

// Labelled returns the task with labels added; t itself if it has them all.
func (t *Task) Labelled(labels []action.Label) *Task {
	for _, label := range labels {
		if !slices.Contains(t.Labels, label) {
			next := *t
			next.Labels = append(slices.Clip(t.Labels), label)
			t = &next
		}
	}
	return t
}
