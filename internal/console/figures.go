package console

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"actionplane/internal/search"
)

// period is a span that the charts can have.
type period struct {
	Name   string
	Length time.Duration
}

var periods = [...]period{{"1 hour", time.Hour}, {"24 hours", 24 * time.Hour}, {"7 days", 7 * 24 * time.Hour}, {"30 days", 30 * 24 * time.Hour}}

// maxRanked is how many rules or tools a ranking shows.
const maxRanked = 10

type chartsView struct {
	search.Figures
	Periods []period
	Period  string
	Charts  []chart
	// Denied and Slow rank rules and tools.
	Denied, Slow []rank
}

// rank is a line of a ranking. Its bars are in hundredths of the longest.
type rank struct {
	Name, Words string
	Bar, Pale   float64
}

func (c *Console) charts(v *visit) error {
	chosen := periods[1]
	for _, one := range periods {
		if one.Name == v.r.URL.Query().Get("last") {
			chosen = one
		}
	}
	f, err := c.search.Figures(v.r.Context(), v.by, search.Span{Since: time.Now().Add(-chosen.Length)})
	if err != nil {
		return err
	}
	return v.show(http.StatusOK, "charts", "Charts", chartsView{f, periods[:], chosen.Name, chartsOf(f), denialsOf(f), latenciesOf(f)})
}

func millis(ms int64) string { return span(time.Duration(ms) * time.Millisecond) }

func chartsOf(f search.Figures) []chart {
	total, load := f.Total, f.Total.Approvals
	share := func(n int64) string {
		return humanize.FtoaWithDigits(100*float64(n)/float64(max(total.Calls, 1)), 1) + "%"
	}
	waits := chart{Title: "Time to decide", Figure: "None yet", Series: []series{{"Median", "main"}, {"95th percentile", "pale"}}}
	if load.Wait.Count > 0 {
		waits.Figure, waits.Note = millis(load.Wait.P50), "median; 95% within "+millis(load.Wait.P95)
	}
	return []chart{
		chart{
			Title: "Calls", Figure: humanize.Comma(total.Calls), Note: share(total.Succeeded) + " succeeded",
			Series: []series{{"Succeeded", "main"}, {"Failed or unknown", "warn"}, {"Denied", "bad"}, {"Other", "grey"}},
		}.plot(f.Series, true, humanize.Comma, func(s search.Step) []int64 {
			return []int64{s.Succeeded, s.Failed + s.Unknown, s.Denied, s.Open + s.Withdrawn}
		}),
		chart{
			Title: "Denials", Figure: humanize.Comma(total.Denied), Note: share(total.Denied) + " of calls",
			Series: []series{{"By a rule", "bad"}, {"By a person", "warn"}},
		}.plot(f.Series, true, humanize.Comma, func(s search.Step) []int64 { return []int64{s.Denied - s.Approvals.Denied, s.Approvals.Denied} }),
		chart{
			Title: "Requests for approval", Figure: humanize.Comma(load.Requests), Note: fmt.Sprint(f.Open, " waiting now"),
			Series: []series{{"Approved", "good"}, {"Edited", "main"}, {"Denied", "bad"}, {"Undecided", "grey"}},
		}.plot(f.Series, true, humanize.Comma, func(s search.Step) []int64 {
			l := s.Approvals
			return []int64{l.Approved, l.Edited, l.Denied, l.Requests - l.Approved - l.Edited - l.Denied}
		}),
		waits.plot(f.Series, false, millis, func(s search.Step) []int64 { return []int64{s.Approvals.Wait.P50, s.Approvals.Wait.P95} }),
	}
}

func denialsOf(f search.Figures) (ranks []rank) {
	for _, d := range f.Denials[:min(len(f.Denials), maxRanked)] {
		words := humanize.Comma(d.Count)
		if d.ByPeople > 0 {
			words += " (" + humanize.Comma(d.ByPeople) + " by a person)"
		}
		ranks = append(ranks, rank{Name: d.Rule, Words: words, Bar: 100 * float64(d.Count) / float64(f.Denials[0].Count)})
	}
	return ranks
}

func latenciesOf(f search.Figures) (ranks []rank) {
	tools, longest := f.Latencies[:min(len(f.Latencies), maxRanked)], int64(0)
	for _, l := range tools {
		longest = max(longest, l.P95)
	}
	part := func(ms int64) float64 { return max(100*float64(ms)/float64(cmp.Or(longest, 1)), 0.5) }
	for _, l := range tools {
		ranks = append(ranks, rank{l.Capability, millis(l.P50) + " · " + millis(l.P95), part(l.P50), part(l.P95)})
	}
	return ranks
}
