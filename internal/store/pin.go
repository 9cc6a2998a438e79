package store

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/audit"
)

// Pin is the definition of a tool that an operator has accepted.
type Pin struct {
	Provider, Tool string
	Definition     jsontext.Value
}

// SavePins records definitions, with the event that tells of them.
func (s *Store) SavePins(pins []Pin, event audit.Event) error {
	return s.record(event, func(t *tx) error {
		for _, pin := range pins {
			if _, err := t.exec(`INSERT INTO pins (provider, tool, definition) VALUES (?, ?, ?)
				ON CONFLICT (provider, tool) DO UPDATE SET definition = excluded.definition`,
				pin.Provider, pin.Tool, string(pin.Definition)); err != nil {
				return err
			}
		}
		return nil
	})
}

// ReadPins returns the pins of the store in dir, in the order first pinned;
// none if there is no store. It writes nothing, so a server may be running there.
func ReadPins(dir string) (pins []Pin, err error) {
	if _, err := os.Stat(filepath.Join(dir, fileName)); errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	r, err := newReaders(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.db.Close()) }()
	return all(context.Background(), r, func(rows *sql.Rows) (pin Pin, err error) {
		err = rows.Scan(&pin.Provider, &pin.Tool, (*[]byte)(&pin.Definition))
		return pin, err
	}, "SELECT provider, tool, definition FROM pins ORDER BY rowid")
}
