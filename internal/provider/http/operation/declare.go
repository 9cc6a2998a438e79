package operation

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
	"actionplane/internal/schema"
)

// Declaration is an operation as it is written by hand.
type Declaration struct {
	Name, Description, Method, Path string
	// Input is a JSON Schema, or nil for a tool with no arguments.
	Input jsontext.Value
	// Query names arguments that go to the query whatever the method.
	Query []string
	// Body is "json", "form", or empty for the method's default.
	Body string
}

// Mistake is a fault in one key of a declaration.
type Mistake struct{ Key, Message string }

// Methods are those that an operation can have. TRACE is not: it echoes credentials.
var Methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
}

type declarer struct {
	Declaration
	mistakes []Mistake
}

func (d *declarer) fail(key, format string, args ...any) {
	d.mistakes = append(d.mistakes, Mistake{key, fmt.Sprintf(format, args...)})
}

// Declare returns the operation, or else what is wrong. Configured has the names
// of the query parameters that the provider itself sends.
func Declare(declaration Declaration, configured []string) (*Operation, []Mistake) {
	d := declarer{Declaration: declaration}
	o := &Operation{Name: d.Name, Description: d.Description, Method: strings.ToUpper(d.Method)}
	if !slices.Contains(Methods, o.Method) {
		d.fail("method", "method must be one of %s, not %q", strings.Join(Methods, ", "), d.Method)
	}
	var err error
	if o.Path, err = ParsePath(d.Path); err != nil {
		d.fail("path", "the path %v", err)
	}
	var names, required []string
	if o.Input, names, required = d.input(); d.mistakes != nil {
		return nil, d.mistakes
	}
	inPath := o.Path.Names()
	for _, name := range inPath {
		if !slices.Contains(required, name) {
			d.fail("path", "the path has {%s}, so input must list %[1]s under properties and required", name)
		}
	}
	for _, name := range d.Query {
		if !slices.Contains(names, name) || slices.Contains(inPath, name) {
			d.fail("query", "query names %q, which must be a property of input that is not in the path", name)
		}
	}
	if d.Body != "" && IsRead(o.Method) {
		d.fail("body", "a %s request has no body", o.Method)
	}
	d.place(o, names, required)
	for _, p := range o.Params {
		reaches := p.In == InQuery || p.In == InBody && o.hasForm() // many servers read the two as one
		if reaches && slices.ContainsFunc(configured, func(name string) bool { return Overlap(name, p.Name) }) {
			d.fail("input", "argument %q would override what the provider's query sets; remove one of them", p.Name)
		}
	}
	if d.mistakes != nil {
		return nil, d.mistakes
	}
	return o, nil
}

func (d *declarer) place(o *Operation, names, required []string) {
	rest := InBody
	if d.Body == "" && (IsRead(o.Method) || o.Method == http.MethodDelete) {
		rest = InQuery
	}
	o.BodyRequired = d.Body != ""
	for _, name := range slices.Sorted(slices.Values(names)) {
		p := Param{Argument: name, Name: name, In: rest, Required: slices.Contains(required, name)}
		if slices.Contains(o.Path.Names(), name) {
			p.In = InPath
		} else if slices.Contains(d.Query, name) {
			p.In = InQuery
		}
		o.Params, o.BodyRequired = append(o.Params, p), o.BodyRequired || p.In == InBody
	}
	if d.Body == "form" {
		o.MediaType = TypeForm
	} else if o.BodyRequired {
		o.MediaType = TypeJSON
	}
}

// input returns the schema closed to arguments that it does not name, since
// those would have no place.
func (d *declarer) input() (closed jsontext.Value, names, required []string) {
	raw := d.Input
	if raw == nil {
		raw = jsontext.Value(`{"properties":{}}`)
	}
	input, err := rawjson.Split(raw)
	if err != nil || input.Get("type") != nil && input.Text("type") != "object" {
		d.fail("input", "input must be the JSON Schema of an object: {type: object, properties: {...}}")
		return nil, nil, nil
	}
	if _, err := schema.Compile(raw); err != nil {
		d.fail("input", "input is an %v", err)
		return nil, nil, nil
	}
	if extra := input.Get("additionalProperties"); extra != nil && extra.Kind() != 'f' || input.Get("patternProperties") != nil {
		d.fail("input", "input must name every argument under properties; remove additionalProperties and patternProperties")
	}
	if len(input) > 0 && input.Get("type") == nil && input.Get("properties") == nil {
		d.fail("input", "input must name its arguments under properties: {type: object, properties: {...}}")
	}
	properties, _ := rawjson.Split(input.Get("properties"))
	for _, property := range properties {
		names = append(names, property.Name)
	}
	_ = json.Unmarshal(input.Get("required"), &required) // it is absent, or the schema check has passed it
	for _, name := range required {
		if !slices.Contains(names, name) {
			d.fail("input", "input requires %q, which is not among its properties", name)
		}
	}
	input = input.With("type", rawjson.String("object")).With("additionalProperties", jsontext.Value("false"))
	return input.Append(nil), names, required
}
