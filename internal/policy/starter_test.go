package policy_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"actionplane/internal/action"
	"actionplane/internal/policy"
)

func TestStarterTextIsTheStarter(t *testing.T) {
	var written []struct {
		ID, Match, When, Decision, Reason string
		Paths, Commands                   []string
		Except                            []string `yaml:"except_commands"`
		Waive                             []action.Floor
	}
	if err := yaml.UnmarshalWithOptions([]byte(policy.StarterText("git")), &written, yaml.Strict()); err != nil {
		t.Fatal(err)
	}
	want := policy.Starter("git")
	if len(written) != len(want) {
		t.Fatalf("got %d rules, want %d", len(written), len(want))
	}
	for i, w := range written {
		got := newRule(w.ID, w.Match, w.When, action.Outcome(strings.ToUpper(w.Decision)))
		got.Reason, got.Paths, got.Commands, got.ExceptCommands, got.Waive = w.Reason, w.Paths, w.Commands, w.Except, w.Waive
		if !reflect.DeepEqual(got, want[i]) || w.Match != "git.*" || !strings.HasPrefix(w.ID, "starter/git/") {
			t.Errorf("got %+v\nwant %+v", got, want[i])
		}
	}
}
