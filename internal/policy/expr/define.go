package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common"

	"actionplane/internal/config"
)

// maxExpanded keeps names that use each other twice over from growing without bound.
const maxExpanded = 20_000

// Definitions are named expressions. Each is written out once.
type Definitions struct {
	env      *Env
	source   map[string]config.Expr
	expanded map[string]expansion
}

type expansion struct {
	text string
	err  error
}

// Define gives expressions names.
func (e *Env) Define(source map[string]config.Expr) *Definitions {
	return &Definitions{e, source, map[string]expansion{}}
}

// Expand writes each defined name in a text as its expression, in brackets.
func (d *Definitions) Expand(text string) (string, error) { return d.expand(text, nil) }

func (d *Definitions) expand(text string, within []string) (string, error) {
	var whole strings.Builder
	done := 0
	for _, at := range d.env.tokens.FindAllStringIndex(text, -1) {
		name := text[at[0]:at[1]]
		_, defined := d.source[name]
		before := strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text[:at[0]]), "?"))
		if !defined || strings.HasSuffix(before, ".") || strings.HasPrefix(strings.TrimSpace(text[at[1]:]), "(") {
			continue // a field or a function may have the same name
		}
		inner, known := d.expanded[name]
		if !known {
			inner.text, inner.err = d.write(name, within)
			d.expanded[name] = inner
		}
		if inner.err != nil {
			return "", inner.err
		}
		whole.WriteString(text[done:at[0]] + "(" + inner.text + "\n)") // it may end in a comment
		if done = at[1]; whole.Len() > maxExpanded {
			return "", fmt.Errorf("with its defined names written out, it is longer than %d characters", maxExpanded)
		}
	}
	return whole.String() + text[done:], nil
}

// write refuses a name that the language has, and a text that is no expression by
// itself: a stray bracket could change the sense of what is around it.
func (d *Definitions) write(name string, within []string) (string, error) {
	if at := slices.Index(within, name); at >= 0 {
		return "", fmt.Errorf("%s is defined by itself: %s uses %s", name, strings.Join(within[at:], " uses "), name)
	}
	if parsed, faults := d.env.parser.Parse(common.NewTextSource(name)); len(faults.GetErrors()) == 0 {
		if _, unknown := d.env.check(parsed); unknown == nil {
			return "", fmt.Errorf("%s has a meaning already, and cannot be defined", name)
		}
	}
	if _, err := d.env.parse(d.source[name].Text); err != nil {
		return "", fmt.Errorf("in %s: %w", name, err)
	}
	return d.expand(d.source[name].Text, append(slices.Clip(within), name))
}
