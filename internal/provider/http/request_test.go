package http_test

import (
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"
	"testing"
)

const handTools = `
get: {method: GET, path: "/users/{id}", input: {properties: {id: {}, q: {}}, required: [id]}}
drop: {method: delete, path: "/users/{id}", input: {properties: {id: {}, hard: {}}, required: [id]}}
drop_all: {method: DELETE, path: /users/all}
post: {method: POST, path: "/users/{id}", query: [dry], input: {properties: {id: {}, dry: {}, a: {}, b: {}}, required: [id]}}
cancel: {method: POST, path: "/users/{id}:cancel", input: {properties: {id: {}}, required: [id]}}
form: {method: PUT, path: "/é/{a}{b}.json", body: form, input: {properties: {a: {}, b: {}, c: {}}, required: [a, b]}}`

const styles = `
openapi: 3.1.0
servers: [{url: "http://elsewhere.invalid"}]
paths:
  /find:
    get:
      operationId: find
      parameters:
        - {in: query, name: api_key, required: true}
        - {in: query, name: limit}
        - {in: query, name: $top}
        - {in: query, name: commas, explode: false}
        - {in: query, name: spaces, style: spaceDelimited}
        - {in: query, name: pipes, style: pipeDelimited}
        - {in: query, name: deep, style: deepObject, explode: true}
        - {in: query, name: json, content: {application/json: {}}}
        - {in: query, name: spread, schema: {type: object, properties: {x: {}, limit: {}, API_KEY: {}}}}
        - {in: query, name: free, schema: {type: object, additionalProperties: true}}
        - {in: header, name: X-Role}
        - {in: cookie, name: role}
  /things/{id}:
    parameters: [{in: path, name: id}, {in: query, name: id}]
    patch:
      operationId: patch
      requestBody: {content: {application/merge-patch+json: {schema: {properties: {id: {}}}}}}
    put:
      operationId: list
      requestBody: {required: true, content: {application/json: {schema: {type: array}}}}
  /form:
    post:
      operationId: fields
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {meta: {type: object}, tags: {}, doc: {}, api_key: {}}}
            encoding: {meta: {style: deepObject}, tags: {explode: false}, doc: {contentType: application/json}}
  /note: {post: {operationId: note, requestBody: {content: {text/plain: {}}}}}
  /upload:
    post:
      operationId: upload
      requestBody: {content: {multipart/form-data: {schema: {properties: {file: {type: string, format: binary}, tags: {}}}}}}
`

func startBoth(t testing.TB) *mock {
	return start(t, slices.Concat(byHand(t, handTools), fromSpec(t, "a.yaml", styles)), nil)
}

func TestRequestsOnTheWire(t *testing.T) {
	const asJSON, asForm = " application/json ", " application/x-www-form-urlencoded "
	m := startBoth(t)
	for _, c := range [][3]string{
		{"get", `{"id":"a b+c@é?#;=%"}`, "GET /users/a%20b%2Bc%40%C3%A9%3F%23%3B%3D%25?KEY"},
		{"get", `{"id":9007199254740993,"q":1.50}`, "GET /users/9007199254740993?KEY&q=1.50"},
		{"get", `{"id":["a",2],"q":["x&api_key=1",true,{"k": 1.0}]}`, "GET /users/a,2?KEY&q=x%26api_key%3D1&q=true&q=%7B%22k%22%3A1.0%7D"},
		{"get", `{"id":"all","q":null}`, "GET /users/all?KEY"},
		{"get", `{"id":"#v1..2"}`, "GET /users/%23v1..2?KEY"},
		{"drop", `{"id":"7","hard":false}`, "DELETE /users/7?KEY&hard=false"},
		{"drop_all", ``, "DELETE /users/all?KEY"},
		{"post", `{"b":null,"id":"7","dry":true,"a":{"n":1.10e2}}`, "POST /users/7?KEY&dry=true" + asJSON + `{"a":{"n":1.10e2},"b":null}`},
		{"post", `{"id":"7"}`, "POST /users/7?KEY" + asJSON + `{}`},
		{"cancel", `{"id":"7"}`, "POST /users/7:cancel?KEY"},
		{"form", `{"a":"x","b":"y","c":["1 &",{"k":"v"}]}`, "PUT /%C3%A9/xy.json?KEY" + asForm + "c=1%20%26&c=%7B%22k%22%3A%22v%22%7D"},
		{"find", `{"top":1,"commas":[1,2],"spaces":["a","b"],"pipes":["a","b"]}`, "GET /find?KEY&%24top=1&commas=1,2&pipes=a%7Cb&spaces=a%20b"},
		{"find", `{"commas":{"r":1,"g":2},"json":"a","spread":{"x":[1,2]}}`, "GET /find?KEY&commas=r,1,g,2&json=%22a%22&x=1&x=2"},
		{"find", `{"deep":{"a":{"b":[7]},"c&d":""}}`, "GET /find?KEY&deep%5Ba%5D%5Bb%5D%5B0%5D=7&deep%5Bc%26d%5D="},
		{"patch", `{"id":1,"query_id":2,"body_id":3}`, `PATCH /things/1?KEY&id=2 application/merge-patch+json {"id":3}`},
		{"patch", `{"id":1}`, "PATCH /things/1?KEY"},
		{"list", `{"id":1,"body":[0.10]}`, "PUT /things/1?KEY" + asJSON + "[0.10]"},
		{"form", `{"a":"x","b":"y"}`, "PUT /%C3%A9/xy.json?KEY" + asForm},
		{"fields", `{"meta":{"k":"v"},"tags":["a","b"],"doc":[1]}`, "POST /form?KEY" + asForm + "doc=%5B1%5D&meta%5Bk%5D=v&tags=a,b"},
		{"note", `{"body":"é\n"}`, "POST /note?KEY text/plain; charset=utf-8 é\n"},
	} {
		r, refusal := m.send(t, call(c[0], c[1]))
		if refusal != "" {
			t.Errorf("%s %s: %s", c[0], c[1], refusal)
			continue
		}
		got := r.Method + " " + strings.Replace(strings.TrimPrefix(r.RequestURI, "/base"), "api_key=query-secret", "KEY", 1)
		if contentType := r.Header.Get("Content-Type"); contentType != "" {
			got += " " + contentType + " " + r.body
		}
		if got != c[2] || r.TransferEncoding != nil {
			t.Errorf("%s %s:\n got %s %s\nwant %s", c[0], c[1], got, r.TransferEncoding, c[2])
		}
	}
}

func TestMultipart(t *testing.T) {
	r, _ := startBoth(t).send(t, call("upload", `{"file":"a,b\r\n--x","tags":["p","q"]}`))
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	form, err := multipart.NewReader(strings.NewReader(r.body), parameters["boundary"]).ReadForm(1 << 20)
	if err != nil || len(form.File["file"]) != 1 || !slices.Equal(form.Value["tags"], []string{"p", "q"}) {
		t.Fatalf("got %v, %v", form, err)
	}
	file, _ := form.File["file"][0].Open()
	if text, _ := io.ReadAll(file); string(text) != "a,b\r\n--x" {
		t.Errorf("got %q", text)
	}
}

func TestRefusalsAreCleanAndNameTheArgument(t *testing.T) {
	cases := [][3]string{
		{"get", `{}`, `"id" needs a value`},
		{"get", `{"id":null}`, `"id" needs a value`},
		{"get", `{"id":5000e-2}`, `"id" must have its numbers written without an exponent`},
		{"get", `{"id":"1","id":"2"}`, "cannot be read"},
		{"get", `{"id":"1","q":[]}`, `"q" is or holds an empty list`},
		{"get", `{"id":"1","q":[null]}`, `"q" has a null`},
		{"get", `{"id":"1","api_key":"x"}`, `"api_key" is not one`},
		{"drop", `{"id":"ALL"}`, `"id" would turn the path into that of another operation`},
		{"post", `{"id":"7:cancel"}`, `"id" would turn the path`},
		{"form", `{"a":"%2","b":"F"}`, `"a" or "b" goes into a segment`},
		{"find", `{"commas":["1,2"]}`, `"commas" may not have an item that holds ","`},
		{"find", `{"deep":{"a]&api_key[":1}}`, `"deep" may not have a member`},
		{"find", `{"spread":{"limit":1}}`, `"spread" may only have the members x`},
		{"find", `{"spread":{"API_KEY":1}}`, `"spread" may only have the members x`},
		{"find", `{"free":{"_method":"DELETE"}}`, `"free" is not one`},
		{"find", `{"api_key":"x"}`, `"api_key" is not one`},
		{"find", `{"X-Role":"admin"}`, `"X-Role" is not one`},
		{"find", `{"role":"admin"}`, `"role" is not one`},
		{"fields", `{"api_key":"x"}`, `"api_key" is not one`},
	}
	for _, id := range []string{
		``, `.`, `..`, `...`, ` `, `.. `, `..;x`, `;`, `..?`, `..#`, `a/b`, `a\\b`, `a%2Fb`, `a%5cb`, `a%252fb`, `%2e%2E`, `.%2e`,
		`%%32%66`, `%c0%af`, `%u2215`, `a／b`, `．．`, `％2f`, `a\r\nb`, `a%00`, `%` + strings.Repeat("25", 20) + `2f`,
	} {
		cases = append(cases, [3]string{"get", `{"id":"` + id + `"}`, `"id" goes into the URL's path`})
	}
	m := startBoth(t)
	for _, c := range cases {
		if _, refusal := m.send(t, call(c[0], c[1])); !strings.Contains(refusal, c[2]) {
			t.Errorf("%s %s: got %q, want %q", c[0], c[1], refusal, c[2])
		}
	}
}
