package file

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// longLine is the length from which a match can take long enough to need stopping.
const longLine = 16 << 10

// pattern matches lines. It tries the expression, which is slow, only on those
// that have a text which every match holds.
type pattern struct {
	expression *regexp.Regexp
	// clue may be empty. If fold is set, it is sought in lower, a copy of the text in lower case.
	clue, lower []byte
	fold        bool
}

func compile(source string, ignoreCase bool) (*pattern, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if ignoreCase && err == nil {
		source = "(?i)" + source
		tree, err = syntax.Parse(source, syntax.Perl)
	}
	p := &pattern{}
	if err == nil {
		p.expression, err = regexp.Compile(source)
	}
	if err != nil {
		return nil, fmt.Errorf(`%w; the pattern is RE2, which has no lookaround or backreference, and in which \ makes ( [ { . * + ? plain`, err)
	}
	if p.findClue(tree) {
		return nil, errors.New("the pattern has a line break, but each line is searched by itself")
	}
	return p, nil
}

// findClue keeps the longest text that a match must hold, and reports whether one has a line break.
func (p *pattern) findClue(tree *syntax.Regexp) (lineBreak bool) {
	switch tree.Op {
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, part := range tree.Sub {
			lineBreak = p.findClue(part) || lineBreak
		}
	case syntax.OpLiteral:
		fold, text := tree.Flags&syntax.FoldCase != 0, string(tree.Rune)
		// U+FFFD matches any stray byte, and K and S have a third case outside ASCII.
		for run := range strings.FieldsFuncSeq(text, func(r rune) bool {
			return r == utf8.RuneError || fold && (r >= utf8.RuneSelf || strings.ContainsRune("KkSs", r))
		}) {
			if fold {
				run = strings.ToLower(run)
			}
			if len(run) > len(p.clue) {
				p.clue, p.fold = []byte(run), fold
			}
		}
		return strings.Contains(text, "\n")
	}
	return lineBreak
}

// hit is a line that matches, without its ending.
type hit struct {
	line []byte
	// index counts lines from 0, and at is where in a long line the match starts.
	index, at int
}

// find goes through whole lines, until ctx ends.
func (p *pattern) find(ctx context.Context, lines []byte) iter.Seq[hit] {
	return func(yield func(hit) bool) {
		sought := p.prepare(lines)
		for at, index := 0, 0; at < len(lines) && ctx.Err() == nil; index++ {
			i := bytes.Index(sought[at:], p.clue)
			if i < 0 {
				return
			}
			passed := lines[at : at+i]
			index, at = index+bytes.Count(passed, newline), at+bytes.LastIndexByte(passed, '\n')+1
			line, _, _ := bytes.Cut(lines[at:], newline)
			at += len(line) + 1
			line = bytes.TrimSuffix(line, []byte{'\r'})
			if where := p.match(ctx, line); where >= 0 && !yield(hit{line, index, where}) {
				return
			}
		}
	}
}

func (p *pattern) prepare(lines []byte) []byte {
	if !p.fold {
		return lines
	}
	p.lower = append(p.lower[:0], lines...)
	for i, b := range p.lower {
		if b-'A' < 26 {
			p.lower[i] = b + 'a' - 'A'
		}
	}
	return p.lower
}

// match gives -1 for a line that does not match.
func (p *pattern) match(ctx context.Context, line []byte) (at int) {
	var span []int
	if len(line) > longLine {
		span = p.expression.FindReaderIndex(bufio.NewReader(heeding{ctx, bytes.NewReader(line)}))
	} else {
		span = p.expression.FindIndex(line)
	}
	if span == nil {
		return -1
	}
	return span[0]
}
