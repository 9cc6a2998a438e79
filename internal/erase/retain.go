package erase

import (
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/chain"
	"actionplane/internal/config"
	"actionplane/internal/store"
)

// Start has retention run on one replica, and this one follow every erasure.
func (e *Eraser) Start() {
	e.Store.OnChange(func(changes []store.Change) {
		if slices.ContainsFunc(changes, func(c store.Change) bool { return c.Kind == audit.KindErasure }) {
			e.wake()
		}
	})
	e.work.Go(e.follow)
	e.work.Go(func() { e.Store.Lead(e.life, "retention", e.retain) })
}

// longestPause is the most that content outlives its time by.
const longestPause = 6 * time.Hour

// retain makes a pass at the start, whenever the config's retention changes, and every so often.
func (e *Eraser) retain(ctx context.Context) {
	var pruned time.Time
	for ctx.Err() == nil {
		rules, pause := e.retention(), longestPause
		if keep := rules.Shortest(); keep > 0 {
			pause = min(max(keep/24, time.Second), longestPause)
		}
		err := e.pass(ctx, rules)
		if err == nil && time.Since(pruned) > longestPause {
			pruned, err = time.Now(), e.Store.PruneKeys(ctx, time.Now().Add(-chain.KeyLife))
		}
		if err != nil && ctx.Err() == nil {
			e.Log.Error("what is past its time cannot be erased; trying again", "error", err)
			pause = min(pause, time.Minute)
		}
		e.rest(ctx, rules, time.After(pause))
	}
}

func (e *Eraser) retention() config.Retention { return e.Registry.Catalog().Config.Retention }

func (e *Eraser) rest(ctx context.Context, under config.Retention, over <-chan time.Time) {
	for {
		replaced := e.Registry.Catalog().Replaced()
		if !reflect.DeepEqual(e.retention(), under) {
			return
		}
		select {
		case <-replaced:
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}

// pass erases what is past its time. Each time of the config has its own place in the log.
func (e *Eraser) pass(ctx context.Context, rules config.Retention) (err error) {
	named := slices.Sorted(maps.Keys(rules.Tenants))
	for _, tenant := range named {
		err = errors.Join(err, e.expire(ctx, "retained "+tenant, rules.For(tenant), func(of string) bool { return of == tenant }))
	}
	if rules.Keep > 0 {
		// A tenant that comes under keep has been passed over, so that starts from the beginning.
		others := slices.Concat(named, rules.Except)
		for _, doubt := range e.Doubts(rules) {
			if others = append(others, doubt.Held...); len(doubt.Held) > 0 {
				e.Log.Warn(doubt.String())
			}
		}
		slices.Sort(others)
		mark := "retained:" + hex.EncodeToString(action.Digest(others...))
		err = errors.Join(err, e.expire(ctx, mark, rules.Keep, func(of string) bool { return !slices.Contains(others, of) }))
	}
	return err
}

// Doubts has the names that the config may have misspelt. An erasure cannot be taken back, so
// retention leaves alone the tenants that they may stand for.
func (e *Eraser) Doubts(rules config.Retention) []config.Doubt {
	return rules.Doubts(e.Tokens.Tenants(true))
}

func (e *Eraser) expire(ctx context.Context, mark string, keep time.Duration, covers func(tenant string) bool) error {
	r := e.newRun(Selection{Before: time.Now().Add(-keep)}, nil, "retention")
	r.covers = covers
	defer func() {
		if r.Records > 0 {
			e.Log.Info("erased what was past its time", "records", r.Records, "actions", r.Actions, "before", r.Before)
			e.wake()
		}
	}()
	if err := r.revisit(ctx); err != nil {
		return err
	}
	text, err := e.Store.Mark(mark)
	reached, _ := strconv.ParseInt(text, 10, 64) // with none, it starts from the beginning
	noted := reached
	for end := e.Store.End(); reached < end && err == nil; {
		until := min(reached+page, end)
		var spared []int64
		began := time.Now()
		spared, err = r.step(ctx, func() ([]store.Found, error) {
			records, err := e.Store.Erasable(ctx, reached, until)
			if young := slices.IndexFunc(records, func(f store.Found) bool { return !r.old(f.At) }); young >= 0 {
				records, until, end = records[:young], records[young].Seq-1, 0
			}
			return records, err
		})
		if err == nil {
			err = e.Store.Spare(spared, nil)
		}
		if reached = until; err == nil && reached > noted && (reached >= end || reached-noted >= 50*page) {
			noted, err = reached, e.Store.SetMark(mark, strconv.FormatInt(reached, 10))
		}
		// Calls come first: it works for half of the time at most.
		select {
		case <-time.After(time.Since(began)):
		case <-ctx.Done():
		}
	}
	return err
}

// revisit looks again at the records that were spared.
func (r *run) revisit(ctx context.Context) error {
	for after := int64(0); ; {
		positions, err := r.Store.Spared(ctx, after, page)
		if err != nil || len(positions) == 0 {
			return err
		}
		var done []int64
		spared, err := r.step(ctx, func() (records []store.Found, _ error) {
			done = nil
			for _, seq := range positions {
				found, err := r.Store.Erasable(ctx, seq-1, seq)
				if err != nil {
					return nil, err
				}
				if len(found) == 0 || r.covers(found[0].Tenant) && r.old(found[0].At) {
					records, done = append(records, found...), append(done, seq)
				}
			}
			return records, nil
		})
		if err == nil {
			err = r.Store.Spare(nil, slices.DeleteFunc(done, func(seq int64) bool { return slices.Contains(spared, seq) }))
		}
		if err != nil {
			return err
		}
		after = positions[len(positions)-1]
	}
}
