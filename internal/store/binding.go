package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"actionplane/internal/datadir"
)

// binding is a data folder's note of the shared log that it has worked with. It keeps a
// changed address, or a database that has lost records, from passing for that log: keys
// would be forgotten, and effects repeated.
type binding struct {
	// Log is the public key that names the log.
	Log      string `json:"log"`
	Database string `json:"database"`
	Reached  anchor `json:"reached"`
	// Restored is the mark of the last restore that the log had had.
	Restored string `json:"restored,omitzero"`
}

func bindingPath(dir string) string { return filepath.Join(dir, datadir.SharedFile) }

func (s *Store) binding() (*binding, error) {
	text, err := os.ReadFile(bindingPath(s.dir))
	if s.dir == "" || errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var b binding
	if err == nil {
		err = json.Unmarshal(text, &b)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", bindingPath(s.dir), err)
	}
	return &b, nil
}

func (s *Store) bindFolder(reached *anchor) error {
	log := s.signedBy.Load()
	if s.dir == "" || log == nil || s.at.rewound {
		return nil
	}
	text, err := json.Marshal(binding{*log, s.at.String(), *reached, s.restored})
	if err != nil {
		return err
	}
	return datadir.WriteFile(bindingPath(s.dir), text)
}

// checkUnbound refuses SQLite in a folder whose log is in PostgreSQL.
func (s *Store) checkUnbound() error {
	b, err := s.binding()
	if b != nil {
		return fmt.Errorf("this data folder's log is in %s, and the config has no store: put that line back, or name another folder with --data", b.Database)
	}
	return err
}

// checkFolder refuses a database that lacks what the data folder has known.
func (s *Store) checkFolder(format int64) error {
	b, err := s.binding()
	if err == nil && format > 0 {
		s.restored, err = s.Mark(markRestored)
	}
	if err != nil || s.dir == "" {
		return err
	}
	if b == nil {
		if _, err := os.Stat(filepath.Join(s.dir, fileName)); err == nil {
			return fmt.Errorf("the data folder %s has a log of its own, whose keys, tokens and budgets would be left behind: "+
				"bring them along with `actionplane store move`, or name another folder with --data", s.dir)
		}
		return nil
	}
	var log string
	if format > 0 {
		checkpoint, _, err := s.storedCheckpoint()
		if log = checkpoint.Key; err != nil {
			return err
		}
	}
	if log != b.Log {
		return fmt.Errorf("it does not hold the log that this data folder had in %s: correct store, or to start anew delete %s", b.Database, bindingPath(s.dir))
	}
	if s.at.rewound || s.restored > b.Restored { // a restore has made the loss safe
		return nil
	}
	events, err := all(context.Background(), s.readers, scanHeard, selectHeard, b.Reached.Seq)
	if err != nil {
		return err
	}
	return b.Reached.heads(events)
}

// heads returns ErrRewound unless events begin with the anchor. One that was restored or
// moved has no origin to compare.
func (a anchor) heads(events []heard) error {
	if a.Seq == 0 || len(events) > 0 && events[0].Seq == a.Seq && (events[0].origin == a.Origin || events[0].origin == 0) {
		return nil
	}
	return fmt.Errorf("%w, up to record %d, as after a failover to a standby that lagged: a retry could repeat their effects. "+
		"Go back to the database that has them; or, to accept the loss, stop every replica and run `actionplane store mark-restored`", ErrRewound, a.Seq)
}
