package search

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"actionplane/internal/config"
)

// A clause is true of the actions that have any of its terms. Its sets are read when they
// are first needed, so a search that one clause ends does not read the others.
type clause struct {
	terms []term
	sets  []set
	read  bool
}

// maxClauses bounds those of a phrase. The rest of it is checked in the record.
const maxClauses = 12

func (r *reader) clauses(s *search) (all []*clause, err error) {
	anyOf := func(terms ...term) { all = append(all, &clause{terms: terms}) }
	var long set
	if len(s.phrase) > 1 {
		long, err = r.common(isLong.term())
	}
	// Long words are the likeliest to be rare.
	weight := func(i int) int { return len(s.phrase[i]) + len(s.phrase[min(i+1, len(s.phrase)-1)]) }
	order := make([]int, len(s.phrase))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return weight(b) - weight(a) })
	order = order[:min(len(order), maxClauses)]
	for _, i := range order {
		if i+1 < len(s.phrase) {
			all = append(all, &clause{terms: pairs(s.phrase[i : i+2]), sets: []set{long}})
		}
	}
	// A pair has both its words, but a long text has only words.
	if len(s.phrase) == 1 || long.blocks != nil {
		for _, i := range order {
			anyOf(byWord.term(s.phrase[i]))
		}
	}
	for _, t := range s.terms {
		anyOf(t)
	}
	if s.glob && err == nil {
		var id string
		var terms []term
		query, args := "SELECT id FROM capabilities WHERE tenant = ?", []any{s.Tenant}
		if s.Tenant == "" {
			query, args = "SELECT DISTINCT id FROM capabilities", nil
		}
		err = r.each(query, args, []any{&id}, func() {
			if config.Matches(s.Capability, id) {
				terms = append(terms, byCapability.term(id))
			}
		})
		anyOf(terms...)
	}
	return all, err
}

func (r *reader) load(c *clause) error {
	if c.read {
		return nil
	}
	for _, t := range c.terms {
		found, err := r.common(t)
		if c.sets = append(c.sets, found); err == nil && t.mayBeRare() {
			found, err = r.rare(t)
			c.sets = append(c.sets, found)
		}
		if err != nil {
			return err
		}
	}
	c.read = true
	return nil
}

// narrow keeps those of a block's actions of which every clause is true, and reports
// whether there are any.
func (r *reader) narrow(found *bitmap, block int64, clauses []*clause) (bool, error) {
	for _, c := range clauses {
		if err := r.load(c); err != nil || !slices.ContainsFunc(c.sets, func(s set) bool { return len(s.blocks[block]) > 0 }) {
			return false, err
		}
		var members bitmap
		for _, s := range c.sets {
			members.or(s.blocks[block])
		}
		if !found.and(&members) {
			return false, nil
		}
	}
	return true, nil
}

const (
	selectEnd = "SELECT coalesce((SELECT n FROM actions WHERE id = ?), (SELECT max(n) + 1 FROM actions), 0)"
	selectIDs = "SELECT actions.id, created FROM json_each(?) wanted CROSS JOIN actions ON n = wanted.value"
)

// find offers the ids of the actions that may match, newest first, while more are wanted.
func (r *reader) find(ctx context.Context, s *search, offer func(id string) (more bool)) error {
	var end int64
	if err := r.each(selectEnd, []any{s.Before}, []any{&end}, nil); err != nil {
		return err
	}
	clauses, err := r.clauses(s)
	var clocks set
	timed, from, to := !s.Since.IsZero() || !s.Until.IsZero(), second(s.Since), uint32(math.MaxUint32)
	if timed && err == nil {
		if clocks, err = r.common(clock.term()); !s.Until.IsZero() {
			to = second(s.Until)
		}
	}
	var numbers []int64
	more := true
	send := func() {
		var ids []string
		if err = ctx.Err(); err == nil && len(numbers) > 0 {
			ids, err = r.ids(s, numbers)
		}
		for numbers = numbers[:0]; len(ids) > 0 && more && err == nil; ids = ids[1:] {
			more, err = offer(ids[0]), ctx.Err()
		}
	}
	for block := (end - 1) / blockSize; block >= 0 && more && err == nil; block-- {
		found := below(end - block*blockSize)
		if timed {
			times(clocks.blocks[block]).narrow(&found, from, to)
		}
		var some bool
		if some, err = r.narrow(&found, block, clauses); !some {
			continue
		}
		for member := range found.descending {
			if numbers = append(numbers, block*blockSize+int64(member)); len(numbers) > s.Limit {
				if send(); !more || err != nil {
					break
				}
			}
		}
	}
	if more && err == nil {
		send()
	}
	return err
}

// ids names those of some actions that are within a search's time.
func (r *reader) ids(s *search, numbers []int64) (ids []string, err error) {
	list := []byte{'['}
	for _, n := range numbers {
		list = append(strconv.AppendInt(list, n, 10), ',')
	}
	list[len(list)-1] = ']'
	var id string
	var created int64
	err = r.each(selectIDs, []any{string(list)}, []any{&id, &created}, func() {
		if s.spans(time.UnixMilli(created)) {
			ids = append(ids, id)
		}
	})
	return ids, err
}
