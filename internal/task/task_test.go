package task

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"actionplane/internal/action"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func TestNoRunOfMovesBreaksTheLifecycle(t *testing.T) {
	states := []State{Running, Waiting, Paused, Cancelling, Completed, Failed, Cancelled}
	rapid.Check(t, func(t *rapid.T) {
		task, now := Task{State: Running}, time.Unix(1, 0)
		for _, next := range rapid.SliceOfN(rapid.SampledFrom(states), 1, 30).Draw(t, "moves") {
			was := task.State
			moved, open := task.To(next, now) == nil, was == Running || was == Waiting || was == Paused
			ends := func(s State) bool { return s == Completed || s == Failed || s == Cancelled }
			switch {
			case moved && task.State != next, !moved && task.State != was:
				t.Fatalf("%s to %s: moved is %t, and it is %s", was, next, moved, task.State)
			case moved && ends(was):
				t.Fatalf("it ended as %s, and became %s", was, next)
			case moved && (was == Cancelling) != (next == Cancelled || next == Failed):
				t.Fatalf("%s became %s: an early end comes only by CANCELLING, which leads nowhere else", was, next)
			case moved && was == Paused && next == Completed:
				t.Fatal("a paused task completed")
			case !moved && open && next == Cancelling:
				t.Fatalf("a task that is %s cannot be cancelled", was)
			case ends(task.State) != task.State.Final(), ends(task.State) == task.EndedAt.IsZero():
				t.Fatalf("it is %s, with the end %v", task.State, task.EndedAt)
			}
		}
	})
}

func TestLineageHasEveryAncestorsLabelsAndChangesNoTask(t *testing.T) {
	spare := append(make([]action.Label, 0, 2), action.Untrusted)
	lineage := Lineage{{Labels: spare}, {}, {Labels: []action.Label{action.Sensitive, action.Untrusted}}}
	if got := lineage.Labels(); !slices.Equal(got, []action.Label{action.Untrusted, action.Sensitive}) || spare[:2][1] != "" {
		t.Errorf("got %v, and the child's own became %v", got, spare[:2])
	}
}

func TestImplicitTaskBelongsToOneCaller(t *testing.T) {
	bot := action.Actor{Name: "bot", Tenant: "acme", Credential: "tok_1"}
	id, kind := ImplicitID(bot, "session")
	implicit, named := Task{Actor: bot, Implicit: kind}, Task{Actor: bot}
	if !implicit.OpenTo(bot) {
		t.Error("a session's task is closed to its caller")
	}
	for _, other := range []action.Actor{{Name: "bot", Tenant: "globex"}, {Name: "colleague", Tenant: "acme"}, {Name: "bot", Tenant: "acme", User: "ann"}} {
		if otherID, _ := ImplicitID(other, "session"); otherID == id || implicit.OpenTo(other) {
			t.Errorf("%+v reaches the task of another's session", other)
		}
		if named.OpenTo(other) != (other.Tenant == "acme") {
			t.Errorf("a named task is open to its tenant alone, and OpenTo(%+v) is %t", other, named.OpenTo(other))
		}
	}
}
