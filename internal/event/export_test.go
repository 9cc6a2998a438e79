package event

// Woken is what a reader that has caught up waits on.
func (r *Reader) Woken() <-chan struct{} { return r.streams.hub.waiting(r.feed, r.at.position) }
