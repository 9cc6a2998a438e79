package event

import (
	"context"
	"slices"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/store"
)

// A reader of all tasks keeps its place by the log's own positions, so it needs no
// numbering. It leaves out what it may not see, rather than hold its place.

const (
	allRest = 25 * time.Millisecond
	allStep = 256
)

// tenantWide reports whether the reader sees all of its tenant's tasks. No other is given a
// cursor, since positions would tell it how busy the whole plane is.
func (r *Reader) tenantWide() bool { return !r.by.EndUser() && !r.by.Has(action.RoleAgent) }

func (r *Reader) startAll(q Query) error {
	if q.After > 0 && !r.tenantWide() {
		return chain.Errorf(chain.ErrInvalid, "an agent or an end user can resume only the stream of one task")
	}
	if q.After > r.opened {
		return chain.Errorf(chain.ErrConflict, "this cursor is not one of this plane's: start again without it")
	}
	if r.at.position = q.After; q.After == 0 {
		r.at.position = r.opened
	}
	return nil
}

func (r *Reader) lookAheadAll(ctx context.Context) (err error) {
	s := r.streams
	until := min(s.chain.Store.End(), r.at.position+allStep)
	var mentions []store.Mention
	if until > r.at.position {
		s.cache.limited(func() { mentions, err = s.chain.Store.Mentions(ctx, r.at.position, until, "") })
	}
	if err != nil {
		return err
	}
	r.until = until
	for _, m := range mentions {
		if _, visible := r.lensFor(m.Tenant, m.TaskID); visible {
			r.ahead = append(r.ahead, batchKey{m.TaskID, m.Seq})
		}
	}
	return nil
}

// lensFor says how the reader sees a task, and whether at all.
func (r *Reader) lensFor(tenant, taskID string) (lens, bool) {
	c, l := r.streams.chain, r.lens
	switch {
	case r.feed != nil:
		return l, true
	case r.tenantWide():
		return l, r.by.Sees(tenant)
	case tenant != r.by.Tenant:
		return l, false
	}
	_, err := c.Task(r.by, taskID)
	l.outsider = err != nil || c.Outsider(r.by, taskID)
	return l, err == nil
}

// amongAll completes an item, and reports whether it is for this reader.
func (r *Reader) amongAll(item *Item) bool {
	events := item.batch.events
	item.lens, _ = r.lensFor(r.by.Tenant, item.batch.key.taskID)
	left := func(e *Event) bool { return item.lens.withholds(e) || item.lens.outsider && e.owner != item.lens.agent }
	if left(&events[item.index]) {
		return false
	}
	// A stream can be resumed only between records.
	if r.tenantWide() && !slices.ContainsFunc(events[item.index+1:], func(e Event) bool { return !left(&e) }) {
		item.Cursor = item.batch.key.position
	}
	return true
}
