package console

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/event"
	"actionplane/internal/task"
)

// entry is one thing on a timeline: a whole message, or an action with all that became of it.
type entry struct {
	event.Event
	// Message is the whole of what was said, and words its pieces.
	Message string
	words   []string

	// The rest is for an action. Latest is its last Tool event.
	Headline headline
	Latest   *event.Tool
	Steps    []event.Event
	// Cause is what led to it, if that is on the page.
	Cause *entry
	// asked is set once it has waited for a person, and so did not run when it was called.
	asked bool
}

// timeline gathers a task's events, in the order in which each entry began.
func timeline(events []event.Event, mask func(string) string) (entries []*entry) {
	// known has entries by the id of each of their events, and of their action.
	known := map[string]*entry{}
	for _, e := range events {
		var last *entry
		if len(entries) > 0 {
			last = entries[len(entries)-1]
		}
		at := known[e.ActionID]
		switch {
		case e.Withheld:
			continue
		case at != nil:
		case last != nil && last.continuedBy(e):
			at = last
			at.Progress = e.Progress
		default:
			at = &entry{Event: e}
			entries = append(entries, at)
		}
		if known[e.ID] = at; e.ActionID != "" {
			known[e.ActionID] = at
			at.follow(e, known)
		} else if e.Text != "" {
			at.words = append(at.words, e.Text)
		}
	}
	// Only now can a secret that came in pieces be seen whole.
	for _, n := range entries {
		n.Message = mask(strings.Join(n.words, ""))
	}
	return entries
}

// continuedBy reports whether an event is more of a message, or later progress.
func (n *entry) continuedBy(e event.Event) bool {
	if n.ActionID != "" || e.ActionID != "" || n.Kind != e.Kind || n.By != e.By || n.Source != e.Source || n.Erased || e.Erased {
		return false
	}
	return e.Kind == event.KindProgress || e.Kind == event.KindText && n.MessageID == e.MessageID && (e.Source == event.FromAgent || e.MessageID != "")
}

// follow adds an event to its action's entry.
func (n *entry) follow(e event.Event, known map[string]*entry) {
	tool := cmp.Or(e.Tool, &event.Tool{})
	if n.Headline.Verb == "" || tool.Arguments != nil {
		n.Headline = headlineOf(&action.Action{Capability: e.Capability, Resource: action.Resource{ID: tool.Resource}, Input: action.Payload{Data: tool.Arguments}}, nil)
	}
	if e.Tool != nil && (n.Latest == nil || tool.Change != event.Replayed) {
		if n.Latest = tool; n.Cause == nil && known[cmp.Or(tool.Undoes, tool.ParentEventID)] != n {
			n.Cause = known[cmp.Or(tool.Undoes, tool.ParentEventID)]
		}
	}
	n.asked = n.asked || e.Approval != nil
	switch last := len(n.Steps) - 1; {
	case n.asked && ran(tool):
		n.Steps = append(n.Steps, e)
	case e.Error != nil && e.Error.Code == "approval_denied":
		// The denial says that.
	case e.Tool != nil && tool.Reason == "" && (tool.Change == event.Started || tool.Change == event.Moved || tool.Change == event.Ended):
		// The entry's own badge says that.
	case last >= 0 && n.Steps[last].Tool != nil && n.Steps[last].Tool.Change == event.Edited && e.Approval != nil && e.Approval.Votes == 0 && e.Approval.Status != action.ApprovalDenied:
		// Every edit replaces its request.
	case last >= 0 && n.Steps[last].Error != nil && e.Error != nil && n.Steps[last].At.Equal(e.At):
		// An escalation repeats its error.
	case e.Progress != nil && last >= 0 && n.Steps[last].Progress != nil:
		n.Steps[last] = e
	default:
		n.Steps = append(n.Steps, e)
	}
}

// ran reports whether a step is the start or the end of an execution.
func ran(step *event.Tool) bool {
	return (step.Change == event.Moved || step.Change == event.Ended) &&
		slices.Contains([]action.State{action.Running, action.Succeeded, action.Failed, action.Unknown}, step.State)
}

// Took is how long an action ran.
func (n *entry) Took() time.Duration { return time.Duration(n.Latest.DurationMS) * time.Millisecond }

// Gist names an entry in a few words.
func (n *entry) Gist() string {
	return action.Shorten(strings.Join(strings.Fields(cmp.Or(n.Capability, n.Message, string(n.Kind))), " "), maxWords)
}

// Happened says what became of a task.
func (n *entry) Happened() string {
	words := map[event.Change]string{
		event.Started: "started", event.CancelReceived: "was asked to stop", event.Stopped: "stopped", event.Ended: "completed",
		event.SteerReceived: "was given a new course", event.Steered: "took its new course", event.Patched: "changed its state", event.Labelled: "has now read content that is",
	}[n.State.Change]
	moved := map[task.State]string{task.Paused: "was paused", task.Waiting: "waits for a review", task.Running: "goes on"}[n.State.State]
	return cmp.Or(words, moved, "moved on")
}
