package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"actionplane/internal/datadir"
	records "actionplane/internal/search/sample"
	"actionplane/internal/store"
)

const (
	smallStore = 1000
	// listLimit is a page that is full at both sizes, so that both answers are as long.
	listLimit = 20
)

// A lookup is a request that has as many results at both sizes. In its path, ORDER
// and NEW are an order that is on record and a word that is not, each time another.
type lookup struct {
	name, path string
	results    int
}

var lookups = []lookup{
	{"Inbox", "approvals?", 2 * listLimit},
	{"Inbox of a tenant", "approvals?tenant=acme", 2 * listLimit},
	{"Inbox of a small tenant (empty)", "approvals?tenant=tiny", 0},
	{"Tasks", "tasks?", listLimit},
	{"Actions", "actions?tenant=acme", listLimit},
	{"Actions of a small tenant", "actions?tenant=tiny", listLimit},
	{"Common: tool, actor and state", "actions?tenant=acme&capability=shop.refund&actor=support-bot&state=SUCCEEDED", listLimit},
	{"Common: a glob", "actions?tenant=acme&capability=*.file_*", listLimit},
	{"Common: a word", "actions?tenant=acme&text=parcel", listLimit},
	{"Common: a word in a small tenant", "actions?tenant=tiny&text=ORD", listLimit},
	{"Common: the first week", "actions?tenant=acme&until=2026-01-08T00:00:00Z", listLimit},
	{"Rare: an order id", "actions?text=ORDER", 1},
	{"Absent: a word", "actions?tenant=acme&text=NEW", 0},
	{"Absent: a phrase of common words", "actions?tenant=acme&text=eur+workspace", 0},
	{"Absent: an actor", "actions?tenant=acme&actor=NEW", 0},
	{"No joint hit: actor and tool", "actions?tenant=acme&actor=coder&capability=shop.refund", 0},
	{"No joint hit: word and state", "actions?tenant=acme&text=EUR&state=DENIED", 0},
	{"One joint hit: order id and time", "actions?text=ORDER&since=2026-01-01T00:00:00Z", 1},
	{"Figures of 90 days", "figures?tenant=acme&since=2026-01-01T00:00:00Z&until=2026-04-01T00:00:00Z", 0},
}

// stocked is a running plane with so many actions on record.
type stocked struct {
	gateway
	actions int
	// asked counts its lookups.
	asked int
}

// compareSearch times the lists at two sizes. keep is a folder in which stores outlast the run.
func compareSearch(r *rig, actions int, keep string, rounds int) (err error) {
	fmt.Printf("%s/%s, %d CPUs; medians of %d requests over HTTP, %d to a page\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), 100*rounds, listLimit)
	var planes [2]*stocked
	for i, size := range []int{smallStore, actions} {
		if planes[i], err = r.stock(filepath.Join(keep, strconv.Itoa(size)), size); err != nil {
			return err
		}
		defer planes[i].stop() //nolint:errcheck // the figures are out by then
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n\t%d actions\t%d actions\tratio\tratio of CPU\tfirst request\n", smallStore, actions)
	for _, l := range lookups {
		var took [2][]time.Duration
		before := [2]float64{planes[0].cpu(), planes[1].cpu()}
		for turn := range 2 * 100 * rounds {
			d, err := planes[turn%2].time(l)
			if took[turn%2] = append(took[turn%2], d); err != nil {
				return fmt.Errorf("%s: %w", l.name, err)
			}
		}
		small, large := median(took[0]), median(took[1])
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%.2f\t%s\n", l.name, small.Round(time.Microsecond), large.Round(time.Microsecond), large.Seconds()/small.Seconds(),
			(planes[1].cpu()-before[1])/(planes[0].cpu()-before[0]), took[1][0].Round(time.Microsecond))
	}
	defer fmt.Printf("\nPeak memory: %.0f MB and %.0f MB\n\n", peakMemory(planes[0].cmd.Process.Pid), peakMemory(planes[1].cmd.Process.Pid))
	return table.Flush()
}

// stock starts a plane on a store of that size. It reports on the index, if that had to be made.
func (r *rig) stock(data string, actions int) (*stocked, error) {
	whole := filepath.Join(data, "whole")
	if _, err := os.Stat(whole); err != nil {
		log.Printf("recording %d actions", actions)
		if err := os.RemoveAll(data); err != nil {
			return nil, err
		}
		s, err := store.Open(data, slog.Default())
		if err != nil {
			return nil, err
		}
		if err := errors.Join(records.Fill(s, actions), s.Close()); err != nil {
			return nil, err
		}
	}
	config, index := filepath.Join(r.dir, "stocked.yaml"), filepath.Join(data, "indexes", "search.db")
	token, err := exec.Command(r.binary, "token", "create", "--data", data, "--name", "bench", "--role", "viewer", "--all-tenants").Output()
	if err = errors.Join(err, os.WriteFile(whole, nil, 0o600), os.WriteFile(config, []byte("version: 1\n"), 0o600)); err != nil {
		return nil, err
	}
	serve := func() (gateway, error) {
		g, err := start(r.binary, "serve", "--json", "--config", config, "--data", data, "--listen", "127.0.0.1:0")
		if g.token = strings.TrimSpace(string(token)); err == nil {
			if err = g.indexed(); err != nil {
				_, _ = g.stop()
			}
		}
		return g, err
	}
	if _, err := os.Stat(index); err != nil {
		log.Printf("indexing %d actions", actions)
		began := time.Now()
		g, err := serve()
		if err != nil {
			return nil, err
		}
		took, memory := time.Since(began), peakMemory(g.cmd.Process.Pid)
		used, err := g.stop()
		if err != nil {
			return nil, err
		}
		fmt.Printf("%d actions: indexed in %s, with %s of CPU and %.0f MB of memory; the index has %.1f MB, the store %.1f MB\n",
			actions, took.Round(time.Millisecond), used.Round(time.Millisecond), memory, megabytes(index), megabytes(filepath.Join(data, datadir.StoreFile)))
	}
	g, err := serve()
	return &stocked{gateway: g, actions: actions}, err
}

// cpu is the time that a plane's threads have run, in nanoseconds; 0 where the system does not say.
func (g gateway) cpu() (total float64) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", g.cmd.Process.Pid))
	for _, path := range threads {
		var ran float64
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

func megabytes(path string) float64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return float64(info.Size()) / 1e6
}

// time makes a lookup, and checks how many results it has.
func (p *stocked) time(l lookup) (time.Duration, error) {
	p.asked++
	path := strings.NewReplacer("ORDER", records.Order(p.asked*7919%p.actions), "NEW", "nothing"+strconv.Itoa(p.asked)).Replace(l.path)
	if !strings.HasPrefix(path, "figures") {
		path += "&limit=" + strconv.Itoa(listLimit)
	}
	began := time.Now()
	body, err := p.get(path)
	took := time.Since(began)
	var lists struct{ Actions, Approvals, Unsettled, Tasks []struct{} }
	if err == nil {
		err = json.Unmarshal(body, &lists)
	}
	if found := len(lists.Actions) + len(lists.Approvals) + len(lists.Unsettled) + len(lists.Tasks); err == nil && found != l.results {
		err = fmt.Errorf("%s has %d results among %d actions, and should have %d", path, found, p.actions, l.results)
	}
	return took, err
}

func (g gateway) get(path string) ([]byte, error) {
	answer, _, err := request(http.MethodGet, g.base+"/v1/"+path, g.header(), "")
	return answer, err
}

// indexed returns once the plane's index has all that is on record.
func (g gateway) indexed() error {
	for {
		if _, err := g.get("actions?limit=1"); err == nil || !strings.Contains(err.Error(), "still being indexed") {
			return err
		}
	}
}

// compareFollowing shows what an index that follows the log adds to a governed write.
func compareFollowing(r *rig, rounds int, scale float64) error {
	other := *r
	other.dir = filepath.Join(r.dir, "followed")
	if err := os.Mkdir(other.dir, 0o700); err != nil {
		return err
	}
	followed := func() (gateway, error) {
		g, err := other.plane()
		if err == nil {
			err = g.indexed()
		}
		return g, err
	}
	s := scenarios[0]
	s.calls = int(float64(s.calls) * scale)
	var without, with []sample
	for range rounds {
		samples, err := measure(s, &side{start: r.plane, connect: s.door}, &side{start: followed, connect: s.door, finish: gateway.indexed})
		if err != nil {
			return err
		}
		without, with = append(without, samples[0]), append(with, samples[1])
	}
	memory := func(s sample) float64 { return s.memory }
	fmt.Printf("%s, CPU per call without the index, with it, and the ratio:\t%s\nPeak memory: %.0f MB and %.0f MB\n", s.name,
		times(without, with, func(s sample) float64 { return s.cpu.Seconds() }), median(column(without, memory)), median(column(with, memory)))
	return nil
}
