package http_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const everyPlace = `
openapi: 3.0.3
paths:
  /a/{first}/b/{second}.json:
    post:
      operationId: t
      parameters:
        - {in: query, name: plain}
        - {in: query, name: deep, style: deepObject}
        - {in: query, name: spread, schema: {type: object, properties: {x: {}}, additionalProperties: true}}
        - {in: header, name: X-Role}
      requestBody: {required: true, content: {application/x-www-form-urlencoded: {schema: {properties: {field: {}}}}}}
`

// checkConfined sends text into every place, and reports whether it was sent.
func checkConfined(t interface {
	Helper()
	Fatalf(string, ...any)
}, m *mock, first, second, key, value string) bool {
	arguments := map[string]any{
		"first": first, "second": second, "plain": value, "field": map[string]any{key: value}, "deep": map[string]any{key: value},
	}
	if len(key)%4 == 0 { // mostly refused, so not every time
		arguments["spread"] = map[string]any{key: value}
	}
	raw, _ := json.Marshal(arguments)
	r, refusal := m.send(t, call("t", string(raw)))
	if refusal != "" {
		return false
	}
	r.Header.Del("Content-Length")
	if r.Host != m.host || r.Method != http.MethodPost || !reflect.DeepEqual(r.Header, http.Header{
		"Authorization": {"Bearer header-secret"}, "User-Agent": {"actionplane/test"}, "Accept-Encoding": {"identity"},
		"Accept": {"application/json, */*;q=0.8"}, "Content-Type": {"application/x-www-form-urlencoded"},
	}) {
		t.Fatalf("%s: %s to %s with %v", raw, r.Method, r.Host, r.Header)
	}
	var sent struct{ First, Second, Plain string } // as JSON could carry them
	if _ = json.Unmarshal(raw, &sent); r.URL.Path != "/base/a/"+sent.First+"/b/"+sent.Second+".json" {
		t.Fatalf("%s: the path is %s", raw, r.URL.Path)
	}
	// Each proxy on the way may decode the path, and resolve what it finds.
	for seen, err := r.URL.EscapedPath(), error(nil); err == nil; {
		parts := strings.Split(path.Clean(strings.ReplaceAll(seen, `\`, "/")), "/")
		if len(parts) != 6 || parts[1] != "base" || parts[2] != "a" || parts[4] != "b" || !strings.HasSuffix(seen, ".json") {
			t.Fatalf("%s: the path can become %s", raw, seen)
		}
		if !strings.Contains(seen, "%") {
			break
		}
		seen, err = url.PathUnescape(seen)
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	for name, values := range query {
		isDeep := strings.HasPrefix(name, "deep[") && strings.IndexAny(name[5:], "[]") == len(name)-6
		if len(values) != 1 || name != "api_key" && name != "plain" && name != "x" && !isDeep {
			t.Fatalf("%s: the query has %s=%q", raw, name, values)
		}
	}
	form, formErr := url.ParseQuery(r.body)
	if err != nil || formErr != nil || query.Get("api_key") != "query-secret" || query.Get("plain") != sent.Plain || len(form) != 1 || len(form["field"]) != 1 {
		t.Fatalf("%s: got %s and %s", raw, r.URL.RawQuery, r.body)
	}
	return true
}

func TestNoArgumentChangesHostPathShapeOrHeaders(t *testing.T) {
	m := start(t, fromSpec(t, "a.yaml", everyPlace), nil)
	piece := rapid.OneOf(rapid.StringMatching(`[a-z0-9]{1,3}`), rapid.String(), rapid.SampledFrom([]string{
		".", "..", "/", `\`, "%", "%2", "%25", "2f", "2e", "5C", "?", "#", ";", "&", "=", "@", ":", " ", "+", "[", "]", "{second}",
		"\r\nX-Role: admin\r\n", "//other.invalid", "api_key", "X-Role", "／",
	}))
	text := rapid.Map(rapid.SliceOfN(piece, 1, 3), func(pieces []string) string { return strings.Join(pieces, "") })
	sent := map[bool]int{}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			sent[checkConfined(t, m, text.Draw(t, "first"), text.Draw(t, "second"), text.Draw(t, "key"), text.Draw(t, "value"))]++
		}
	})
	if sent[true] < 100 || sent[false] < 100 {
		t.Errorf("%d sent and %d refused: too few of one to show anything", sent[true], sent[false])
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("a", "b", "k", "v")
	f.Add("..", "%2e%2e%2f", "api_key", "&api_key=1")
	f.Add("a?b#c", "@other.invalid", "a]=1&b[", "\r\nX-Role: admin")
	m := start(f, fromSpec(f, "a.yaml", everyPlace), nil)
	f.Fuzz(func(t *testing.T, first, second, key, value string) {
		if len(first+second+key+value) < 10_000 { // the mock has a limit on a request's head
			checkConfined(t, m, first, second, key, value)
		}
	})
}
