package search

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
)

// Span chooses the actions that figures are of, by when they were made.
type Span struct {
	// Tenant counts only for an actor who sees them all.
	Tenant string
	// Until is now if it is zero, and Since a day before that.
	Since, Until time.Time
}

// MaxSpan is the longest span.
const MaxSpan = 400 * day

// Figures are of the calls made in a span. The plane's own reads are not calls.
type Figures struct {
	// Since and Until are the span, widened to whole steps. A day is one of UTC.
	Since       time.Time `json:"since"`
	Until       time.Time `json:"until"`
	StepSeconds int64     `json:"step_seconds"`
	// Total is of the whole span. Series has every step, oldest first.
	Total  Step   `json:"total"`
	Series []Step `json:"series"`
	// The lists have the most frequent first.
	Denials   []Denials `json:"denials"`
	Latencies []Latency `json:"latencies"`
	Rules     []Rule    `json:"rules" doc:"The rules that asked for approval."`
	// Open is how many requests wait for a person now, whenever they were made.
	Open int64 `json:"open"`
}

// Step has the calls of one length of time, by what has become of them.
type Step struct {
	At        time.Time `json:"at"`
	Calls     int64     `json:"calls"`
	Succeeded int64     `json:"succeeded"`
	Failed    int64     `json:"failed"`
	Denied    int64     `json:"denied"`
	Unknown   int64     `json:"unknown"`
	Withdrawn int64     `json:"withdrawn" doc:"Expired or cancelled."`
	Open      int64     `json:"open" doc:"Running, or waiting for anything."`
	Approvals Load      `json:"approvals"`
}

// Load counts the calls that asked for approval. Those that are in none of the other
// counts still wait, or were cancelled.
type Load struct {
	Requests int64 `json:"requests"`
	Approved int64 `json:"approved" doc:"As they were submitted."`
	Edited   int64 `json:"edited" doc:"Approved with other arguments."`
	Denied   int64 `json:"denied"`
	Expired  int64 `json:"expired"`
	Wait     Times `json:"wait" doc:"From a request to its decision."`
}

// Times are percentiles in milliseconds, within 5%.
type Times struct {
	Count int64 `json:"count"`
	P50   int64 `json:"p50_ms"`
	P95   int64 `json:"p95_ms"`
	P99   int64 `json:"p99_ms"`
}

// Denials are those of one rule. Rule is "" for what was denied before any rule was tried.
type Denials struct {
	Rule     string `json:"rule"`
	Count    int64  `json:"count"`
	ByPeople int64  `json:"by_people" doc:"How many of them the rule asked about, and a person denied."`
}

// Latency is from sending a call that was answered to its outcome, verification included.
type Latency struct {
	Capability string `json:"capability"`
	Times
}

// Rule is the load that one rule puts on people.
type Rule struct {
	Rule         string   `json:"rule"`
	Capabilities []string `json:"capabilities"`
	Load
	Routine bool `json:"routine" doc:"People always approve it at once: an allow rule or a grant may do."`
}

// A rule is routine if it has so many approvals, none denied or edited, and so short a median wait.
const (
	RoutineApprovals = 10
	RoutineWait      = 30 * time.Second
)

// Figures returns those of a person's tenant.
func (x *Index) Figures(ctx context.Context, by action.Actor, span Span) (f Figures, err error) {
	if err := x.chain.MayCount(by); err != nil {
		return f, err
	}
	until := cmp.Or(span.Until, action.Now())
	since, tenant := cmp.Or(span.Since, until.Add(-day)), chain.TenantOf(by, span.Tenant)
	if !since.Before(until) || until.Sub(since) > MaxSpan+time.Minute {
		return f, invalidError(fmt.Sprintf("a span must start before it ends, and last at most %d days", MaxSpan/day))
	}
	// A client's "six hours ago" is a little more by the time that it arrives.
	step := steps[len(steps)-1].length
	for _, one := range slices.Backward(steps[:]) {
		if until.Sub(since) <= one.span+time.Minute {
			step = one.length
		}
	}
	err = x.read(ctx, func(r *reader) error {
		f = Figures{Since: since.UTC().Truncate(step), Until: until.UTC().Add(step - 1).Truncate(step), StepSeconds: int64(step.Seconds())}
		return r.fill(&f, tenant)
	})
	if err == nil {
		f.Open, err = x.chain.Store.Waiting(tenant)
	}
	return f, err
}

// Denials and latencies are not given by step, so SQLite adds those up.
const (
	selectTallies = `SELECT measure, iif(measure IN (1, 2), ?2, at) AS start, name, capability, bucket, sum(n) FROM tallies
		WHERE step = ?1 AND measure IN (0, 1, 2, 3, 4) AND at >= ?2 AND at < ?3 AND n > 0 AND tenant `
	groupTallies = " GROUP BY measure, start, name, capability, bucket"
	ofTenant     = selectTallies + "= ?4" + groupTallies
	ofAll        = selectTallies + "IN (SELECT tenant FROM capabilities WHERE ?4 = '')" + groupTallies
)

func (r *reader) fill(f *Figures, tenant string) error {
	f.Total.At = f.Since
	for at := f.Since; at.Before(f.Until); at = at.Add(time.Duration(f.StepSeconds) * time.Second) {
		f.Series = append(f.Series, Step{At: at})
	}
	query := ofTenant
	if tenant == "" {
		query = ofAll
	}
	byRule, byTool, rules, spreads := map[string]*Denials{}, map[string]*Latency{}, map[string]*Rule{}, map[*Times]histogram{}
	var t tally
	var n int64
	spread := func(all ...*Times) {
		for _, times := range all {
			if spreads[times] == nil {
				spreads[times] = histogram{}
			}
			spreads[times][t.bucket] += n
		}
	}
	err := r.each(query, []any{f.StepSeconds, f.Since.Unix(), f.Until.Unix(), tenant}, []any{&t.measure, &t.at, &t.name, &t.capability, &t.bucket, &n}, func() {
		step := &f.Series[(t.at-f.Since.Unix())/f.StepSeconds]
		switch t.measure {
		case calls:
			step.add(action.State(t.name), n)
			f.Total.add(action.State(t.name), n)
		case denials:
			one := entry(byRule, t.name, Denials{Rule: t.name})
			one.Count, one.ByPeople = one.Count+n, one.ByPeople+n*int64(t.bucket)
		case latencies:
			spread(&entry(byTool, t.capability, Latency{Capability: t.capability}).Times)
		case requests:
			rule := entry(rules, t.name, Rule{Rule: t.name})
			rule.Capabilities = append(rule.Capabilities, t.capability)
			for _, load := range []*Load{&rule.Load, &step.Approvals, &f.Total.Approvals} {
				load.add(t.bucket, n)
			}
		case waits:
			spread(&entry(rules, t.name, Rule{Rule: t.name}).Wait, &step.Approvals.Wait, &f.Total.Approvals.Wait)
		}
	})
	for times, h := range spreads {
		*times = h.times()
	}
	for _, rule := range rules {
		slices.Sort(rule.Capabilities)
		rule.Capabilities = slices.Compact(rule.Capabilities)
		// No rule or grant can stand in for the plane's own questions.
		rule.Routine = rule.Approved >= RoutineApprovals && rule.Edited+rule.Denied == 0 && rule.Wait.P50 <= RoutineWait.Milliseconds() && !strings.HasPrefix(rule.Rule, "actionplane/")
	}
	f.Denials = ranked(byRule, func(d *Denials) int64 { return d.Count })
	f.Latencies = ranked(byTool, func(l *Latency) int64 { return l.Count })
	f.Rules = ranked(rules, func(r *Rule) int64 { return r.Requests })
	return err
}

func (s *Step) add(state action.State, n int64) {
	s.Calls += n
	*cmp.Or(map[action.State]*int64{
		action.Succeeded: &s.Succeeded, action.Failed: &s.Failed, action.Denied: &s.Denied, action.Unknown: &s.Unknown,
		action.Expired: &s.Withdrawn, action.Cancelled: &s.Withdrawn,
	}[state], &s.Open) += n
}

func (l *Load) add(verdict int, n int64) {
	l.Requests += n
	if count := map[int]*int64{approved: &l.Approved, edited: &l.Edited, denied: &l.Denied, expired: &l.Expired}[verdict]; count != nil {
		*count += n
	}
}

func entry[T any](all map[string]*T, name string, first T) *T {
	if all[name] == nil {
		all[name] = &first
	}
	return all[name]
}

func ranked[T any](all map[string]*T, count func(*T) int64) []T {
	names := slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(cmp.Compare(count(all[b]), count(all[a])), cmp.Compare(a, b)) })
	list := make([]T, len(names))
	for i, name := range names {
		list[i] = *all[name]
	}
	return list
}
