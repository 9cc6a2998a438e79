package schema_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"actionplane/internal/rawjson"
	"actionplane/internal/schema"
)

func compile(t testing.TB, text string) *schema.Schema {
	t.Helper()
	s, err := schema.Compile([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	args, err := rawjson.ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return args
}

// verdicts maps arguments to the whole error expected, or to "" if they are valid.
type verdicts map[string]string

func (v verdicts) check(t *testing.T, text string) {
	t.Helper()
	s := compile(t, text)
	for args, want := range v {
		got := ""
		if err := s.Validate(object(t, args)); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s\nargs %.200s\n got %s\nwant %s", text, args, got, want)
		}
	}
}

const (
	draft4    = `"$schema":"http://json-schema.org/draft-04/schema#",`
	draft7    = `"$schema":"http://json-schema.org/draft-07/schema#",`
	draft2019 = `"$schema":"https://json-schema.org/draft/2019-09/schema",`
	draft2020 = `"$schema":"https://json-schema.org/draft/2020-12/schema",`
)

func TestRefsRecursionAndVendorKeysInEveryDraft(t *testing.T) {
	for _, draft := range []string{"", draft4, draft7, draft2019, draft2020} {
		for _, defs := range []string{"definitions", "$defs"} {
			verdicts{
				`{"amount":1,"mail":"no address","re":"(","items":[{"sku":"a","parts":[{"sku":"b"}]}]}`: "",
				`{"amount":"1","items":[{"sku":"a"},{"sku":"b"},{}]}`:                                   "amount: must be a number, got string; items[2].sku: is required",
				`{"items":[{"sku":"a","parts":[{"sku":7}]}]}`:                                           "items[0].parts[0].sku: must be a string, got number",
				`{"items":[{"sku":"a","parts":[{"sku":"b","SKU":"c"}]}]}`:                               `items[0].parts[0].SKU: must be spelled "sku" (letter case matters)`,
			}.check(t, strings.ReplaceAll(`{`+draft+`"x-vendor":{"type":5},"type":"object",
				"properties":{"amount":{"type":"number","nullable":true},"mail":{"format":"email"},"re":{"format":"regex"},
					"items":{"type":"array","items":{"$ref":"#/DEFS/item"}}},
				"DEFS":{"item":{"required":["sku"],"properties":{"sku":{"type":"string"},"parts":{"items":{"$ref":"#/DEFS/item"}}}}}}`, "DEFS", defs))
		}
	}
}

func TestOlderStylesWithoutADraft(t *testing.T) {
	verdicts{
		`{"at":[1,2]}`:   "",
		`{"at":[1,"2"]}`: "at[1]: must be a number, got string",
		`{"at":[1,2,3]}`: "at: has too many items; remove the last 1",
		`{"a":1}`:        `b: is required along with "a"`,
	}.check(t, `{"properties":{"at":{"items":[{"type":"number"},{"$ref":"#/properties/at/items/0"}],"additionalItems":false}},"dependencies":{"a":["b"]}}`)
	verdicts{`{"n":1}`: "", `{"n":"1"}`: "n: must be an integer, got string"}.
		check(t, `{"properties":{"n":{"$ref":"#n"}},"definitions":{"n":{"$id":"#n","type":"integer"}}}`)
	verdicts{`{"n":0.1}`: "", `{"n":0}`: "n: must be more than 0"}.
		check(t, `{"properties":{"n":{"minimum":0,"exclusiveMinimum":true},"if":{}}}`)
}

func TestAlternativesAreExplainedByTheOneMeant(t *testing.T) {
	verdicts{
		`{"kind":"card","number":"1"}`:           "",
		`{"kind":"card"}`:                        "number: is required",
		`{"kind":"bank","iban":5}`:               "iban: must be a string or null, got number",
		`{"kind":"cash"}`:                        `kind: must be "card" or "bank"`,
		`{"kind":"card","number":"1","IBAN":""}`: `IBAN: must be spelled "iban" (letter case matters)`,
		`{}`:                                     "arguments: fits none of the allowed forms; fix (kind: is required; number: is required) or (kind: is required)",
	}.check(t, `{"oneOf":[
		{"properties":{"kind":{"const":"card"}},"required":["kind","number"]},
		{"properties":{"kind":{"const":"bank"},"iban":{"anyOf":[{"type":"string"},{"type":"null"}]}},"required":["kind"]}]}`)
	verdicts{`{"a":1,"b":1}`: "arguments: fits more than one of the allowed forms, and must fit exactly one"}.
		check(t, `{"oneOf":[{"required":["a"]},{"required":["b"]}]}`)
}

func TestNumbersAreExact(t *testing.T) {
	verdicts{
		`{"id":9007199254740993,"max":9007199254740992,"cents":0.07,"n":5.0}`: "",
		`{"id":9007199254740992}`:  "id: must be 9007199254740993",
		`{"max":9007199254740993}`: "max: must be at most 9007199254740992",
		`{"cents":0.075}`:          "cents: must be a multiple of 0.01",
		`{"n":9007199254740993.5}`: "n: must be an integer, got number",
	}.check(t, `{"properties":{"id":{"const":9007199254740993},"max":{"maximum":9007199254740992},"cents":{"multipleOf":0.01},"n":{"type":"integer"}}}`)
}

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	const inner = `{"properties":{"risk":{}}}`
	for wrapper, place := range map[string][2]string{
		`{"allOf":[X]}`:                                 {`X`, ""},
		`{"anyOf":[true,X]}`:                            {`X`, ""},
		`{"if":X}`:                                      {`X`, ""},
		`{"if":{"required":["a"]},"then":X}`:            {`X`, ""},
		`{"not":{"required":["risk"]}}`:                 {`X`, ""},
		`{"dependentSchemas":{"a":X}}`:                  {`X`, ""},
		`{"additionalProperties":X}`:                    {`{"a":X}`, "a."},
		`{"unevaluatedProperties":X}`:                   {`{"0":X}`, "0."},
		`{"patternProperties":{"^a":X}}`:                {`{"a b":X}`, `"a b".`},
		`{"properties":{"a":{"prefixItems":[true,X]}}}`: {`{"a":[{"RISK":1},X]}`, "a[1]."},
		`{"properties":{"a":{"items":[X]}}}`:            {`{"a":[X]}`, "a[0]."},
		`{"properties":{"a":{"contains":X}}}`:           {`{"a":[X]}`, "a[0]."},
	} {
		cases := verdicts{strings.Replace(place[0], "X", `{"other":{"RISK":1}}`, 1): ""}
		for _, name := range []string{"Risk", "ri\u017Fk", "ris\u212A"} { // a long s, and the Kelvin sign
			cases[strings.Replace(place[0], "X", `{"`+name+`":1}`, 1)] = place[1] + name + `: must be spelled "risk" (letter case matters)`
		}
		cases.check(t, strings.Replace(wrapper, "X", inner, 1))
	}
	verdicts{`{"id":1,"ID":2}`: ""}.check(t, `{"allOf":[{"properties":{"id":{}}},{"properties":{"ID":{}}}]}`)
}

func TestPatternsAreECMAScript(t *testing.T) {
	verdicts{
		`{"a":"12","b":"Zoë","c":"😀"}`: "",
		`{"a":"12\n"}`:                 `a: must match the pattern /^(?!0)\d+$/`,
		`{"a":"١٢"}`:                   `a: must match the pattern /^(?!0)\d+$/`,
		`{"a":"012"}`:                  `a: must match the pattern /^(?!0)\d+$/`,
	}.check(t, `{"properties":{"a":{"pattern":"^(?!0)\\d+$"},"b":{"pattern":"^[\\p{L}\\_\\w-.]+$"},"c":{"pattern":"^\\u{1F600}$"}}}`)
}

func TestASlowPatternRefusesEvenUnderNot(t *testing.T) {
	verdicts{
		`{"a":"b"}`: "",
		`{"a":"` + strings.Repeat("a", 80) + `!"}`: "arguments: a value took too long to check against the pattern /^(a+)+$/; send a shorter one",
	}.check(t, `{"properties":{"a":{"not":{"pattern":"^(a+)+$"}}}}`)
}

func TestRecursiveAlternativesAreBounded(t *testing.T) {
	nest := func(depth int, leaf string) string {
		return strings.Repeat(`{"op":"or","of":`, depth) + leaf + strings.Repeat("}", depth)
	}
	verdicts{
		nest(12, `{"op":"or"}`):  "",
		nest(2, `{"op":"xor"}`):  `of.of.op: must be "and" or "or"`,
		nest(120, `{"op":"or"}`): "arguments: are nested too deeply to check against this schema's alternatives; send a flatter value",
	}.check(t, `{"anyOf":[{"properties":{"op":{"const":"and"},"of":{"$ref":"#"}}},{"properties":{"op":{"const":"or"},"of":{"$ref":"#"}}}]}`)
	verdicts{nest(120, `[1]`): ""}.
		check(t, `{"anyOf":[{"type":["string","number"]},{"type":"array","items":{"$ref":"#"}},{"type":"object","additionalProperties":{"$ref":"#"}}]}`)
}

func TestErrorsStayShort(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	verdicts{
		`{"s":"` + long + `"}`:                "s: must have at most 3 characters, got 100000; s: must match the pattern /^y/",
		`{"e":"` + long + `"}`:                `e: must be "a", 2 or null`,
		`{"` + long + `":1}`:                  `"` + long[:60] + `…": is not a known field`,
		`{"a\nb":1}`:                          `"a\nb": is not a known field`,
		`{"l":[0,0,1,0,0,0,0,0,0,1,1,1,1,1]}`: "l[2]: must be 0; l[9]: must be 0; l[10]: must be 0; l[11]: must be 0; l[12]: must be 0; and more",
	}.check(t, `{"additionalProperties":false,"properties":{"s":{"maxLength":3,"pattern":"^y"},"e":{"enum":["a",2,null]},"l":{"items":{"const":0}}}}`)
}

func TestInvalidSchemasGetOneReadableLine(t *testing.T) {
	for text, want := range map[string]string{
		`{"type":"object"`:                                "ends too early",
		`{"type":"object","type":"string"}`:               "duplicate key",
		`[]`:                                              "schema: must be a boolean or an object, got array",
		`{"properties":{"a":{"type":"text"}}}`:            `properties.a.type: must be "array", "boolean"`,
		`{"properties":{"a":{"required":true}}}`:          "properties.a.required: must be an array, got boolean",
		`{"properties":{"a":{"pattern":"("}}}`:            "properties.a.pattern: must be a valid regex",
		`{"$ref":"#/$defs/gone"}`:                         `"#/$defs/gone" not found`,
		`{"anyOf":[{"$ref":"#"}]}`:                        "leads back to itself",
		`{"$ref":"other.json"}`:                           `"other.json", which is outside it`,
		`{"const":1,"minimum":0,"exclusiveMinimum":true}`: "exclusiveMinimum: must be a number",
	} {
		_, err := schema.Compile([]byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestNothingIsLoaded(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "s.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL, "file://" + filepath.ToSlash(file)} {
		for _, keyword := range []string{"$ref", "$schema"} {
			_, err := schema.Compile(fmt.Appendf(nil, `{%q:%q}`, keyword, address))
			if !strings.Contains(fmt.Sprint(err), "never loaded") || requests.Load() > 0 {
				t.Errorf("%s %s: error %v after %d requests", keyword, address, err, requests.Load())
			}
		}
	}
}

func BenchmarkValidate(b *testing.B) {
	s := compile(b, `{"type":"object","required":["order_id","amount"],"properties":{
		"order_id":{"type":"string"},"amount":{"type":"number","minimum":0},"reason":{"type":"string"}}}`)
	args := object(b, `{"order_id":"o-1001","amount":42.5,"reason":"arrived broken"}`)
	b.ReportAllocs()
	for b.Loop() {
		if err := s.Validate(args); err != nil {
			b.Fatal(err)
		}
	}
}
