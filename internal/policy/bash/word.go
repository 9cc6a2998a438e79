package bash

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	// unknown stands, in a word or a folder, for text that only running would tell.
	unknown = "${_}"
	// maxBraces is how many words one word's braces are written out to.
	maxBraces = 256

	doubtOpen = "a word depends on a variable or a substitution"
)

// word is a word of a command, less its quotes.
type word struct {
	text string
	// shape is a pattern of path.Match that fits all that the word may become. It is
	// empty for a word that is its text.
	shape string
	// open is set if the word has a variable or a substitution; harmless if none of
	// them holds a secret or runs anything unseen; splits if it may be several words.
	open, harmless, splits bool
	// home is set if the ~ with which text starts is a home folder.
	home bool
}

// anything is any number of any words.
var anything = word{text: unknown, shape: "*", open: true, splits: true}

func (w word) literal() bool       { return w.shape == "" }
func (w word) is(text string) bool { return w.literal() && w.text == text }
func (w word) anchored() bool      { return w.home || strings.HasPrefix(w.text, "/") }
func (w word) isOption() bool      { return len(w.text) > 1 && w.text[0] == '-' }

// mayBeOption reports whether a word could start with a dash once it is expanded.
func (w word) mayBeOption() bool { return !w.literal() && strings.ContainsAny(w.shape[:1], "*?-") }

// path is the word as a path in which a first ~ is always a home folder.
func (w word) path() string {
	if !w.home && strings.HasPrefix(w.text, "~") {
		return "./" + w.text
	}
	return w.text
}

// program is the name by which a program is known, wherever it is.
func program(text string) string {
	return strings.TrimSuffix(strings.ToLower(text[strings.LastIndexByte(text, '/')+1:]), ".exe")
}

// operands are the words after the first that are no options.
func operands(run []word) (words []word) {
	for i, w := range run[1:] {
		if w.is("--") {
			return append(words, run[i+2:]...)
		} else if !w.isOption() {
			words = append(words, w)
		}
	}
	return words
}

// fields walks the substitutions of words, and reads them with their braces written out.
func (w *walker) fields(p *Part, words []*syntax.Word) (fields []word) {
	for _, written := range words {
		if w.substitutions(p, written); w.spent() {
			break
		}
		split := &syntax.Word{Parts: slices.Clone(written.Parts)}
		if !syntax.SplitBraces(split) {
			fields = append(fields, w.read(written))
			continue
		}
		first := len(fields)
		for each, err := range expand.BracesSeq(nil, split) {
			if err != nil || len(fields)-first == maxBraces || w.spent() {
				fields = append(fields, anything)
				break
			}
			// Braces come first, so {$,}x is a variable, and {Z..a} has a backquote.
			if strings.ContainsAny(each.Lit(), "$`\\") {
				p.doubts("its braces make an expansion or an escape")
			}
			if len(each.Parts) > 0 {
				fields = append(fields, w.read(each))
			}
		}
	}
	return fields
}

// read does what can be done of a word's expansion.
func (w *walker) read(written *syntax.Word) word {
	b := builder{word: word{harmless: true}}
	b.parts(written.Parts, false)
	if b.text = b.plain.String(); b.open || b.wild {
		b.shape = widenBrackets(b.pattern.String())
		if !b.open && !strings.ContainsAny(b.shape, "*?") {
			b.shape = ""
		}
	}
	// $HOME and $PWD are known only as whole names, and ~+, ~- and ~2 are not known.
	if first, _, _ := strings.Cut(b.text, "/"); len(first) > 1 && (b.rooted || b.home && !isLetter(rune(first[1]))) {
		b.open, b.home, b.shape = true, false, "*"
	}
	w.words, w.bytes = w.words+1, w.bytes+len(b.text)
	return b.word
}

// builder makes a word.
type builder struct {
	word
	plain, pattern strings.Builder
	wild, started  bool
	rooted         bool // it starts with $HOME or $PWD
}

func (b *builder) parts(parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.unescape(part.Value, quoted)
			continue
		case *syntax.SglQuoted:
			text := part.Value
			if part.Dollar {
				text, _ = expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{part}}) // only a size can fail it
				text, _, _ = strings.Cut(text, "\x00")
			}
			b.add(text)
		case *syntax.DblQuoted:
			b.parts(part.Parts, true)
		case *syntax.ParamExp:
			b.variable(part, quoted)
		case *syntax.CmdSubst:
			b.gap(true, !quoted)
		case *syntax.ProcSubst:
			b.add("/dev/fd/63")
		default:
			b.gap(false, !quoted)
		}
		b.started = true
	}
}

func (b *builder) variable(v *syntax.ParamExp, quoted bool) {
	var name string
	if v.Param != nil && !v.Excl && !v.Length && v.Index == nil && v.Slice == nil && v.Repl == nil && v.Names == 0 && v.Exp == nil {
		name = v.Param.Value
	}
	switch {
	case name == "HOME" && b.plain.Len() == 0:
		b.add("~")
		b.home, b.rooted = true, true
	case name == "PWD" && b.plain.Len() == 0:
		b.add(".")
		b.rooted = true
	default:
		b.gap(among(name, "? $ # HOME PWD OLDPWD PATH SHELL USER"), !quoted || name == "" || name == "@")
	}
}

// gap adds text that is not known.
func (b *builder) gap(harmless, splits bool) {
	b.plain.WriteString(unknown)
	b.pattern.WriteByte('*')
	b.open, b.harmless, b.splits = true, b.harmless && harmless, b.splits || splits
}

// add adds text in which nothing is special.
func (b *builder) add(text string) {
	b.plain.WriteString(text)
	for _, c := range []byte(text) {
		if strings.IndexByte(`*?[]\`, c) >= 0 {
			b.pattern.WriteByte('\\')
		}
		b.pattern.WriteByte(c)
	}
}

func (b *builder) unescape(text string, quoted bool) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
			b.add(text[i : i+1])
		case !quoted && strings.IndexByte("*?[]", c) >= 0:
			b.plain.WriteByte(c)
			b.pattern.WriteByte(c)
			b.wild = true
		default:
			b.home = b.home || c == '~' && !quoted && !b.started && b.plain.Len() == 0
			b.add(text[i : i+1])
		}
	}
}

// widenBrackets puts * for all from the first [ of each name to its last ], so that
// the pattern fits whatever bash makes of classes, ranges and locales.
func widenBrackets(pattern string) string {
	names := strings.Split(pattern, "/")
	for n, name := range names {
		var plain strings.Builder
		open, shut := -1, -1
		for i := 0; i < len(name); i++ {
			switch name[i] {
			case '\\':
				plain.WriteByte('\\')
				i++
			case '[':
				if open < 0 {
					open = plain.Len()
				}
				plain.WriteByte('\\')
			case ']':
				if plain.WriteByte('\\'); open >= 0 {
					shut = plain.Len() + 1
				}
			}
			plain.WriteByte(name[i])
		}
		if names[n] = plain.String(); shut >= 0 {
			names[n] = names[n][:open] + "*" + names[n][shut:]
		}
	}
	return strings.Join(names, "/")
}

// fits reports whether a shape may become a text. An open one's * takes in slashes.
func fits(shape, text string) bool {
	matched, _ := path.Match(strings.ReplaceAll(shape, "/", "\x00"), strings.ReplaceAll(text, "/", "\x00")) // read makes only valid shapes
	return matched
}
