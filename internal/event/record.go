package event

// Posted returns the events that the record at a position of the log gives a task, in
// no reader's view. It is for the plane's own followers of the log.
func (s *Streams) Posted(taskID string, position int64) ([]Event, error) {
	return s.render(taskID, position)
}
