package event_test

import (
	"context"
	"errors"
	"maps"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/event"
)

// fields lists those of an event that say anything, less the ones that every event has.
func fields(e event.Event) (names []string) {
	var object map[string]any
	must(0, json.Unmarshal(must(json.Marshal(e)), &object))
	for name, value := range object {
		if part, ok := value.(map[string]any); ok && name != "proof" {
			names = slices.AppendSeq(names, maps.Keys(part))
		} else if !slices.Contains([]string{"seq", "id", "task_id", "kind", "source", "at"}, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestEachRolesViewOfEachKind(t *testing.T) {
	r := newRig(t)
	r.Listen(must(net.Listen("tcp", "127.0.0.1:0"))) // for links
	id := r.task()
	r.read(operator, event.Query{TaskID: id}) // so that the tool is asked for its progress
	r.post(id, text("Hello"),
		event.Draft{Kind: event.KindProgress, Progress: &event.Progress{Message: "thinking", Done: 1}},
		event.Draft{Kind: event.KindArtifact, Artifact: &event.Attachment{Name: "a.txt", Data: []byte("a")}},
		event.Draft{Kind: event.KindError, Error: &event.Error{Message: "oops", Detail: "at line 1"}},
		event.Draft{Kind: event.KindUsage, Usage: &event.Usage{InputTokens: 1}})
	r.pay(id, "1")
	r.pay(id, "501")
	r.approve(r.pay(id, "60"))
	must(r.Pause(operator, id, "wait"))

	// Each view of a person adds to the one before it, and the auditor's adds the proof.
	table := []struct {
		name                              string
		is                                func(event.Event) bool
		user, viewer, approver, developer string
		// agent adds to the end user's.
		agent string
	}{
		{"text", func(e event.Event) bool { return e.Kind == event.KindText }, "by text", "", "", "", ""},
		{"the agent's progress", func(e event.Event) bool { return e.Progress != nil && e.Source == event.FromAgent }, "by done message", "", "", "", ""},
		{"a tool's progress", func(e event.Event) bool { return e.Progress != nil && e.Source == event.FromPlane },
			"action_id capability done", "by", "", "message output", "by"},
		{"a tool's start", func(e event.Event) bool { return e.Tool != nil },
			"action_id capability change first state", "by decision rule", "arguments", "", "by decision rule arguments"},
		{"a tool's end", func(e event.Event) bool { return e.Tool != nil && e.Tool.State == action.Succeeded },
			"action_id capability change state", "by decision rule side_effect verification", "", "summary", "by decision rule side_effect verification"},
		{"state", func(e event.Event) bool { return e.State != nil && e.State.Change == event.Moved }, "change state", "by labels reason", "", "", "by labels reason"},
		{"approval", func(e event.Event) bool { return e.Approval != nil }, "action_id capability expires_at id status", "rule why", "link", "", "rule why"},
		{"a posted artifact", func(e event.Event) bool { return e.Artifact != nil && e.Source == event.FromAgent }, "by href name sha256 size", "", "", "", ""},
		{"a result's artifact", func(e event.Event) bool { return e.Artifact != nil && e.Source == event.FromPlane },
			"", "action_id by capability href media_type name sha256 size", "", "", "action_id by capability href sha256 size"},
		{"the agent's error", func(e event.Event) bool { return e.Error != nil && e.Source == event.FromAgent }, "by message", "", "", "detail", "detail"},
		{"an action's error", func(e event.Event) bool { return e.Error != nil && e.Source == event.FromPlane }, "action_id capability class code", "by message", "", "", "by message"},
		{"usage", func(e event.Event) bool { return e.Usage != nil }, "", "by input_tokens", "", "", "by input_tokens"},
	}
	whole := r.read(operator, event.Query{TaskID: id})
	for _, role := range []string{"user", "viewer", "approver", "developer", "auditor", "admin", "agent"} {
		by := who("ann", role)
		if role == "agent" {
			by = bot
		}
		seen := r.read(by, event.Query{TaskID: id})
		for i, e := range whole {
			if seen[i].Seq != int64(i+1) || seen[i].ID != e.ID || len(seen) != len(whole) {
				t.Fatalf("%s: event %d is %+v", role, i+1, seen[i])
			}
		}
		for _, row := range table {
			steps := []string{row.user, row.viewer, row.approver, row.developer, "proof"}
			steps = map[string][]string{"user": steps[:1], "viewer": steps[:2], "approver": steps[:3], "developer": steps[:4], "auditor": steps, "admin": steps, "agent": {row.user, row.agent}}[role]
			want := slices.Sorted(strings.FieldsSeq(strings.Join(steps, " ")))
			if want == nil {
				want = []string{"withheld"}
			}
			got := slices.DeleteFunc(fields(seen[slices.IndexFunc(whole, row.is)]), func(name string) bool { return name == "duration_ms" })
			if !slices.Equal(got, want) {
				t.Errorf("%s, for the role %s:\n got %v\nwant %v", row.name, role, got, want)
			}
		}
		if !reflect.DeepEqual(r.read(by, event.Query{TaskID: id, View: event.ViewUser}), r.read(who("ann", "user"), event.Query{TaskID: id})) {
			t.Errorf("the role %s, asking for the view user, gets another than an end user's", role)
		}
	}
	if output := whole[slices.IndexFunc(whole, table[2].is)].Progress.Output; output != "key [masked:shop]\n" {
		t.Errorf("a secret that a tool wrote in two pieces is kept as %q", output)
	}
}

func TestNobodyGetsAWiderViewByAsking(t *testing.T) {
	r := newRig(t)
	id := r.task()
	for role, allowed := range map[string]string{
		"user": "user", "viewer": "user viewer", "approver": "user viewer approver", "developer": "user viewer approver developer",
		"auditor": "user viewer approver developer auditor", "agent": "user agent",
	} {
		for view := range strings.FieldsSeq("user viewer approver developer auditor agent") {
			_, err := r.Events.Page(context.Background(), who("ann", role), event.Query{TaskID: id, View: event.View(view)})
			if want := strings.Contains(allowed, view); want != (err == nil) || !want && !errors.Is(err, chain.ErrForbidden) {
				t.Errorf("the role %s, asking for the view %s: %v", role, view, err)
			}
		}
	}
}
