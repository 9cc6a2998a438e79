//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// reader says whether a limit has been passed, and how soon it could be. It scans
// processes only if it is told to be thorough.
type reader func(thorough bool) (passed bool, soonest time.Duration)

// The bounds on the time between two looks at a gauge.
const (
	shortest = 10 * time.Millisecond
	longest  = 500 * time.Millisecond
)

// gauge watches one limit, for as long as the jail has any process.
type gauge struct {
	jail  *Jail
	quota *QuotaError
	read  reader
	awake atomic.Bool
	// mu is held until a breach has been dealt with.
	mu     sync.Mutex
	closed bool
}

func (g *gauge) wake() {
	if g.awake.CompareAndSwap(false, true) {
		time.AfterFunc(shortest, g.tick)
	}
}

func (g *gauge) tick() {
	busy, start := g.jail.busy(), time.Now()
	passed, soonest := g.look(busy)
	if passed {
		soonest = 0
	} else {
		// A slow look is taken less often, so that watching leaves the owner time to serve.
		soonest = max(min(soonest, longest), 2*time.Since(start))
	}
	if busy {
		time.AfterFunc(max(soonest, shortest), g.tick)
	} else if g.awake.Store(false); g.jail.busy() {
		g.wake()
	}
}

// look stops every process if the limit has been passed: none can be singled out as the cause.
func (g *gauge) look(thorough bool) (passed bool, soonest time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false, longest
	}
	if passed, soonest = g.read(thorough); !passed {
		return false, soonest
	}
	j := g.jail
	j.mu.Lock()
	j.breaches, j.breach = j.breaches+1, g.quota
	for _, p := range j.running {
		p.stopping(g.quota)
	}
	j.mu.Unlock()
	j.kill(0)
	switch g.quota.Term {
	case "memory":
		j.shared(empty)
	case "storage":
		j.storage.settle()
	}
	// What the dying did is no new breach.
	g.read(false)
	return true, 0
}

func (g *gauge) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (j *Jail) busy() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.running) > 0 || j.running != nil && j.idle < j.last
}

// inspect looks at each gauge now, and gives the quota that was passed, if any.
func (j *Jail) inspect(thorough bool) *QuotaError {
	for _, g := range j.gauges {
		if passed, _ := g.look(thorough); passed {
			return g.quota
		}
	}
	return nil
}

// enforcements reads a count of the times that the kernel has enforced a cgroup's limit.
func (j *Jail) enforcements(g *cgroup, file, name string) reader {
	var seen int64
	return func(bool) (bool, time.Duration) {
		text, before := helper.Read(g.fd, file), seen
		if text == "" && errors.Is(unix.Faccessat(g.fd, file, unix.F_OK, 0), unix.ENOENT) {
			j.control.Close() // the controller was taken away, and the limit with it
		}
		seen = max(seen, field(text, name+" "))
		return seen > before, 100 * time.Millisecond
	}
}
