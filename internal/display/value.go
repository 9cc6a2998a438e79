package display

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"actionplane/internal/rawjson"
)

// Value writes all of a JSON value as an outline, in its own order and with its
// own digits. A string of several lines stands behind a bar, so that none of its
// lines can pass for a field.
func Value(w io.Writer, indent, label string, value jsontext.Value) {
	inner := indent + "  "
	head := func(text string) { fmt.Fprintln(w, strings.TrimRight(indent+label+" "+text, " ")) }
	switch value.Kind() {
	case '{':
		members, _ := rawjson.Split(value)
		if len(members) == 0 {
			head("{}")
			return
		}
		head("")
		for _, member := range members {
			Value(w, inner, name(member.Name)+":", member.Value)
		}
	case '[':
		var items []jsontext.Value
		if json.Unmarshal(value, &items) != nil || len(items) == 0 {
			head(Line(string(value)))
			return
		}
		head("")
		for i, item := range items {
			Value(w, inner, fmt.Sprintf("[%d]", i), item)
		}
	case '"':
		content := rawjson.Text(value)
		if !strings.Contains(content, "\n") {
			head(`"` + Line(content) + `"`)
			return
		}
		head(fmt.Sprintf("(%d lines)", strings.Count(content, "\n")+1))
		passage(w, inner, content)
	default:
		head(string(value))
	}
}

// colour is a terminal's code for one. It adds to what the characters say, and never stands for it.
type colour string

const (
	plain colour = ""
	red   colour = "31"
	green colour = "32"
	cyan  colour = "36"
)

func coloured(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && runtime.GOOS != "windows" && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && term.IsTerminal(int(file.Fd()))
}

// passage writes several lines behind a bar; those of a unified diff, in its colours.
func passage(w io.Writer, indent, content string) {
	isDiff := false
	for line := range strings.SplitSeq(content, "\n") {
		shade := plain
		switch {
		case strings.HasPrefix(line, "@@ -"):
			isDiff, shade = true, cyan
		case !isDiff:
		case strings.HasPrefix(line, "-"):
			shade = red
		case strings.HasPrefix(line, "+"):
			shade = green
		}
		block(w, indent, line, shade)
	}
}

// block writes one line of a longer text, keeping its tabs.
func block(w io.Writer, indent, line string, shade colour) {
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		cells[i] = Line(cell)
	}
	if line = strings.Join(cells, "\t"); shade != plain && coloured(w) {
		line = "\x1b[" + string(shade) + "m" + line + "\x1b[0m"
	}
	fmt.Fprintf(w, "%s│ %s\n", indent, line)
}

// name quotes a key that could be mistaken for anything else.
func name(key string) string {
	if key == "" || strings.ContainsAny(key, ` :"[│`) {
		return `"` + Line(key) + `"`
	}
	return Line(key)
}
