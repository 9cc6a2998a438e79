package openapi

import (
	"fmt"
	"maps"
	"mime"
	"slices"
	"strings"

	"actionplane/internal/provider/http/operation"
)

// body adds the arguments of a request body.
func (c *compiler) body(o *operation.Operation, value any) error {
	if value == nil {
		return nil
	}
	declared, err := c.resolve(value)
	if err != nil {
		return err
	}
	required, content := declared["required"] == true, as[object](declared["content"])
	key, mediaType := choose(content)
	switch read := operation.IsRead(o.Method); {
	case read && required:
		return fmt.Errorf("it requires a body, which a %s request cannot have", o.Method)
	case read || len(content) == 0:
		return nil
	case mediaType == "":
		return fmt.Errorf("its body is %s; only JSON, forms and plain text are supported", strings.Join(slices.Sorted(maps.Keys(content)), " or "))
	}
	o.MediaType, o.BodyRequired = mediaType, required
	media := as[object](content[key])
	parts := c.parts(media["schema"])
	properties, readOnly := c.properties(parts)
	closed := says(parts, "additionalProperties", false)
	whole := operation.Param{In: operation.AsBody, Required: required}
	switch named := len(properties) > 0 || len(readOnly) > 0 || closed; {
	case mediaType == operation.TypeText:
		c.add(whole, object{"type": "string", "allOf": []any{orAny(media["schema"])}}, declared)
		return nil
	case operation.IsJSON(mediaType) && (!named || !isPlainObject(parts)):
		c.add(whole, media["schema"], declared)
		return nil
	case !named:
		return fmt.Errorf("its %s body declares no properties", mediaType)
	}
	for _, part := range parts {
		if ref, ok := part["$ref"].(string); ok {
			_, err := c.lookup(ref) // without that part, properties would be missing unseen
			c.fail(err)
		}
		for _, name := range as[[]any](part["required"]) {
			if name := as[string](name); properties[name] == nil && !slices.Contains(readOnly, name) {
				properties[name] = []any{true}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		p := operation.Param{In: operation.InBody, Name: name, Required: says(parts, "required", name)}
		schema := properties[name][0]
		if len(properties[name]) > 1 {
			schema = object{"allOf": properties[name]}
		}
		if err := c.encoding(&p, mediaType, as[object](as[object](media["encoding"])[name]), schema); err != nil {
			return err
		}
		c.add(p, schema, nil)
	}
	return nil
}

func orAny(schema any) any {
	if schema == nil {
		return true
	}
	return schema
}

// isPlainObject reports whether an object's properties say all that its schema
// does, so that they can stand in for it.
func isPlainObject(parts []object) bool {
	return !slices.ContainsFunc(parts, func(part object) bool {
		for key, value := range part {
			switch key {
			case "anyOf", "oneOf", "not", "if", "enum", "const", "patternProperties", "propertyNames",
				"dependentRequired", "dependentSchemas", "minProperties", "maxProperties":
				return true
			case "additionalProperties", "unevaluatedProperties":
				if len(as[object](value)) > 0 {
					return true
				}
			}
		}
		return part["type"] != nil && !says([]object{part}, "type", "object")
	})
}

// encoding sets how a field of a form is written.
func (c *compiler) encoding(p *operation.Param, mediaType string, declared object, schema any) error {
	parts := c.parts(schema)
	for _, part := range slices.Clone(parts) {
		parts = append(parts, c.parts(part["items"])...)
	}
	isFile := says(parts, "format", "binary") || slices.ContainsFunc(parts, func(part object) bool { return part["contentMediaType"] != nil })
	switch {
	case mediaType == operation.TypeMultipart && isFile:
		p.Style = operation.AsFile
	case mediaType == operation.TypeForm && (declared["style"] != nil || declared["explode"] != nil):
		return c.style(p, declared, schema)
	case !operation.IsJSON(mediaType) && operation.IsJSON(as[string](declared["contentType"])):
		p.Style = operation.AsJSON
	}
	return nil
}

// choose returns the key of the best content on offer, and the media type to send
// it as; or nothing if none can be built.
func choose(content object) (key, mediaType string) {
	const otherJSON = "+json"
	for _, wanted := range []string{operation.TypeJSON, otherJSON, operation.TypeForm, operation.TypeMultipart, operation.TypeText} {
		for _, key := range slices.Sorted(maps.Keys(content)) {
			switch offered, _, _ := mime.ParseMediaType(key); {
			case wanted == otherJSON && (offered == "*/*" || offered == "application/*" || offered == "application/*+json"):
				return key, operation.TypeJSON
			case offered == wanted, wanted == otherJSON && operation.IsJSON(offered):
				return key, offered
			}
		}
	}
	return "", ""
}
