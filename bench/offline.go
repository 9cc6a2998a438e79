package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

func init() {
	add(
		benchmark{group: offline, name: "`policy replay` and `audit` of a plane's log", round: logRound},
		benchmark{group: offline, name: "`policy replay` and `eval` of the airline's runs", round: airlineRound},
		benchmark{group: offline, name: "`policy replay` and `eval` of many runs", round: chatRound(func(r *rig) shape { return shape{r.scaled(5000), 5, 10} })},
		benchmark{group: offline, name: "`policy replay` and `eval` of long runs", round: chatRound(func(r *rig) shape { return shape{20, r.scaled(1000), 10} })},
		benchmark{group: offline, name: "`policy replay` and `eval` of many tools", round: chatRound(func(r *rig) shape { return shape{r.scaled(5000), 5, r.scaled(1000)} })},
		benchmark{group: offline, name: "`eval gate`", round: gateRound},
		benchmark{group: offline, name: "`trace` of a long task", round: traceRound},
	)
}

// reading is a command that reads the files which are decoded beside it.
type reading struct {
	name string
	invocation
	target target
}

var threeTimes = atMost(3)

// besideDecoding compares whole processes, from start to exit, with bench/decode. A command that has
// a target gets its CPU too, since it may use both cores.
func (r *rig) besideDecoding(of string, files []string, records int, commands ...reading) (rows []row, _ error) {
	decode, err := r.build("bench/decode")
	if err != nil {
		return nil, err
	}
	all, size := []invocation{{program: decode, args: files, want: fmt.Sprintf(`^%d\n$`, records)}}, int64(0)
	for _, c := range commands {
		all = append(all, c.invocation)
	}
	for _, file := range files {
		info, err := os.Stat(file)
		if err != nil {
			return nil, err
		}
		size += info.Size()
	}
	times := 1
	if size < 10e6 { // short processes vary more
		times = r.scaled(5)
	}
	used, err := alternate(times, all...)
	if err != nil {
		return nil, err
	}
	for i, c := range commands {
		ours := used[i+1]
		timed := row{work: fmt.Sprintf("%s, %s (%s)", c.name, of, megabytes(float64(size)/1e6)), measure: "time", ours: took(ours.wall), memory: ours.memory,
			against: "decoding the JSON", theirs: took(used[0].wall), target: c.target}
		if rows = append(rows, timed); c.target == threeTimes {
			rows = append(rows, row{work: timed.work, measure: "CPU", ours: took(ours.cpu), against: timed.against, theirs: took(used[0].cpu)})
		}
	}
	return rows, nil
}

// replaying must find so many calls, and change some. Its data folder is empty, so no tool is pinned.
func (r *rig) replaying(calls, denied int, config string, args ...string) reading {
	in := r.ours(fmt.Sprintf(`Calls under policy \w+: %d\..*\nPrompts: .* Denials: (\d+ to )?%d\b`, calls, denied),
		slices.Concat([]string{"policy", "replay", "--config", config, "--data", filepath.Join(r.dir, "no data")}, args)...)
	in.exit = 1
	return reading{"`policy replay`", in, threeTimes}
}

// evaluating is `eval report` and `eval diagnose`. The latter must also print what matches clusters.
func (r *rig) evaluating(runs, calls, failed int, clusters string, args ...string) []reading {
	return []reading{
		{"`eval report`", r.ours(fmt.Sprintf("^%d runs, %d tool calls: %d passed, %d failed", runs, calls, runs-failed, failed), append([]string{"eval", "report"}, args...)...), threeTimes},
		{"`eval diagnose`", r.ours(fmt.Sprintf("(?s)^%d runs: %d failed, %d passed.*%s", runs, failed, runs-failed, clusters), append([]string{"eval", "diagnose"}, args...)...), threeTimes},
	}
}

// candidate is for the actions of a stock. It denies the refunds that largest matches.
const candidate = `version: 1
providers:
  shop: &server {mcp: {url: "http://127.0.0.1:9000/mcp"}}
  mail: *server
  ws: *server
capabilities:
  "*": {returns: []}
  shop.get_order: {effect: read}
policy:
  ask_for: []
  rules:
    - {id: harmless, match: "*", decision: allow}
    - {id: largest, match: shop.refund, when: args.amount >= 450, decision: deny}
  budgets:
    - {id: daily, match: shop.refund, sum: args.amount, limit: 10000000, window: 24h}
`

var largest = regexp.MustCompile(`"amount":4[5-9]\d\.`)

// logRound exports a small store and a larger one, and reads each export again.
func logRound(r *rig) (rows []row, _ error) {
	config, file := filepath.Join(r.dir, "actionplane.yaml"), filepath.Join(r.dir, "log.jsonl")
	if err := os.WriteFile(config, []byte(candidate), 0o600); err != nil {
		return nil, err
	}
	for i, actions := range []int{smallStore, r.scaled(20) * 2 * smallStore} {
		data, err := r.stock(actions)
		if err != nil {
			return nil, err
		}
		export := r.ours("", "audit", "export", "--config", config, "--data", data, "--out", file)
		if _, err := export.run(); err != nil {
			return nil, err
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		records := bytes.Count(text, []byte("\n")) - 1
		commands := []reading{r.replaying(actions, len(largest.FindAllIndex(text, -1)), config, file)}
		if verified := fmt.Sprintf(`\b%d records`, records); i > 0 {
			commands = append(commands,
				reading{name: "`audit export`", invocation: export},
				reading{name: "`audit verify` of the export", invocation: r.ours(verified, "audit", "verify", file)},
				reading{name: "`audit verify` of the store", invocation: r.ours(verified, "audit", "verify", "--config", config, "--data", data)})
		}
		more, err := r.besideDecoding(fmt.Sprintf("a log of %s actions", count(actions)), []string{file}, records+1, commands...)
		if rows = append(rows, more...); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// airlineRound has real runs under the 16 rules of examples/airline, which use lookups and the task's history.
func airlineRound(r *rig) ([]row, error) {
	shared := filepath.Join(r.module, "..", "shared", "data")
	zipped, err := os.Open(filepath.Join(shared, "runs", "v1-airline-gpt-4o-4trials.json.gz"))
	if err != nil {
		r.note("tau-bench's airline runs were not measured: they are third-party data, read from ../shared/data.")
		return nil, nil
	}
	defer zipped.Close()
	file, tools := filepath.Join(r.dir, "runs.json"), filepath.Join(shared, "airline", "tools-v1.json")
	if err := unzip(file, zipped); err != nil {
		return nil, err
	}
	replay := r.replaying(1164, 43, filepath.Join(r.module, "examples", "airline", "actionplane.yaml"),
		file, "--tools", tools, "--now", "2024-05-15T15:00:00-05:00", "--returns-object", "airline.update_*")
	return r.besideDecoding("tau-bench's 200 airline runs", []string{file}, 200, append([]reading{replay}, r.evaluating(200, 1164, 116, "", file, "--tools", tools)...)...)
}

// unzip takes that work out of both sides, where it would flatter the ratio.
func unzip(file string, zipped io.Reader) error {
	plain, err := gzip.NewReader(zipped)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(plain)
	return errors.Join(err, os.WriteFile(file, text, 0o600))
}

func chatRound(size func(*rig) shape) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		l, err := r.chatLog(size(r))
		if err != nil {
			return nil, err
		}
		loops := fmt.Sprintf("no_progress, %d of the failures", l.loops)
		commands := append([]reading{r.replaying(l.calls, l.denied, l.config, l.file, "--tools", l.tools)}, r.evaluating(l.runs, l.calls, l.failed, loops, l.file, "--tools", l.tools)...)
		of := fmt.Sprintf("%s runs of %s calls, with %s tools and %s rules", count(l.runs), count(2*l.orders), count(2*l.kinds+1), count(l.kinds+1))
		return r.besideDecoding(of, []string{l.file}, l.runs, commands...)
	}
}

// gateRound holds a version against itself, which enough tasks release.
func gateRound(r *rig) ([]row, error) {
	l, err := r.chatLog(shape{max(r.scaled(5000), 400), 5, 10})
	if err != nil {
		return nil, err
	}
	gate := r.ours(fmt.Sprintf(`(?s)"verdict": "release".*"tasks": %d,`, (l.runs+3)/4), "eval", "gate", "--json", "--baseline", l.file, "--candidate", l.file)
	return r.besideDecoding(count(l.runs)+" runs on each side", []string{l.file, l.file}, 2*l.runs, reading{name: "`eval gate`", invocation: gate})
}

// taskOf is a running plane whose only task has so many writes, as an admin sees it.
type taskOf struct {
	*gateway
	id      string
	actions int
}

// twoTasks has a long task, and one of a tenth of its size.
func (r *rig) twoTasks() ([]taskOf, error) {
	return once(r, "two tasks", func() (tasks []taskOf, _ error) {
		const clients = 20
		for _, each := range []int{10 * r.scaled(50), r.scaled(50)} {
			g, err := r.plane()
			if err != nil {
				return nil, err
			}
			t, header := taskOf{actions: clients * each}, g.header()
			if t.id, err = g.newTask(); err != nil {
				return nil, err
			}
			header.Set("Actionplane-Task", t.id)
			agent := side{gateway: g, connect: func(g *gateway) (caller, error) { return restCallerWith(g, header), nil }}
			if err = agent.load(scenario{"write", clients, t.actions, small}, each); err == nil {
				t.gateway, err = g.asAdmin()
			}
			if tasks = append(tasks, t); err != nil {
				return nil, err
			}
		}
		return tasks, nil
	})
}

func traceRound(r *rig) ([]row, error) {
	tasks, err := r.twoTasks()
	if err != nil {
		return nil, err
	}
	var traces []invocation
	for _, t := range tasks {
		last := fmt.Sprintf(`(?s)SUCCEEDED shop.write .*\n *%d  \d\d:`, t.actions+3) // the agent, the start and a label have rows too
		traces = append(traces, r.ours(last, "trace", t.id, "--config", t.config, "--data", t.data))
	}
	used, err := alternate(r.scaled(3), traces...)
	if err != nil {
		return nil, err
	}
	return []row{{work: fmt.Sprintf("`trace` of a task of %s actions", count(tasks[0].actions)), measure: "p50", ours: took(used[0].wall), memory: used[0].memory,
		against: count(tasks[1].actions) + " actions", theirs: took(used[1].wall)}}, nil
}
