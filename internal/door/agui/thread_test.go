package agui

import (
	"fmt"
	"testing"

	"actionplane/internal/event"
)

func TestPiecesOfTextJoinOnlyTheirOwnMessage(t *testing.T) {
	conversation := thread{reader: "ann", byID: map[string]*entry{}}
	for i, e := range []event.Event{
		{Source: event.FromAgent, By: "bot", MessageID: "a", Text: "One "},
		{Source: event.FromAgent, By: "bot", MessageID: "a", Text: "two."},
		{Source: event.FromAgent, By: "helper", MessageID: "a", Text: "Three."},
		{Source: event.FromAgent, By: "bot", MessageID: "masked"},
		{Source: event.FromPerson, By: "bob", MessageID: "m", Text: "Bob's"},
		{Source: event.FromPerson, By: "ann", MessageID: "m", Text: "Ann's"},
		{Source: event.FromPerson, By: "ann", MessageID: "m", Text: "Again"},
	} {
		e.ID, e.Kind = fmt.Sprint("evt", i), event.KindText
		conversation.add(e)
	}
	var got string
	for _, e := range conversation.entries {
		got += fmt.Sprintf("%s=%s|", e.ID, e.text)
	}
	if want := "evt0=One two.|evt2=Three.|evt4=Bob's|m=Ann's|evt6=Again|"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
