package expr

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/config"
	"actionplane/internal/rawjson"
)

// Shape is what a JSON Schema says about one value. It is read on demand, so
// recursion costs nothing. A nil Shape allows anything.
type Shape struct {
	root    map[string]any // the document, for $ref
	schemas []any          // the value fits at least one
	top     bool           // the value is the whole document's
	builtin bool           // the schema is ours, so its enums and formats bind
}

// ParseShape reads a tool's input schema. One that is absent or unreadable
// gives nil: judging schemas is the validator's job.
func ParseShape(schema []byte) *Shape {
	root, err := rawjson.ParseObject(schema)
	if err != nil {
		return nil
	}
	return &Shape{root: root, schemas: []any{root}, top: true}
}

// BuiltinShape is ParseShape for a variable that the plane defines. A string
// outside an enum cannot be compared with it, and a date-time is a timestamp.
func BuiltinShape(schema string) *Shape {
	s := ParseShape([]byte(schema))
	if s != nil {
		s.builtin = true
	}
	return s
}

func (s *Shape) child(schemas []any) *Shape {
	if len(schemas) == 0 {
		return nil
	}
	return &Shape{root: s.root, schemas: schemas, builtin: s.builtin}
}

// resolve follows a $ref within the document. It gives nil for any other.
func (s *Shape) resolve(ref string) any {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	var at any = s.root
	for token := range jsontext.Pointer(pointer).Tokens() {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list(at)) {
			at = list(at)[i]
		} else {
			at = object(at)[token]
		}
	}
	return at
}

// parts lists every schema that may describe the value. It reports open if one
// of them is out of reach, or is a choice that allows any object.
func (s *Shape) parts() (parts []map[string]any, open bool) {
	seen := map[string]bool{}
	var add func(schema any)
	add = func(schema any) {
		part := object(schema)
		if part == nil {
			return
		}
		parts = append(parts, part)
		if ref, ok := part["$ref"].(string); ok && !seen[ref] {
			seen[ref] = true
			target := s.resolve(ref)
			open = open || target == nil
			add(target)
		}
		open = open || part["$dynamicRef"] != nil || part["$recursiveRef"] != nil
		choices := slices.Concat(list(part["anyOf"]), list(part["oneOf"]))
		open = open || slices.ContainsFunc(choices, anyObject)
		for _, sub := range slices.Concat(choices, list(part["allOf"]), []any{part["then"], part["else"]}) {
			add(sub)
		}
		for _, keyword := range []string{"dependentSchemas", "dependencies"} {
			for _, sub := range object(part[keyword]) {
				add(sub)
			}
		}
	}
	for _, schema := range s.schemas {
		add(schema)
	}
	return parts, open
}

func anyObject(schema any) bool {
	part := object(schema)
	return schema == true || part != nil && len(part) == 0 ||
		part["type"] == "object" && part["properties"] == nil && part["required"] == nil
}

// Status says what a schema knows of a field.
type Status int

// The statuses, least evidence first.
const (
	Undeclared Status = iota // other fields are declared, and this one is not
	Unlisted                 // the tool lists no arguments at all
	Possible                 // the object may hold any field
	Declared
)

// field looks a name up. Siblings are the declared names, for a suggestion.
func (s *Shape) field(name string) (shape *Shape, status Status, siblings []string) {
	if s == nil {
		return nil, Possible, nil
	}
	parts, open := s.parts()
	var declared, others []any
	for _, part := range parts {
		properties := object(part["properties"])
		siblings = slices.AppendSeq(siblings, maps.Keys(properties))
		if schema, ok := properties[name]; ok {
			declared = append(declared, schema)
		}
		for pattern, schema := range object(part["patternProperties"]) {
			// A pattern that Go cannot read may match.
			if matched, err := regexp.MatchString(pattern, name); matched || err != nil {
				declared = append(declared, schema)
			}
		}
		for _, keyword := range []string{"additionalProperties", "unevaluatedProperties"} {
			if schema := part[keyword]; schema != nil && schema != false {
				others = append(others, schema)
			}
		}
	}
	if open {
		others = append(others, true)
	}
	slices.Sort(siblings)
	switch {
	case len(declared) > 0:
		return s.child(declared), Declared, nil
	case len(others) > 0 && config.Suggest(name, siblings) == "":
		// Where extra fields are welcome, a near miss is still a misspelling.
		return s.child(others), Possible, nil
	case len(siblings) > 0:
		return nil, Undeclared, siblings
	case s.top:
		return nil, Unlisted, nil
	}
	return nil, Possible, nil
}

// Lacks reports whether the schema rules a field out, with a Hint if so.
func (s *Shape) Lacks(name string) (hint string, lacks bool) {
	_, status, siblings := s.field(name)
	return Hint(name, siblings), status == Undeclared
}

// Declares reports whether the schema names a field.
func (s *Shape) Declares(name string) bool {
	_, status, _ := s.field(name)
	return status == Declared
}

// HoldsText reports whether the schema lets a field be nothing but a string or null.
func (s *Shape) HoldsText(name string) bool {
	field, status, _ := s.field(name)
	return status == Declared && field.kinds() == kindString
}

// Required lists the fields that the schema demands of every object.
func (s *Shape) Required() (names []string) {
	if s == nil {
		return nil
	}
	seen := map[string]bool{}
	for queue := []any{s.root}; len(queue) > 0; queue = queue[1:] {
		part := object(queue[0])
		for _, name := range list(part["required"]) {
			if name, ok := name.(string); ok {
				names = append(names, name)
			}
		}
		if ref, ok := part["$ref"].(string); ok && !seen[ref] {
			seen[ref] = true
			queue = append(queue, s.resolve(ref))
		}
		queue = append(queue, list(part["allOf"])...)
	}
	return names
}

// element is the shape of a list's items, or of the values of an object that
// declares no names.
func (s *Shape) element() *Shape {
	if s == nil {
		return nil
	}
	var schemas []any
	parts, _ := s.parts()
	for _, part := range parts {
		if part["prefixItems"] != nil || list(part["items"]) != nil || part["properties"] != nil || part["patternProperties"] != nil {
			return nil
		}
		for _, keyword := range []string{"items", "additionalProperties"} {
			if schema := object(part[keyword]); schema != nil {
				schemas = append(schemas, schema)
			}
		}
	}
	return s.child(schemas)
}

// enum lists the values of a built-in field that has a fixed set.
func (s *Shape) enum() (values []string) {
	if s != nil && s.builtin {
		for _, value := range list(object(s.schemas[0])["enum"]) {
			values = append(values, value.(string))
		}
	}
	return values
}

func object(value any) map[string]any {
	o, _ := value.(map[string]any)
	return o
}

func list(value any) []any {
	l, _ := value.([]any)
	return l
}
