package a2ui

import (
	"strings"

	"actionplane/internal/display"
)

// A renderer may or may not take a Text for Markdown. Code reads the same either way.

// span returns any text as inline code, which nothing in it can end.
func span(text string) string {
	return "`" + strings.ReplaceAll(display.Line(text), "`", "⟨U+0060⟩") + "`"
}

// columns is where a line of a block is broken, since renderers let code run off a phone's screen.
const columns = 44

// block returns lines that display has written as a block of code, which nothing in them
// can end. Those all begin with a space, so a line that begins with ↪ goes on from the last.
func block(lines string) string {
	var code strings.Builder
	var width, run, longest int
	for _, r := range lines {
		if r == '\n' {
			width = 0
		} else if width += widthOf(r); width > columns {
			code.WriteString("\n↪")
			width, run = 1+widthOf(r), 0
		}
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
		code.WriteRune(r)
	}
	fence := strings.Repeat("`", max(3, longest+1))
	return fence + "\n" + code.String() + fence
}

// widthOf errs on the wide side.
func widthOf(r rune) int {
	const firstWide = '\u2e80'
	switch {
	case r == '\t':
		return 8
	case r >= firstWide:
		return 2
	default:
		return 1
	}
}
