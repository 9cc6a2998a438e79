package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"actionplane/internal/audit"
	"actionplane/internal/datadir"
)

const (
	sealEvery = 500 * time.Millisecond
	sealBatch = 4096
	keyFile   = "audit.key"
)

// sealer adds committed events to the Merkle tree in batches and signs the
// result, so that proofs cost a call nothing but one hash.
type sealer struct {
	store  *Store
	signer *audit.Signer
	stop   context.CancelFunc
	done   sync.WaitGroup

	mu     sync.Mutex
	latest audit.Checkpoint
}

func newSealer(store *Store) (*sealer, error) {
	text, err := ignoreNotFound(one(store.readers, scanString, "SELECT value FROM settings WHERE name = 'checkpoint'"))
	if err != nil {
		return nil, err
	}
	s := &sealer{store: store}
	if s.signer, err = loadSigner(filepath.Join(store.dir, keyFile), text == ""); err != nil {
		return nil, err
	}
	if text == "" {
		s.latest, err = s.signer.Sign(audit.Tree{})
	} else if s.latest, err = audit.ParseCheckpoint(text); err == nil && s.latest.Key != s.signer.Key() {
		err = fmt.Errorf("it was not signed with %s", keyFile)
	}
	if err != nil {
		return nil, &audit.Damage{Message: "the log's own checkpoint is damaged: " + err.Error()}
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.done.Go(func() { s.run(ctx) })
	return s, nil
}

// loadSigner makes a key only for a log that has never been signed.
func loadSigner(path string, unsigned bool) (*audit.Signer, error) {
	key, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) && unsigned {
		var text string
		if text, err = audit.NewKey(); err == nil {
			key = []byte(text)
			err = datadir.WriteFile(path, key)
		}
	}
	if err != nil {
		return nil, err
	}
	return audit.NewSigner(string(key))
}

func (s *sealer) run(ctx context.Context) {
	tick := time.NewTicker(sealEvery)
	defer tick.Stop()
	failing := false
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		_, err := s.seal()
		if err != nil && !failing {
			s.store.log.Error("cannot seal the audit log", "error", err)
		}
		failing = err != nil
		s.store.writer.signal() // for what Collect queued
	}
}

// seal returns a checkpoint that covers every event committed so far.
func (s *sealer) seal() (audit.Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for end := s.store.writer.committed.Load(); s.latest.Size < end; {
		if err := s.sealTo(min(end, s.latest.Size+sealBatch)); err != nil {
			return audit.Checkpoint{}, err
		}
	}
	return s.latest, nil
}

func (s *sealer) sealTo(last int64) error {
	tree := s.latest.Clone()
	// An event that has gone missing keeps a zero leaf, and fails verification.
	leaves := make([]byte, (last-tree.Size)*tlog.HashSize)
	_, err := all(context.Background(), s.store.readers, func(rows *sql.Rows) (struct{}, error) {
		var seq int64
		var body sql.RawBytes
		err := rows.Scan(&seq, &body)
		if err == nil {
			leaf := audit.Leaf(body)
			copy(leaves[(seq-tree.Size-1)*tlog.HashSize:], leaf[:])
		}
		return struct{}{}, err
	}, "SELECT seq, CAST(body AS BLOB) FROM events WHERE seq > ? AND seq <= ?", tree.Size, last)
	if err != nil {
		return err
	}
	for rest := leaves; len(rest) > 0; rest = rest[tlog.HashSize:] {
		tree.Append(tlog.Hash(rest))
	}
	checkpoint, err := s.signer.Sign(tree)
	if err != nil {
		return err
	}
	err = s.store.writer.do(func(t *tx) error {
		// An older seal is never replaced: it is evidence.
		if _, err := t.exec("INSERT INTO seals (last_seq, leaves) VALUES (?, ?) ON CONFLICT DO NOTHING", last, leaves); err != nil {
			return err
		}
		_, err := t.exec(`INSERT INTO settings (name, value) VALUES ('checkpoint', ?)
			ON CONFLICT (name) DO UPDATE SET value = excluded.value`, checkpoint.Text)
		return err
	})
	if err == nil {
		s.latest = checkpoint
	}
	return err
}

func (s *sealer) close() error {
	s.stop()
	s.done.Wait()
	_, err := s.seal()
	return err
}
