package search

import (
	"maps"
	"math"
	"slices"
	"time"

	"actionplane/internal/action"
)

// steps are the lengths of time for which counts are kept, each with the longest span that it serves.
var steps = [...]struct{ length, span time.Duration }{{5 * time.Minute, 6 * time.Hour}, {time.Hour, 3 * day}, {day, MaxSpan}}

const day = 24 * time.Hour

// A measure is what a tally counts.
type measure int

const (
	calls     measure = iota // by state
	denials                  // by rule; the bucket is 1 if a person denied it
	latencies                // by capability and bucket of time
	requests                 // by rule and capability; the bucket is a verdict
	waits                    // by rule and bucket of time
)

// What became of a request for approval.
const (
	undecided = iota
	approved
	edited
	denied
	expired
)

// A tally is one count. at is the start of its step, in Unix seconds.
type tally struct {
	tenant           string
	measure          measure
	at               int64
	name, capability string
	bucket           int
}

// count adds what a record counts for, or with -1 takes it back. All of it counts at the
// time when the action was made.
func (p *pending) count(a *action.Action, n int64) {
	if a.Role.Looks() {
		return
	}
	add := func(m measure, name, capability string, bucket int) {
		p.tallies[tally{a.Actor.Tenant, m, a.CreatedAt.Truncate(steps[0].length).Unix(), name, capability, bucket}] += n
	}
	add(calls, string(a.State), "", 0)
	switch {
	case a.DeniedByPerson():
		add(denials, a.Decision.Rule, "", 1)
	case a.State == action.Denied:
		add(denials, a.Decision.Rule, "", 0)
	// How long it took to settle a lost answer says nothing of the tool.
	case a.State.Final() && !a.StartedAt.IsZero() && a.Answered() && a.Settlement == nil:
		add(latencies, "", a.Capability, bucketOf(a.FinishedAt.Sub(a.StartedAt)))
	}
	if a.Approval == nil {
		return
	}
	add(requests, a.Decision.Rule, a.Capability, verdictOf(a))
	if a.Approval.Decided != nil {
		add(waits, a.Decision.Rule, "", bucketOf(a.Approval.Decided.At.Sub(a.Approval.RequestedAt)))
	}
}

func verdictOf(a *action.Action) int {
	switch {
	case a.DeniedByPerson():
		return denied
	case a.Approval.Decided != nil && a.Submitted != nil:
		return edited
	case a.Approval.Decided != nil:
		return approved
	case a.State == action.Expired:
		return expired
	default:
		return undecided
	}
}

func (p *pending) writeTallies() error {
	for _, step := range steps {
		sums := map[tally]int64{}
		for t, n := range p.tallies {
			t.at = time.Unix(t.at, 0).Truncate(step.length).Unix()
			sums[t] += n
		}
		for t, n := range sums {
			if n == 0 {
				continue
			}
			if err := p.exec("INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n",
				int64(step.length.Seconds()), t.tenant, t.measure, t.at, t.name, t.capability, t.bucket, n); err != nil {
				return err
			}
		}
	}
	return nil
}

// Times fall into buckets: one for each millisecond up to exact, and then each a
// tenth wider than the last, which puts a percentile within 5%.
const (
	exact  = 10
	growth = 1.1
)

func bucketOf(d time.Duration) int {
	if d.Milliseconds() <= exact {
		return int(max(d.Milliseconds(), 0))
	}
	return exact + int(math.Round(math.Log(float64(d.Milliseconds())/exact)/math.Log(growth)))
}

// histogram counts by bucket.
type histogram map[int]int64

func (h histogram) times() (t Times) {
	for _, n := range h {
		t.Count += n
	}
	var before int64
	for _, bucket := range slices.Sorted(maps.Keys(h)) {
		ms := int64(bucket)
		if bucket > exact {
			ms = int64(math.Round(exact * math.Pow(growth, float64(bucket-exact))))
		}
		for percent, at := range map[int64]*int64{50: &t.P50, 95: &t.P95, 99: &t.P99} {
			if 100*before < percent*t.Count {
				*at = ms
			}
		}
		before += h[bucket]
	}
	return t
}
