package file

import (
	"errors"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"
)

// replacement is an edit as a model writes it.
type replacement struct {
	Old string `json:"old_text"`
	New string `json:"new_text"`
	All bool   `json:"replace_all"`
}

type edited struct {
	content     string
	count, line int
}

// apply looks for Old in the text as a model sees it, and changes only the bytes
// that differ between Old and New. Unless either has a CR, LF stands for the
// text's own line ending.
func (r replacement) apply(text string) (edited, error) {
	switch r.Old {
	case r.New:
		return edited{}, errors.New("old_text and new_text are the same")
	case "":
		return edited{}, errors.New("old_text has only a byte order mark, which an edit keeps")
	}
	pairs := strings.Count(text, "\r\n")
	source := cursor{text: text, valid: utf8.ValidString(text), crlf: pairs > 0 && !strings.Contains(r.Old+r.New, "\r")}
	seen := source.seen()
	first := strings.Index(seen, r.Old)
	switch {
	case first < 0:
		return edited{}, r.missing(seen)
	case !r.All && strings.Contains(seen[first+1:], r.Old):
		return edited{}, r.ambiguous(seen)
	}

	before, after := alike(r.Old, r.New)
	insert := r.New[before : len(r.New)-after]
	if !source.valid && strings.ContainsFunc(insert, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return edited{}, errors.New("it is not UTF-8, so only ASCII can be added to it, and no \uFFFD can be moved; make smaller edits, or convert it with iconv")
	}
	if source.crlf && 2*pairs >= strings.Count(text, "\n") {
		insert = strings.ReplaceAll(insert, "\n", "\r\n")
	}
	count := strings.Count(seen, r.Old)
	size := len(text) + count*(len(insert)-(len(r.Old)-before-after))
	if size > maxEdit {
		return edited{}, errTooLarge
	}
	var content strings.Builder
	content.Grow(max(size, 0))
	copied, at := 0, 0
	for range count {
		at += strings.Index(seen[at:], r.Old)
		content.WriteString(text[copied:source.offsetOf(at+before)])
		content.WriteString(insert)
		at += len(r.Old)
		copied = source.offsetOf(at - after)
	}
	content.WriteString(text[copied:])
	return edited{content.String(), count, lineOf(seen, first)}, nil
}

// alike returns the lengths of the whole characters with which two texts both start and both end.
func alike(a, b string) (before, after int) {
	shorter := min(len(a), len(b))
	for before < shorter && a[before] == b[before] {
		before++
	}
	before = characterAt(a, before)
	for before+after < shorter && a[len(a)-1-after] == b[len(b)-1-after] {
		after++
	}
	for after > 0 && !utf8.RuneStart(a[len(a)-after]) {
		after--
	}
	return before, after
}

// cursor moves through a text and, in step, through how it is seen: with U+FFFD for
// each byte that is not UTF-8 and, if crlf is set, with LF for CRLF.
type cursor struct {
	text        string
	valid, crlf bool
	at, seenAt  int
}

func (c *cursor) step() (seen string) {
	rest := c.text[c.at:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case c.crlf && strings.HasPrefix(rest, "\r\n"):
		seen, size = "\n", 2
	case r == utf8.RuneError:
		seen = "\uFFFD"
	default:
		seen = rest[:size]
	}
	c.at, c.seenAt = c.at+size, c.seenAt+len(seen)
	return seen
}

func (c *cursor) seen() string {
	if c.valid && !c.crlf {
		return c.text
	}
	var seen strings.Builder
	seen.Grow(len(c.text))
	for ahead := *c; ahead.at < len(c.text); {
		seen.WriteString(ahead.step())
	}
	return seen.String()
}

// offsetOf takes offsets in what is seen, in rising order.
func (c *cursor) offsetOf(seenAt int) int {
	if c.valid && !c.crlf {
		return seenAt
	}
	for c.seenAt < seenAt {
		c.step()
	}
	return c.at
}

func lineOf(text string, offset int) int { return strings.Count(text[:offset], "\n") + 1 }

func (r replacement) ambiguous(seen string) error {
	var lines []string
	for at, line := 0, 1; len(lines) < 8; at++ {
		i := strings.Index(seen[at:], r.Old)
		if i < 0 {
			break
		}
		line += strings.Count(seen[max(at-1, 0):at+i], "\n")
		at, lines = at+i, append(lines, fmt.Sprint(line))
	}
	return fmt.Errorf("old_text occurs %d times, first on lines %s; add the text around the one that you mean, or set replace_all",
		max(strings.Count(seen, r.Old), len(lines)), strings.Join(lines, ", "))
}

// missing shows the line at which the longest start of Old that is in the text stops matching.
func (r replacement) missing(seen string) error {
	const enough = 4 // bytes that are no chance match
	said := "old_text is not in it"
	if len(r.New) > 2*enough && strings.Contains(seen, r.New) {
		said += fmt.Sprintf(", but new_text is, on line %d: the edit may have been made already", lineOf(seen, strings.Index(seen, r.New)))
	}
	old := strings.TrimLeft(r.Old, " \t\r\n")
	length := sort.Search(len(old), func(n int) bool { return !strings.Contains(seen, old[:n+1]) })
	if length < enough {
		return errors.New(said + "; read the file again")
	}
	at, wanted := strings.Index(seen, old[:length])+length, len(r.Old)-len(old)+length
	if length == len(old) { // then what differs is the white space before it
		at, wanted = at-length, wanted-length
	}
	return fmt.Errorf("%s; it comes nearest on line %d, which has %q where old_text has %q", said, lineOf(seen, at), around(seen, at), around(r.Old, wanted))
}

// around returns the line that an offset is in, or the part of a long one that is near it.
func around(text string, offset int) string {
	const reach = 100
	start, end := characterAt(text, max(offset-reach, 0)), characterAt(text, min(offset+reach, len(text)))
	start += strings.LastIndexByte(text[start:offset], '\n') + 1
	if i := strings.IndexByte(text[offset:end], '\n'); i >= 0 {
		end = offset + i + 1
	}
	return text[start:end]
}
