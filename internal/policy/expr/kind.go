package expr

import (
	"cel.dev/cel-go/cel"

	"actionplane/internal/rawjson"
)

// kinds is a set of JSON types. Null is left out: a nullable string is checked
// as a string, and anything may be compared with null.
type kinds uint8

const (
	kindString kinds = 1 << iota
	kindNumber
	kindBool
	kindList
	kindObject
	anyKind = 1<<iota - 1
)

// casts are functions that tell CEL's checker the type of a field. They are
// never run.
func casts() map[string]*cel.Type {
	return map[string]*cel.Type{
		"@string":      cel.StringType,
		"@number":      cel.IntType,
		"@bool":        cel.BoolType,
		"@timestamp":   cel.TimestampType,
		"@object":      cel.MapType(cel.StringType, cel.DynType),
		"@list":        cel.ListType(cel.DynType),
		"@list@string": cel.ListType(cel.StringType),
		"@list@number": cel.ListType(cel.IntType),
		"@list@bool":   cel.ListType(cel.BoolType),
	}
}

// cast names the cast for a shape, or is empty if it may have several types.
func (s *Shape) cast() string {
	switch k := s.kinds(); {
	case k == kindList:
		return "@list" + s.element().kinds().scalarCast()
	case k == kindObject:
		return "@object"
	case k == kindString && s.builtin && object(s.schemas[0])["format"] == "date-time":
		return "@timestamp"
	default:
		return k.scalarCast()
	}
}

func (k kinds) scalarCast() string {
	switch k {
	case kindString:
		return "@string"
	case kindNumber:
		return "@number"
	case kindBool:
		return "@bool"
	}
	return ""
}

func (s *Shape) kinds() kinds {
	if s == nil {
		return anyKind
	}
	if s.top && !s.builtin {
		return kindObject // arguments are, whether or not the schema says so
	}
	return s.union(s.schemas, map[string]kinds{})
}

func (s *Shape) union(schemas []any, refs map[string]kinds) (k kinds) {
	for _, schema := range schemas {
		k |= s.allowed(object(schema), refs)
	}
	return k
}

// allowed is the kinds that one schema lets through. Refs remembers each $ref,
// which ends cycles and keeps the work linear.
func (s *Shape) allowed(schema map[string]any, refs map[string]kinds) kinds {
	k := kinds(anyKind)
	if names, ok := schema["type"]; ok {
		k = namedKinds(names)
	}
	if value, ok := schema["const"]; ok {
		k &= valueKinds(value)
	}
	if values := list(schema["enum"]); values != nil {
		k &= valueKinds(values...)
	}
	if ref, ok := schema["$ref"].(string); ok {
		if _, seen := refs[ref]; !seen {
			refs[ref] = anyKind
			refs[ref] = s.allowed(object(s.resolve(ref)), refs)
		}
		k &= refs[ref]
	}
	for _, part := range list(schema["allOf"]) {
		k &= s.allowed(object(part), refs)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices := list(schema[keyword]); choices != nil {
			k &= s.union(choices, refs)
		}
	}
	return k
}

func namedKinds(names any) (k kinds) {
	for _, name := range list(names) {
		k |= namedKinds(name)
	}
	switch name, _ := names.(string); name {
	case "string":
		return kindString
	case "number", "integer":
		return kindNumber
	case "boolean":
		return kindBool
	case "array":
		return kindList
	case "object":
		return kindObject
	}
	return k
}

func valueKinds(values ...any) (k kinds) {
	for _, value := range values {
		switch value.(type) {
		case string:
			k |= kindString
		case rawjson.Number:
			k |= kindNumber
		case bool:
			k |= kindBool
		case []any:
			k |= kindList
		case map[string]any:
			k |= kindObject
		}
	}
	return k
}
