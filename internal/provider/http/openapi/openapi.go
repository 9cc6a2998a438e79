// Package openapi reads the operations of an OpenAPI 3.0 or 3.1 document.
//
// It walks the document's tree itself. The libraries for this hold a schema's
// bounds as floats, and it needs neither their models of responses nor their
// validation of the whole: here one bad operation costs only itself.
package openapi

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"actionplane/internal/provider/http/operation"
)

// Supplied is what the provider sends with every request, by name. A parameter
// that is supplied is no argument.
type Supplied struct{ Headers, Query map[string]string }

// Load returns every operation of a document, in a stable order. One that cannot
// be a tool has its Fault set. An error names the file.
func Load(file string, supplied Supplied) ([]*operation.Operation, error) {
	d, err := open(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var operations []*operation.Operation
	var routes []string
	paths := as[object](d.root["paths"])
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		for _, o := range d.operations(path, paths[path], supplied) {
			route := strings.TrimSpace(o.Method + " " + path)
			if o.Fault != nil {
				o.Fault = fmt.Errorf("%s: %w", route, o.Fault)
			}
			if o.Name = safeName(o.Name, ""); o.Name == "_" { // absent, or in another script
				o.Name = safeName(strings.ToLower(o.Method)+path, "")
			}
			operations, routes = append(operations, o), append(routes, route)
		}
	}
	if len(operations) == 0 {
		return nil, fmt.Errorf("%s: the document has no operations under paths", file)
	}
	distinguish(operations, routes)
	return operations, nil
}

func (d *document) operations(path string, value any, supplied Supplied) (operations []*operation.Operation) {
	item, err := d.resolve(value)
	if err != nil {
		return []*operation.Operation{{Fault: err}}
	}
	for _, method := range append(slices.Clip(operation.Methods), "TRACE") {
		value, present := item[strings.ToLower(method)]
		if !present {
			continue
		}
		spec := as[object](value)
		o := &operation.Operation{Name: as[string](spec["operationId"]), Description: describe(spec), Method: method}
		switch o.Path, err = operation.ParsePath(path); {
		case err != nil:
			o.Fault = fmt.Errorf("the path %w", err)
		case method == "TRACE":
			o.Fault = errors.New("TRACE would echo the credentials")
		case spec == nil || spec["$ref"] != nil:
			o.Fault = errors.New("the operation must be an object, and not a $ref")
		default:
			o.Fault = d.compile(o, item, spec, supplied)
		}
		operations = append(operations, o)
	}
	return operations
}

func describe(spec object) string {
	summary, text := strings.TrimSpace(as[string](spec["summary"])), strings.TrimSpace(as[string](spec["description"]))
	if !strings.HasPrefix(text, summary) {
		text = summary + "\n\n" + text
	}
	if spec["deprecated"] == true {
		text = "Deprecated. " + text
	}
	return strings.TrimSpace(text)
}

// maxName is the longest name of a tool or an argument that model APIs accept.
const maxName = 64

// safeName keeps letters, digits, _, - and the runes in also, and joins what is
// left with _. If nothing is left, the name is _.
func safeName(text, also string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-"+also, r)
	})
	name := cmp.Or(strings.Join(words, "_"), "_")
	return name[:min(len(name), maxName)]
}

// distinguish adds a hash of its route to every operation that shares its name.
// None keeps the plain name, so a rule written for one never moves to another.
func distinguish(operations []*operation.Operation, routes []string) {
	uses := map[string]int{}
	for _, o := range operations {
		uses[o.Name]++
	}
	for i, o := range operations {
		if uses[o.Name] == 1 {
			continue
		}
		for uses[o.Name] > 0 {
			hash := sha256.Sum256([]byte(o.Name + " " + routes[i]))
			o.Name = fmt.Sprintf("%.*s_%x", maxName-7, o.Name, hash[:3])
		}
		uses[o.Name] = 1
	}
}
