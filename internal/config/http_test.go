package config_test

import (
	"strings"
	"testing"
)

func TestFaultsOfHTTPProviders(t *testing.T) {
	// provider puts its text on line 4.
	provider := func(text string) string { return top("providers:\n  crm:\n    " + text) }
	// tool puts its keys on lines 9 and on.
	tool := func(keys ...string) string {
		return provider("http:\n      url: http://a\n      query: {api_key: k}\n      tools:\n        get:\n          " + strings.Join(keys, "\n          "))
	}
	for _, fault := range []struct {
		text string
		line int
		want string
	}{
		{provider(`{mcp: {command: a}, openapi: {spec: a, url: "http://a"}}`), 3, "both mcp and openapi"},
		{provider(`openapl: {}`), 4, `did you mean "openapi"`},
		{provider(`openapi: {spec: a.json}`), 4, `missing "url"`},
		{provider(`openapi: {spec: a, url: "http://a?key=1"}`), 4, "put parameters under query"},
		{provider(`openapi: {spec: a, url: "http://a", query: {k: "${secret:k}"}}`), 4, `secret "k" is not declared`},
		{provider(`openapi: {spec: a, url: "http://a", basic: {user: a}, headers: {authorization: b}}`), 4, "keep one"},
		{provider(`openapi: {spec: a, url: "http://a", headers: {Idempotency-Key: b}}`), 4, "count as the first"},
		{provider(`http: {url: "http://a", tools: {}}`), 4, "tools is empty"},
		{provider(`http: {url: "http://a", tools: {a.b: {method: GET, path: /}}}`), 4, "tool name"},
		{tool("path: /a"), 8, `missing "method"`},
		{tool("method: FETCH", "path: /a"), 9, "method must be one of"},
		{tool("method: GET", "path: a"), 10, "must start with /"},
		{tool("method: GET", "path: /a?b=1"), 10, "may not hold ? or #"},
		{tool("method: GET", "path: /a/../b"), 10, "as a segment"},
		{tool("method: GET", "path: /a/{id"), 10, "stray brace"},
		{tool("method: GET", "path: /a/{id}", "input: {properties: {id: {}}}"), 10, "must list id under properties and required"},
		{tool("method: GET", "path: /a", "input: {type: array}"), 11, "JSON Schema of an object"},
		{tool("method: GET", "path: /a", "input: {id: {type: string}}"), 11, "under properties"},
		{tool("method: GET", "path: /a", "input: {properties: {id: {type: text}}}"), 11, "invalid schema"},
		{tool("method: GET", "path: /a", "input: {type: object, additionalProperties: true}"), 11, "name every argument"},
		{tool("method: GET", "path: /a", "input: {type: object, required: [id]}"), 11, "not among its properties"},
		{tool("method: GET", "path: /a", "input: {properties: {API.key: {}}}"), 11, "would override"},
		{tool("method: POST", "path: /a", "input: {properties: {api_key: {}}}", "body: form"), 11, "would override"},
		{tool("method: POST", "path: /a", "query: [dry]"), 11, `query names "dry"`},
		{tool("method: GET", "path: /a", "body: json"), 11, "has no body"},
	} {
		if found := problems(t, fault.text); len(found) != 1 || found[0].Pos != at(fault.line) || !strings.Contains(found[0].Message, fault.want) {
			t.Errorf("%s\n--- want line %d, %q; got:\n%v", fault.text, fault.line, fault.want, found)
		}
	}
}
