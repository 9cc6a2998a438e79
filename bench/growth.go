package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

func init() {
	writes := scenario{"write", 32, 8000, small}
	plain := through(mcpCaller)
	plain.name = "no index"
	add(
		benchmark{growth, "Write among 1,000 tools", atMost(1.3), beside(writes, catalogue("1,000 tools", 1000, 0, onAll), catalogue("10 tools", 10, 0, onAll), cpuRow)},
		benchmark{growth, "Write under 1,000 rules, one for each tool", atMost(1.3), beside(writes, catalogue("1,000 rules", 1000, 1000, onOne), catalogue("10 rules", 1000, 10, onOne), cpuRow)},
		benchmark{growth, "Write under 1,000 rules, all with a condition on its tool", atMost(1.3),
			beside(writes, catalogue("1,000 rules", 10, 1000, onAll), catalogue("10 rules", 10, 10, onAll), cpuRow)},
		// No index can tell whether a pattern fits.
		benchmark{group: growth, name: "Write under 1,000 rules, all with a regular expression on its tool", target: atMost(1.3),
			round: beside(scenario{"write", 32, 3200, small}, catalogue("1,000 rules", 10, 1000, matchingAll), catalogue("10 rules", 10, 10, matchingAll), cpuRow)},
		benchmark{growth, "Write in a task of 10,000 actions", atMost(1.3), longTaskRound(10_000, 500, "")},
		benchmark{growth, "The same task under succeeded()", atMost(1.3), longTaskRound(10_000, 500, `succeeded("shop.verified", args.order_id)`)},
		// Past 2,000 actions every value counts as untrusted, so this is about the longest search.
		benchmark{growth, "A task of 1,700 actions under untrusted()", atMost(1.3), longTaskRound(1700, 250, "untrusted(args.order_id)")},
		benchmark{growth, "Write with a million actions on record", atMost(1.3), largeStoreRound},
		benchmark{group: growth, name: "Write while the search and event indexes follow the log", round: beside(writes, followed, plain, cpuRow)},
	)
}

// These give the tools that the nth rule matches, and its condition.
func onOne(n int) (match, when string) { return fmt.Sprint("shop.tool_", n), comparing(n) }
func onAll(n int) (match, when string) { return "shop.*", comparing(n) }

func matchingAll(n int) (match, when string) {
	return "shop.*", fmt.Sprintf(`args.order_id.matches("^held-%d(-|$)")`, n)
}

func comparing(n int) string {
	return fmt.Sprintf(`args.amount > %d || args.order_id == "held-%d"`, 100+n, n)
}

// catalogue is a plane with so many tools, all of which are called. Beside the rule that allows them it has so many that never hold.
func catalogue(name string, tools, rules int, rule func(n int) (match, when string)) side {
	start := func(r *rig) (*gateway, error) {
		echo, err := r.peer("echo", fmt.Sprint(tools))
		if err != nil {
			return nil, err
		}
		var config strings.Builder
		fmt.Fprintf(&config, "version: 1\nproviders: {shop: {mcp: {url: %q}}}\npolicy:\n rules:\n", echo.base)
		fmt.Fprintln(&config, ` - {id: small, match: "shop.*", when: args.amount > 0 && args.amount <= 50, decision: allow, waive: [irreversible]}`)
		for n := range rules {
			match, when := rule(n)
			fmt.Fprintf(&config, " - {id: rule-%d, match: %q, when: %q, decision: ask}\n", n, match, when)
		}
		return r.serve(config.String())
	}
	return side{name: name, start: start, connect: rewriting(func(_, arguments string) (string, string) { return fmt.Sprint("tool_", rand.N(tools)), arguments })}
}

// longTaskRound gives two planes the same past: in one task that goes on, or in tasks of 100 actions.
// Under a condition, each write looks into its task's history.
func longTaskRound(actions, calls int, condition string) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		config, err := r.shop()
		if err != nil {
			return nil, err
		}
		past := scenario{"write", 10, r.scaled(actions), small}
		work := fmt.Sprintf("Write in a task of %s actions", count(past.calls))
		if function, _, ok := strings.Cut(condition, "("); ok {
			config += fmt.Sprintf("    - {id: history, match: shop.write, when: %q, decision: deny}\n", condition)
			work += ", under a rule with `" + function + "()`"
		}
		withPast := func(name string, connect func(*gateway) (caller, error)) side {
			return side{name: name, connect: connect, start: func(r *rig) (*gateway, error) {
				g, err := r.serve(config)
				if err != nil {
					return nil, err
				}
				return g, (&side{gateway: g, connect: connect}).load(past, past.calls/past.clients)
			}}
		}
		// With no task named, a credential's calls share one.
		samples, err := r.measure(scenario{"write", 1, calls, small}, withPast("one task", restCaller), withPast("tasks of 100", shortTasksCaller))
		if err != nil {
			return nil, err
		}
		return []row{cpuRow(samples[0], samples[1]).named(work)}, nil
	}
}

// shortTasksCaller starts a new task for every 100 calls.
func shortTasksCaller(g *gateway) (caller, error) {
	header, calls := g.header(), 0
	send := restCallerWith(g, header)
	return func(tool, arguments string) ([]byte, error) {
		if calls++; calls%100 == 1 {
			task, err := g.newTask()
			if header.Set("Actionplane-Task", task); err != nil {
				return nil, err
			}
		}
		return send(tool, arguments)
	}, nil
}

// largeStoreRound is on SQLite, which is what a stock is.
func largeStoreRound(r *rig) ([]row, error) {
	config, shopErr := r.shop()
	data, err := once(r, "large store", func() (string, error) { return r.copyOfStock(r.largeStore()) })
	if err = errors.Join(shopErr, err); err != nil {
		return nil, err
	}
	large := side{name: "actionplane", connect: mcpCaller, start: func(r *rig) (*gateway, error) { return r.serveOn(data, config) }}
	empty := side{name: "an empty store", connect: mcpCaller, start: func(r *rig) (*gateway, error) { return r.serveAsIs(config) }}
	samples, err := r.measure(manyWrites, large, empty)
	if err != nil {
		return nil, err
	}
	return []row{cpuRow(samples[0], samples[1]).named("Write with " + count(r.largeStore()) + " actions on record")}, nil
}

// followed is a plane that has been searched, and whose events have been read. It is stopped once both indexes have caught up.
var followed = side{
	name:    "both indexes",
	connect: mcpCaller,
	start: func(r *rig) (*gateway, error) {
		g, err := r.plane()
		if err != nil {
			return nil, err
		}
		task, err := g.newTask()
		if err != nil {
			return nil, err
		}
		_, err = g.get("tasks/" + task + "/events?format=json")
		return g, errors.Join(err, g.indexed())
	},
	end: func(g *gateway) (time.Duration, error) {
		if err := g.indexed(); err != nil {
			return 0, err
		}
		// No request waits for the event index, so the sign that it is done is an idle process.
		for before := time.Duration(0); g.cpu()-before > 20*time.Millisecond; time.Sleep(time.Second) {
			before = g.cpu()
		}
		return g.stop()
	},
}
