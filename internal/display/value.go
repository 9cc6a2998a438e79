package display

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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
		text := rawjson.Text(value)
		lines := strings.Split(text, "\n")
		if len(lines) == 1 {
			head(`"` + Line(text) + `"`)
			return
		}
		head(fmt.Sprintf("(%d lines)", len(lines)))
		for _, line := range lines {
			block(w, inner, line)
		}
	default:
		head(string(value))
	}
}

// block writes one line of a longer text, keeping its tabs.
func block(w io.Writer, indent, line string) {
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		cells[i] = Line(cell)
	}
	fmt.Fprintf(w, "%s│ %s\n", indent, strings.Join(cells, "\t"))
}

// name quotes a key that could be mistaken for anything else.
func name(key string) string {
	if key == "" || strings.ContainsAny(key, ` :"[│`) {
		return `"` + Line(key) + `"`
	}
	return Line(key)
}
