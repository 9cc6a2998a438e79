package console

import (
	"time"

	"actionplane/internal/action"
	"actionplane/internal/rawjson"
)

// summary is an action, as one person is shown it.
type summary struct {
	*action.Action
	Headline headline
	CSRF     string
	Decides  bool
}

func (v *visit) summarise(actions []*action.Action) []summary {
	list := make([]summary, len(actions))
	for i, a := range actions {
		list[i] = summary{a, headlineOf(a, nil), v.csrf(), decides(v.by)}
	}
	return list
}

// Doubted reports whether a person can still say if the effect happened.
func (s summary) Doubted() bool { return !s.State.Open() && s.SideEffect.Doubted(s.Verification) }

// Releasable reports whether the action holds a business key that a person can free.
func (s summary) Releasable() bool { return s.BusinessKey != "" && !s.Released && s.State.Final() }

// Planted has the arguments that first appeared in an untrusted result. The id of a form is
// none, since the plane's own browser gave it out, and a warning on every form would be ignored.
func (s summary) Planted() []action.Origin {
	if s.Approval == nil || builtin(s.Action) == "browser_submit" {
		return nil
	}
	return s.Approval.Origins
}

// Edited is how the arguments differ from those that the agent sent.
func (s summary) Edited() []action.Change {
	before, _ := rawjson.Parse(s.Submitted.Input.Data) // both were checked before they were recorded
	after, _ := rawjson.Parse(s.Input.Data)
	return action.Diff(before, after)
}

// Took is how long the call ran, or 0.
func (s summary) Took() time.Duration {
	if s.StartedAt.IsZero() || s.FinishedAt.IsZero() {
		return 0
	}
	return max(s.FinishedAt.Sub(s.StartedAt), time.Millisecond)
}

// Waited is how long a person took to decide.
func (s summary) Waited() time.Duration { return s.Approval.Decided.At.Sub(s.Approval.RequestedAt) }
