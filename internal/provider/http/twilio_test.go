package http_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/schema"
)

// The document as encoding/json reads it, so that what is expected owes nothing
// to the code under test.
type (
	twilioSchema struct {
		Type       string
		Properties map[string]twilioSchema
	}
	twilioOperation struct {
		OperationID string
		Parameters  []struct {
			Name, In string
			Schema   twilioSchema
		}
		RequestBody struct {
			Content map[string]struct{ Schema twilioSchema }
		}
	}
)

// sample returns a value for an argument, and what a query or a form has of it.
func (s twilioSchema) sample(name string) (any, []string) {
	text := name + " +1&a=é?#"
	switch {
	case s.Type == "integer":
		return json.Number("9007199254740993"), []string{"9007199254740993"}
	case s.Type == "boolean":
		return true, []string{"true"}
	case s.Type == "array":
		return []any{text, "two"}, []string{text, "two"}
	case s.Type == "object" || name == "Metadata" || name == "RateLimits":
		return map[string]any{"k": "a b"}, []string{`{"k":"a b"}`}
	default:
		return text, []string{text}
	}
}

func TestEveryOperationOfTwilioVerify(t *testing.T) {
	const path = "../../../../shared/data/tools/twilio_verify_v2.json.gz"
	packed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("%s is third-party data that is kept outside the repository", path)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(unpacked)
	m := start(t, fromSpec(t, "twilio.json", string(text)), nil)
	offered := map[string]twilioSchema{}
	for _, raw := range m.tools {
		var tool struct {
			Name        string
			InputSchema json.RawMessage
		}
		var input twilioSchema
		_ = json.Unmarshal(raw, &tool)
		_ = json.Unmarshal(tool.InputSchema, &input)
		if _, err := schema.Compile(jsontext.Value(tool.InputSchema)); err != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
		offered[tool.Name] = input
	}
	var spec struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal(text, &spec); err != nil {
		t.Fatal(err)
	}
	called := 0
	for template, item := range spec.Paths {
		for _, method := range []string{"get", "post", "delete"} {
			var o twilioOperation
			if json.Unmarshal(item[method], &o) == nil {
				called++
				checkTwilio(t, m, strings.ToUpper(method), template, o, offered[o.OperationID])
			}
		}
	}
	if called != 57 || len(offered) != 57 {
		t.Errorf("called %d operations of %d tools, want 57", called, len(offered))
	}
}

func checkTwilio(t *testing.T, m *mock, method, path string, o twilioOperation, input twilioSchema) {
	arguments, members := map[string]any{}, map[string]any{}
	query, form := url.Values{"api_key": {"query-secret"}}, url.Values{}
	for _, p := range o.Parameters {
		value, texts := p.Schema.sample(p.Name)
		if arguments[p.Name] = value; p.In == "path" {
			path = strings.Replace(path, "{"+p.Name+"}", p.Name+"%20%2B1%26a%3D%C3%A9%3F%23", 1)
		} else {
			query[p.Name] = texts
		}
	}
	contentType := ""
	for contentType = range o.RequestBody.Content {
		for name, property := range o.RequestBody.Content[contentType].Schema.Properties {
			arguments[name], form[name] = property.sample(name)
			members[name] = arguments[name]
		}
	}
	for name := range arguments {
		if _, ok := input.Properties[name]; !ok || len(input.Properties) != len(arguments) {
			t.Errorf("%s: %s and %d more are declared, but the tool takes %v", o.OperationID, name, len(arguments)-1, input.Properties)
		}
	}
	raw, _ := json.Marshal(arguments)
	r, refusal := m.send(t, call(o.OperationID, string(raw)))
	if refusal != "" {
		t.Fatalf("%s: %s", o.OperationID, refusal)
	}
	gotPath, rawQuery, _ := strings.Cut(r.RequestURI, "?")
	gotQuery, queryErr := url.ParseQuery(rawQuery)
	var gotBody, wantBody any
	var bodyErr error
	if contentType == "application/json" {
		decoder := json.NewDecoder(strings.NewReader(r.body))
		decoder.UseNumber()
		wantBody, bodyErr = members, decoder.Decode(&gotBody)
	} else {
		wantBody = form
		gotBody, bodyErr = url.ParseQuery(r.body)
	}
	got := []any{r.Method, gotPath, gotQuery, r.Header.Get("Content-Type"), gotBody, r.Header.Get("Authorization"), errors.Join(queryErr, bodyErr)}
	want := []any{method, "/base" + path, query, contentType, wantBody, "Bearer header-secret", nil}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", o.OperationID, got, want)
	}
}
