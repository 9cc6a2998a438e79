package store

import (
	"bytes"
	"context"
	"database/sql"
	"slices"
	"strconv"

	"actionplane/internal/audit"
)

// glance is what an event's bytes show without being decoded.
type glance struct {
	seq, prev int64
	kind      audit.Kind
	// marked is set if its action has an approval or needs a person, and for few others.
	marked bool
}

func scanGlance(rows *sql.Rows) (g glance, err error) {
	var body sql.RawBytes
	if err := rows.Scan(&g.seq, &body); err != nil {
		return g, err
	}
	// Both fields come before any that a caller can name, and quotes in text are escaped.
	between := func(start, end string) string {
		_, rest, _ := bytes.Cut(body, []byte(start))
		value, _, _ := bytes.Cut(rest, []byte(end))
		return string(value)
	}
	g.kind = audit.Kind(between(`{"kind":"`, `"`))
	if prev := between(`prev":`, ","); prev != "" {
		g.prev, _ = strconv.ParseInt(prev, 10, 64)
	}
	g.marked = bytes.Contains(body, []byte(`approval":{`)) || bytes.Contains(body, []byte(`UNKNOWN"`)) || bytes.Contains(body, []byte(`escalation":"`))
	return g, nil
}

// Notable is Read, less arguments, for the events of some kinds and those of actions
// that concern a person, or did until then. It passes quickly over ordinary calls.
func (s *Store) Notable(ctx context.Context, after, until int64, kinds ...audit.Kind) (notable []Found, err error) {
	const query = "SELECT seq, body FROM events WHERE seq > ? AND seq <= ? ORDER BY seq"
	glances, err := all(ctx, s.readers, scanGlance, query, after, until)
	if err != nil {
		return nil, err
	}
	marked := map[int64]bool{}
	for _, g := range glances {
		if g.marked {
			marked[g.seq] = true
		}
		wanted := g.marked || marked[g.prev]
		if g.kind != audit.KindAction {
			wanted = slices.Contains(kinds, g.kind)
		} else if !wanted && g.prev > 0 && g.prev <= after {
			before, err := ignoreNotFound(one(s.readers, scanGlance, query, g.prev-1, g.prev))
			if wanted = before.marked; err != nil {
				return nil, err
			}
		}
		if wanted {
			event, err := s.Event(g.seq)
			if notable = append(notable, event); err != nil {
				return nil, err
			}
		}
	}
	return notable, nil
}
