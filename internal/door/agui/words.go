package agui

import (
	"bytes"
	"strings"
	"time"
	"unicode/utf8"
)

// A secret can come in pieces, so the last word of a message that may go on is held back.
// What is held must not depend on the secrets, or a reader could guess one a letter at a time.
const (
	// holdFor is how long a word waits for the rest of it.
	holdFor = time.Second
	// maxSecret is the longest that is held, and how far back a delta looks for the start of one.
	maxSecret = 16 << 10
)

// nextWords returns what to send of a text whose first bytes have been sent, and how many then have.
func nextWords(text []byte, sent int, hold bool, mask func(string) string) (delta string, end int) {
	from := max(sent-maxSecret, 0)
	now := mask(string(text[from:]))
	if end = len(text); hold {
		word := sent + len(bytes.TrimRightFunc(text[sent:], func(r rune) bool { return ' ' < r && r <= '~' }))
		// It is not cut inside a secret that is whole already.
		if before := mask(string(text[from:word])); end-word <= maxSecret && strings.HasPrefix(now, before) {
			now, end = before, word
		}
	}
	// If the start of a secret has gone out, its mask takes the place of the rest.
	had, same := mask(string(text[from:sent])), 0
	for same < min(len(had), len(now)) && had[same] == now[same] {
		same++
	}
	for same > 0 && same < len(now) && !utf8.RuneStart(now[same]) {
		same--
	}
	return now[same:], end
}

// say sends what the client lacks of a text, and returns how much it then has.
func (r *run) say(e *entry, hold bool) int {
	delta, end := nextWords(e.text, e.sent, hold, r.chain.Vault.MaskText)
	if delta != "" {
		r.out.say(e.message, delta)
	}
	return end
}

// endText sends any word that is held, and ends its message.
func (r *run) endText() {
	if e := r.held; e != nil {
		e.sent, r.held = r.say(e, false), nil
	}
	r.out.endText()
}
