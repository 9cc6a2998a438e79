package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"actionplane/internal/rawjson"
)

// maxSize bounds a document and the files that it refers to, together.
const maxSize = 64 << 20

// object is a JSON object, in a tree like that of rawjson.Parse.
type object = map[string]any

// as returns a value if it has the type, and otherwise the zero value.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// document is a spec and the files that it refers to.
type document struct {
	dir, name string
	root      object
	legacy    bool // OpenAPI 3.0
	// files has the other files by their paths in dir: a tree, or an error.
	files map[string]any
	size  int
}

func open(file string) (*document, error) {
	d := &document{dir: filepath.Dir(file), name: filepath.Base(file), files: map[string]any{}}
	source, err := os.Open(file)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	tree, err := d.read(source)
	if err != nil {
		return nil, err
	}
	d.root = as[object](tree)
	switch version := fmt.Sprint(d.root["openapi"]) + "."; {
	case d.root["swagger"] != nil:
		return nil, errors.New("this is Swagger 2.0; convert it to OpenAPI 3.0 or 3.1")
	case d.root["openapi"] == nil:
		return nil, errors.New(`this is not an OpenAPI document: it has no "openapi" key`)
	case strings.HasPrefix(version, "3.0."):
		d.legacy = true
	case !strings.HasPrefix(version, "3.1."):
		return nil, fmt.Errorf("this is OpenAPI %.20s Only 3.0 and 3.1 are supported", version)
	}
	return d, nil
}

// read closes a file, and returns its tree: as JSON if it is named so, else as YAML.
func (d *document) read(file *os.File) (any, error) {
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(maxSize-d.size+1)))
	if err != nil {
		return nil, err
	}
	if d.size+len(text) > maxSize {
		return nil, fmt.Errorf("the spec is larger than the limit of %d MiB", maxSize>>20)
	}
	d.size += len(text)
	if !strings.EqualFold(filepath.Ext(file.Name()), ".json") {
		return parseYAML(text)
	}
	// Only the decoder's own error says where the fault is.
	if _, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue(); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.ByteOffset], []byte("\n")), rawjson.Explain(err))
		}
	}
	return rawjson.Parse(text)
}

// lookup returns what a $ref points to.
func (d *document) lookup(ref string) (any, error) {
	address, err := url.Parse(ref)
	switch {
	case err != nil:
		return nil, fmt.Errorf("$ref %.200q is malformed", ref)
	case address.Scheme != "" || address.Host != "":
		return nil, fmt.Errorf("$ref %.200q is remote, and is never loaded", ref)
	case address.Fragment != "" && address.Fragment[0] != '/':
		return nil, fmt.Errorf("$ref %.200q names an anchor; only JSON pointers are supported", ref)
	}
	value := d.file(path.Clean(address.Path))
	if err, failed := value.(error); failed {
		return nil, fmt.Errorf("$ref %.200q: %w", ref, err)
	}
	for token := range jsontext.Pointer(address.Fragment).Tokens() {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(as[[]any](value)) {
			value = as[[]any](value)[i]
		} else {
			value = as[object](value)[token]
		}
	}
	if value == nil {
		return nil, fmt.Errorf("$ref %.200q points to nothing", ref)
	}
	return value, nil
}

// file returns the tree of a file in the spec's folder, or an error.
func (d *document) file(name string) any {
	if name == "." || name == d.name {
		return d.root
	}
	if known, ok := d.files[name]; ok {
		return known
	}
	var tree any
	source, err := os.OpenInRoot(d.dir, name) // which no .. and no link can leave
	if err == nil {
		tree, err = d.read(source)
	}
	if rebase(tree, name); err != nil {
		tree = fmt.Errorf("cannot read it from the spec's folder: %w", err)
	}
	d.files[name] = tree
	return tree
}

// rebase makes the $refs of another file relative to the spec, so that a $ref
// means the same wherever it is met.
func rebase(value any, file string) {
	for _, item := range as[[]any](value) {
		rebase(item, file)
	}
	members := as[object](value)
	for _, member := range members {
		rebase(member, file)
	}
	ref, isRef := members["$ref"].(string)
	if address, err := url.Parse(ref); isRef && err == nil && address.Scheme == "" && address.Host == "" && !path.IsAbs(address.Path) {
		if address.Path == "" {
			address.Path = file
		} else {
			address.Path = path.Join(path.Dir(file), address.Path)
		}
		members["$ref"] = address.String()
	}
}

// resolve returns a path item, a parameter or a body, following its $refs. What
// stands beside a $ref wins.
func (d *document) resolve(value any) (object, error) {
	merged := object{}
	for range rawjson.MaxDepth {
		members, ok := value.(object)
		if !ok {
			return nil, errors.New("a path, a parameter or a body is not an object")
		}
		for key, member := range members {
			if merged[key] == nil {
				merged[key] = member
			}
		}
		ref, ok := members["$ref"].(string)
		if !ok {
			return merged, nil
		}
		var err error
		if value, err = d.lookup(ref); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("$ref %.200q leads back to itself", merged["$ref"])
}
