package config

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const smartQuotes = "“”„‘’‚«»"

// isLookalike reports whether r is what a word processor or a web page puts in
// place of a quote or a space, or cannot be seen at all. To YAML it is ordinary
// text, so a deny rule that held one would load and match nothing.
func isLookalike(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune(smartQuotes, r))
}

// lookalike names the character that text starts with, and the fix.
func lookalike(text string) string {
	switch r, _ := utf8.DecodeRuneInString(text); {
	case strings.ContainsRune(smartQuotes, r):
		return fmt.Sprintf(`a smart quote (%c); type a plain " or ' instead`, r)
	case unicode.IsSpace(r):
		return fmt.Sprintf("a non-breaking or unusual space (%U); type a plain space instead", r)
	default:
		return fmt.Sprintf("an invisible character (%U); remove it", r)
	}
}

// strayLookalike returns text from a lookalike that stands where YAML syntax
// was meant: at its start, as a space at its end, or after a colon. Prose may
// hold them anywhere else.
func strayLookalike(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	last, size := utf8.DecodeLastRuneInString(text)
	_, afterColon, _ := strings.Cut(text, ":")
	next, _ := utf8.DecodeRuneInString(afterColon)
	switch {
	case isLookalike(first):
		return text
	case isLookalike(last) && !strings.ContainsRune(smartQuotes, last):
		return text[len(text)-size:]
	case isLookalike(next) && unicode.IsSpace(next):
		return afterColon
	}
	return ""
}
