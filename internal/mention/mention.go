// Package mention finds a value in the arguments and results of earlier actions.
package mention

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// InJSON reports whether JSON has a value in it: in a member's name too, and in JSON
// within a string.
func InJSON(raw jsontext.Value, value string) bool {
	return anyText(raw, func(text string) bool { return In(text, value) })
}

// anyText tests each name, string and number, until one passes or the JSON ends.
func anyText(raw jsontext.Value, test func(string) bool) bool {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(raw), jsontext.AllowDuplicateNames(true)); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			if text := token.String(); test(text) || strings.Contains(text, `\`) && anyText(jsontext.Value(text), test) {
				return true
			}
		}
	}
}

// fraction is a number that may be written with more zeros at its end.
var fraction = regexp.MustCompile(`^-?\d+\.\d+$`)

// In reports whether text has value in it, and not as part of a longer word.
func In(text, value string) bool {
	for from := 0; value != ""; {
		at := strings.Index(text[from:], value)
		if at < 0 {
			break
		}
		before, _ := utf8.DecodeLastRuneInString(text[:from+at])
		rest := text[from+at+len(value):]
		if strings.HasPrefix(rest, "0") && fraction.MatchString(value) {
			rest = strings.TrimLeft(rest, "0") // rules ask for 12.50 as 12.5
		}
		after, _ := utf8.DecodeRuneInString(rest)
		if !inWord(before) && !inWord(after) {
			return true
		}
		from += at + 1
	}
	return false
}

func inWord(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' }
