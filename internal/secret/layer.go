package secret

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// A layer is one way of escaping text. It returns the first escape at or after
// from, or one that ends at 0 if there is none.
//
// Encoders differ in which characters they escape and how, so no list of
// spellings is complete. Removing the escapes finds them all. The libraries'
// decoders will not do: they stop at a stray \ or %, and keep no positions.
type layer func(text []byte, from int) escape

// escape says that text[start:end] stands for the size bytes of char. A size of
// 1 is one byte, even above 127.
type escape struct {
	start, end int
	char       rune
	size       int
}

// layers are in the order in which they are removed. Each may repeat.
var layers = []layer{jsonEscape, percentEscape, base64Break}

// maxLayers is how many layers deep a secret is found in plain text.
const maxLayers = 3

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// find returns the disjoint spans of text that hold a needle, as it stands or
// under at most depth of the given layers.
func (m *matcher) find(text []byte, layers []layer, depth int) []span {
	spans := m.scan(text)
	for i := 0; i < len(layers) && depth > 0; i++ {
		if inner, escaped := m.findUnder(text, layers[i:], depth-1); escaped {
			spans = append(spans, inner...)
		}
	}
	return disjoint(spans)
}

// findUnder is find in text less the first of layers, with spans in text. It
// reports false, and searches nothing, if text has no such escape.
func (m *matcher) findUnder(text []byte, layers []layer, depth int) ([]span, bool) {
	first := layers[0](text, 0)
	if first.end == 0 {
		return nil, false
	}
	buffer := buffers.Get().(*[]byte)
	*buffer = layers[0].remove((*buffer)[:0], text, first)
	spans := m.find(*buffer, layers, depth)
	buffers.Put(buffer)
	return layers[0].locate(spans, text), true
}

// remove appends text to dst without its escapes, of which e is the first.
func (next layer) remove(dst, text []byte, e escape) []byte {
	dst = slices.Grow(dst, len(text))
	done := 0
	for ; e.end != 0; e = next(text, done) {
		dst = append(dst, text[done:e.start]...)
		if e.size == 1 {
			dst = append(dst, byte(e.char))
		} else if e.size > 1 {
			dst = utf8.AppendRune(dst, e.char)
		}
		done = e.end
	}
	return append(dst, text[done:]...)
}

// locate moves disjoint spans from the output of remove back onto its input.
// A span never ends up with part of an escape.
func (next layer) locate(spans []span, text []byte) []span {
	if len(spans) == 0 {
		return nil
	}
	e, shift := next(text, 0), 0 // shift is what the escapes before e saved
	// source returns the bytes of text that the byte at a position came from.
	source := func(at int) (start, end int) {
		for e.end != 0 && e.start+e.size <= at+shift {
			shift += e.end - e.start - e.size
			e = next(text, e.end)
		}
		if e.end != 0 && e.start <= at+shift {
			return e.start, e.end
		}
		return at + shift, at + shift + 1
	}
	for i, s := range spans {
		spans[i].start, _ = source(s.start)
		_, spans[i].end = source(s.end - 1)
	}
	return disjoint(spans)
}

// shortEscapes has the meaning of each character after a backslash.
var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func jsonEscape(text []byte, from int) escape {
	for at := index(text, from, '\\'); at+1 < len(text); at = index(text, at+1, '\\') {
		if char := shortEscapes[text[at+1]]; char != 0 {
			return escape{at, at + 2, rune(char), 1}
		}
		char, ok := codeUnit(text[at:])
		if !ok {
			continue
		}
		if !utf16.IsSurrogate(char) {
			return escape{at, at + 6, char, utf8.RuneLen(char)}
		}
		low, _ := codeUnit(text[at+6:])
		if char = utf16.DecodeRune(char, low); char != utf8.RuneError {
			return escape{at, at + 12, char, 4}
		}
		return escape{at, at + 6, char, 3}
	}
	return escape{}
}

// codeUnit reads the \uXXXX that text starts with.
func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	return hexValue(text[2:6])
}

// hexValue reads hex digits.
func hexValue(digits []byte) (rune, bool) {
	var value rune
	for _, c := range digits {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			value = value<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			value = value<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return value, true
}

func percentEscape(text []byte, from int) escape {
	for at := index(text, from, '%'); at+2 < len(text); at = index(text, at+1, '%') {
		if char, ok := hexValue(text[at+1 : at+3]); ok {
			return escape{at, at + 3, char, 1}
		}
	}
	return escape{}
}

// wrapWidth is the narrowest column at which common tools wrap base64.
const wrapWidth = 60

// base64Break finds a line end that follows a full line of base64.
func base64Break(text []byte, from int) escape {
	for at := index(text, min(from+wrapWidth, len(text)), '\n'); at < len(text); at = index(text, at+1, '\n') {
		line := bytes.TrimSuffix(text[:at], []byte("\r"))
		run := 0
		for run < min(wrapWidth, len(line)) && isBase64(line[len(line)-1-run]) {
			run++
		}
		if run == wrapWidth {
			return escape{start: len(line), end: at + 1}
		}
	}
	return escape{}
}

// index returns the position of the first c at or after from, or len(text).
func index(text []byte, from int, c byte) int {
	if at := bytes.IndexByte(text[from:], c); at >= 0 {
		return from + at
	}
	return len(text)
}
