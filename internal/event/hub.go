package event

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"actionplane/internal/chain"
	"actionplane/internal/store"
)

const (
	// remembered is how many of a task's latest positions its feed has, at least.
	remembered = 512
	// linger keeps a feed for a client that polls, or is reconnecting.
	linger = 30 * time.Second
	// rest lets commits gather, so that a busy log is looked at in bulk.
	rest = 10 * time.Millisecond
)

// feed is what the readers of one task share.
type feed struct {
	taskID string
	// counted is the latest place that a reader has counted up to; counting is held meanwhile.
	counted  atomic.Pointer[place]
	counting chan struct{}

	// The hub's lock guards the rest.
	readers  int
	idle     time.Time
	unfollow func()
	// positions has all of the task's records after from.
	from      int64
	positions []int64
	// grown is closed when there are more. It is nil while nobody waits.
	grown chan struct{}
}

// hub follows the log while any task has a feed, and wakes the readers of those
// tasks alone that a commit concerns.
type hub struct {
	chain *chain.Chain
	life  context.Context
	work  sync.WaitGroup
	// stepping is held while the log is looked at. reached moves only under both locks.
	stepping sync.Mutex
	reached  atomic.Int64

	mu    sync.Mutex
	feeds map[string]*feed
}

// join returns a task's feed, which knows of all that is on disk now.
func (h *hub) join(tenant, taskID string) (*feed, error) {
	end := h.chain.Store.End()
	h.stepping.Lock()
	defer h.stepping.Unlock()
	h.mu.Lock()
	if h.life.Err() != nil {
		h.mu.Unlock()
		return nil, store.ErrClosed
	}
	if h.feeds == nil {
		h.feeds = map[string]*feed{}
		h.reached.Store(end)
		h.work.Go(h.follow)
	}
	f := h.feeds[taskID]
	if f == nil {
		f = &feed{taskID: taskID, from: h.reached.Load(), counting: make(chan struct{}, 1), unfollow: h.chain.Follow(tenant, taskID)}
		h.feeds[taskID] = f
	}
	f.readers++
	h.mu.Unlock()
	if err := h.reach(end); err != nil {
		h.leave(f)
		return nil, err
	}
	return f, nil
}

func (h *hub) leave(f *feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f.readers, f.idle = f.readers-1, time.Now()
}

func (h *hub) follow() {
	sweep := time.NewTicker(linger / 2)
	defer sweep.Stop()
	for {
		select {
		case <-h.life.Done():
			return
		case <-sweep.C:
			if h.sweep() {
				return
			}
		case <-h.chain.Store.Grown(h.reached.Load()):
			h.stepping.Lock()
			err := h.reach(h.chain.Store.End())
			h.stepping.Unlock()
			pause := rest
			if err != nil && h.life.Err() == nil {
				h.chain.Log.Error("cannot follow the log for its readers; trying again", "error", err)
				pause = time.Second
			}
			time.Sleep(pause)
		}
	}
}

// sweep drops the feeds that nobody has read of late, and reports whether none is left.
func (h *hub) sweep() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, f := range h.feeds {
		if f.readers == 0 && time.Since(f.idle) >= linger {
			f.unfollow()
			delete(h.feeds, id)
		}
	}
	if len(h.feeds) == 0 {
		h.feeds = nil
	}
	return h.feeds == nil
}

// reach needs stepping.
func (h *hub) reach(end int64) error {
	for after := h.reached.Load(); after < end; after = h.reached.Load() {
		until := min(end, after+scanStep)
		mentions, err := h.chain.Store.Mentions(h.life, after, until, "")
		if err != nil {
			return err
		}
		h.mu.Lock()
		for _, m := range mentions {
			h.feeds[m.TaskID].add(m.Seq)
			h.feeds[m.ParentID].add(m.Seq)
		}
		h.reached.Store(until)
		h.mu.Unlock()
	}
	return nil
}

func (f *feed) add(position int64) {
	if f == nil {
		return
	}
	// Readers hold parts of the list, so nothing in it is ever overwritten.
	if len(f.positions) == 2*remembered {
		f.from, f.positions = f.positions[remembered-1], slices.Clone(f.positions[remembered:])
	}
	if f.positions = append(f.positions, position); f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

// recent returns a task's positions after one, and up to until, if its feed has them all.
// If not, until is where those begin that it has.
func (h *hub) recent(f *feed, after int64) (positions []int64, until int64, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if after < f.from {
		return nil, f.from, false
	}
	first, _ := slices.BinarySearch(f.positions, after+1)
	return slices.Clip(f.positions[first:]), max(after, h.reached.Load()), true
}

// waiting returns nil if the task has records after a position, and otherwise what is
// closed once it may have.
func (h *hub) waiting(f *feed, after int64) <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if after < f.from || len(f.positions) > 0 && f.positions[len(f.positions)-1] > after {
		return nil
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return f.grown
}
