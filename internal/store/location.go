package store

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Location says where a store is.
type Location struct {
	// Dir is the data folder. With a URL it may be "": no folder is then checked or marked.
	Dir string
	// URL is the address of a PostgreSQL database, or "" for SQLite in Dir.
	URL string
	// Key, if set, is the secret that the log is signed with.
	Key string
	// rewound is set to open a store that is about to be marked as restored.
	rewound bool
}

// String names the location without any secret.
func (at Location) String() string {
	if at.URL == "" {
		return at.Dir
	}
	if config, err := parseURL(at.URL); err == nil {
		return describe(config)
	}
	return "PostgreSQL"
}

// Login returns the database's user and password, from wherever they come.
func (at Location) Login() (user, password string, err error) {
	config, err := parseURL(at.URL)
	if err != nil {
		return "", "", err
	}
	return config.User, config.Password, nil
}

// look opens a store only to read it, and leaves no trace. It returns nil if none is there.
func look(at Location) (*Store, error) {
	return steadily(at, func() (*Store, error) { return lookNow(at) })
}

// steadily reads again after a failure, if a server has started or stopped meanwhile: that
// changes how SQLite's file must be read.
func steadily[T any](at Location, read func() (T, error)) (T, error) {
	state := func() string {
		info, err := os.Stat(filepath.Join(at.Dir, fileName))
		if err != nil || at.URL != "" {
			return ""
		}
		return readOnly(at.Dir).Encode() + info.ModTime().String()
	}
	for end := time.Now().Add(2 * time.Second); ; time.Sleep(time.Millisecond) {
		before := state()
		found, err := read()
		failure, _ := errors.AsType[*sqlite.Error](err)
		// So it is while SQLite's side files are being made or removed.
		between := failure != nil && (failure.Code()&0xff == sqlite3.SQLITE_READONLY || failure.Code()&0xff == sqlite3.SQLITE_CANTOPEN)
		if err == nil || !between && state() == before || time.Now().After(end) {
			return found, err
		}
	}
}

func lookNow(at Location) (s *Store, err error) {
	s = &Store{dir: at.Dir, at: at}
	if at.URL != "" {
		s.pg = new(postgres)
		if s.pg.config, err = parseURL(at.URL); err != nil {
			return nil, err
		}
		s.readers = s.pg.readers()
	} else {
		if err := s.checkUnbound(); err != nil {
			return nil, err
		}
		if _, err := os.Stat(filepath.Join(at.Dir, fileName)); errors.Is(err, os.ErrNotExist) {
			return nil, nil
		}
		db, err := connectWith(at.Dir, readOnly(at.Dir))
		if err != nil {
			return nil, err
		}
		s.readers = &readers{db: db}
	}
	if version, err := s.format(); version == 0 || err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// readOnly has SQLite read a database as it lies.
func readOnly(dir string) url.Values {
	options := url.Values{"mode": {"ro"}, "_pragma": {"busy_timeout(5000)"}}
	// With no write-ahead log to take into account, SQLite need not make its side files.
	if info, err := os.Stat(filepath.Join(dir, fileName+"-wal")); err != nil || info.Size() == 0 {
		options.Set("immutable", "1")
	} else if _, err := os.Stat(filepath.Join(dir, fileName+"-shm")); err == nil {
		options.Set("readonly_shm", "1")
	} else if runtime.GOOS != "windows" { // a copy without that file, which no process has open
		options.Set("vfs", "unix-none")
		options.Add("_pragma", "locking_mode(EXCLUSIVE)")
	}
	return options
}

// peek reads from a store, if there is one. It writes nothing, so a server may be running.
func peek[T any](at Location, read func(*Store) ([]T, error)) ([]T, error) {
	return steadily(at, func() ([]T, error) {
		s, err := lookNow(at)
		if s == nil {
			return nil, err
		}
		found, err := read(s)
		return found, errors.Join(err, s.Close())
	})
}
