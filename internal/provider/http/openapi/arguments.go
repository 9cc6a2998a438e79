package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"actionplane/internal/provider/http/operation"
	"actionplane/internal/rawjson"
)

// argument is a parameter or a part of the body, before it has its name.
type argument struct {
	operation.Param
	schema      any
	description string
}

// compiler gathers the arguments of one operation.
type compiler struct {
	converter
	supplied  Supplied
	arguments []argument
}

// compile fills in an operation's arguments and body, or says why it cannot.
func (d *document) compile(o *operation.Operation, item, spec object, supplied Supplied) error {
	c := &compiler{converter: converter{document: d, defs: object{}, names: map[string]string{}}, supplied: supplied}
	if err := c.parameters(o.Path, slices.Concat(as[[]any](item["parameters"]), as[[]any](spec["parameters"]))); err != nil {
		return err
	}
	if err := c.body(o, spec["requestBody"]); err != nil {
		return err
	}
	if err := c.confine(o); err != nil {
		return err
	}
	c.name()
	properties, required := object{}, []string{}
	for _, a := range c.arguments {
		o.Params, properties[a.Argument] = append(o.Params, a.Param), c.property(a)
		if a.Required {
			required = append(required, a.Argument)
		}
	}
	if c.err != nil {
		return c.err
	}
	var err error
	o.Input, err = json.Marshal(struct {
		Type       string   `json:"type"`
		Properties object   `json:"properties"`
		Required   []string `json:"required,omitempty"`
		Additional bool     `json:"additionalProperties"`
		Defs       object   `json:"$defs,omitempty"`
	}{"object", properties, required, false, c.defs}, json.Deterministic(true),
		json.WithMarshalers(json.MarshalFunc(func(n rawjson.Number) ([]byte, error) { return []byte(n), nil })))
	return err
}

// confine keeps each argument from setting what the provider's query, or another
// argument, sets. Many servers read a query and a form as one.
func (c *compiler) confine(o *operation.Operation) error {
	isField := func(a argument) bool {
		return a.In == operation.InQuery || a.In == operation.InBody && !operation.IsJSON(o.MediaType)
	}
	overlaps := func(names []string, name string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return operation.Overlap(name, other) })
	}
	configured := slices.Collect(maps.Keys(c.supplied.Query))
	var kept []argument
	for i, a := range c.arguments {
		if a.Style == operation.Spread {
			taken := slices.Clone(configured)
			for j, other := range c.arguments {
				if j != i && isField(other) {
					taken = append(append(taken, other.Name), other.Members...)
				}
			}
			a.Members = slices.DeleteFunc(slices.Clone(a.Members), func(name string) bool { return overlaps(taken, name) })
		}
		switch unbounded := a.Style == operation.Spread && len(a.Members) == 0; {
		case isField(a) && overlaps(configured, a.Name):
		case unbounded && a.Required:
			return fmt.Errorf("%q is an object that declares no properties of its own, so it could set any parameter", a.Name)
		case !unbounded:
			kept = append(kept, a)
		}
	}
	c.arguments = kept
	return nil
}

// name gives each argument the API's own name where that is safe and still free,
// in the order path, query, body. The others get a safe one, with their place in
// front if need be.
func (c *compiler) name() {
	taken := map[string]bool{}
	for i, a := range c.arguments {
		if a.Name == safeName(a.Name, ".") && !taken[a.Name] {
			c.arguments[i].Argument, taken[a.Name] = a.Name, true
		}
	}
	for i, a := range c.arguments {
		if a.Argument != "" {
			continue
		}
		name := safeName(cmp.Or(a.Name, "body"), ".")
		placed := safeName(string(a.In)+"_"+a.Name, ".")
		if taken[name] {
			name = strings.TrimSuffix(placed, "_")
		}
		for n := 2; taken[name]; n++ {
			name = fmt.Sprintf("%.*s_%d", maxName-5, placed, n)
		}
		c.arguments[i].Argument, taken[name] = name, true
	}
}

// property returns the schema of an argument.
func (c *compiler) property(a argument) any {
	converted := c.convert(a.schema)
	if c.err != nil || converted == false {
		return converted
	}
	schema := object{}
	maps.Copy(schema, as[object](converted))
	text := cmp.Or(a.description, as[string](schema["description"]), as[string](as[object](a.schema)["description"]))
	if a.Name != "" && a.Name != a.Argument {
		text += fmt.Sprintf(" (Sent in the %s as %s.)", a.In, a.Name)
	}
	if text = strings.TrimSpace(text); text != "" {
		schema["description"] = text
	}
	if a.Style == operation.Spread {
		schema["propertyNames"] = object{"enum": a.Members}
	}
	return schema
}
