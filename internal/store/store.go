// Package store keeps everything that the plane must not forget, in SQLite or in
// PostgreSQL. A write has reached the disk when its method returns.
//
// One process opens a SQLite store at a time; the data folder's lock sees to that.
// Any number of replicas share one in PostgreSQL.
package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"modernc.org/sqlite"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/datadir"
	"actionplane/internal/mention"
	"actionplane/internal/task"
)

// Errors that callers act on.
var (
	ErrNotFound = errors.New("not found")
	// ErrStale means that the record changed since it was read. Nothing was written.
	ErrStale  = errors.New("the record has changed")
	ErrClosed = errors.New("the store is closed")
)

const fileName = datadir.StoreFile

// Store is an open data folder.
type Store struct {
	dir string
	at  Location
	// pg is nil for SQLite.
	pg *postgres
	// signedBy is the log's public key, once the store is open.
	signedBy atomic.Pointer[string]
	// restored is the mark of the last restore that a shared store has had.
	restored string
	log      *slog.Logger
	readers  *readers
	writer   *writer
	sealer   *sealer
	// lease is nil unless the store is shared.
	lease *lease
	// examined stands in for the sealer, and there is no writer, after Examine.
	examined audit.Checkpoint
	tasks    *lru.Cache[string, *task.Task]
	taskMu   sync.Mutex
	history  historyMark
	traced   tracedMark
	// looks has the plane's own latest reads, which never change once they have ended.
	// A verified write consults its own several times within milliseconds.
	looks     *lru.Cache[string, *action.Action]
	windows   *lru.Cache[window, windowIDs]
	mentioned atomic.Pointer[mention.Index]
	erasures  atomic.Int64
}

// Open opens the SQLite store in dir.
func Open(dir string, log *slog.Logger) (*Store, error) { return OpenAt(Location{Dir: dir}, log) }

// OpenAt opens a store, creating or migrating it as needed.
func OpenAt(at Location, log *slog.Logger) (*Store, error) {
	s := &Store{dir: at.Dir, at: at, log: log}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("opening the store in %s: %w", at, errors.Join(Explain(at.Dir, err), s.Close()))
	}
	return s, nil
}

func (s *Store) open() (err error) {
	s.mentioned.Store(new(mention.Index))
	if s.tasks, err = lru.New[string, *task.Task](4096); err != nil {
		return err
	}
	if s.looks, err = lru.New[string, *action.Action](128); err != nil {
		return err
	}
	if s.windows, err = lru.New[window, windowIDs](128); err != nil {
		return err
	}
	if err := s.checkNoDraft(); err != nil {
		return err
	}
	if s.at.URL == "" {
		err = s.openFile()
	} else {
		err = explainShared(s.openShared())
	}
	if err != nil {
		return err
	}
	if s.sealer, err = newSealer(s); err != nil || !s.Shared() {
		return err
	}
	s.signedBy.Store(new(s.sealer.signer.Key()))
	s.writer.follower.listen()
	if err := s.bindFolder(s.writer.follower.anchor.Load()); err != nil {
		return err
	}
	return s.join()
}

func (s *Store) openFile() error {
	// A store that is not for this program is refused before anything is written.
	if _, err := peek(s.at, func(s *Store) ([]struct{}, error) { return nil, s.checkUnmoved() }); err != nil {
		return err
	}
	db, err := createFile(s.dir, "WAL")
	if err != nil {
		return err
	}
	if err := migrate(db); err != nil {
		return errors.Join(err, db.Close())
	}
	if s.writer, err = newWriter(db); err != nil {
		return errors.Join(err, db.Close())
	}
	s.writer.dir = s.dir
	if err := touch(artifactLock(s.dir, 0).Path()); err != nil {
		return err
	}
	s.readers, err = newReaders(s.dir)
	return err
}

// touch makes a private file, unless it is there.
func touch(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// createFile opens a folder's database to write, and makes it if it is not there.
func createFile(dir, journal string) (*sql.DB, error) {
	if err := os.MkdirAll(filepath.Join(dir, artifactDir), 0o700); err != nil {
		return nil, err
	}
	// SQLite gives its side files the mode of the database.
	if err := touch(filepath.Join(dir, fileName)); err != nil {
		return nil, err
	}
	// As durable as fsync, and cheaper. Not every system has it.
	_, _ = sqlite.Fdatasync(true)
	db, err := connect(dir, "synchronous(FULL)", "fullfsync(1)", "secure_delete(1)", "cache_size(128)", "wal_autocheckpoint(2000)", "journal_size_limit(33554432)")
	if err != nil {
		return nil, err
	}
	// Each page of a commit costs two system calls. The size can only be set before WAL is.
	if _, err := db.Exec("PRAGMA page_size = 8192; PRAGMA journal_mode = " + journal); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Examine opens a store only to verify or export its log, as far as that is sealed.
// It needs no key and writes nothing, so it works on a read-only or damaged copy.
// unsealed is how many records it leaves out.
func Examine(at Location) (s *Store, unsealed int64, err error) {
	if s, err = look(at); s == nil {
		return nil, 0, cmp.Or(err, fmt.Errorf("there is no store in %s", at))
	}
	if s.examined, _, err = s.storedCheckpoint(); err == nil {
		unsealed, err = one(s.readers, scanInt, "SELECT count(*) FROM events WHERE seq > ?", s.examined.Size)
	}
	if err != nil {
		return nil, 0, errors.Join(err, s.Close())
	}
	return s, unsealed, nil
}

func connect(dir string, pragmas ...string) (*sql.DB, error) {
	return connectWith(dir, url.Values{"_pragma": append([]string{"busy_timeout(5000)"}, pragmas...)})
}

func connectWith(dir string, query url.Values) (*sql.DB, error) {
	path := filepath.ToSlash(filepath.Join(dir, fileName))
	return sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?"+query.Encode())
}

// Close commits what is queued, seals the log and closes the database.
func (s *Store) Close() error {
	var errs []error
	if s.lease != nil {
		s.lease.leave()
	}
	if s.sealer != nil {
		errs = append(errs, s.sealer.close())
	}
	if s.readers != nil {
		errs = append(errs, s.readers.db.Close())
	}
	if s.writer != nil {
		errs = append(errs, s.writer.close())
		if f := s.writer.follower; f != nil {
			errs = append(errs, f.close(), s.bindFolder(f.anchor.Load()))
		}
	}
	if s.pg != nil && s.pg.direct != nil {
		errs = append(errs, s.pg.direct.Close())
	}
	return errors.Join(errs...)
}
