package door

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/rawjson"
)

// Answer is a person's yes or no, as a front end sends it.
type Answer struct {
	Approved bool
	chain.Verdict
}

// ReadEdit returns the arguments that an edit holds; nil for none. They may come as JSON in
// a string, which is how a text field has them, and how JavaScript keeps every digit.
func ReadEdit(edit jsontext.Value) (jsontext.Value, error) {
	if edit == nil || edit.Kind() == 'n' {
		return nil, nil
	}
	if edit.Kind() == '"' {
		edit = bytes.TrimSpace([]byte(rawjson.Text(edit)))
	}
	if _, err := rawjson.ParseObject(edit); err != nil {
		return nil, chain.Errorf(chain.ErrInvalid, "the edited arguments must be a JSON object, and nothing was decided: %v", err)
	}
	return edit, nil
}

// Edits reports whether the answer has other arguments than a card.
func (a Answer) Edits(card approval.Card) bool {
	if a.Arguments == nil {
		return false
	}
	ours, _ := rawjson.Parse(a.Arguments)
	theirs, _ := rawjson.Parse(card.Arguments)
	return !bytes.Equal(rawjson.AppendCanonical(nil, ours), rawjson.AppendCanonical(nil, theirs))
}

// Give puts the answer to the chain, which says whether it counts.
func (a Answer) Give(ctx context.Context, c *chain.Chain, by action.Actor, id string) (approval.Card, error) {
	if a.Approved {
		return c.Approve(ctx, by, id, a.Verdict)
	}
	return c.Deny(ctx, by, id, a.Reason)
}
