package event

import (
	"context"
	"time"
)

// A reader is slow once it has kept the stream waiting for slowAfter in all, without catching
// up, and slowBehind records have come meanwhile. Reading what is older than itself is not slowness.
const (
	slowAfter  = time.Second
	slowBehind = 32
	maxMerged  = 32 << 10
)

// pressure is how a reader keeps up.
type pressure struct {
	// exact is set for a reader that never gets a snapshot or a merged event unasked.
	exact bool
	// opened is where the log ended when the reader began.
	opened int64
	// busySince is when it was handed its last item, and busy how long it has taken over those
	// since it last caught up.
	busySince time.Time
	busy      time.Duration

	slow, snapshotDue bool
}

// handed notes what a poll returns.
func (p *pressure) handed(item Item) {
	if p.busySince = time.Now(); item.empty() {
		p.busySince, p.busy, p.slow = time.Time{}, 0, false
	}
}

// notice has a reader that has become slow get a snapshot first.
func (r *Reader) notice() {
	if r.exact || r.slow || r.feed == nil || r.busySince.IsZero() || r.at.position <= r.opened && time.Since(r.busySince) < slowAfter {
		return
	}
	if r.busy += time.Since(r.busySince); r.busy >= slowAfter {
		behind, _, remembered := r.streams.hub.recent(r.feed, max(r.at.position, r.opened))
		r.slow = !remembered || len(behind) >= slowBehind
		r.snapshotDue = r.slow
	}
}

// merge joins to a slow reader's item the text or progress that follows it at once.
// No text is lost; of progress, the latest stands for all.
func (r *Reader) merge(ctx context.Context, item Item) Item {
	if !r.slow {
		return item
	}
	e := item.Event()
	if e.Kind != KindText && e.Kind != KindProgress || e.Withheld || e.Erased {
		return item
	}
	text := []byte(e.Text)
	for ; len(text) < maxMerged; r.taken++ {
		next, _ := r.peek(ctx) // the next poll meets the error
		if next.empty() {
			break
		}
		n := next.Event()
		sameAuthor := next.batch.events[next.index].owner == item.batch.events[item.index].owner
		if n.Kind != e.Kind || !sameAuthor || n.Source != e.Source || n.Source == FromPerson || n.MessageID != e.MessageID || n.ActionID != e.ActionID || n.Withheld || n.Erased {
			break
		}
		if n.Progress != nil && e.Progress.Output != "" {
			n.Progress = new(*n.Progress)
			n.Progress.Skipped = true
		}
		e, text = n, append(text, n.Text...)
	}
	if e.Seq != item.seq {
		e.FirstSeq, e.Text = item.seq, r.streams.chain.Vault.MaskText(string(text)) // a secret may have come in pieces
		item.Cursor, item.merged = e.Seq, &e
	}
	return item
}
