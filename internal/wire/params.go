package wire

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// ParamHeaders are the arguments of one tool that 2026-07-28 repeats in
// Mcp-Param-* headers. It is nil for most tools, and then costs nothing.
type ParamHeaders []paramHeader

type paramHeader struct {
	name string
	path []string
}

// ParamHeadersOf reads the x-mcp-header annotations of a tool's input schema.
// It ignores those that are no header name, repeat one, or are not reached
// through "properties" alone.
func ParamHeadersOf(inputSchema jsontext.Value) ParamHeaders {
	if !bytes.Contains(inputSchema, []byte("x-mcp-header")) {
		return nil
	}
	schema, _ := rawjson.ParseObject(inputSchema)
	return ParamHeaders(nil).collect(schema, nil)
}

func (p ParamHeaders) collect(schema map[string]any, path []string) ParamHeaders {
	properties, _ := schema["properties"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		property, _ := properties[key].(map[string]any)
		here := append(slices.Clip(path), key)
		if suffix, _ := property["x-mcp-header"].(string); isToken(suffix) {
			name := http.CanonicalHeaderKey(HeaderParamPrefix + suffix)
			if !slices.ContainsFunc(p, func(h paramHeader) bool { return h.name == name }) {
				p = append(p, paramHeader{name, here})
			}
		}
		p = p.collect(property, here)
	}
	return p
}

func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return unprintable(r) || strings.ContainsRune(` "(),/:;<=>?@[\]{}`, r)
	})
}

// Set sets a header for each annotated argument that is a string, a number or
// a boolean.
func (p ParamHeaders) Set(header http.Header, arguments jsontext.Value) {
	if len(p) == 0 {
		return
	}
	tree, _ := rawjson.ParseObject(arguments)
	for _, param := range p {
		if text, ok := headerText(param.find(tree)); ok {
			header[param.name] = []string{encodeValue(text)}
		}
	}
}

// Check reports how the headers of a tools/call request disagree with its
// arguments, which calls for status 400 and CodeHeaderMismatch. Arguments that
// rawjson refuses pass, for the chain to refuse and record.
func (p ParamHeaders) Check(header http.Header, arguments jsontext.Value) error {
	if len(p) == 0 {
		return nil
	}
	tree, err := rawjson.ParseObject(arguments)
	if err != nil && arguments.Kind() == '{' {
		return nil
	}
	for _, param := range p {
		value := param.find(tree)
		text, ok := headerText(value)
		if !ok {
			if len(header[param.name]) > 0 {
				return fmt.Errorf("the %s header has no argument to match", param.name)
			}
			continue
		}
		matches := encodes(text)
		if number, ok := value.(rawjson.Number); ok {
			matches = equals(number)
		}
		if err := agree(header, param.name, matches); err != nil {
			return err
		}
	}
	return nil
}

func (h paramHeader) find(value any) any {
	for _, key := range h.path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func headerText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool:
		return strconv.FormatBool(value), true
	case rawjson.Number:
		// Servers expect 50.0 and 5e1 as 50.
		float, _ := value.Float64()
		if plain := strconv.FormatFloat(math.Trunc(float), 'f', 0, 64); equals(value)(plain) {
			return plain, true
		}
		return string(value), true
	}
	return "", false
}

// equals matches a header that holds exactly this number, however it is spelled.
func equals(number rawjson.Number) func(string) bool {
	return func(value string) bool {
		text, ok := decodeValue(value)
		other, err := rawjson.Parse([]byte(text))
		return ok && err == nil && bytes.Equal(rawjson.AppendCanonical(nil, other), rawjson.AppendCanonical(nil, number))
	}
}
