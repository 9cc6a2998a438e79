package search

import (
	"bytes"
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"actionplane/internal/action"
)

// How much of one set of arguments is searched. The shortest values come first, so that
// a file's content cannot crowd out its path.
const (
	maxValues = 100_000
	maxText   = 1 << 20
)

// phrases returns the words of each value in some arguments. Those that were refused
// may be anything, and are read as far as they are JSON.
func phrases(arguments []byte) [][]string {
	var values []string
	decoder := jsontext.NewDecoder(bytes.NewBuffer(arguments), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for len(values) < maxValues {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		switch token.Kind() {
		case '"': // an argument's own name is no value, but a name further in may be
			if kind, n := decoder.StackIndex(decoder.StackDepth()); decoder.StackDepth() > 1 || kind != '{' || n%2 == 0 {
				values = append(values, token.String())
			}
		case '0':
			values = append(values, spellings(token.String())...)
		case 't', 'f':
			values = append(values, token.String())
		}
	}
	slices.SortStableFunc(values, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	var all [][]string
	for room := maxText; room > 0 && len(values) > 0; values = values[1:] {
		all = append(all, words(action.Cut(values[0], room)))
		room -= len(values[0])
	}
	return all
}

// spellings returns a number as it is written and, if that is with an exponent, without.
func spellings(number string) []string {
	const maxDigits = 40
	_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
	if n, err := strconv.Atoi(exponent); err == nil && max(n, -n, len(number)) <= maxDigits {
		if exact, ok := new(big.Rat).SetString(number); ok {
			return []string{number, exact.FloatString(2 * maxDigits)}
		}
	}
	return []string{number}
}

// words splits a text, so that what is typed and what was sent agree whatever their
// letter case, Unicode form and punctuation. A decimal is one word, less the zeros at
// its end, and a minus sign is another. So is each character of a script without spaces.
func words(text string) (all []string) {
	text = fold(text)
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		switch {
		case joins(r):
			if size = strings.IndexFunc(text[at:], func(r rune) bool { return !joins(r) }); size < 0 {
				size = len(text) - at
			}
			word := text[at : at+size]
			// A version or an address has more than one point, and is no decimal.
			if n := fraction(text[at+size:]); n > 0 && digits(word) == size && fraction(text[at+size+n:]) == 0 && (at < 2 || text[at-1] != '.' || digits(text[at-2:]) == 0) {
				size += n
				word = strings.TrimSuffix(strings.TrimRight(text[at:at+size], "0"), ".")
			}
			all = append(all, word)
		case r == '-' && digits(text[at+1:]) > 0 && (at == 0 || text[at-1] <= ' '), alone(r):
			all = append(all, text[at:at+size])
		}
		at += size
	}
	return all
}

func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	text = norm.NFKC.String(cases.Fold().String(norm.NFKC.String(strings.ToValidUTF8(text, " "))))
	return strings.Map(func(r rune) rune {
		switch {
		case r == 'ı':
			return 'i'
		// Turkish İ folds to i and a dot. What cannot be seen must not hide a word.
		case r == '\u0307', r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector):
			return -1
		}
		return r
	}, text)
}

// joins reports whether a character makes a word with its neighbours.
func joins(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r && r <= 'z' || '0' <= r && r <= '9'
	}
	return !alone(r) && unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}

func alone(r rune) bool {
	return r >= 0xE00 && r != utf8.RuneError && (r == 'ー' || unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.So))
}

// digits is how many a text starts with.
func digits(text string) (n int) {
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return n
}

// fraction is the length of the point and digits that a text starts with, or 0.
func fraction(text string) int {
	if rest, ok := strings.CutPrefix(text, "."); ok && digits(rest) > 0 {
		return 1 + digits(rest)
	}
	return 0
}

// holds reports whether one value in some arguments has these words, side by side.
func holds(arguments []byte, phrase []string) bool {
	return slices.ContainsFunc(phrases(arguments), func(value []string) bool {
		for ; len(value) >= len(phrase); value = value[1:] {
			if slices.Equal(value[:len(phrase)], phrase) {
				return true
			}
		}
		return false
	})
}
