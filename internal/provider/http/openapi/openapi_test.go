package openapi_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"actionplane/internal/provider/http/openapi"
	"actionplane/internal/provider/http/operation"
	"actionplane/internal/schema"
)

// write makes a folder of files, given as names and texts in turn, and returns
// the path of the first.
func write(t *testing.T, files ...string) string {
	dir := filepath.Join(t.TempDir(), "api")
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func load(t *testing.T, file string) []*operation.Operation {
	t.Helper()
	operations, err := openapi.Load(file, openapi.Supplied{Headers: map[string]string{"x-version": "1", "Cookie": "a=1; session=2"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range operations {
		if _, err := schema.Compile(o.Input); o.Fault == nil && err != nil {
			t.Errorf("%s: %v", o.Name, err)
		}
	}
	return operations
}

func definitions(t *testing.T, file string) string {
	t.Helper()
	var all []string
	for _, o := range load(t, file) {
		definition, err := o.Definition()
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, string(definition))
	}
	return strings.Join(all, "\n")
}

func TestDefinitionsFrom30(t *testing.T) {
	const line = `"parent":{"anyOf":[{"$ref":"#/$defs/Line"},{"type":"null"}]},"price":{"exclusiveMinimum":0.10,"maximum":5,"type":"number"}`
	const want = `{"name":"get_orders_id","description":"Read an order\n\nWith its lines, in café currency.","inputSchema":{"type":"object","properties":{` +
		`"date":{"default":"2026-01-02","description":"(Sent in the query as date>.)","type":"string"},"id":{"type":"string"}},` +
		`"required":["id"],"additionalProperties":false},"annotations":{"readOnlyHint":true},"_meta":{"actionplane/http":{"method":"GET",` +
		`"path":"/orders/{id}","arguments":[{"argument":"id","in":"path","name":"id"},{"argument":"date","in":"query","name":"date>"}]}}}` + "\n" +
		`{"name":"orders_replace","description":"PUT /orders/{id}","inputSchema":{"type":"object","properties":{` +
		`"body_id":{"description":"(Sent in the body as id.)","type":"string"},` +
		`"id":{"description":"The order.","maximum":9007199254740993,"type":"integer"},` + line +
		`,"state":{"enum":["open","no",null],"type":["string","null"]}},"required":["id","body_id","price"],"additionalProperties":false,` +
		`"$defs":{"Line":{"properties":{` + line + `},"required":["price"],"type":"object"}}},` +
		`"_meta":{"actionplane/http":{"method":"PUT","path":"/orders/{id}","body":"application/json","body_required":true,"arguments":[` +
		`{"argument":"id","in":"path","name":"id"},{"argument":"body_id","in":"body","name":"id"},{"argument":"parent","in":"body","name":"parent"},` +
		`{"argument":"price","in":"body","name":"price"},{"argument":"state","in":"body","name":"state"}]}}}`
	text, _ := os.ReadFile("testdata/shop.yaml")
	windows := write(t, "shop.yml", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	for _, file := range []string{"testdata/shop.yaml", windows} {
		if got := definitions(t, file); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestBodiesFrom31(t *testing.T) {
	for body, want := range map[string]string{
		`{"type":["object","null"],"properties":{"a":{"const":null},"b":true},"required":["c"]}`: `{"a":{"const":null},"b":{},"c":{}},"required":["c"]`,
		`{"properties":{"a":{"$ref":"#/N","maximum":1e2}}}`:                                      `{"a":{"$ref":"#/$defs/N","maximum":1e2}}`,
		`{"properties":{"$ref":{"$id":"x","exclusiveMinimum":1}}}`:                               `{"ref":{"description":"(Sent in the body as $ref.)","exclusiveMinimum":1}}`,
		`{"type":"object"}`: `{"body":{"type":"object"}}`,
		`{"properties":{"a":{}},"additionalProperties":{"type":"string"}}`: `{"body":{"additionalProperties":{"type":"string"},"properties":{"a":{}}}}`,
		`{"oneOf":[{"$ref":"#/N"}],"discriminator":{}}`:                    `{"body":{"anyOf":[{"$ref":"#/$defs/N"}]}}`,
	} {
		file := write(t, "a.json", "\ufeff"+`{"openapi":"3.1.1","N":{"type":"number"},"paths":{"/a":{"post":{"requestBody":{"content":{"*/*":{"schema":`+body+`}}}}}}}`)
		if got := string(load(t, file)[0].Input); !strings.HasPrefix(got, `{"type":"object","properties":`+want+`,"additionalProperties":false`) {
			t.Errorf("%s:\n got %s\nwant %s", body, got, want)
		}
	}
}

func TestTheDefinitionFollowsTheRequest(t *testing.T) {
	const spec = `{openapi: 3.1.0, paths: {/a: {post: {operationId: t, summary: s, parameters: [{in: query, name: q, explode: true}],
  requestBody: {content: {application/json: {schema: {properties: {b: {}}}}}}}}}}`
	seen := map[string]bool{}
	for _, change := range [][]string{
		{}, {"/a:", "/b:"}, {"post", "put"}, {"explode: true", "explode: false"},
		{"application/json", "application/x-www-form-urlencoded"}, {"name: q", "name: b", "{b:", "{q:"},
	} {
		got := definitions(t, write(t, "a.yaml", strings.NewReplacer(change...).Replace(spec)))
		if seen[got] {
			t.Errorf("%q changes nothing in %s", change, got)
		}
		seen[got] = true
	}
}

func TestSharedNamesAreToldApart(t *testing.T) {
	const get = "{get: {operationId: list}}"
	two := load(t, write(t, "a.yaml", "{openapi: 3.1.0, paths: {/b: "+get+", /c: "+get+"}}"))
	three := load(t, write(t, "a.yaml", "{openapi: 3.1.0, paths: {/a: "+get+", /b: "+get+", /c: "+get+"}}"))
	if !strings.HasPrefix(two[0].Name, "list_") || two[0].Name == two[1].Name || two[0].Name != three[1].Name || two[1].Name != three[2].Name {
		t.Errorf("%s and %s became %s and %s", two[0].Name, two[1].Name, three[1].Name, three[2].Name)
	}
}

func TestABadOperationCostsOnlyItself(t *testing.T) {
	body := func(ref string) string {
		return `{post: {requestBody: {content: {application/json: {schema: {allOf: [{$ref: "` + ref + `"}], properties: {a: {}}}}}}}}`
	}
	for item, want := range map[string]string{
		`{get: {parameters: [{in: header, name: X-Tenant, required: true}]}}`:                 `GET /z/{id}: it requires the header "X-Tenant"`,
		`{get: {parameters: [{in: cookie, name: ion, required: true}]}}`:                      `requires the cookie "ion"`,
		`{get: {parameters: [{in: path, name: id, style: matrix}]}}`:                          "style simple",
		`{get: {parameters: [{in: query, name: q, style: label}]}}`:                           `the style "label"`,
		`{get: {parameters: [{in: query, name: q, required: true, schema: {type: object}}]}}`: "could set any parameter",
		`{get: {parameters: [{in: body, name: q}]}}`:                                          "needs a name, and a place",
		`{get: {parameters: [7]}}`:                                                            "not an object",
		`{get: {requestBody: {required: true}}}`:                                              "requires a body",
		`{put: {requestBody: {content: {application/xml: {}}}}}`:                              "its body is application/xml",
		`{put: {requestBody: {content: {application/x-www-form-urlencoded: {}}}}}`:            "declares no properties",
		`{trace: {}}`:                     "echo the credentials",
		`{$ref: "#/paths/~1z~1%7Bid%7D"}`: "leads back to itself",
		body("#/nowhere"):                 "points to nothing",
		body("#anchor"):                   "only JSON pointers",
		body("https://specs.invalid/a"):   "is remote",
		body("../outside.yaml"):           "path escapes",
		body("link.yaml"):                 "path escapes",
		body("missing.yaml"):              "missing.yaml",
	} {
		file := write(t, "a.yaml", `{openapi: 3.0.0, paths: {"/z/{id}": `+item+`, /a: {get: {parameters: [
  {in: header, name: X-Version, required: true}, {in: cookie, name: session, required: true}, {in: header, name: Accept, required: true}]}}}}`,
			"../outside.yaml", "type: object")
		if err := os.Symlink("../outside.yaml", filepath.Join(filepath.Dir(file), "link.yaml")); err != nil && strings.Contains(item, "link") {
			continue // Windows may not allow links
		}
		operations := load(t, file)
		if len(operations) != 2 || operations[0].Fault != nil || !strings.Contains(fmt.Sprint(operations[1].Fault), want) {
			t.Errorf("%s: got %+v and %+v, want %q", item, operations[0], operations[len(operations)-1], want)
		} else if definition, _ := operations[1].Definition(); strings.Contains(string(definition), "inputSchema") {
			t.Errorf("%s can be offered: %s", item, definition)
		}
	}
}

func TestRefsBetweenFiles(t *testing.T) {
	got := load(t, write(t,
		"a.yaml", "{openapi: 3.1.0, paths: {/a: {$ref: parts/a.yaml}}, Id: {type: integer}}",
		"parts/a.yaml", `
base: &base {in: query, name: overridden}
get: {parameters: [{<<: *base, name: x, schema: {$ref: "#/Id"}}, {<<: *base, name: y, schema: {$ref: "b.json#/0"}}]}
Id: {type: string}`,
		"parts/b.json", `[{"$ref": "../a.yaml#/Id"}]`))[0]
	const want = `{"type":"object","properties":{"x":{"$ref":"#/$defs/Id"},"y":{"$ref":"#/$defs/0"}},"additionalProperties":false,` +
		`"$defs":{"0":{"$ref":"#/$defs/Id_"},"Id":{"type":"string"},"Id_":{"type":"integer"}}}`
	if string(got.Input) != want {
		t.Errorf("got %s, %v", got.Input, got.Fault)
	}
}

func TestABadDocumentNamesFileAndCause(t *testing.T) {
	bomb := "a0: &a0 [x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for file, want := range map[string]string{
		filepath.Join(t.TempDir(), "absent.json"):       "",
		write(t, "a.json", "{\n\"a\": 1,\n\"a\": 2}"):   "line 3: duplicate key",
		write(t, "a.json", "{\n\"a\" 1}"):               "line 2: invalid character",
		write(t, "a.yaml", "a: 1\na: 2"):                "line 2: duplicate key",
		write(t, "a.yaml", "a: 1\nb: [\n"):              "line 2",
		write(t, "a.yaml", "a: &a [*a]"):                "nested too deeply",
		write(t, "a.yaml", bomb):                        "aliases expand",
		write(t, "a.yaml", ""):                          "not an OpenAPI document",
		write(t, "a.yaml", "swagger: '2.0'"):            "Swagger 2.0",
		write(t, "a.yaml", "openapi: 3.2.0"):            "OpenAPI 3.2.0. Only 3.0 and 3.1",
		write(t, "a.yaml", "{openapi: 3.0, paths: {}}"): "no operations",
	} {
		if _, err := openapi.Load(file, openapi.Supplied{}); !strings.HasPrefix(fmt.Sprint(err), file+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
