package expr

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"actionplane/internal/rawjson"
)

// Literal writes a rawjson tree as source text that means that value and
// nothing else. What does not print is escaped, so a person reads it right too.
func Literal(tree any) string {
	var parts []string
	switch tree := tree.(type) {
	case string:
		return strconv.Quote(tree) // CEL has all of Go's escapes
	case rawjson.Number:
		return string(tree)
	case bool:
		return strconv.FormatBool(tree)
	case []any:
		for _, item := range tree {
			parts = append(parts, Literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(tree)) {
			parts = append(parts, Literal(name)+": "+Literal(tree[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Select writes the source text for a field of any name.
func Select(operand, field string) string {
	if identifier.MatchString(field) && !slices.Contains([]string{"in", "true", "false", "null"}, field) {
		return operand + "." + field
	}
	return operand + "[" + Literal(field) + "]"
}
