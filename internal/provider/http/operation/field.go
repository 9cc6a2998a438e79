package operation

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// field is one name and value of a query or a form, not yet escaped.
type field struct {
	name, value string
	style       Style
}

// errEmpty is no mere nicety: DELETE /items?id= with no ids would go out as DELETE /items.
var errEmpty = errors.New("is or holds an empty list or object, which a URL or a form cannot express; leave it out")

var separators = map[Style]string{Commas: ",", Spaces: " ", Pipes: "|"}

// fields writes a value in the parameter's style. Every name in the result is
// the parameter's own, that followed by brackets, or one of its Members.
func (p Param) fields(value jsontext.Value) ([]field, error) {
	switch p.Style {
	case AsJSON:
		return []field{{name: p.Name, value: compact(value)}}, nil
	case Deep:
		return deep(p.Name, value)
	case Spread:
		return p.spread(value)
	case Commas, Spaces, Pipes:
		text, err := join(value, separators[p.Style])
		return []field{{p.Name, text, p.Style}}, err
	default:
		return p.repeat(p.Name, value)
	}
}

func (p Param) repeat(name string, value jsontext.Value) (fields []field, err error) {
	items := rawjson.Object{{Value: value}}
	if value.Kind() == '[' {
		if items, err = children(value); err != nil {
			return nil, err
		}
	}
	for _, item := range items {
		f := field{name: name, style: p.Style}
		if isContainer(item.Value) {
			f.value = compact(item.Value)
		} else if f.value, err = scalar(item.Value); err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func (p Param) spread(value jsontext.Value) ([]field, error) {
	if value.Kind() != '{' {
		return nil, errors.New("must be an object")
	}
	return eachChild(value, func(member rawjson.Member) ([]field, error) {
		if !slices.Contains(p.Members, member.Name) {
			return nil, fmt.Errorf("may only have the members %s", strings.Join(p.Members, ", "))
		}
		return p.repeat(member.Name, member.Value)
	})
}

func deep(name string, value jsontext.Value) ([]field, error) {
	if !isContainer(value) {
		text, err := scalar(value)
		return []field{{name: name, value: text}}, err
	}
	if strings.Count(name, "[") >= rawjson.MaxDepth {
		return nil, errors.New("is nested too deeply")
	}
	return eachChild(value, func(child rawjson.Member) ([]field, error) {
		if child.Name == "" || strings.ContainsAny(child.Name, "[]") {
			return nil, errors.New("may not have a member whose name is empty or holds [ or ]")
		}
		return deep(name+"["+child.Name+"]", child.Value)
	})
}

// join refuses an item that holds the separator. Most servers decode before they
// split, and would see two items where the policy saw one.
func join(value jsontext.Value, separator string) (string, error) {
	if !isContainer(value) {
		return scalar(value)
	}
	items, err := children(value)
	if err != nil {
		return "", err
	}
	var texts []string
	for _, item := range items {
		text, err := scalar(item.Value)
		if err != nil {
			return "", err
		}
		if value.Kind() == '{' {
			texts = append(texts, item.Name)
		}
		texts = append(texts, text)
	}
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, separator) }) {
		return "", fmt.Errorf("may not have an item that holds %q, which separates its items", separator)
	}
	return strings.Join(texts, separator), nil
}

func scalar(value jsontext.Value) (string, error) {
	switch value.Kind() {
	case '"':
		return rawjson.Text(value), nil
	case 't', 'f':
		return string(value), nil
	case '0':
		// The policy reads 5000e-2 as 50, and many a server's parseInt as 5000.
		if bytes.ContainsAny(value, "eE") {
			return "", errors.New("must have its numbers written without an exponent")
		}
		return string(value), nil
	default:
		return "", errors.New("has a null, a list or an object where only text, a number or a boolean can be sent")
	}
}

func isContainer(value jsontext.Value) bool { return value.Kind() == '{' || value.Kind() == '[' }

// children returns the members of an object, or the items of a list under their
// indexes. There is at least one.
func children(value jsontext.Value) (all rawjson.Object, err error) {
	if value.Kind() == '{' {
		all, err = rawjson.Split(value)
	} else {
		var items []jsontext.Value
		err = json.Unmarshal(value, &items)
		for i, item := range items {
			all = append(all, rawjson.Member{Name: strconv.Itoa(i), Value: item})
		}
	}
	if err == nil && len(all) == 0 {
		err = errEmpty
	}
	return all, err
}

func eachChild(value jsontext.Value, write func(rawjson.Member) ([]field, error)) (fields []field, err error) {
	all, err := children(value)
	for _, child := range all {
		more, err := write(child)
		if err != nil {
			return nil, err
		}
		fields = append(fields, more...)
	}
	return fields, err
}

// compact drops only the white space between tokens, from JSON known to be valid.
func compact(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Compact()
	return string(value)
}

// encode writes fields as a query or a form.
func encode(fields []field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		value := escape(f.value)
		if f.style == Commas { // for the servers that split before they decode
			value = strings.ReplaceAll(value, "%2C", ",")
		}
		pairs[i] = escape(f.name) + "=" + value
	}
	return strings.Join(pairs, "&")
}
