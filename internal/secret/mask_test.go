package secret_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"actionplane/internal/rawjson"
	"actionplane/internal/secret"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// vault returns a vault of names and values.
func vault(pairs ...string) *secret.Vault {
	v := secret.NewVault()
	for i := 0; i < len(pairs); i += 2 {
		v.Add(pairs[i], pairs[i+1])
	}
	return v
}

func inner(quoted []byte) string { return string(quoted[1 : len(quoted)-1]) }

func escapeJSON(text string) string { return inner(rawjson.String(text)) }

func escapeUnicode(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = fmt.Appendf(out, `\u%04X`, unit)
	}
	return string(out)
}

// percent escapes all but letters, digits and the characters in safe.
func percent(format, safe string) func(string) string {
	return func(text string) string {
		var out []byte
		for _, c := range []byte(text) {
			if 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte(safe, c) >= 0 {
				out = append(out, c)
			} else {
				out = fmt.Appendf(out, format, c)
			}
		}
		return string(out)
	}
}

func encode(e *base64.Encoding) func(string) string {
	return func(text string) string { return e.EncodeToString([]byte(text)) }
}

type form struct {
	name   string
	encode func(string) string
}

var forms = []form{
	{"as is", func(text string) string { return text }},
	{"JSON", escapeJSON},
	{"JSON with slashes", func(text string) string { return strings.ReplaceAll(escapeJSON(text), "/", `\/`) }},
	{"JSON in JSON", func(text string) string { return escapeJSON(escapeUnicode(text)) }},
	{"query", url.QueryEscape},
	{"path", url.PathEscape},
	{"query in a query", func(text string) string { return url.QueryEscape(url.QueryEscape(text)) }},
	{"encodeURIComponent", percent("%%%02X", "-_.!~*'()")},
	{"Python's quote", percent("%%%02X", "-_.~/")},
	{"lower-case hex", percent("%%%02x", "")},
	{"base64", encode(base64.StdEncoding)},
	{"base64 for URLs", encode(base64.RawURLEncoding)},
	{"base64 in a query", func(text string) string { return url.QueryEscape(encode(base64.StdEncoding)(text)) }},
}

func TestEveryFormBecomesExactlyTheMask(t *testing.T) {
	for _, value := range []string{`p@ss "w/ö+rd\😀?>>`, "sk-live-0123456789abcdef", `a%41\nb~~~`} {
		v := vault("key", value)
		for _, form := range forms {
			text := "<" + form.encode(value) + ">"
			if got := v.MaskText(text); got != "<[masked:key]>" {
				t.Errorf("%s: %s became %s", form.name, text, got)
			}
			raw := jsontext.Value(`"` + escapeJSON(text) + `"`)
			if got, found := v.MaskJSON(raw); string(got) != `"<[masked:key]>"` || !found || !v.Holds(raw) {
				t.Errorf("%s: %s became %s", form.name, raw, got)
			}
		}
	}
}

func TestWrappedBase64(t *testing.T) {
	const value = "sk-live-0123456789abcdef"
	for shift := range 60 {
		encoded := encode(base64.StdEncoding)(strings.Repeat(".", 15+shift) + value + strings.Repeat(".", 30))
		for _, end := range []string{"\n", "\r\n"} {
			text := encoded[:60] + end + encoded[60:]
			if got := vault("key", value).MaskText(text); len(got) > len(text)-32+len("[masked:key]") {
				t.Errorf("%q became %q", text, got)
			}
		}
	}
}

func TestMaskJSONChangesNothingElse(t *testing.T) {
	v := vault("key", "hunter2-secret", "pin", "73914682", "a\"b", "secret-tail", "word", "true", "bytes", "\xa9abc\xc3")
	for raw, want := range map[string]string{
		`{ "n": 9007199254740993, "s": "\u0041\/ hunter2-secret\n", "t": true }`: `{ "n": 9007199254740993, "s": "\u0041\/ [masked:key]\n", "t": true }`,
		`[73914682, -1739146820.5, 7391468]`:                                     `["[masked:pin]", "-1[masked:pin]0.5", 7391468]`,
		`"hunter2-secret-tail!"`:                                                 `"[masked:key][masked:a_b]!"`,
		`"hunter2-secrethunter2-secret"`:                                         `"[masked:key][masked:key]"`,
		`"éabcé"`:                                                                `"[masked:bytes]"`,
		`[{"hunter2-secret":1},{"hunter2-secret":2}]`:                            `[{"[masked:key]":1},{"[masked:key]":2}]`,
		`{"hunter2-secret":1,"hunter2%2Dsecret" :2}`:                             `{"[masked:key]":1,"[masked:key]#2" :2}`,
		`{"hunter2-secret":1,"[masked:key]":2}`:                                  `{"[masked:key]#2":1,"[masked:key]":2}`,
	} {
		if got, found := v.MaskJSON([]byte(raw)); string(got) != want || !found {
			t.Errorf("%s\n got %s\nwant %s", raw, got, want)
		}
	}
	clean := jsontext.Value(`{"a":["hunter2-","secret",true],"b":"x\ny %20"}`)
	for _, v := range []*secret.Vault{v, secret.NewVault()} {
		if got, found := v.MaskJSON(clean); found || &got[0] != &clean[0] || v.Holds(clean) {
			t.Errorf("%s became %s", clean, got)
		}
	}
}

func TestHoldsRefusesMasksOfKnownNames(t *testing.T) {
	v := vault("old", "hunter2-secret", "key", "hunter2-secret")
	for raw, want := range map[string]bool{
		`{"a":"x [masked:key] y"}`: true, `{"\u005bmasked:old]":1}`: true, `"%5Bmasked%3Akey%5D"`: true, `"[masked:other]"`: false,
	} {
		if got := v.Holds([]byte(raw)); got != want {
			t.Errorf("Holds(%s) = %v", raw, got)
		}
	}
}

func TestAddWhileMasking(t *testing.T) {
	v := vault("key", "first-value")
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			value := fmt.Sprintf("rotated-%d-value", i)
			v.Add("key", value)
			if got := v.MaskText("first-value " + value); got != "[masked:key] [masked:key]" {
				t.Errorf("got %s", got)
			}
		})
	}
	group.Wait()
}

// The secret and its surroundings share no character, so any character of the
// secret that can be read afterwards is a leak.
func TestNoPartOfASecretSurvives(t *testing.T) {
	const alphabet = `ABCDEF012 "\/%+&=?é😀`
	rapid.Check(t, func(t *rapid.T) {
		value := "Q" + rapid.StringOfN(rapid.RuneFrom([]rune(alphabet)), 6, 40, -1).Draw(t, "value") + "Z"
		around := rapid.StringOfN(rapid.RuneFrom([]rune("xyz:;\n")), 0, 70, -1)
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		form := rapid.SampledFrom(forms).Draw(t, "form")
		escape := rapid.SampledFrom([]func(string) string{escapeJSON, escapeUnicode}).Draw(t, "escape")
		raw := jsontext.Value(`["` + escape(form.encode(before+value+after)) + `",1.10]`)

		v := vault("key", value, "other", "an-unrelated-secret")
		masked, found := v.MaskJSON(raw)
		tree, err := rawjson.Parse(masked)
		if err != nil || !found || !v.Holds(raw) || !bytes.HasSuffix(masked, []byte(`",1.10]`)) {
			t.Fatalf("%s became %s: %v", raw, masked, err)
		}
		head, tail, _ := strings.Cut(tree.([]any)[0].(string), "[masked:key]")
		if !strings.HasPrefix(form.name, "base64") {
			if head != form.encode(before) || tail != form.encode(after) {
				t.Fatalf("%s became %s", raw, masked)
			}
			return
		}
		// Only characters made wholly of the surroundings' bits may remain.
		head, _ = url.PathUnescape(head)
		tail, _ = url.PathUnescape(tail)
		if 6*len(head) > 8*len(before) || 6*len(strings.TrimRight(tail, "=")) > 8*len(after)+4 {
			t.Fatalf("%s became %s", raw, masked)
		}
	})
}

func FuzzMaskJSON(f *testing.F) {
	f.Add([]byte(`{"a\u0062cd":["abcd",1234,"\\u0061bcd %61bcd YWJjZA=="],"[masked:key]":"\ud83d\ude00"}`), "abcd")
	f.Add([]byte(`[1234, "\n1234\\"]`), "1234")
	f.Fuzz(func(t *testing.T, raw []byte, value string) {
		v := vault("key", value)
		masked, found := v.MaskJSON(raw)
		value = strings.TrimSpace(value)
		if len(value) >= 4 {
			for piece := range strings.SplitSeq(v.MaskText(string(raw)+value), "[masked:key]") {
				if strings.Contains(piece, value) {
					t.Fatalf("%q is left in %q", value, piece)
				}
			}
		}
		if !jsontext.Value(raw).IsValid() {
			return
		}
		if !masked.IsValid() || found && !v.Holds(raw) || !found && !bytes.Equal(masked, raw) {
			t.Fatalf("%s became %s", raw, masked)
		}
	})
}

func BenchmarkMaskJSON(b *testing.B) {
	v := secret.NewVault()
	for i := range 10 {
		v.Add(fmt.Sprint("key", i), fmt.Sprintf("sk-%d-Zq81hTTm0aa4/LwpXe", i))
	}
	large := func(unit, last string) string { return `["` + strings.Repeat(unit, 16<<20/len(unit)) + last + `"]` }
	const escapes = `{\"url\":\"https:\\/\\/a.example\\/b%20c\",\"text\":\"one\\ntwo \\u00e9\"}\n`
	for _, c := range []struct{ name, raw string }{
		{"100B", `{"order_id":"o-1001","amount":42.5,"reason":"The parcel arrived broken and late","currency":"EUR"}`},
		{"100B escapes", `{"path":"C:\\work\\notes.txt","text":"The parcel \"arrived\" broken\nand late","url":"a%20b/c.html"}`},
		{"16MB", large("The parcel arrived broken. ", "")},
		{"16MB escapes", large(escapes, "")},
		{"16MB escapes and a secret", large(escapes, "sk-3-Zq81hTTm0aa4/LwpXe")},
	} {
		b.Run(c.name, func(b *testing.B) {
			raw := jsontext.Value(c.raw)
			b.SetBytes(int64(len(raw)))
			b.ReportAllocs()
			for b.Loop() {
				v.MaskJSON(raw)
			}
		})
	}
}
