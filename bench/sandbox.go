package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

const sandboxConfig = `version: 1
providers:
  ws: {builtin: [file, shell, code], environment: work}
environments:
  work:
    mounts: [{host: %q, at: /workspace}]
policy:
  rules:
    - {id: harmless, match: "*", when: 'capability.effect != "irreversible"', decision: allow}
    - {id: no-env-files, match: "*", paths: ["**/.env"], decision: deny}
`

// A job is one kind of call to a built-in tool, from one client over REST.
type job struct {
	name, tool string
	calls      int
	// arguments makes those of a call. The answer must hold want, in which N stands for n.
	arguments func(n int) object
	want      string
	// fresh gives each call a new task, and so a new sandbox. peer runs the command in the peer too.
	fresh, peer bool
}

type object = map[string]any

// The sum shows that a shell ran.
func echoSum(n int) object { return object{"command": fmt.Sprintf("echo =$((%d+0))=", n)} }

func always(arguments object) func(int) object { return func(int) object { return arguments } }

func writing(lines int) func(int) object {
	content := strings.Repeat(sourceLine, lines)
	return func(n int) object { return object{"path": "written.txt", "content": fmt.Sprint(content, n)} }
}

func running(language, code string) func(int) object {
	return func(n int) object { return object{"language": language, "code": fmt.Sprintf(code, n)} }
}

var jobs = []job{
	{name: "shell_run, warm", tool: "shell_run", calls: 100, arguments: echoSum, want: "=N=", peer: true},
	{name: "shell_run, fresh sandbox", tool: "shell_run", calls: 100, arguments: echoSum, want: "=N=", peer: true, fresh: true},
	{name: "shell_run, 100 MB of output", tool: "shell_run", calls: 10, want: "of 100000000 bytes", arguments: always(object{"command": "yes | head -c 100000000"})},
	{name: "file_read, 4 KB", tool: "file_read", calls: 300, want: `"size":4000`, arguments: always(object{"path": "src/0/0.txt"})},
	{name: "file_read, the end of 100 MB", tool: "file_read", calls: 10, want: "needle", arguments: always(object{"path": "large.log", "offset": largeLines})},
	{name: "file_write, 4 KB", tool: "file_write", calls: 100, want: `"size":400`, arguments: writing(100)},
	{name: "file_write, 10 MB", tool: "file_write", calls: 10, want: `"size":1000000`, arguments: writing(250_000)},
	{name: "file_search, 1,000 files of 4 KB", tool: "file_search", calls: 20, want: `"matches":[]`, arguments: always(object{"path": "src", "pattern": `needle \d+`})},
	{name: "file_search, 100 MB", tool: "file_search", calls: 10, want: "needle 1", arguments: always(object{"path": "large.log", "pattern": `needle \d+`})},
	{name: "code_run, Python", tool: "code_run", calls: 30, want: "=N=", arguments: running("python", `print(f"={%d}=")`)},
	{name: "code_run, JavaScript", tool: "code_run", calls: 20, want: "=N=", arguments: running("javascript", "console.log(`=${%d}=`)")},
	{name: "code_run, JavaScript module", tool: "code_run", calls: 20, want: "=N=", arguments: running("javascript", "console.log(`=${await %d}=`)")},
	{name: "code_run, a 10 MB artifact", tool: "code_run", calls: 10, want: `"size":10000000`,
		arguments: running("python", `import os; open(os.environ["OUTPUT_DIR"] + "/%d.bin", "wb").write(os.urandom(10_000_000))`)},
}

const (
	sourceLine = "the quick brown fox jumps over the dog.\n"
	largeLines = 2_500_000
)

func makeWorkspace(dir string) (err error) {
	for n := 0; n < 1000 && err == nil; n++ {
		folder := filepath.Join(dir, "src", fmt.Sprint(n/50))
		err = errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(filepath.Join(folder, fmt.Sprint(n, ".txt")), bytes.Repeat([]byte(sourceLine), 100), 0o644))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "large.log"), []byte(strings.Repeat(sourceLine, largeLines)+"needle 1\n"), 0o644))
}

// compareSandbox times the built-in tools, and the shell beside the peer.
func compareSandbox(r *rig, wanted *regexp.Regexp, node string, rounds int, scale float64) error {
	chosen := slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return !wanted.MatchString(j.name) })
	if len(chosen) == 0 || runtime.GOOS != "linux" {
		return nil
	}
	workspace := filepath.Join(r.dir, "workspace")
	if err := makeWorkspace(workspace); err != nil {
		return err
	}
	fmt.Printf("Built-in tools over REST, 1 client, %d CPUs, user %d; medians of %d rounds\n", runtime.NumCPU(), os.Geteuid(), rounds)
	var rival *peer
	if slices.ContainsFunc(chosen, func(j job) bool { return j.peer }) {
		var err error
		if rival, err = startPeer(node, workspace); err != nil {
			fmt.Println("sandbox-runtime is skipped:", err)
		} else {
			defer rival.stop()
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n\tp50 (range)\tp90\tpeak memory\tsandbox-runtime's p50\ttimes as fast (range)")
	for _, j := range chosen {
		var p50, p90, theirs []time.Duration
		var memory, ratios []float64
		for round := range rounds {
			log.Printf("%s: round %d of %d", j.name, round+1, rounds)
			t, err := j.round(r, workspace, rival, max(int(float64(j.calls)*scale), 1))
			if err != nil {
				return fmt.Errorf("%s: %w", j.name, err)
			}
			slices.Sort(t.ours)
			p50, p90, memory = append(p50, median(t.ours)), append(p90, t.ours[len(t.ours)*9/10]), append(memory, t.memory)
			if t.theirs != nil {
				theirs, ratios = append(theirs, median(t.theirs)), append(ratios, float64(median(t.theirs))/float64(median(t.ours)))
			}
		}
		fmt.Fprintf(table, "%s\t%s (%s-%s)\t%s\t%.0f MB\t", j.name, ms(median(p50)), ms(slices.Min(p50)), ms(slices.Max(p50)), ms(median(p90)), median(memory))
		if theirs != nil {
			fmt.Fprintf(table, "%s\t%.1f (%.1f-%.1f)", ms(median(theirs)), median(ratios), slices.Min(ratios), slices.Max(ratios))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2fms", d.Seconds()*1000) }

// timings is one round of a job.
type timings struct {
	ours, theirs []time.Duration
	memory       float64
}

// round starts a plane, warms it with one call, and changes sides as measure does.
func (j job) round(r *rig, workspace string, rival *peer, calls int) (t timings, err error) {
	g, err := r.serve(fmt.Sprintf(sandboxConfig, workspace))
	if err != nil {
		return t, err
	}
	defer func() {
		t.memory = peakMemory(g.cmd.Process.Pid)
		_, stopErr := g.stop()
		err = errors.Join(err, stopErr)
	}()
	if _, err = j.call(g, calls); err != nil {
		return t, err
	}
	for turn := range turns {
		from, to := calls*turn/turns, calls*(turn+1)/turns
		for n := from; n < to; n++ {
			took, err := j.call(g, n)
			if t.ours = append(t.ours, took); err != nil {
				return t, err
			}
		}
		for n := from; n < to && j.peer && rival != nil; n++ {
			took, err := rival.run(j.arguments(n)["command"].(string), j.wanted(n))
			if t.theirs = append(t.theirs, took); err != nil {
				return t, err
			}
		}
	}
	return t, nil
}

func (j job) wanted(n int) string { return strings.ReplaceAll(j.want, "N", fmt.Sprint(n)) }

// call times one action. A fresh one's task is made first, by a request of its own.
func (j job) call(g gateway, n int) (time.Duration, error) {
	body, err := json.Marshal(object{"capability": "ws." + j.tool, "arguments": j.arguments(n)})
	if err != nil {
		return 0, err
	}
	header := g.header()
	if j.fresh {
		var task struct{ ID string }
		answer, _, err := post(g.base+"/v1/tasks", header, `{"purpose":"bench"}`)
		if err = errors.Join(err, json.Unmarshal(answer, &task)); err != nil {
			return 0, err
		}
		header.Set("Actionplane-Task", task.ID)
	}
	began := time.Now()
	answer, _, err := post(g.base+"/v1/actions", header, string(body))
	took := time.Since(began)
	if err != nil {
		return 0, err
	}
	var action struct {
		State    string
		Replayed bool
		Result   struct{ Data json.RawMessage }
	}
	if json.Unmarshal(answer, &action) != nil || action.State != "SUCCEEDED" || action.Replayed || !bytes.Contains(action.Result.Data, []byte(j.wanted(n))) {
		return 0, fmt.Errorf("call %d was answered with %.1500s", n, answer)
	}
	return took, nil
}
