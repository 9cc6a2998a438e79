package a2ui

import (
	"strings"
	"testing"

	"actionplane/internal/display"
)

func FuzzCodeCannotBeLeft(f *testing.F) {
	for _, seed := range []string{"plain", "`", "```\n# title", "\r~~~\u2028", strings.Repeat("`", 200), strings.Repeat("退\t", 50), "\n↪"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if inline := span(text); strings.Count(inline, "`") != 2 || strings.ContainsAny(inline, "\r\n") {
			t.Errorf("%q can be left", inline)
		}
		lines := "  " + strings.ReplaceAll(display.Lines(text), "\n", "\n  ") + "\n"
		fence, rest, _ := strings.Cut(block(lines), "\n")
		code, closed := strings.CutSuffix(rest, fence)
		if !closed || strings.Contains(code, fence) || strings.ReplaceAll(code, "\n↪", "") != lines {
			t.Errorf("%q became %q", lines, rest)
		}
	})
}
