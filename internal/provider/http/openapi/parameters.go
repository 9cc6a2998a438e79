package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"actionplane/internal/provider/http/operation"
)

// parameters adds the arguments of the path and the query. Of two declarations of
// one parameter the later counts, which is the operation's own.
func (c *compiler) parameters(path operation.Path, declared []any) error {
	byPlace := map[string]map[string]object{"path": {}, "query": {}, "header": {}, "cookie": {}}
	for _, value := range declared {
		p, err := c.resolve(value)
		if err != nil {
			return err
		}
		name, in := as[string](p["name"]), as[string](p["in"])
		if name == "" || byPlace[in] == nil {
			return fmt.Errorf("parameter %q needs a name, and a place that is path, query, header or cookie", name)
		}
		byPlace[in][name] = p
	}
	for _, in := range []string{"header", "cookie"} {
		for _, name := range slices.Sorted(maps.Keys(byPlace[in])) {
			if byPlace[in][name]["required"] == true && !c.supplied.has(in, name) {
				return fmt.Errorf("it requires the %s %q, which the provider's headers do not set", in, name)
			}
		}
	}
	for _, name := range path.Names() {
		p := byPlace["path"][name]
		if p == nil {
			p = object{"schema": object{"type": "string"}}
		}
		if style := cmp.Or(as[string](p["style"]), "simple"); style != "simple" || p["content"] != nil || says(c.parts(p["schema"]), "type", "object") {
			return fmt.Errorf("path parameter %q is not a plain value or list in the style simple", name)
		}
		c.add(operation.Param{In: operation.InPath, Name: name, Required: true}, p["schema"], p)
	}
	for _, name := range slices.Sorted(maps.Keys(byPlace["query"])) {
		if err := c.queryParameter(name, byPlace["query"][name]); err != nil {
			return err
		}
	}
	return nil
}

// add adds an argument, with the description of what declared it.
func (c *compiler) add(p operation.Param, schema any, declaration object) {
	c.arguments = append(c.arguments, argument{p, schema, as[string](declaration["description"])})
}

func (c *compiler) queryParameter(name string, declared object) error {
	p, schema := operation.Param{In: operation.InQuery, Name: name, Required: declared["required"] == true}, declared["schema"]
	if content := as[object](declared["content"]); len(content) > 0 {
		key, mediaType := choose(content)
		if schema = as[object](content[key])["schema"]; operation.IsJSON(mediaType) {
			p.Style = operation.AsJSON
		} else if mediaType != operation.TypeText {
			return fmt.Errorf("query parameter %q is neither JSON nor plain text", name)
		}
	} else if err := c.style(&p, declared, schema); err != nil {
		return err
	}
	c.add(p, schema, declared)
	return nil
}

// style reads style and explode, of a query parameter or of a form's field.
func (c *compiler) style(p *operation.Param, declared object, schema any) error {
	style := cmp.Or(as[string](declared["style"]), "form")
	explode, stated := declared["explode"].(bool)
	if !stated {
		explode = style == "form"
	}
	joined, known := map[string]operation.Style{
		"form": operation.Commas, "spaceDelimited": operation.Spaces, "pipeDelimited": operation.Pipes,
	}[style]
	parts := c.parts(schema)
	properties, _ := c.properties(parts)
	switch {
	case style == "deepObject":
		p.Style = operation.Deep
	case !known:
		return fmt.Errorf("%q has the style %q, which is not one for a query or a form", p.Name, style)
	case !explode:
		p.Style = joined
	case says(parts, "type", "object") || len(properties) > 0:
		p.Style, p.Members = operation.Spread, slices.Sorted(maps.Keys(properties))
	}
	return nil
}

// has reports whether requests will have a header or a cookie.
func (s Supplied) has(in, name string) bool {
	// OpenAPI says to ignore the first three as parameters. The plane sets the rest.
	header := http.Header{"Accept": nil, "Content-Type": nil, "Authorization": nil,
		"Host": nil, "User-Agent": nil, "Content-Length": nil, "Idempotency-Key": nil}
	for key, value := range s.Headers {
		header.Set(key, value)
	}
	if in == "cookie" {
		return strings.Contains(";"+strings.ReplaceAll(header.Get("Cookie"), " ", ""), ";"+name+"=")
	}
	_, set := header[http.CanonicalHeaderKey(name)]
	return set
}
