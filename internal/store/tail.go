package store

import "context"

// End is the position of the last event on disk.
func (s *Store) End() int64 { return s.writer.committed() }

// Grown is closed once the log reaches beyond a position. Waiting costs the writer nothing.
func (s *Store) Grown(beyond int64) <-chan struct{} {
	w := s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.end > beyond {
		already := make(chan struct{})
		close(already)
		return already
	}
	if w.grown == nil {
		w.grown = make(chan struct{})
	}
	return w.grown
}

// Read returns the events after one position and up to another, oldest first. An
// action's record is whole. Arguments come only with the event that brought them.
func (s *Store) Read(ctx context.Context, after, until int64) ([]Found, error) {
	return all(ctx, s.readers, scanFound, "SELECT "+eventColumns+", e.arguments FROM events e"+withWhole+" WHERE e.seq > ? AND e.seq <= ? ORDER BY e.seq", after, until)
}
