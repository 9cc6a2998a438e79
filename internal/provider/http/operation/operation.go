// Package operation describes one call of an HTTP API as a tool, and turns the
// tool's arguments into a request. It does no I/O.
//
// An argument can only fill the place that its operation gives it. Nothing here
// can name a host or a header.
package operation

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Operation is one tool of an API.
type Operation struct {
	Name, Description string
	Method            string
	Path              Path
	// Input is the JSON Schema of the arguments. Params says where each goes.
	Input  jsontext.Value
	Params []Param
	// MediaType is that of the body, or empty if there is none.
	MediaType string
	// BodyRequired sends a body even when no argument goes into it.
	BodyRequired bool
	// Fault, if set, says why the operation cannot be a tool. Name, Method and, as
	// far as it is sound, Path are set all the same.
	Fault error
}

// The media types with a builder of their own. Any other is built as JSON.
const (
	TypeJSON      = "application/json"
	TypeForm      = "application/x-www-form-urlencoded"
	TypeMultipart = "multipart/form-data"
	TypeText      = "text/plain"
)

// IsJSON reports whether a media type without parameters is a kind of JSON.
func IsJSON(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

// IsRead reports whether HTTP says that a method only reads.
func IsRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// Param is the place of one argument in the request.
type Param struct {
	Argument string `json:"argument"`
	In       Place  `json:"in"`
	// Name is the API's own name for it.
	Name  string `json:"name,omitzero"`
	Style Style  `json:"style,omitzero"`
	// Members are the only members that the style Spread sends.
	Members  []string `json:"members,omitempty"`
	Required bool     `json:"-"`
}

// Place is a part of a request.
type Place string

// The places. There is none for a header.
const (
	InPath  Place = "path"
	InQuery Place = "query"
	InBody  Place = "body"       // as one member or field
	AsBody  Place = "whole_body" // as all of it
)

// Style is how a list or an object is written in a query or a form.
type Style string

// The styles.
const (
	Repeat Style = ""       // a=1&a=2; an object as JSON
	Commas Style = "commas" // a=1,2; an object as a=key,value
	Spaces Style = "spaces"
	Pipes  Style = "pipes"
	Deep   Style = "deep"   // a[key]=value, a[0]=value
	Spread Style = "spread" // key=value
	AsJSON Style = "json"   // any value as JSON
	AsFile Style = "file"   // as Repeat, in the file parts of a multipart body
)

// Overlap reports whether a server could take two names in a query or a form for
// one, or one for a part of the other. Some ignore letter case, and PHP reads a
// dot or a space as an underscore.
func Overlap(a, b string) bool {
	fold := func(name string) string {
		return strings.ToLower(strings.NewReplacer(".", "_", " ", "_").Replace(name)) + "["
	}
	a, b = fold(a), fold(b)
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// MetaKey is the key of _meta under which definitions and results have their
// HTTP side.
const MetaKey = "actionplane/http"

// Definition returns the tool in MCP's form. It holds all that shapes a request,
// because pins and approvals rest on it. With a Fault it has that in place of a
// schema, so that the tool is named but cannot be offered.
func (o *Operation) Definition() (jsontext.Value, error) {
	type shape struct {
		Method       string  `json:"method"`
		Path         string  `json:"path"`
		Body         string  `json:"body,omitzero"`
		BodyRequired bool    `json:"body_required,omitzero"`
		Arguments    []Param `json:"arguments,omitempty"`
	}
	type hints struct {
		ReadOnly bool `json:"readOnlyHint"`
	}
	tool := struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Input       jsontext.Value `json:"inputSchema,omitzero"`
		Annotations hints          `json:"annotations,omitzero"`
		Meta        map[string]any `json:"_meta"`
	}{Name: o.Name}
	if o.Fault != nil {
		tool.Meta = map[string]any{"actionplane/unsupported": o.Fault.Error()}
	} else {
		tool.Description = cmp.Or(o.Description, o.Method+" "+o.Path.text)
		tool.Input, tool.Annotations.ReadOnly = o.Input, IsRead(o.Method)
		tool.Meta = map[string]any{MetaKey: shape{o.Method, o.Path.text, o.MediaType, o.BodyRequired, o.Params}}
	}
	return json.Marshal(tool, jsontext.AllowInvalidUTF8(true))
}
