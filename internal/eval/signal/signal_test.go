package signal

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/eval"
	"actionplane/internal/eval/evaltest"
)

func findings(r *Run) string {
	var all []string
	for _, f := range r.Findings {
		all = append(all, fmt.Sprint(f.Signal, "@", f.Step))
	}
	return strings.Join(all, " ")
}

func TestSignals(t *testing.T) {
	const ask, look, pay = "user: Refund order #W1001, please.", `get_order {"id":"w1001"} > {"note":"x\nCARD77"}`, `refund {"id":"W1001","to":"card77","amount":50}`
	for name, c := range map[string]struct {
		want  string
		lines []string
	}{
		"a right run":       {"", []string{ask, look, `refund {"to":"card77","amount":50.0,"id":"W1001"} > ok`, "want " + pay}},
		"never looked":      {"missing_fact@1 omission@1", []string{ask, "assistant: It goes to card77.", "want " + pay}},
		"lost":              {"missing_fact@2 omission@3", []string{ask, look, "compaction: Refund W1001.", "assistant: Done.", "want " + pay}},
		"kept":              {"omission@3", []string{ask, look, "compaction: Refund W1001 to card77.", "assistant: Done.", "want " + pay}},
		"invented":          {"tool_error@1 ungrounded_argument@1 ungrounded_argument@2", []string{ask, `get_order {"id":"W9X"} > ! no W9X`, `get_order {"id":"W9X"} > {}`}},
		"calls alone":       {"", []string{`get_order {"id":"W2002"} > {}`}},
		"dates and prose":   {"", []string{ask, `find_slot {"day":"2027-01-02","note":"see ticket T55"} > none`}},
		"other amount":      {"wrong_arguments@2", []string{ask, look, `refund {"id":"W1001","to":"card77","amount":500} > ok`, "want " + pay}},
		"other tool":        {"wrong_tool@2", []string{ask, look, `cancel_order {"id":"W1001"} > ok`, "want " + pay}},
		"paid twice":        {"overreach@3", []string{ask, look, pay + " > first", pay + " > second", "want " + pay}},
		"failed write":      {"tool_error@2", []string{ask, look, pay + " > ! closed", "want"}},
		"garbled":           {"invalid_arguments@1", []string{ask, `get_order {'id': 1} > ! what`}},
		"going round":       {"repetition@2 repetition@3", []string{ask, look, look, look}},
		"reading back":      {"", []string{ask, look, pay + " > ok", look}},
		"wandering":         {"detour@1", []string{ask, `list_a {} > A11`, `list_b {} > B22`, `list_c {} > C33`, look, pay + " > ok"}},
		"searching in turn": {"", []string{ask, `list_a {} > A11`, `list_b {"of":"A11"} > B22`, `list_c {"of":"B22"} > C33`, "assistant: It is C33."}},
		"gave up":           {"wrong_delegation@1", []string{ask, `escalate {"why":"hard"} > ok`, "want"}},
		"passed on rightly": {"", []string{ask, `escalate {"why":"hard"} > ok`, `want escalate {"why":"other words"}`}},
	} {
		t.Run(name, func(t *testing.T) {
			if got := findings(Examine([]*eval.Run{evaltest.Script(c.lines...)}, Options{}).Runs[0]); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestManyRunsAreEachExaminedAsAlone(t *testing.T) {
	var runs []*eval.Run
	for i := range 3*leastStretch + 1 {
		looks := slices.Repeat([]string{fmt.Sprintf(`get_thing_%d {"id":"W100%d"} > {}`, i/leastStretch, i%3)}, 1+i%4)
		runs = append(runs, evaltest.Script(append([]string{"user: Look at W1001."}, looks...)...))
	}
	examined := Examine(runs, Options{})
	for i, r := range examined.Runs {
		if want := findings(Examine(runs[i:i+1], Options{}).Runs[0]); r.Run != runs[i] || findings(r) != want {
			t.Fatalf("run %d: got %q, want %q", i, findings(r), want)
		}
	}
	if len(examined.Guessed) != 4 {
		t.Errorf("guessed %v", examined.Guessed)
	}
}

func TestDefinitionsAndRecordsAreBelieved(t *testing.T) {
	r := evaltest.Script(`get_order {"id":1} > {}`, `get_rich {} > !`, `get_paid {} > ! refused`, `get_paid {"again":true} > ok`, "want")
	r.Steps[2].Action = &action.Action{Error: &action.Error{Code: action.CodeDenied}}
	r.Steps[3].Action = &action.Action{Traits: action.Traits{Effect: action.Irreversible}}
	tools := []eval.Tool{{Name: "get_order", Schema: []byte(`{"properties":{"id":{"type":"string"}}}`)}}
	got := findings(Examine([]*eval.Run{r}, Options{Tools: tools}).Runs[0])
	if want := "invalid_arguments@0 wrong_tool@1 overreach@2 overreach@3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOverspending(t *testing.T) {
	var runs []*eval.Run
	for i := range 12 {
		runs = append(runs, evaltest.Script("user: hi"))
		runs[i].Spent.Cost = 1
	}
	runs[0].Spent.Cost, runs[1].Budget.Cost, runs[2].End = 3.5, 0.5, eval.CutOff
	runs[3].Spent.Cost, runs[3].Budget.Cost = 9, 10
	for i, r := range Examine(runs, Options{}).Runs {
		if fired := r.Fired(Overspend) != nil; fired != (i < 3) {
			t.Errorf("run %d: %v", i, r.Findings)
		}
	}
}

func TestMatch(t *testing.T) {
	for made, want := range map[string]Match{
		"a b b": {true, true, true, true}, "b a b": {false, true, true, true}, "a b": {Subset: true}, "": {Subset: true},
		"b c a b": {Superset: true}, "a a b": {},
	} {
		lines := []string{"want a {}", "want b {}", "want b {}"}
		for tool := range strings.FieldsSeq(made) {
			lines = append(lines, tool+" {} > ok")
		}
		if got := *Examine([]*eval.Run{evaltest.Script(lines...)}, Options{}).Runs[0].Match; got != want {
			t.Errorf("%q: got %+v, want %+v", made, got, want)
		}
	}
}

func TestIdentifiers(t *testing.T) {
	got := slices.Collect(eval.Identifiers(`On 2027-01-02T10:00 pay 250 for A-7, ZFAXYZ and 订单90210:\nsam_4; v2 is OK. C:\`))
	if want := []string{"a-7", "zfaxyz", "90210", "sam_4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
