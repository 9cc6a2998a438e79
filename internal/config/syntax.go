package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the largest file, in bytes, that Parse and Decode accept.
const MaxFileSize = 8 << 20

// maxDepth bounds nesting, on which the parser spends quadratic memory.
const maxDepth = 128

// parse returns the one document in text, or nil if its syntax is at fault.
func (d *decoder) parse(text []byte) *node {
	source, ok := d.source(text)
	if !ok {
		return nil
	}
	tokens, ok := d.screen(joinColons(lexer.Tokenize(source)))
	if !ok {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		d.syntaxError(err, strings.Split(source, "\n"))
		return nil
	}
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.DirectiveType {
			return d.tree(document.Body)
		}
	}
	return &node{kind: null, line: 1}
}

// source returns text as UTF-8 with every line ended by \n: the lexer miscounts
// other line ends, and drops a tag that ends the file.
func (d *decoder) source(text []byte) (string, bool) {
	if len(text) > MaxFileSize {
		d.fail(0, "the file is larger than the limit of %d MiB", MaxFileSize>>20)
		return "", false
	}
	text, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), text)
	if err != nil {
		d.fail(0, "%v; save the file as UTF-8", err)
		return "", false
	}
	source := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	if at := strings.IndexFunc(source, isNotText); at >= 0 {
		d.fail(1+strings.Count(source[:at], "\n"), "byte 0x%02X is not text; remove it, or save the file as UTF-8", source[at])
		return "", false
	}
	return strings.TrimSuffix(source, "\n") + "\n", true
}

func isNotText(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) && r != '\n' && r != '\t'
}

// isPlain reports whether a token is a scalar without quotes.
func isPlain(t *token.Token) bool {
	return t != nil && t.Indicator == token.NotIndicator && t.Type != token.InvalidType &&
		(t.Prev == nil || t.Prev.Indicator != token.BlockScalarIndicator)
}

// joinColons undoes a fault of the lexer, which inside braces splits role:admin
// into a key and a value. In YAML only a colon before a space does that.
func joinColons(tokens token.Tokens) token.Tokens {
	joined := tokens[:0]
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		joined = append(joined, t)
		for i+2 < len(tokens) && tokens[i+1].Type == token.MappingValueType && isPlain(t) && isPlain(tokens[i+2]) {
			rest := tokens[i+2]
			if rest.Position.Line != t.Position.Line || strings.IndexAny(rest.Origin, " \t\n") == 0 {
				break
			}
			t.Origin += tokens[i+1].Origin + rest.Origin
			t.Type, t.Value, t.Next = token.StringType, strings.TrimSpace(t.Origin), rest.Next
			i += 2
		}
	}
	return joined
}

// screen reports what YAML would read otherwise than its author meant. Such a
// value becomes plain text, so that the rest of the file can still be checked.
func (d *decoder) screen(tokens token.Tokens) (token.Tokens, bool) {
	if !d.oneDocument(tokens) || !d.shallow(tokens) {
		return nil, false
	}
	anchors := map[string]bool{}
	kept := tokens[:0]
	for i := 0; i < len(tokens); i++ {
		t := tokens[i]
		kept = append(kept, t)
		fault := misread(t, anchors)
		if fault == "" {
			continue
		}
		d.fail(t.Position.Line, "%s", fault)
		d.muted[t.Position.Line] = true
		t.Type = token.StringType
		for i+1 < len(tokens) && tokens[i+1].Position.Line == t.Position.Line && !endsValue(tokens[i+1]) {
			i++
		}
	}
	return kept, true
}

func endsValue(t *token.Token) bool {
	return slices.Contains([]token.Type{token.CollectEntryType, token.MappingEndType, token.SequenceEndType,
		token.MappingValueType}, t.Type)
}

// misread says what is wrong with a token, if anything, and notes anchors.
func misread(t *token.Token, anchors map[string]bool) string {
	name := ""
	if isPlain(t.Next) && t.Next.Position.Line == t.Position.Line {
		name = t.Next.Value
	}
	switch {
	case t.Type == token.TagType:
		return `YAML reads a value that starts with ! as a tag, and tags are not allowed; put it in quotes, as in when: '!args.force'`
	case t.Type == token.AliasType && !anchors[name]:
		return `YAML reads a value that starts with * as an alias, and no anchor above has that name; put it in quotes, as in match: "*"`
	case t.Type == token.AnchorType && name == "":
		return "YAML reads a value that starts with & as an anchor; put it in quotes"
	case t.Type == token.AnchorType:
		anchors[name] = true
	case (isPlain(t) || t.Type == token.DoubleQuoteType) && strings.Contains(strings.TrimSpace(t.Origin), "\t"):
		// The lexer would drop the tab, or the text after it.
		return `there is a tab inside this value; use a space, or \t inside double quotes`
	case isPlain(t) && strings.Contains(strings.ReplaceAll(t.Value, "\n", " "), ": "):
		// Inside braces the lexer would take the next key for part of this value.
		return "this value runs into another key; add the missing comma, or put the text with the colon in quotes"
	case t.Type == token.MappingKeyType:
		return "YAML reads ? and a space as the start of a key; put the text in quotes"
	}
	return ""
}

// oneDocument looks at tokens because the parser drops whatever follows an
// empty document.
func (d *decoder) oneDocument(tokens token.Tokens) bool {
	started, ended, directive := false, 0, 0
	for _, t := range tokens {
		switch line := t.Position.Line; {
		case t.Type == token.CommentType || line == directive:
		case t.Type == token.DirectiveType && !started:
			directive = line
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			if started {
				ended = line
			}
			started = true
		case ended > 0:
			d.fail(ended, "a second YAML document starts here; the file must hold only one")
			return false
		default:
			started = true
		}
	}
	return true
}

func (d *decoder) shallow(tokens token.Tokens) bool {
	brackets, dashes := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.MappingStartType, token.SequenceStartType:
			brackets++
		case token.MappingEndType, token.SequenceEndType:
			brackets--
		case token.SequenceEntryType:
			if t.Prev == nil || t.Prev.Position.Line != t.Position.Line {
				dashes = 0
			}
			dashes++
		}
		if brackets+dashes > maxDepth {
			d.fail(t.Position.Line, "values are nested deeper than the limit of %d levels", maxDepth)
			return false
		}
	}
	return true
}

// syntaxError reports the parser's error with its likely cause. It never quotes
// the line, which may hold a credential.
func (d *decoder) syntaxError(err error, lines []string) {
	var syntax yaml.Error
	if !errors.As(err, &syntax) || syntax.GetToken() == nil {
		d.fail(0, "not valid YAML")
		return
	}
	if len(d.muted) > 0 {
		return // most likely an effect of what screen reported
	}
	line := min(max(syntax.GetToken().Position.Line, 1), len(lines))
	text := lines[line-1]
	message := "not valid YAML: " + strings.ReplaceAll(syntax.GetMessage(), "\t", `\t`)
	switch odd := strings.IndexFunc(text, isLookalike); {
	case odd >= 0:
		message = "this line has " + lookalike(text[odd:])
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		message = "this line is indented with a tab; YAML needs spaces"
	case strings.HasPrefix(strings.TrimSpace(text), "//"):
		message = "comments start with #, not //"
	case matches(`^[^"']*[\[{].*\$\{`, text):
		message += "; inside [] or {}, put quotes around a value that holds ${...}"
	case matches(`\b(when|idempotency_key|reason):`, text):
		message += "; if the value holds a colon or brackets, or starts with a sign or a quote, put all of it in quotes"
	}
	d.fail(line, "%s", message)
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }
