package index

import "database/sql"

// Now returns the database as far as it has come, for a reader that can take the rest
// from the log and so need not wait. It is nil until the index is open, and may by
// now hold more than reached.
func (x *Index) Now() (db *sql.DB, reached int64) {
	now, _ := x.look()
	return now.db, now.reached
}
