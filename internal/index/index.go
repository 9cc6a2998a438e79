// Package index keeps tables that are made from the log alone, in a database beside
// the store. Making them never holds up a record, and losing them loses nothing.
//
// An index is made when it is first asked for, and follows the log from then on, so a
// plane that never asks pays nothing.
package index

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/store"
)

// Spec says what an index holds.
type Spec struct {
	// Name is that of its file.
	Name string
	// Schema makes its tables. Any change to it has the index made anew.
	Schema string
	// Add takes the next events of the log. What it writes must follow from the log alone.
	Add func(tx *sql.Tx, events []store.Found) error
	// Added, if set, hears of them once they can be read.
	Added func(events []store.Found)
	// Rest is how long the index lets events gather, unless somebody is waiting.
	Rest time.Duration
}

// Index is safe for concurrent use.
type Index struct {
	Spec
	path  string
	store *store.Store
	log   *slog.Logger
	life  context.Context
	end   context.CancelFunc
	work  sync.WaitGroup
	// asked cuts a rest short.
	asked chan struct{}

	mu      sync.Mutex
	started bool
	state   state
	// moved is closed when state changes.
	moved chan struct{}
}

type state struct {
	db *sql.DB
	// reached is the position of the last event taken.
	reached int64
	err     error
}

const folder = "indexes"

// New does nothing until the index is asked for or resumed.
func New(dataDir string, s *store.Store, log *slog.Logger, spec Spec) *Index {
	x := &Index{Spec: spec, path: filepath.Join(dataDir, folder, spec.Name+".db"), store: s, log: log, asked: make(chan struct{}, 1), moved: make(chan struct{})}
	x.life, x.end = context.WithCancel(context.Background())
	return x
}

// Resume has the index follow the log, if it has ever been asked for.
func (x *Index) Resume() {
	if _, err := os.Stat(x.path); err == nil {
		x.look()
	}
}

// look starts the index, and says how it stands.
func (x *Index) look() (state, <-chan struct{}) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.started && x.life.Err() == nil {
		x.started = true
		x.work.Go(x.follow)
	}
	return x.state, x.moved
}

// Behind is the error of a wait that ended while the index was still being made.
type Behind struct{ Reached, End int64 }

func (b *Behind) Error() string {
	return fmt.Sprintf("the log is still being indexed (%d%%); try again shortly", 100*b.Reached/max(b.End, 1))
}

// Current returns the database, to be read, once it has every event that is on disk now.
func (x *Index) Current(ctx context.Context) (*sql.DB, error) {
	for end := x.store.End(); ; {
		now, moved := x.look()
		switch {
		case now.db != nil && now.reached >= end:
			return now.db, nil
		case now.err != nil:
			return nil, fmt.Errorf("the index %s cannot be kept: %w", x.Name, now.err)
		}
		select {
		case x.asked <- struct{}{}:
		default:
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return nil, &Behind{now.reached, end}
		case <-x.life.Done():
			return nil, store.ErrClosed
		}
	}
}

func (x *Index) publish(now state) {
	x.mu.Lock()
	defer x.mu.Unlock()
	close(x.moved)
	x.state, x.moved = now, make(chan struct{})
}

// batch bounds one transaction, and the memory that it takes.
const batch = 500

const retryPause = time.Second

func (x *Index) follow() {
	var now state
	for x.life.Err() == nil {
		var events []store.Found
		before := now.err
		if now.err = nil; now.db == nil {
			now.db, now.reached, now.err = x.open()
		} else if until := min(x.store.End(), now.reached+batch); until > now.reached {
			if events, now.err = x.add(now.db, now.reached, until); now.err == nil {
				now.reached = until
			}
		}
		if x.publish(now); x.Added != nil && len(events) > 0 {
			x.Added(events)
		}
		if now.err != nil {
			if before == nil && x.life.Err() == nil {
				x.log.Error("an index cannot be kept; trying again", "index", x.Name, "error", now.err)
			}
			x.wait(nil, time.After(retryPause))
		} else if x.store.End()-now.reached < batch {
			x.wait(x.store.Grown(now.reached), nil)
			x.wait(x.asked, time.After(x.Rest))
		}
	}
	if now.db != nil {
		_ = now.db.Close() // what it has not saved is made again
	}
}

func (x *Index) wait(signal <-chan struct{}, timer <-chan time.Time) {
	select {
	case <-signal:
	case <-timer:
	case <-x.life.Done():
	}
}

func (x *Index) add(db *sql.DB, after, until int64) ([]store.Found, error) {
	events, err := x.store.Read(x.life, after, until)
	if err != nil {
		return nil, err
	}
	tx, err := db.Begin()
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after the commit
	if err = x.Add(tx, events); err == nil {
		_, err = tx.Exec("UPDATE mark SET reached = ?, seal = ?", until, x.seal(until))
	}
	if err == nil {
		err = tx.Commit()
	}
	if err != nil {
		return nil, err
	}
	return events, nil
}

// seal ties the index to its schema and to this log, which a restored backup's is not.
func (x *Index) seal(reached int64) string {
	last, _ := x.store.Event(reached) // one that is not there seals as nothing
	text, _ := json.Marshal(last, json.Deterministic(true))
	return hex.EncodeToString(action.Digest(x.Schema, string(text)))
}

// open starts afresh unless the file is sound, and is of this schema and this log.
func (x *Index) open() (db *sql.DB, reached int64, err error) {
	if db, err = x.connect(); err != nil {
		return nil, 0, err
	}
	var seal string
	if db.QueryRow("SELECT reached, seal FROM mark").Scan(&reached, &seal) == nil && seal == x.seal(reached) {
		return db, reached, nil
	}
	errs := []error{db.Close()}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		errs = append(errs, os.RemoveAll(x.path+suffix))
	}
	if err = errors.Join(errs...); err == nil {
		db, err = x.connect()
	}
	if err != nil {
		return nil, 0, err
	}
	if _, err = db.Exec("PRAGMA journal_mode = WAL;" + x.Schema); err == nil {
		_, err = db.Exec("CREATE TABLE mark AS SELECT 0 AS reached, ? AS seal", x.seal(0))
	}
	if err != nil {
		return nil, 0, errors.Join(err, db.Close())
	}
	return db, 0, nil
}

func (x *Index) connect() (*sql.DB, error) {
	if err := os.MkdirAll(filepath.Dir(x.path), 0o700); err != nil {
		return nil, err
	}
	// SQLite gives its side files the mode of the database.
	file, err := os.OpenFile(x.path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	options := url.Values{"_pragma": {"busy_timeout(5000)", "synchronous(NORMAL)"}}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(x.path)}).EscapedPath()+"?"+options.Encode())
	if err == nil {
		db.SetMaxOpenConns(5)
		db.SetMaxIdleConns(5)
	}
	return db, err
}

// Close stops following. It goes before the store is closed.
func (x *Index) Close() {
	x.mu.Lock()
	x.end()
	x.mu.Unlock()
	x.work.Wait()
}
