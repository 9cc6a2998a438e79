package task

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// operation is one step of a JSON Patch (RFC 6902).
type operation struct {
	Op    string            `json:"op"`
	Path  *jsontext.Pointer `json:"path"`
	From  *jsontext.Pointer `json:"from"`
	Value jsontext.Value    `json:"value"`
}

// patcher changes a tree from rawjson.Parse, so numbers keep their digits and are
// compared by value.
type patcher struct {
	// holder has the document as its member "", so that the root is a field like any other.
	holder map[string]any
	copied int
}

// patched returns a document after a JSON Patch. It changes the tree that it is given.
func patched(document map[string]any, patch jsontext.Value) (jsontext.Value, error) {
	var operations []operation
	if err := json.Unmarshal(patch, &operations); err != nil || operations == nil {
		return nil, errors.New(`it is not a JSON Patch, which is a list such as [{"op": "add", "path": "/owner", "value": "ann"}]`)
	}
	p := patcher{holder: map[string]any{"": document}}
	for i, o := range operations {
		if err := p.apply(o); err != nil {
			return nil, fmt.Errorf("patch[%d]: %w", i, err)
		}
	}
	return rawjson.Encode(p.holder[""]), nil
}

func (p *patcher) apply(o operation) error {
	path, err := held("path", o.Path)
	if err != nil {
		return err
	}
	value, err := p.operand(o)
	if err != nil {
		return err
	}
	switch o.Op {
	case "test":
		if found, there := get(p.holder, path); !there || !same(rawjson.Encode(found), o.Value) {
			err = fmt.Errorf("%w: %s is not as the test says", ErrConflict, *o.Path)
		}
	case "remove":
		_, err = splice(p.holder, path, 1)
	case "replace":
		_, err = splice(p.holder, path, 1, value)
	default:
		_, err = splice(p.holder, path, 0, value)
	}
	return err
}

// operand returns the value that an operation puts or tests. A move takes it away.
func (p *patcher) operand(o operation) (any, error) {
	switch o.Op {
	case "remove":
		return nil, nil
	case "add", "replace", "test":
		if o.Value == nil {
			return nil, errors.New("it needs a value")
		}
		return rawjson.Parse(o.Value)
	case "move", "copy":
	default:
		return nil, errors.New("op is add, remove, replace, move, copy or test")
	}
	from, err := held("from", o.From)
	if err != nil {
		return nil, err
	}
	value, there := get(p.holder, from)
	switch {
	case !there:
		return nil, errNoField
	case o.Op == "copy":
		raw := rawjson.Encode(value)
		if p.copied += len(raw); p.copied > MaxDocument {
			return nil, fmt.Errorf("a patch can copy at most %d bytes", MaxDocument)
		}
		return rawjson.Parse(raw)
	case *o.From != *o.Path && o.From.Contains(*o.Path):
		return nil, errors.New("a field cannot be moved into itself")
	}
	_, err = splice(p.holder, from, 1)
	return value, err
}

// held returns the names on a pointer's way from the holder.
func held(what string, pointer *jsontext.Pointer) ([]string, error) {
	if pointer == nil || !pointer.IsValid() {
		return nil, fmt.Errorf("its %s must be a JSON Pointer, such as /owner", what)
	}
	return slices.AppendSeq([]string{""}, pointer.Tokens()), nil
}

var errNoField = errors.New("the document has no such field")

func get(node any, path []string) (value any, there bool) {
	if len(path) == 0 {
		return node, true
	}
	switch node := node.(type) {
	case map[string]any:
		value, there = node[path[0]]
	case []any:
		if i := index(node, path[0]); i < len(node) {
			value, there = node[i], true
		}
	}
	if !there {
		return nil, false
	}
	return get(value, path[1:])
}

// index is the place in a list that a name stands for, which may be past its end.
func index(list []any, name string) int {
	if i, err := strconv.Atoi(name); err == nil && i >= 0 && strconv.Itoa(i) == name {
		return i
	} else if name == "-" {
		return len(list)
	}
	return len(list) + 1
}

// splice returns node with one value or none taken from a path, and one or none put there.
func splice(node any, path []string, take int, with ...any) (any, error) {
	member, there := get(node, path[:1])
	if !there && (take > 0 || len(path) > 1) {
		return nil, errNoField
	}
	if len(path) > 1 {
		inner, err := splice(member, path[1:], take, with...)
		if err != nil {
			return nil, err
		}
		take, with = 1, []any{inner}
	}
	switch node := node.(type) {
	case map[string]any:
		if delete(node, path[0]); len(with) > 0 {
			node[path[0]] = with[0]
		}
		return node, nil
	case []any:
		if i := index(node, path[0]); i <= len(node) {
			return slices.Replace(node, i, i+take, with...), nil
		}
	}
	return nil, errNoField
}
