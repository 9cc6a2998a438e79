package browser

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// description is a request as approvers and rules see it. Of Fields, JSON, Text and
// Binary, the first is set that says all that the body does.
type description struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Host    string            `json:"host"`
	Fields  jsontext.Value    `json:"fields,omitzero"`
	JSON    jsontext.Value    `json:"json,omitzero"`
	Text    string            `json:"text,omitzero"`
	Binary  string            `json:"binary,omitzero"`
	Headers map[string]string `json:"headers"`
	Cookies []string          `json:"cookies,omitempty"`
	Page    string            `json:"page"`
	Version string            `json:"version"`
}

// routine are the headers that Chromium adds to any request.
var routine = []string{"Accept", "Accept-Language", "Upgrade-Insecure-Requests", "User-Agent", "Sec-Ch-Ua", "Sec-Ch-Ua-Mobile", "Sec-Ch-Ua-Platform"}

func describe(r request, secrets passwords) description {
	d := description{Method: r.method, URL: r.url, Host: hostOf(r.url), Headers: map[string]string{}}
	for name, values := range r.header {
		switch value := strings.Join(values, ", "); {
		case name == "Cookie":
			for cookie := range strings.SplitSeq(value, "; ") {
				cookie, _, _ = strings.Cut(cookie, "=")
				d.Cookies = append(d.Cookies, cookie)
			}
		case name == "Authorization":
			d.Headers[name] = fmt.Sprintf("(a credential of %d characters)", len(value))
		case !slices.Contains(routine, name):
			d.Headers[name] = secrets.mask(value)
		}
	}
	var fields []field
	switch kind, params, _ := mime.ParseMediaType(r.header.Get("Content-Type")); kind {
	case "application/x-www-form-urlencoded":
		fields = encodedFields(string(r.body))
	case "multipart/form-data":
		fields = multipartFields(r.body, params["boundary"])
	}
	switch {
	case len(r.body) == 0:
	case jsontext.Value(r.body).IsValid(): // whatever its type says, for some servers do not look
		d.JSON = secrets.maskJSON(r.body)
	case fields != nil:
		d.Fields = fieldsObject(fields, secrets)
	case utf8.Valid(r.body):
		d.Text = secrets.maskText(string(r.body))
	default:
		d.Binary = summary(r.body)
	}
	return d
}

func summary(data []byte) string {
	return fmt.Sprintf("%d bytes that are not text, SHA-256 %x", len(data), sha256.Sum256(data))
}

// field is a part of a form. If it is a file, about has its name and type.
type field struct {
	name, value string
	about       rawjson.Object
}

// encodedFields gives nil for a body that servers could read in different ways.
func encodedFields(body string) (fields []field) {
	for pair := range strings.SplitSeq(body, "&") {
		name, value, found := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(name)
		value, badValue := url.QueryUnescape(value)
		if !found || badName != nil || badValue != nil || strings.Contains(pair, ";") || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return nil
		}
		fields = append(fields, field{name: name, value: value})
	}
	return fields
}

// multipartFields gives nil unless the fields, written as a browser does, are the body
// again. So nothing can go unseen before, between or after them.
func multipartFields(body []byte, boundary string) (fields []field) {
	var again bytes.Buffer
	for parts := multipart.NewReader(bytes.NewReader(body), boundary); ; {
		part, err := parts.NextRawPart()
		if err != nil {
			break
		}
		value, _ := io.ReadAll(part) // a part that is cut short fails the comparison
		_, params, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		f, kind := field{name: params["name"], value: string(value)}, part.Header.Get("Content-Type")
		fmt.Fprintf(&again, "--%s\r\nContent-Disposition: form-data; name=\"%s\"", boundary, f.name)
		file, isFile := params["filename"]
		if isFile {
			fmt.Fprintf(&again, "; filename=\"%s\"\r\nContent-Type: %s", file, kind)
			f.about = rawjson.Object{{Name: "file", Value: rawjson.String(file)}, {Name: "type", Value: rawjson.String(kind)}}
		}
		fmt.Fprintf(&again, "\r\n\r\n%s\r\n", value)
		if !utf8.ValidString(f.name+" "+file+" "+kind) || !isFile && !utf8.Valid(value) {
			return nil
		}
		fields = append(fields, f)
	}
	if fmt.Fprintf(&again, "--%s--\r\n", boundary); !bytes.Equal(again.Bytes(), body) {
		return nil
	}
	return fields
}

// fieldsObject keeps the form's order. A name that comes more than once has a list.
func fieldsObject(fields []field, secrets passwords) jsontext.Value {
	var object rawjson.Object
	values := map[string][][]byte{}
	for _, f := range fields {
		value := []byte(rawjson.String(secrets.mask(f.value)))
		if f.about != nil && utf8.ValidString(f.value) {
			value = f.about.With("text", rawjson.String(secrets.maskText(f.value))).Append(nil)
		} else if f.about != nil {
			value = f.about.With("binary", rawjson.String(summary([]byte(f.value)))).Append(nil)
		}
		if values[f.name] == nil {
			object = append(object, rawjson.Member{Name: f.name})
		}
		values[f.name] = append(values[f.name], value)
	}
	for i, member := range object {
		if object[i].Value = bytes.Join(values[member.Name], []byte(",")); len(values[member.Name]) > 1 {
			object[i].Value = fmt.Appendf(nil, "[%s]", []byte(object[i].Value))
		}
	}
	return object.Append(nil)
}

// passwords are values that a description only says the length of.
type passwords []string

func (p passwords) mask(value string) string {
	if value != "" && slices.Contains(p, value) {
		return fmt.Sprintf("(a password of %d characters)", utf8.RuneCountInString(value))
	}
	return value
}

// maskText leaves a short password alone, which would hide other things with it.
func (p passwords) maskText(text string) string {
	var pairs []string
	for _, password := range p {
		if len(password) >= 6 {
			pairs = append(pairs, password, p.mask(password), url.QueryEscape(password), p.mask(password))
		}
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// maskJSON masks the string values of valid JSON, and keeps every other byte.
func (p passwords) maskJSON(body []byte) (masked []byte) {
	copied := 0
	for decoder := jsontext.NewDecoder(bytes.NewReader(body)); ; {
		kind, count := decoder.StackIndex(decoder.StackDepth())
		if isName := kind == '{' && count%2 == 0; isName || decoder.PeekKind() != '"' {
			if _, err := decoder.ReadToken(); err != nil {
				return append(masked, body[copied:]...)
			}
			continue
		}
		raw, _ := decoder.ReadValue()
		if text, end := rawjson.Text(raw), int(decoder.InputOffset()); p.mask(text) != text {
			masked = rawjson.AppendString(append(masked, body[copied:end-len(raw)]...), p.mask(text))
			copied = end
		}
	}
}
