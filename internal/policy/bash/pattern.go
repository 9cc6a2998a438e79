package bash

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Pattern is the first words of a command.
type Pattern []word

// Words makes a pattern of words that need no reading.
func Words(texts ...string) Pattern {
	pattern := make(Pattern, len(texts))
	for i, text := range texts {
		pattern[i].text = text
	}
	return pattern
}

// Compile reads a pattern, which is quoted as in a shell.
func Compile(text string) (Pattern, error) {
	var pattern Pattern
	for written, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return nil, fmt.Errorf("%q is not the first words of one command; give each command a pattern of its own", text)
		}
		word := new(walker).read(written)
		if !word.literal() || syntax.SplitBraces(written) {
			return nil, fmt.Errorf("%q has a wildcard, braces or a variable, but a pattern is plain words: `git diff` matches whatever follows them", text)
		}
		if strings.HasSuffix(written.Lit(), ",") {
			return nil, fmt.Errorf("%q is one pattern with a comma in it; for several, write a list in [ ]", text)
		}
		pattern = append(pattern, word)
	}
	switch {
	case len(pattern) == 0:
		return nil, fmt.Errorf("%q has no words", text)
	case isAssignment(pattern[0].text):
		return nil, fmt.Errorf("%q starts with a variable; start with the program", text)
	}
	return pattern, nil
}

// Allows reports whether a part is sure to start with the pattern's words and to do no
// more than they say: the test for a rule that allows.
func (pattern Pattern) Allows(p *Part) bool {
	return p.Plain() && p.least <= len(pattern) && len(pattern) <= len(p.words) &&
		slices.EqualFunc(pattern, p.words[:len(pattern)], func(want, got word) bool { return got.is(want.text) && got.home == want.home })
}

// Answer is whether a part runs a command.
type Answer int

// The answers.
const (
	No Answer = iota
	// Perhaps means that it depends on what only running would tell.
	Perhaps
	Yes
)

// Finds reports whether a part runs the pattern's command in any spelling: the test for
// a rule that denies or asks. The program may be anywhere and behind wrappers, other
// options may come between the pattern's operands, and its options may come in any order.
func (pattern Pattern) Finds(p *Part) (answer Answer) {
	if p.opaque {
		answer = Perhaps
	}
	for _, run := range p.runs {
		answer = max(answer, pattern.finds(run))
	}
	return answer
}

func (pattern Pattern) finds(run []word) Answer {
	name := run[0]
	if name.splits && !strings.HasPrefix(name.text, unknown) {
		name.shape = name.firstShape()
	}
	name.text, name.shape = program(name.text), program(name.shape)
	answer := name.equals(program(pattern[0].text))
	if answer == No || answer == Perhaps && run[0].splits {
		return answer
	}
	var wanted []string
	for _, want := range pattern[1:] {
		if want.isOption() {
			answer = min(answer, findOption(want.text, run[1:]))
		} else {
			wanted = append(wanted, want.text)
		}
	}
	// An alias of git's can stand for any of its commands.
	aliased := name.text == "git" && slices.ContainsFunc(run[:subcommand(run)], func(w word) bool { return strings.Contains(strings.ToLower(w.text), "alias.") })
	if answer = min(answer, findOperands(wanted, run[1:])); aliased {
		return max(answer, Perhaps)
	}
	return answer
}

func (w word) equals(text string) Answer {
	switch {
	case w.text == text:
		return Yes
	case !w.literal() && fits(w.firstShape(), text):
		return Perhaps
	}
	return No
}

// firstShape fits the first word that a word may become, as git in git${IFS}push.
func (w word) firstShape() string {
	if before, _, cut := strings.Cut(w.shape, "*"); cut && w.splits {
		return strings.TrimRight(before, `\`) + "*"
	}
	return w.shape
}

// findOperands looks for operands at the start of words. It passes over options, and
// over a word after one, which may be its value.
func findOperands(wanted []string, words []word) Answer {
	found := make([]Answer, len(wanted)+1) // whether the words so far hold just that many
	found[0] = Yes
	var best, afterOption Answer
	for _, w := range words {
		var option Answer
		if w.isOption() || strings.HasPrefix(w.text, "+") {
			option = Yes
		} else if w.mayBeOption() {
			option = Perhaps
		}
		best = max(best, found[len(wanted)])
		for n := len(wanted); n >= 0; n-- {
			found[n] = min(found[n], max(option, afterOption))
			if n == 0 {
				break
			}
			next := min(found[n-1], w.equals(wanted[n-1]))
			if found[n] = max(found[n], next); w.splits {
				best = max(best, min(next, Perhaps))
			}
		}
		if afterOption = option; strings.Contains(w.text, "=") || w.is("--") {
			afterOption = No
		}
	}
	return max(best, found[len(wanted)])
}

// findOption looks for an option anywhere. The letters of -rf may come apart.
func findOption(option string, words []word) Answer {
	find := func(option string) (answer Answer) {
		_, _, valued := strings.Cut(option, "=")
		for _, w := range words {
			switch {
			case w.text == option || !valued && hasOption(w, option):
				return Yes
			case w.splits || w.open && w.mayBeOption():
				answer = Perhaps
			}
		}
		return answer
	}
	whole := find(option)
	// Longer words with one dash, such as -delete, are options of their own.
	if strings.HasPrefix(option, "--") || len(option) > len("-rfv") {
		return whole
	}
	letters := Yes
	for _, letter := range option[1:] {
		letters = min(letters, find("-"+string(letter)))
	}
	return max(whole, letters)
}
