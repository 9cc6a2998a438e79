package approval

import (
	"time"

	"actionplane/internal/action"
	"actionplane/internal/task"
)

// Grant is a remembered approval. It turns an ask into an allow, for one actor and
// one version of one capability, and only for the grounds that its approvers saw.
// It never lifts a denial.
type Grant struct {
	ID string `json:"id"`
	// Scope is task, class or plan.
	Scope             string       `json:"scope"`
	Actor             action.Actor `json:"actor"`
	Capability        string       `json:"capability"`
	CapabilityVersion string       `json:"capability_version"`
	// TaskID limits it to a task and those under it. A class has none.
	TaskID string `json:"task_id,omitzero"`
	action.Bound
	// Canonical, if set, limits it to one set of arguments.
	Canonical string `json:"canonical,omitzero"`
	// Uses, if set, is how many calls it covers.
	Uses int `json:"uses,omitzero"`
	// Used is how many of those are made or in flight. Only a listing has it.
	Used int `json:"used,omitzero"`
	Consent
	// ActionID is the request whose approval made it.
	ActionID  string    `json:"action_id"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Fits reports whether the grant is about this call. Its bound, its uses and its
// consent are still to be checked.
func (g *Grant) Fits(a *action.Action, tasks task.Lineage, now time.Time) bool {
	return g.Capability == a.Capability && g.CapabilityVersion == a.CapabilityVersion && g.Actor.Key() == a.Actor.Key() &&
		now.Before(g.ExpiresAt) && (g.TaskID == "" || tasks.Has(g.TaskID)) && (g.Canonical == "" || g.Canonical == a.Canonical)
}

// Key is the grant's id.
func (g *Grant) Key() string { return g.ID }
