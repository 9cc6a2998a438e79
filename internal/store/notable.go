package store

import (
	"context"
	"strings"

	"actionplane/internal/audit"
)

// marked is true of every event whose action has an approval or needs a person, and of few others.
const marked = `instr(#.body, 'approval":{') OR instr(#.body, 'UNKNOWN"') OR instr(#.body, 'escalation":"')`

var selectNotable = "SELECT " + eventColumns + ", NULL FROM events e" + withWhole + ` WHERE e.seq IN (
	SELECT n.seq FROM events n WHERE n.seq > ? AND n.seq <= ? AND CASE n.body ->> '$.kind'
		WHEN 'action' THEN ` + strings.ReplaceAll(marked, "#", "n") + ` OR
			EXISTS (SELECT 1 FROM events p WHERE p.seq = n.body ->> '$.prev' AND (` + strings.ReplaceAll(marked, "#", "p") + `))
		ELSE instr(?, ',' || (n.body ->> '$.kind') || ',') END) ORDER BY e.seq`

// Notable is Read, less arguments, for the events of some kinds and those of actions
// that concern a person, or did until then. Ordinary calls are passed over undecoded.
func (s *Store) Notable(ctx context.Context, after, until int64, kinds ...audit.Kind) ([]Found, error) {
	list := ","
	for _, kind := range kinds {
		list += string(kind) + ","
	}
	return all(ctx, s.readers, scanFound, selectNotable, after, until, list)
}
