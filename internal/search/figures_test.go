package search

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
)

func answer(after time.Duration) func(*action.Action) {
	return func(a *action.Action) {
		a.Output.Payload = action.NewPayload([]byte(`{}`))
		a.To(action.Succeeded, noon.Add(after))
	}
}

func TestFiguresCountEachCallOnceAsItNowStands(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	hour := Span{Since: noon.Add(-30 * time.Minute), Until: noon.Add(30 * time.Minute)}
	running, waiting := r.add(`{}`), r.add(`{}`, ask("large"))
	if f := must(r.Figures(t.Context(), viewer, hour)); f.Total.Open != 2 || f.Open != 1 || f.Total.Approvals.Requests != 1 {
		t.Errorf("while they are open: %+v", f.Total)
	}
	r.update(running, answer(4*time.Millisecond))
	r.update(waiting, decide("kim", action.ApprovalDenied, 7*time.Millisecond))
	r.add(`{}`, answer(8*time.Millisecond))
	r.add(`{}`, func(a *action.Action) { a.State, a.Decision.Rule = action.Denied, "ceiling" })
	r.add(`{}`, ask("large"))
	r.update(r.add(`{}`, ask("large")), func(a *action.Action) { a.State = action.Expired })
	r.add(`{}`, func(a *action.Action) { a.State, a.CreatedAt = action.Unknown, noon.Add(-time.Millisecond) })
	// None of these counts.
	r.add(`{}`, answer(time.Hour), func(a *action.Action) { a.ParentID, a.Role = running.ID, action.RoleVerify })
	r.add(`{}`, ask("large"), func(a *action.Action) { a.Actor.Tenant = "globex" })
	r.add(`{}`, func(a *action.Action) { a.CreatedAt = noon.Add(-5 * day) })

	load := Load{Requests: 3, Denied: 1, Expired: 1, Wait: Times{1, 7, 7, 7}}
	for span, want := range map[Span]struct{ step, steps int }{
		hour: {300, 12}, {Tenant: "globex", Until: noon.Add(time.Minute)}: {3600, 25}, {Since: noon.Add(-4 * day), Until: noon.Add(day)}: {86400, 6},
	} {
		f := must(r.Figures(t.Context(), viewer, span))
		var calls int64
		for _, step := range f.Series {
			calls += step.Calls
		}
		got := []any{int(f.StepSeconds), len(f.Series), calls, f.Open, f.Total, f.Denials, f.Latencies, f.Rules}
		if want := []any{
			want.step, want.steps, int64(7), int64(1), Step{At: f.Since, Calls: 7, Succeeded: 2, Denied: 2, Unknown: 1, Withdrawn: 1, Open: 1, Approvals: load},
			[]Denials{{"ceiling", 1, 0}, {"large", 1, 1}}, []Latency{{"shop.refund", Times{2, 4, 8, 8}}}, []Rule{{"large", []string{"shop.refund"}, load, false}},
		}; !reflect.DeepEqual(got, want) {
			t.Errorf("%+v:\n got %+v\nwant %+v", span, got, want)
		}
	}
	if f := must(r.Figures(t.Context(), operator, hour)); f.Total.Calls != 8 || f.Open != 2 || f.Series[5].Unknown != 1 || f.Series[6].Calls != 7 {
		t.Errorf("of all tenants: %+v", f)
	}
	for _, span := range []Span{{Since: noon, Until: noon}, {Since: noon.Add(-MaxSpan - day), Until: noon}} {
		if _, err := r.Figures(t.Context(), viewer, span); !errors.Is(err, chain.ErrInvalid) {
			t.Errorf("%+v: got %v", span, err)
		}
	}
}

func TestOnlyARuleThatIsAlwaysApprovedAtOnceIsRoutine(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	quickly := decide("kim", action.ApprovalApproved, 3*time.Second)
	for range RoutineApprovals {
		for _, rule := range []string{"stamped", "once denied", "once edited", "actionplane/plan"} {
			r.add(`{}`, ask(rule), quickly)
		}
		r.add(`{}`, ask("pondered"), decide("kim", action.ApprovalApproved, 2*RoutineWait))
	}
	r.add(`{}`, ask("seldom"), quickly)
	r.add(`{}`, ask("once denied"), decide("lee", action.ApprovalDenied, time.Second))
	r.update(r.update(r.add(`{}`, ask("once edited")), edit(`{"a":1}`)), quickly)
	rules := must(r.Figures(t.Context(), viewer, Span{Until: noon.Add(time.Hour)})).Rules
	for _, rule := range rules {
		if rule.Routine != (rule.Rule == "stamped") || len(rules) != 6 {
			t.Errorf("of %d rules: %+v", len(rules), rule)
		}
	}
}

func TestAPercentileIsWithinFivePercent(t *testing.T) {
	for ms := int64(0); ms < 1e9; ms += 1 + ms/50 {
		got := histogram{bucketOf(time.Duration(ms) * time.Millisecond): 1}.times().P50
		if math.Abs(float64(got-ms)) > 0.05*float64(ms)+0.5 {
			t.Errorf("%d ms is given as %d", ms, got)
		}
	}
	if got := (histogram{1: 50, 2: 45, 3: 4, 4: 1}).times(); got != (Times{100, 1, 2, 3}) {
		t.Errorf("got %+v", got)
	}
}
