package main

import (
	"bytes"
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A scenario is one kind of load.
type scenario struct {
	tool           string
	clients, calls int
	filling        filling
}

// side is one gateway under a scenario's load.
type side struct {
	name    string
	start   func(*rig) (*gateway, error)
	connect func(*gateway) (caller, error)
	// calls, if set, takes the place of the scenario's, for a side that is far slower.
	calls int
	// end, if set, takes the place of the gateway's stop.
	end func(*gateway) (time.Duration, error)

	gateway   *gateway
	callers   []caller
	latencies []time.Duration
}

// sample is what one side did in one round.
type sample struct {
	name string
	// cpu is all that its processes used from the first timed call to their exit, for each call.
	cpu, p50 time.Duration
	// memory is its peak in MB, and pages the part of that which is its program.
	memory, pages float64
}

// turns is how often the load changes sides in a round, so that whatever else
// the machine does falls on all alike.
const turns = 10

// share is a turn's part of so many calls.
func share(calls, turn int) int { return calls*(turn+1)/turns - calls*turn/turns }

// measure starts the sides, warms them, gives each the scenario's load in turns, and stops them.
func (r *rig) measure(s scenario, sides ...side) (samples []sample, err error) {
	before := make([]time.Duration, len(sides))
	for i := range sides {
		one := &sides[i]
		if one.gateway, err = one.start(r); err == nil {
			err = one.load(s, 1)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", one.name, err)
		}
	}
	for i, one := range sides {
		before[i] = one.gateway.cpu()
	}
	for turn := range turns {
		for i, one := range sides {
			each := max(r.scaled(cmp.Or(one.calls, s.calls))/s.clients, 1)
			if err := sides[i].load(s, share(each, turn)); err != nil {
				return nil, fmt.Errorf("%s: %w", one.name, err)
			}
		}
	}
	transport.CloseIdleConnections()
	for i, one := range sides {
		memory, pages, timed, end := one.gateway.peak(), one.gateway.pages(), one.latencies[s.clients:], (*gateway).stop
		if one.end != nil {
			end = one.end
		}
		used, err := end(one.gateway)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", one.name, err)
		}
		samples = append(samples, sample{one.name, (used - before[i]) / time.Duration(len(timed)), median(timed), memory, pages})
	}
	return samples, nil
}

// orders numbers the calls of the whole run, so that no two are alike.
var orders atomic.Int64

func newOrder() string { return fmt.Sprint("order-", orders.Add(1)) }

// load has every client make so many calls.
func (one *side) load(s scenario, each int) error {
	first := len(one.latencies)
	one.latencies = append(one.latencies, make([]time.Duration, each*s.clients)...)
	if one.callers == nil {
		one.callers = make([]caller, s.clients)
	}
	var clients errgroup.Group
	for client := range s.clients {
		clients.Go(func() (err error) {
			if one.callers[client] == nil {
				one.callers[client], err = one.connect(one.gateway)
			}
			for n := first + client*each; n < first+(client+1)*each && err == nil; n++ {
				one.latencies[n], err = s.call(one.callers[client])
			}
			return err
		})
	}
	return clients.Wait()
}

func (s scenario) call(send caller) (time.Duration, error) {
	order := newOrder()
	arguments, began := `{"order_id":"`+order+`","amount":19.99,`+s.filling()+`}`, time.Now()
	answer, err := send(s.tool, arguments)
	lasted := time.Since(began)
	if err == nil && (!echoes(answer, order) || len(answer) < len(arguments)) {
		err = fmt.Errorf("%s was answered with %.500s", order, answer)
	}
	return lasted, err
}

// echoes holds only if the echo server put the order into a text: a refusal or a replay is no measurement.
func echoes(answer []byte, order string) bool {
	return bytes.Contains(answer, []byte(order+`\"`)) && !bytes.Contains(answer, []byte(`"replayed":true`)) && !bytes.Contains(answer, []byte(`"isError":true`))
}

// beside is a round of one load on two sides, with a row for each measure.
func beside(s scenario, ours, theirs side, measures ...measure) func(*rig) ([]row, error) {
	return func(r *rig) (rows []row, err error) {
		samples, err := r.measure(s, ours, theirs)
		if err != nil {
			return nil, err
		}
		for _, measure := range measures {
			rows = append(rows, measure(samples[0], samples[1]))
		}
		return rows, nil
	}
}

// A measure compares one side with another.
type measure func(ours, theirs sample) row

func cpuRow(ours, theirs sample) row {
	return row{measure: "CPU per call", ours: took(ours.cpu), memory: ours.memory, against: theirs.name, theirs: took(theirs.cpu)}
}

func p50Row(ours, theirs sample) row {
	return row{measure: "p50", ours: took(ours.p50), memory: ours.memory, against: theirs.name, theirs: took(theirs.p50)}
}
