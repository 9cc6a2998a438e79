package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/channel"
	"actionplane/internal/meter"
	"actionplane/internal/registry"
	"actionplane/internal/version"
)

// storeWait keeps a database that does not answer from costing the rest of a scrape.
const storeWait = 3 * time.Second

// scrape collects what one caller may see.
type scrape struct {
	ctx   context.Context
	chain *chain.Chain
	hub   *channel.Hub
	by    action.Actor
	out   chan<- prometheus.Metric
}

// Describe says nothing, which lets the series come and go.
func (*scrape) Describe(chan<- *prometheus.Desc) {}

func (s *scrape) Collect(out chan<- prometheus.Metric) {
	s.out = out
	counts := s.chain.Meter.Read()
	s.tenants(counts)
	answers := s.inbox()
	if s.by.Operator {
		s.plane(counts, answers)
	}
}

// series adds a sample to a family, given the values of its labels.
type series func(value float64, labels ...string)

func (s *scrape) family(kind prometheus.ValueType, name, help string, labels ...string) series {
	desc := prometheus.NewDesc("actionplane_"+name, help, labels, nil)
	return func(value float64, values ...string) {
		if len(labels) == 0 || labels[0] != "tenant" || s.by.Sees(values[0]) {
			s.emit(desc)(prometheus.NewConstMetric(desc, kind, value, values...))
		}
	}
}

func (s *scrape) emit(desc *prometheus.Desc) func(prometheus.Metric, error) {
	return func(metric prometheus.Metric, err error) {
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		s.out <- metric
	}
}

func (s *scrape) counter(name, help string, labels ...string) series {
	return s.family(prometheus.CounterValue, name, help, labels...)
}

func (s *scrape) gauge(name, help string, labels ...string) series {
	return s.family(prometheus.GaugeValue, name, help, labels...)
}

func (s *scrape) histogram(name, help string, labels ...string) func(h *meter.Histogram, labels ...string) {
	desc := prometheus.NewDesc("actionplane_"+name, help, labels, nil)
	return func(h *meter.Histogram, values ...string) {
		buckets, below := map[float64]uint64{}, uint64(0)
		for i, bound := range meter.Bounds {
			below += h.Buckets[i]
			buckets[bound] = below
		}
		s.emit(desc)(prometheus.NewConstHistogram(desc, h.Count, h.Seconds, buckets, values...))
	}
}

func (s *scrape) tenants(counts meter.Counts) {
	actions := s.counter("actions_total", "Actions that have ended, or become UNKNOWN.", "tenant", "capability", "state", "decision")
	for kind, n := range counts.Outcomes {
		actions(float64(n), kind.Tenant, kind.Capability, string(kind.State), string(kind.Decision))
	}
	refusals := s.counter("refusals_total", "Requests turned away for a limit, a shutdown, their credential or their form.", "tenant", "reason")
	for kind, n := range counts.Refusals {
		refusals(float64(n), kind.Tenant, kind.Reason)
	}
	calls, requests := s.gauge("calls_in_flight", "Calls in flight.", "tenant"), s.gauge("open_requests", "Open requests, waits and streams.", "tenant")
	bytes := s.gauge("request_bytes", "The bodies of open requests.", "tenant")
	for _, u := range s.chain.Quota.Usage() {
		calls(float64(u.Calls), u.Tenant)
		requests(float64(u.OpenRequests), u.Tenant)
		bytes(float64(u.RequestBytes), u.Tenant)
	}
}

// inbox reports whether the store answered.
func (s *scrape) inbox() bool {
	ctx, cancel := context.WithTimeout(s.ctx, storeWait)
	defer cancel()
	piles, err := s.chain.Store.Piles(ctx, chain.TenantOf(s.by, ""))
	waiting := s.gauge("approvals_waiting", "Requests that wait for a person.", "tenant")
	oldest := s.gauge("approval_oldest_age_seconds", "The age of the oldest action that waits for a person.", "tenant")
	unknown := s.gauge("actions_unknown", "Actions whose outcome is UNKNOWN.", "tenant")
	for _, b := range piles {
		if b.State == action.Unknown {
			unknown(float64(b.Count), b.Tenant)
		} else {
			waiting(float64(b.Count), b.Tenant)
			oldest(time.Since(action.TimeOf(b.Oldest)).Seconds(), b.Tenant)
		}
	}
	return err == nil
}

// plane adds what concerns every tenant.
func (s *scrape) plane(counts meter.Counts, storeAnswers bool) {
	catalog, stats := s.chain.Registry.Catalog(), s.chain.Store.Stats()
	s.gauge("info", "The release, and the policy in force.", "version", "policy_version")(1, version.String(), catalog.Policy.Version())
	durations := s.histogram("action_duration_seconds", "From an action's arrival, or its start after an approval, to its end.", "capability")
	for capability, h := range counts.Durations {
		durations(h, capability)
	}

	s.gauge("store_up", "Whether the store can be read and written.")(oneIf(storeAnswers && s.chain.Store.Healthy()))
	s.histogram("store_commit_duration_seconds", "The time of each commit, which many writes share.")(&stats.Commits)
	s.counter("store_commit_failures_total", "Commits that failed.")(float64(stats.Failures))
	s.gauge("store_queue", "Writes that wait for the next commit.")(float64(stats.Queued))
	s.gauge("seal_lag_seconds", "The time since the audit log was last sealed to its end.")(time.Since(stats.SealedAt).Seconds())
	s.gauge("unsealed_records", "Records that no checkpoint covers yet.")(float64(max(s.chain.Store.End()-stats.Sealed, 0)))

	up, held := s.gauge("provider_up", "Whether a provider answers.", "provider"), s.gauge("tools_held", "Tools whose definitions have changed.", "provider")
	for _, p := range catalog.Status() {
		up(oneIf(p.Health == registry.Up), p.Name)
		held(float64(len(p.Held)), p.Name)
	}
	if !storeAnswers {
		return
	}
	channels, _ := s.hub.Status() // store_up tells of a store that fails
	waiting, abandoned := s.gauge("outbox_waiting", "Notices that wait to be delivered.", "channel"), s.counter("outbox_abandoned_total", "Notices that were given up.", "channel")
	healthy := s.gauge("channel_up", "Whether a channel's deliveries succeed.", "channel")
	for _, c := range channels {
		waiting(float64(c.Waiting), c.Name)
		abandoned(float64(c.Abandoned), c.Name)
		healthy(oneIf(c.State == channel.Healthy), c.Name)
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
