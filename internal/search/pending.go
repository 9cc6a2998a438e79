package search

import (
	"cmp"
	"database/sql"
	"errors"
	"maps"
	"slices"
)

// pending is what a transaction has yet to write.
type pending struct {
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	// next is the number of the next action, and seq the last event taken.
	next, seq int64
	// open has the latest records of the transaction that another may follow.
	open    map[string]numbered
	changes map[setKey][]change
	// rare has members of a JSON object, each after a comma: an action's number, and its rare terms.
	rare []byte
	// terms counts those in changes and rare.
	terms        int
	capabilities map[[2]string]bool
	tallies      map[tally]int64
}

// maxPending bounds the terms in memory.
const maxPending = 50_000

func newPending(tx *sql.Tx) *pending {
	return &pending{
		tx: tx, statements: map[string]*sql.Stmt{}, open: map[string]numbered{}, changes: map[setKey][]change{},
		capabilities: map[[2]string]bool{}, tallies: map[tally]int64{},
	}
}

type setKey struct {
	term  term
	block int64
}

// change puts an action in a set or takes it out; for the clock, it says when it was made.
type change struct {
	n   uint16
	out bool
	at  uint32
}

func (p *pending) change(t term, n int64, c change) {
	key := setKey{t, n / blockSize}
	c.n = uint16(n % blockSize)
	p.changes[key] = append(p.changes[key], c)
}

func (p *pending) writeTerms() (err error) {
	for _, key := range slices.SortedFunc(maps.Keys(p.changes), func(a, b setKey) int { return cmp.Compare(a.term, b.term) }) {
		if err := p.writeSet(key); err != nil {
			return err
		}
	}
	if len(p.rare) > 0 {
		err = p.exec("INSERT INTO rare (rowid, terms) SELECT CAST(key AS INTEGER), value FROM json_each(?)", "{"+string(p.rare[1:])+"}")
	}
	clear(p.changes)
	p.rare, p.terms = p.rare[:0], 0
	return err
}

func (p *pending) writeSet(key setKey) error {
	var stored []byte
	err := p.scan(&stored, "SELECT members FROM sets WHERE term = ? AND block = ?", key.term, key.block)
	write := "UPDATE sets SET members = ?, changed = ? WHERE term = ? AND block = ?"
	if errors.Is(err, sql.ErrNoRows) {
		write = "INSERT INTO sets (members, changed, term, block) VALUES (?, ?, ?, ?)"
	} else if err != nil {
		return err
	}
	if key.term == clock.term() {
		for _, c := range p.changes[key] {
			stored = times(stored).with(c.n, c.at)
		}
	} else {
		var members bitmap
		members.or(stored)
		for _, c := range p.changes[key] {
			if members.set(c.n); c.out {
				members.unset(c.n)
			}
		}
		stored = members.store([]byte{})
	}
	return p.exec(write, stored, p.seq, key.term, key.block)
}

func (p *pending) statement(query string) (statement *sql.Stmt, err error) {
	if statement = p.statements[query]; statement == nil {
		statement, err = p.tx.Prepare(query) // it is closed with the transaction
		p.statements[query] = statement
	}
	return statement, err
}

func (p *pending) exec(query string, args ...any) error {
	statement, err := p.statement(query)
	if err == nil {
		_, err = statement.Exec(args...)
	}
	return err
}

func (p *pending) scan(into any, query string, args ...any) error {
	statement, err := p.statement(query)
	if err != nil {
		return err
	}
	return statement.QueryRow(args...).Scan(into)
}
