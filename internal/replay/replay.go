package replay

import (
	"slices"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/config"
)

// Options say which calls are reported, and what a log leaves out.
type Options struct {
	Filter
	// Each, if set, hears of every call that is reported, changed or not.
	Each func(*Call)
	// Revised, if set, hears of each later revision of an action in a plane's log.
	Revised func(*action.Action)
	// History keeps earlier actions for Call.Facts, although no rule asks for them.
	History bool

	// The rest is for imported runs.
	Names Names
	// Now is the time of each call that has none.
	Now time.Time
	// Actor has what is known of the caller. An empty field is not known.
	Actor action.Actor
	// Reads are what previews and lookups would have found when each run began.
	Reads Reads
	// ReturnsObject has globs for the writes whose result is what their preview would read next.
	ReturnsObject []string
}

// Filter selects the calls to report. The others still count against budgets, and as history.
type Filter struct {
	Since, Until time.Time
	// Capability is an id or a glob.
	Capability, Tenant, Actor, TaskID string
}

func (f *Filter) takes(a *action.Action) bool {
	return (f.Since.IsZero() || !a.CreatedAt.Before(f.Since)) && (f.Until.IsZero() || a.CreatedAt.Before(f.Until)) &&
		(f.Capability == "" || config.Matches(f.Capability, a.Capability)) && (f.Tenant == "" || f.Tenant == a.Actor.Tenant) &&
		(f.Actor == "" || f.Actor == a.Actor.Name) && (f.TaskID == "" || f.TaskID == a.TaskID || f.TaskID == a.RootTaskID)
}

// replay is one pass over a history.
type replay struct {
	*Candidate
	Options
	ledger ledger
	report Report
	// hearing serves each call in turn, since it is large.
	hearing chain.Hearing
}

func (r *replay) emit(c *Call) {
	if !r.takes(c.Action) {
		return
	}
	if r.report.add(c); r.Each != nil {
		r.Each(c)
	}
	c.Facts = nil
}

func (r *replay) skip(a *action.Action) {
	if r.takes(a) {
		r.report.Skipped++
	}
}

// finish refuses a candidate that would not load, with the tools that are known by now.
func (r *replay) finish() (*Report, error) {
	catalog := r.Catalog()
	r.report.PolicyVersion, r.report.Warnings = catalog.Policy.Version(), slices.Concat(catalog.Problems, r.doubts)
	return r.report.finish(), catalog.Problems.Err()
}
