package sandbox

import (
	"context"
	"fmt"
	"time"
)

// A sandbox's turns are shared out among its leases, and whoever has the whole is alone.
// A lasting lease takes one of the spare turns, so that it keeps out no other action.
const (
	whole = 1 << 30
	spare = 1 << 16
)

func (e *Environment) share(v Visit) int64 {
	if v.Lasting {
		return 1
	}
	return max(1, (whole-spare)/int64(e.Concurrency))
}

// wait gives up the lease's turn, and waits for another. It never waits to be alone
// behind a lasting lease: everybody else would queue behind it, for as long as that lasts.
func (l *Lease) wait(ctx context.Context, turn int64) error {
	s := l.sandbox
	s.turns.Release(l.turn)
	l.turn = 0
	if other := s.lastingBeside(l); other != "" && turn == whole {
		return fmt.Errorf("the sandbox's processes must end first, and `actionplane exec` runs one there; end that, or: actionplane cancel %s", other)
	}
	if s.turns.Acquire(ctx, turn) != nil {
		return fmt.Errorf("it was still waiting for other actions in its sandbox: %w", context.Cause(ctx))
	}
	l.turn = turn
	return nil
}

// lastingBeside returns the action of another lease that lasts, or "".
func (s *sandbox) lastingBeside(l *Lease) (id string) {
	s.lasting.Range(func(other, _ any) bool {
		if other != l {
			id = other.(*Lease).action.ID
		}
		return id == ""
	})
	return id
}

// syncEvery is how often a lasting lease's sandbox catches up with the host, as others do before each action.
const syncEvery = 250 * time.Millisecond

// keepUp runs until the lease is left.
func (l *Lease) keepUp() {
	tick := time.NewTicker(syncEvery)
	defer tick.Stop()
	for s := l.sandbox; ; {
		select {
		case <-l.run.jail.Done():
			return
		case <-tick.C:
		}
		if _, held := s.lasting.Load(l); !held {
			return
		}
		s.mu.Lock()
		if s.run.Load() == l.run { // even if it is stale: what can still be hidden must be
			_ = l.run.sync() // the next action reports a fault that stays
		}
		s.mu.Unlock()
	}
}
