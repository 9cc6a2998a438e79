package action

import "github.com/go-json-experiment/json/jsontext"

// Change is one field of an object, before and after. A nil side means that the
// field is not there.
type Change struct {
	// Path is a JSON Pointer.
	Path   string         `json:"path"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// Finding is one part of a condition that did not hold.
type Finding struct {
	// Check is that part, as the config has it.
	Check string `json:"check"`
	// Expected is set if the check compares a field with a value; Observed, if
	// that field is there.
	Expected jsontext.Value `json:"expected,omitzero"`
	Observed jsontext.Value `json:"observed,omitzero"`
}

// Bound limits a grant to some calls of its capability, as a rule's when and
// paths do. The zero Bound covers them all.
type Bound struct {
	When  string   `json:"when,omitzero"`
	Paths []string `json:"paths,omitempty"`
}
