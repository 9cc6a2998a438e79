package operation

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// Request is all that arguments decide. Path and Query are escaped.
type Request struct {
	Path, Query string
	// ContentType is empty if there is no body.
	ContentType string
	Body        []byte
}

// builder collects arguments in their places.
type builder struct {
	*Operation
	path        map[string]string // escaped, by the API's name
	query, form []field
	members     rawjson.Object
	whole       jsontext.Value
}

// Request builds the request for a call. It relies on no schema check. The API's
// operations are given so that a path value cannot lead to another of them. An
// error names the argument to correct, and quotes no value.
func (o *Operation) Request(arguments jsontext.Value, api []*Operation) (Request, error) {
	var given rawjson.Object
	var err error
	if len(arguments) > 0 {
		if given, err = rawjson.Split(arguments); err != nil {
			return Request{}, fmt.Errorf("the arguments cannot be read: %w", err)
		}
	}
	for _, member := range given {
		if !slices.ContainsFunc(o.Params, func(p Param) bool { return p.Argument == member.Name }) {
			return Request{}, fmt.Errorf("argument %.100q is not one that the tool takes", member.Name)
		}
	}
	b := builder{Operation: o, path: map[string]string{}}
	for _, p := range o.Params {
		if err := b.place(p, given.Get(p.Argument)); err != nil {
			return Request{}, fmt.Errorf("argument %q %w", p.Argument, err)
		}
	}
	request := Request{Query: encode(b.query)}
	if request.Path, err = b.fillPath(api); err != nil {
		return Request{}, err
	}
	request.ContentType, request.Body = b.body()
	return request, nil
}

func (b *builder) place(p Param, value jsontext.Value) error {
	inJSON := (p.In == InBody || p.In == AsBody) && !b.hasForm() && b.MediaType != TypeText
	switch {
	// Only JSON can say null. Elsewhere it means what leaving the argument out does.
	case value == nil, value.Kind() == 'n' && !inJSON && p.Style != AsJSON:
		if p.Required {
			return errors.New("needs a value")
		}
	case p.In == InPath:
		text, err := join(value, ",")
		if err != nil {
			return err
		}
		if err := checkSegment(text); err != nil {
			return fmt.Errorf("goes into the URL's path, so it %w", err)
		}
		if b.path[p.Name] = escape(text); isContainer(value) {
			b.path[p.Name] = strings.ReplaceAll(b.path[p.Name], "%2C", ",")
		}
	case p.In == AsBody:
		if !inJSON && value.Kind() != '"' {
			return errors.New("must be text")
		}
		b.whole = value
	case inJSON:
		b.members = append(b.members, rawjson.Member{Name: p.Name, Value: value})
	default:
		fields, err := p.fields(value)
		if p.In == InQuery {
			b.query = append(b.query, fields...)
		} else {
			b.form = append(b.form, fields...)
		}
		return err
	}
	return nil
}

func (o *Operation) hasForm() bool { return o.MediaType == TypeForm || o.MediaType == TypeMultipart }

func (b *builder) fillPath(api []*Operation) (string, error) {
	filled := make([]string, len(b.Path.segments))
	for i, s := range b.Path.segments {
		if filled[i] = s.fill(b.path); len(s.names) == 0 {
			continue
		}
		// Values that are harmless apart may not be so together: "%2" and "F".
		plain, _ := url.PathUnescape(filled[i])
		if err := checkSegment(plain); err != nil {
			return "", fmt.Errorf("%s goes into a segment of the URL's path, which %w", b.blame(s), err)
		}
	}
	for _, other := range api {
		if other.Method != b.Method {
			continue
		}
		// DELETE /users/{id} must not become DELETE /users/all, which has rules of its own.
		if i, taken := other.Path.outranks(b.Path, filled); taken {
			return "", fmt.Errorf("%s would turn the path into that of another operation", b.blame(b.Path.segments[i]))
		}
	}
	return "/" + strings.Join(filled, "/"), nil
}

// blame names the arguments in a segment.
func (b *builder) blame(s segment) string {
	var names []string
	for _, p := range b.Params {
		if p.In == InPath && slices.Contains(s.names, p.Name) {
			names = append(names, fmt.Sprintf("%q", p.Argument))
		}
	}
	return "argument " + strings.Join(names, " or ")
}

func (b *builder) body() (contentType string, body []byte) {
	switch {
	case b.whole == nil && b.members == nil && b.form == nil && !b.BodyRequired:
		return "", nil
	case b.MediaType == TypeForm:
		return TypeForm, []byte(encode(b.form))
	case b.MediaType == TypeMultipart:
		return encodeParts(b.form)
	case b.MediaType == TypeText:
		return TypeText + "; charset=utf-8", []byte(rawjson.Text(b.whole))
	case b.whole != nil:
		return b.MediaType, b.whole
	default:
		return b.MediaType, b.members.Append(nil)
	}
}

// encodeParts writes to memory, which cannot fail. The boundary is random, so no
// value can hold it.
func encodeParts(fields []field) (contentType string, body []byte) {
	var buffer bytes.Buffer
	parts := multipart.NewWriter(&buffer)
	for _, f := range fields {
		if f.style == AsFile {
			file, _ := parts.CreateFormFile(f.name, f.name)
			_, _ = io.WriteString(file, f.value)
		} else {
			_ = parts.WriteField(f.name, f.value)
		}
	}
	_ = parts.Close()
	return parts.FormDataContentType(), buffer.Bytes()
}
