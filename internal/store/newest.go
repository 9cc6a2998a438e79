package store

import (
	"context"
	"slices"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/mention"
)

// window names so many of a family's newest actions.
type window struct {
	rootID string
	count  int
}

// windowIDs are those of a window, sorted, once the family's history had its nth row.
type windowIDs struct {
	ids []string
	nth int64
}

// Newest returns the ids of so many of a family's newest actions, oldest first. The caller must
// not change them. For a family that was asked about lately, it reads only what has been added.
func (s *Store) Newest(ctx context.Context, rootID string, count int) ([]string, error) {
	if err := s.catchUp(); err != nil {
		return nil, err
	}
	last, err := one(s.readers, scanInt, "SELECT "+lastInFamily, rootID)
	if err != nil {
		return nil, err
	}
	known, ok := s.windows.Get(window{rootID, count})
	if ok && last <= known.nth {
		return known.ids, nil
	}
	var more []string
	if !ok || last-known.nth > int64(count) {
		more, err = all(ctx, s.readers, scanString, "SELECT action_id FROM history WHERE root_id = ? ORDER BY action_id DESC LIMIT ?", rootID, count)
	} else {
		more, err = all(ctx, s.readers, scanString, "SELECT action_id FROM history INDEXED BY history_nth WHERE root_id = ? AND nth > ?", rootID, known.nth)
	}
	if err != nil {
		return nil, err
	}
	ids := slices.Concat(known.ids, more)
	slices.Sort(ids)
	ids = slices.Compact(ids)
	ids = ids[max(len(ids)-count, 0):]
	s.windows.Add(window{rootID, count}, windowIDs{ids, last})
	return ids, nil
}

// lastInFamily is the number of the last row that was added for the root task ?1.
const lastInFamily = "coalesce((SELECT max(nth) FROM history WHERE root_id = ?1), 0)"

// ActionsByID returns the latest revisions of a few actions, oldest first.
func (s *Store) ActionsByID(ctx context.Context, ids []string) ([]*action.Action, error) {
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	return s.actions(ctx, selectActions+" WHERE a.id IN (NULL"+strings.Repeat(", ?", len(ids))+") ORDER BY a.id", args...)
}

// Mentioned is an index for the actions that are read from now on. Each erasure starts another.
func (s *Store) Mentioned() *mention.Index { return s.mentioned.Load() }
