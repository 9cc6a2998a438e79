package display

import (
	"fmt"
	"io"
	"strings"

	"actionplane/internal/task"
)

// Task writes how a task stands.
func Task(w io.Writer, t *task.Task) {
	fmt.Fprintf(w, "%s  %s\n", t.ID, t.State)
	field(w, "Purpose", t.Purpose)
	field(w, "Started by", fmt.Sprintf("%s at %s", Actor(t.Actor), Time(t.CreatedAt)))
	field(w, "Task of a", t.Implicit)
	field(w, "Parent", t.ParentID)
	field(w, "Kind", t.Kind)
	field(w, "Stage", t.Stage)
	if t.Scope != nil {
		field(w, "Only tools", strings.Join(t.Scope.Capabilities, ", "))
		field(w, "Only objects", strings.Join(t.Scope.Resources, ", "))
	}
	if len(t.Labels) > 0 {
		field(w, "Has read", fmt.Sprint(t.Labels))
	}
	for _, steering := range t.Steering {
		if steering.Applied == "" {
			field(w, "Will steer", note(&steering.Note)+" (once its writes in flight have ended)")
		} else {
			field(w, "Steered", note(&steering.Note))
		}
	}
	field(w, "Paused", note(t.Paused))
	if t.Cancel != nil {
		field(w, "Cancelled", note(&t.Cancel.Note))
		field(w, "Not undone", strings.Join(t.Cancel.Remaining, ", "))
	}
	if t.Completion != "" {
		field(w, "Completed", fmt.Sprintf("by %s, verification %s", t.Completion, t.Verification))
	}
	if t.Document != nil {
		Value(w, "  ", fmt.Sprintf("State, version %d", t.Version), t.Document)
	}
}
