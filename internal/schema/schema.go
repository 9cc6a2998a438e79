// Package schema checks a call's arguments against its tool's JSON Schema, and
// words the faults so that a model can correct them.
package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"actionplane/internal/rawjson"
)

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct {
	root   *jsonschema.Schema
	shapes shapes
}

// base is the address under which a schema is compiled. Nothing is ever loaded
// from it, or from anywhere else.
const base = "tool:///"

// olderDrafts are tried in turn for a schema that names no draft and is not
// valid 2020-12. Each lists the keywords that it is the first to ignore: a schema
// that uses one is not read in that draft, where it would check less than it says.
var olderDrafts = []struct {
	draft   *jsonschema.Draft
	ignores []string
}{
	{jsonschema.Draft2019, []string{"prefixItems", "$dynamicRef"}},
	{jsonschema.Draft7, []string{"dependentRequired", "dependentSchemas", "minContains", "maxContains",
		"unevaluatedItems", "unevaluatedProperties", "$recursiveRef"}},
	{jsonschema.Draft4, []string{"const", "contains", "propertyNames", "if"}},
}

// Compile reads a schema of any draft. One that names none is read as 2020-12
// or, failing that, as the newest draft in which it is valid. A $ref cannot reach
// outside the schema, and formats are not checked. The error is one line.
func Compile(raw jsontext.Value) (*Schema, error) {
	document, err := rawjson.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %w", err)
	}
	root, err := compile(document, jsonschema.Draft2020)
	for _, older := range olderDrafts {
		if root != nil || uses(document, older.ignores) {
			break
		}
		root, _ = compile(document, older.draft)
	}
	s := &Schema{root: root, shapes: shapes{}}
	if root != nil {
		err = s.shapes.addAll(root)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid schema: %s", explainCompile(err, document))
	}
	for sub := range s.shapes {
		sub.Format = nil // before 2019-09 the library has no switch for this
	}
	return s, nil
}

func compile(document any, draft *jsonschema.Draft) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(draft)
	c.UseLoader(nil)
	c.UseRegexpEngine(compilePattern)
	if err := c.AddResource(base, document); err != nil {
		return nil, err
	}
	return c.Compile(base)
}

// uses reports whether any of the keywords occurs in a schema.
func uses(value any, keywords []string) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return uses(item, keywords) })
	case map[string]any:
		for key, member := range value {
			if named, ok := member.(map[string]any); ok && key == "properties" {
				member = slices.Collect(maps.Values(named)) // these keys are not keywords
			}
			if slices.Contains(keywords, key) || uses(member, keywords) {
				return true
			}
		}
	}
	return false
}

func explainCompile(err error, document any) string {
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Sprintf("it refers to %q, which is outside it and is never loaded", clip(strings.TrimPrefix(load.URL, base), 100))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok && invalid.URL == base+"#" {
		if cause, ok := errors.AsType[*jsonschema.ValidationError](invalid.Err); ok {
			return report(explain(cause), document, "schema")
		}
	}
	return clip(strings.Join(strings.Fields(strings.ReplaceAll(err.Error(), base, "")), " "), 300)
}

// Validate checks arguments from [rawjson.Parse], comparing numbers exactly.
// Beyond the schema, it refuses a name that is not declared but differs only in
// letter case from one that is: many servers would take the one for the other,
// and run with a value that no rule saw. The error is one short line that names
// each bad field and quotes no value.
func (s *Schema) Validate(args any) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case slowPattern:
			err = cause
		default:
			panic(cause)
		}
	}()
	faults, affordable := s.shapes.survey(s.root, args)
	if !affordable {
		return errors.New("arguments: are nested too deeply to check against this schema's alternatives; send a flatter value")
	}
	if invalid := s.root.Validate(args); invalid != nil {
		cause, ok := errors.AsType[*jsonschema.ValidationError](invalid)
		if !ok {
			return invalid
		}
		faults = append(faults, explain(cause)...)
	} else if len(faults) == 0 {
		return nil
	}
	return errors.New(report(faults, args, "arguments"))
}
