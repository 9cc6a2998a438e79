package audit

import "actionplane/internal/action"

// Post is what was added to a task's events. The log keeps how many there were and
// of what kinds. What they say is a payload, which can be erased without that.
type Post struct {
	Items []Posted `json:"items"`
	// Content is a JSON list with an object for each item.
	Content action.Payload `json:"content"`
	// Files is a JSON list with the bytes of each item, if any has some.
	Files action.Payload `json:"files,omitzero"`
}

// Posted is one event of a post. A tool's progress has no id of its own.
type Posted struct {
	ID   string `json:"id,omitzero"`
	Kind string `json:"kind"`
}
