package agui

import (
	"fmt"
	"strings"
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

func TestDeltasNeverMakeUpASecret(t *testing.T) {
	mask := strings.NewReplacer("shopsecret-12345", "[masked]", "two words", "[masked]").Replace
	for _, c := range []struct {
		pieces string
		hold   bool
		want   string
	}{
		{"Key shopsec|ret-|12345 ends", true, "Key ||[masked] |ends"},
		{"Key shopsec|ret-12345.", false, "Key shopsec|[masked].|"},
		{"Say two |words", true, "Say two |[masked]|"},
		{"退款|给 a|b", true, "退款|给 ||ab"},
	} {
		var text []byte
		var deltas []string
		delta, sent := "", 0
		for piece := range strings.SplitSeq(c.pieces, "|") {
			text = append(text, piece...)
			delta, sent = nextWords(text, sent, c.hold, mask)
			deltas = append(deltas, delta)
		}
		delta, _ = nextWords(text, sent, false, mask)
		if got := strings.Join(append(deltas, delta), "|"); got != c.want {
			t.Errorf("%q went out as %q, want %q", c.pieces, got, c.want)
		}
	}
}
