package secret

import (
	"bytes"
	"fmt"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaskText returns text with each known secret, in any form, replaced by
// [masked:NAME].
func (v *Vault) MaskText(text string) string {
	m := v.secrets.Load()
	if m == nil {
		return text
	}
	raw := []byte(text)
	if spans := m.find(raw, layers, maxLayers); len(spans) > 0 {
		return string(appendMasked(nil, raw, spans))
	}
	return text
}

// MaskJSON masks each known secret, in any form, in valid JSON, and reports
// whether it found one. If not, it returns raw itself. Otherwise the result is
// valid JSON in which every other byte is as it was; a number that held a secret
// becomes a string, and a name that would repeat another gains a suffix.
func (v *Vault) MaskJSON(raw jsontext.Value) (jsontext.Value, bool) {
	var out []byte
	var names renamer
	done := 0
	for t, spans := range v.secrets.Load().hits(raw) {
		if out == nil {
			out = make([]byte, 0, len(raw)+64)
		}
		out = append(append(out, raw[done:t.start]...), '"')
		start := len(out)
		out = appendMasked(out, t.text, spans)
		if t.isName(raw) {
			out = append(out, names.suffix(raw, t.text, out[start:])...)
		}
		out, done = append(out, '"'), t.end
	}
	if out == nil {
		return raw, false
	}
	return append(out, raw[done:]...), true
}

// Holds reports whether valid JSON holds a known secret in any form, or the mask
// of one. Writing a mask back would destroy the value that it stands for.
func (v *Vault) Holds(raw jsontext.Value) bool {
	for range v.refused.Load().hits(raw) {
		return true
	}
	return false
}

// hits yields each string and number of raw that holds a needle.
func (m *matcher) hits(raw []byte) iter.Seq2[token, []span] {
	return func(yield func(token, []span) bool) {
		// One search of the whole is far cheaper than one for each token.
		if m == nil || len(m.findInJSON(raw)) == 0 {
			return
		}
		for t := nextToken(raw, 0); t.end != 0; t = nextToken(raw, t.end) {
			if spans := m.findInJSON(t.text); len(spans) > 0 && !yield(t, spans) {
				return
			}
		}
	}
}

// findInJSON is find in what JSON text means, so that no span splits an escape.
func (m *matcher) findInJSON(text []byte) []span {
	if spans, escaped := m.findUnder(text, layers, maxLayers); escaped {
		return spans
	}
	return m.find(text, layers[1:], maxLayers)
}

func appendMasked(dst, text []byte, spans []span) []byte {
	done := 0
	for _, s := range spans {
		// A secret that is not text can start or end inside a character.
		for s.start > done && !utf8.RuneStart(text[s.start]) {
			s.start--
		}
		for s.end < len(text) && !utf8.RuneStart(text[s.end]) {
			s.end++
		}
		dst = append(append(dst, text[done:max(done, s.start)]...), s.mask...)
		done = s.end
	}
	return append(dst, text[done:]...)
}

// token is a string or a number at raw[start:end]. text has no quotes.
type token struct {
	start, end int
	text       []byte
}

// nextToken returns the first token at or after from, or one that ends at 0.
// Unlike a decoder it cannot fail, so no fault in raw can leave a secret unmasked.
func nextToken(raw []byte, from int) token {
	for start := from; start < len(raw); start++ {
		end := start + 1
		switch c := raw[start]; {
		case c == '"':
			for end < len(raw) && raw[end] != '"' {
				if raw[end] == '\\' {
					end++
				}
				end++
			}
			return token{start, min(end+1, len(raw)), raw[start+1 : min(end, len(raw))]}
		case c == '-' || '0' <= c && c <= '9':
			for end < len(raw) && strings.IndexByte("0123456789+-.eE", raw[end]) >= 0 {
				end++
			}
			return token{start, end, raw[start:end]}
		}
	}
	return token{}
}

func (t token) isName(raw []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(raw[t.end:], " \t\r\n"), []byte(":"))
}

// renamer keeps masked names distinct: two forms of one secret have one mask,
// and an object with a repeated name is refused.
type renamer struct {
	uses     map[string]int    // how often each name of the document was wanted
	suffixes map[string]string // by the name before masking
}

func (r *renamer) suffix(raw, before, after []byte) string {
	if r.uses == nil {
		r.uses, r.suffixes = map[string]int{}, map[string]string{}
		for t := nextToken(raw, 0); t.end != 0; t = nextToken(raw, t.end) {
			if t.isName(raw) {
				r.uses[unescape(t.text)] = 1
			}
		}
	}
	suffix, known := r.suffixes[string(before)]
	if !known {
		name := unescape(after)
		for r.uses[name+suffix] > 0 {
			r.uses[name]++
			suffix = fmt.Sprintf("#%d", r.uses[name])
		}
		r.uses[name+suffix], r.suffixes[string(before)] = 1, suffix
	}
	return suffix
}

// unescape returns what the inside of a JSON string means.
func unescape(text []byte) string {
	return string(layer(jsonEscape).remove(nil, text, jsonEscape(text, 0)))
}
