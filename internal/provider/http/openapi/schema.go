package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxSubschemas bounds one tool's schema, which is far past what a model can use.
const maxSubschemas = 10_000

// converter turns the schemas of one operation into JSON Schema 2020-12 that
// refers only to defs. It keeps its first error, and does little after it.
type converter struct {
	*document
	defs  object
	names map[string]string // the name in defs of each $ref
	count int
	err   error
}

func (c *converter) fail(err error) { c.err = cmp.Or(c.err, err) }

// own returns a schema's keywords. In 3.0, those beside a $ref do not count,
// except for the few that authors plainly mean.
func (c *converter) own(schema any) object {
	keywords := as[object](schema)
	if c.legacy && keywords["$ref"] != nil {
		keywords = maps.Clone(keywords)
		maps.DeleteFunc(keywords, func(key string, _ any) bool {
			return key != "$ref" && key != "description" && key != "nullable" && key != "readOnly"
		})
	}
	return keywords
}

// parts returns the schemas and all that apply with them, by $ref and allOf.
func (c *converter) parts(schemas ...any) []object {
	var parts []object
	seen := map[string]bool{}
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		part := c.own(queue[0])
		parts, queue = append(parts, part), append(queue, as[[]any](part["allOf"])...)
		if ref, ok := part["$ref"].(string); ok && !seen[ref] {
			// Converting reports a bad $ref, unless it is in a property that is left out.
			target, _ := c.lookup(ref)
			seen[ref], queue = true, append(queue, target)
		}
	}
	return parts
}

// says reports whether any of the parts has a keyword with this value, or with a
// list that holds it.
func says(parts []object, keyword string, value any) bool {
	return slices.ContainsFunc(parts, func(part object) bool {
		return part[keyword] == value || slices.Contains(as[[]any](part[keyword]), value)
	})
}

// properties returns the schemas of each property that the parts declare, and
// apart from them the names of those that a request may not have.
func (c *converter) properties(parts []object) (writable map[string][]any, readOnly []string) {
	writable = map[string][]any{}
	for _, part := range parts {
		for name, schema := range as[object](part["properties"]) {
			writable[name] = append(writable[name], schema)
		}
	}
	for name, schemas := range writable {
		if says(c.parts(schemas...), "readOnly", true) {
			readOnly = append(readOnly, name)
			delete(writable, name)
		}
	}
	return writable, readOnly
}

// convert returns a new schema. It leaves out the properties in hidden, which
// another part of the same value has called read-only.
func (c *converter) convert(schema any, hidden ...string) any {
	if c.count++; c.count > maxSubschemas {
		c.fail(fmt.Errorf("its arguments have more than %d subschemas", maxSubschemas))
	}
	from := c.own(schema)
	if from == nil || c.err != nil {
		return schema // true or false; anything else fails when it is compiled
	}
	_, readOnly := c.properties(c.parts(schema))
	hidden = append(readOnly, hidden...)
	to := object{}
	for _, key := range slices.Sorted(maps.Keys(from)) {
		if value := c.keyword(key, from[key], hidden); value != nil || key == "const" {
			to[key] = value
		}
	}
	return translate(from, to)
}

// keyword returns the converted value of a keyword, or nil to drop it. It drops
// what it does not know: extensions, XML hints, and $id, which would move $refs.
func (c *converter) keyword(key string, value any, hidden []string) any {
	switch key {
	case "type", "enum", "const", "format", "pattern", "default", "multipleOf", "minimum", "maximum",
		"exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems",
		"minContains", "maxContains", "minProperties", "maxProperties", "dependentRequired", "deprecated",
		"contentEncoding", "contentMediaType":
		return value
	case "title", "description":
		if text := as[string](value); text != "" {
			return text
		}
	case "required":
		if names, ok := value.([]any); ok {
			return slices.DeleteFunc(slices.Clone(names), func(name any) bool { return slices.Contains(hidden, as[string](name)) })
		}
	case "$ref":
		return "#/$defs/" + c.define(as[string](value))
	case "$dynamicRef":
		c.fail(errors.New("$dynamicRef is not supported"))
	case "items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties", "propertyNames", "contains", "not", "if", "then", "else":
		return c.convert(value)
	case "allOf", "anyOf", "oneOf", "prefixItems":
		if key == "prefixItems" {
			hidden = nil
		}
		var list []any
		for _, item := range as[[]any](value) {
			list = append(list, c.convert(item, hidden...))
		}
		return list
	case "properties", "patternProperties", "dependentSchemas":
		named := object{}
		for _, name := range slices.Sorted(maps.Keys(as[object](value))) {
			if !slices.Contains(hidden, name) {
				named[name] = c.convert(as[object](value)[name])
			}
		}
		return named
	}
	return nil
}

// define puts what a $ref points to into defs, and returns its name there.
func (c *converter) define(ref string) string {
	if name, known := c.names[ref]; known {
		return name
	}
	name := safeName(ref[strings.LastIndexAny(ref, "/#")+1:], "")
	for c.defs[name] != nil {
		name += "_"
	}
	c.names[ref], c.defs[name] = name, true // taken, while it may yet refer to itself
	target, err := c.lookup(ref)
	c.fail(err)
	c.defs[name] = c.convert(target)
	return name
}

// translate says in JSON Schema what OpenAPI's own keywords meant.
func translate(from, to object) object {
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if on, isFlag := to[exclusive].(bool); isFlag {
			delete(to, exclusive)
			if on && to[bound] != nil {
				to[exclusive] = to[bound]
				delete(to, bound)
			}
		}
	}
	// The server tells the branches apart by a property, so they may overlap.
	if from["discriminator"] != nil && to["oneOf"] != nil && to["anyOf"] == nil {
		to["anyOf"] = to["oneOf"]
		delete(to, "oneOf")
	}
	if from["nullable"] != true {
		return to
	}
	if slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf"}, func(key string) bool { return to[key] != nil }) {
		return object{"anyOf": []any{to, object{"type": "null"}}}
	}
	if kind, ok := to["type"].(string); ok && kind != "null" {
		to["type"] = []any{kind, "null"}
	}
	if values, ok := to["enum"].([]any); ok && !slices.Contains(values, nil) {
		to["enum"] = append(slices.Clip(values), nil)
	}
	return to
}
