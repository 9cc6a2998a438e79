package wire_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"actionplane/internal/rawjson"
	"actionplane/internal/wire"
)

const annotated = `{"type":"object","properties":{
	"region":{"type":"string","x-mcp-header":"region"},
	"second":{"type":"string","x-mcp-header":"REGION"},
	"bad":{"type":"string","x-mcp-header":"a b"},
	"any":true,
	"job":{"properties":{"size":{"type":"integer","x-mcp-header":"Size"},"dry":{"type":"boolean","x-mcp-header":"Dry"}}}}}`

func TestSetHeaders(t *testing.T) {
	header := http.Header{}
	wire.SetHeaders(header, "tools/call", rawjson.Object{{Name: "name", Value: []byte(`"é"`)}})
	wire.ParamHeadersOf([]byte(annotated)).Set(header, []byte(`{"region":" eu","second":"x","bad":"x","job":{"size":5e1,"dry":false}}`))
	want := http.Header{
		"Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"=?base64?w6k=?="},
		"Mcp-Param-Region": {"=?base64?IGV1?="}, "Mcp-Param-Size": {"50"}, "Mcp-Param-Dry": {"false"},
	}
	if !reflect.DeepEqual(header, want) {
		t.Errorf("got %v, want %v", header, want)
	}
}

func TestCheckHeaders(t *testing.T) {
	params, _ := rawjson.Split([]byte(`{"name":"run","arguments":{"region":"eu","job":{"size":9007199254740993,"dry":null}},
		"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}`))
	for _, test := range []struct {
		name    string
		values  []string
		problem string
	}{
		{"Mcp-Name", []string{"=?base64?cnVu?="}, ""},
		{"Mcp-Param-Size", []string{"9007199254740993.0"}, ""},
		{"Mcp-Param-Unknown", []string{"x"}, ""},
		{"Mcp-Protocol-Version", []string{"2025-11-25"}, "disagrees"},
		{"Mcp-Method", []string{"tools/list"}, "disagrees"},
		{"Mcp-Name", nil, "missing"},
		{"Mcp-Name", []string{"run", "run"}, "repeated"},
		{"Mcp-Param-Region", []string{"=?base64?ZXU?="}, "disagrees"},
		{"Mcp-Param-Region", nil, "missing"},
		{"Mcp-Param-Size", []string{"9007199254740992"}, "disagrees"},
		{"Mcp-Param-Dry", []string{"true"}, "no argument"},
	} {
		header := http.Header{}
		wire.SetHeaders(header, "tools/call", params)
		tool := wire.ParamHeadersOf([]byte(annotated))
		tool.Set(header, params.Get("arguments"))
		header[test.name] = test.values
		err := wire.CheckHeaders(header, "tools/call", params)
		if err == nil {
			err = tool.Check(header, params.Get("arguments"))
		}
		if (err == nil) != (test.problem == "") || err != nil && !strings.Contains(err.Error(), test.problem) {
			t.Errorf("%s: %q: got %v, want %q", test.name, test.values, err, test.problem)
		}
	}
}

// Headers that were set must be fit to send, and pass the check.
func FuzzHeaders(f *testing.F) {
	f.Add("=?base64?x?=", []byte(annotated), []byte(`{"region":"a\r\nb","job":{"size":-1e400,"dry":true}}`))
	f.Fuzz(func(t *testing.T, name string, schema, arguments []byte) {
		header, params, tool := http.Header{}, rawjson.Object{{Name: "name", Value: rawjson.String(name)}}, wire.ParamHeadersOf(schema)
		wire.SetHeaders(header, "tools/call", params)
		tool.Set(header, arguments)
		for _, values := range header {
			if strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Fatalf("%q cannot be sent", values[0])
			}
		}
		for _, err := range []error{wire.CheckHeaders(header, "tools/call", params), tool.Check(header, arguments)} {
			if err != nil {
				t.Fatal(err)
			}
		}
	})
}
