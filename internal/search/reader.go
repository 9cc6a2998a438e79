package search

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// reader reads one file of the index.
type reader struct {
	db         *sql.DB
	statements sync.Map // query -> *sql.Stmt
	// queries and rows count the work of all searches.
	queries, rows atomic.Int64

	mu sync.Mutex
	// sets has the bitmaps that were last asked for, in about cached bytes.
	sets   map[term]set
	cached int
}

const maxCached = 8 << 20

func newReader(db *sql.DB) *reader { return &reader{db: db, sets: map[term]set{}} }

// each runs a statement, and calls then after scanning each row.
func (r *reader) each(query string, args, into []any, then func()) error {
	prepared, ok := r.statements.Load(query)
	if !ok {
		statement, err := r.db.Prepare(query)
		if err != nil {
			return err
		}
		if prepared, ok = r.statements.LoadOrStore(query, statement); ok {
			_ = statement.Close()
		}
	}
	rows, err := prepared.(*sql.Stmt).Query(args...)
	if err != nil {
		return err
	}
	for r.queries.Add(1); err == nil && rows.Next(); r.rows.Add(1) {
		if err = rows.Scan(into...); err == nil && then != nil {
			then()
		}
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

// A set has, by block, the stored form of a term's actions. It is never changed.
type set struct {
	blocks map[int64][]byte
	// changed is the position in the log of the latest change that it has.
	changed int64
}

func (s set) size() (bytes int) {
	for _, members := range s.blocks {
		bytes += len(members) + 300
	}
	return bytes
}

const selectSets = "SELECT block, members, changed FROM sets WHERE term = ? AND changed > ?"

// common returns a term's bitmaps, reading only those that have changed since it last did.
func (r *reader) common(t term) (set, error) {
	r.mu.Lock()
	known := r.sets[t]
	r.mu.Unlock()
	var block, changed int64
	var members []byte
	now := known
	err := r.each(selectSets, []any{t, known.changed}, []any{&block, &members, &changed}, func() {
		if now.changed == known.changed {
			now.blocks = make(map[int64][]byte, len(known.blocks)+1)
			maps.Copy(now.blocks, known.blocks)
		}
		now.blocks[block], now.changed = members, max(now.changed, changed)
	})
	if err != nil || now.changed == known.changed {
		return now, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cached += now.size() - r.sets[t].size(); r.cached > maxCached {
		clear(r.sets)
		r.cached = now.size()
	}
	r.sets[t] = now
	return now, nil
}

// rare returns those of a term's actions that are in no bitmap.
func (r *reader) rare(t term) (set, error) {
	var list string
	err := r.each("SELECT coalesce(group_concat(rowid, ' '), '') FROM rare WHERE rare MATCH ?", []any{string(t.token(nil))}, []any{&list}, nil)
	found := set{blocks: map[int64][]byte{}}
	for number := range strings.FieldsSeq(list) {
		n, _ := strconv.ParseInt(number, 10, 64)
		members := binary.LittleEndian.AppendUint16(found.blocks[n/blockSize], uint16(n%blockSize))
		if len(members) == fullSize { // a list must not be taken for a bitmap
			members = append(members, members[:2]...)
		}
		found.blocks[n/blockSize] = members
	}
	return found, err
}
