package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const (
	encoded = "application/x-www-form-urlencoded"
	parted  = "multipart/form-data; boundary=b"
	onePart = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n"
)

var bodies = []struct{ name, kind, body, want string }{
	{"fields keep their order and repeats", encoded, "z=1&a=x+%26+y&z=2", `"fields":{"z":["1","2"],"a":"x & y"}`},
	{"a password", encoded, "p=secret+1&q=secret", `"fields":{"p":"(a password of 8 characters)","q":"secret"}`},
	{"a semicolon, at which some servers split", encoded, "a=1;b=2", `"text":"a=1;b=2"`},
	{"another character set", encoded, "a=%E9&p=secret+1", `"text":"a=%E9&p=(a password of 8 characters)"`},
	{"JSON under a form's type", encoded, `{"a":"b=c"}`, `"json":{"a":"b=c"}`},
	{"JSON keeps its digits", "text/plain", `{"secret 1": ["secret 1", 1.10], "b": "secret\u00201"}`,
		`"json":{"secret 1":["(a password of 8 characters)",1.10],"b":"(a password of 8 characters)"}`},
	{"JSON with a name twice", "application/json", `{"a":1,"a":2}`, `"text":"{\"a\":1,\"a\":2}"`},
	{"parts", parted, onePart + "--b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\nhi\r\n--b--\r\n",
		`"fields":{"a":"1","f":{"file":"a.txt","type":"text/plain","text":"hi"}}`},
	{"more after the parts", parted, onePart + "--b--\r\nunseen", `unseen"`},
	{"more before the parts", parted, "unseen\r\n" + onePart + "--b--\r\n", `"text":"unseen`},
	{"bytes", "", "\xff\x00", `"binary":"2 bytes that are not text`},
}

func described(t *testing.T, header http.Header, body string) string {
	t.Helper()
	text, err := json.Marshal(describe(request{"POST", "https://shop.example/buy", header, []byte(body)}, passwords{"secret 1", ""}), json.Deterministic(true))
	if err != nil {
		t.Fatalf("describing %q: %v", body, err)
	}
	return string(text)
}

func TestDescriptionLeavesNoPartOfABodyOut(t *testing.T) {
	for _, c := range bodies {
		if got := described(t, http.Header{"Content-Type": {c.kind}}, c.body); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s in it", c.name, got, c.want)
		}
	}
}

func TestDescriptionShowsHeadersButNoCredential(t *testing.T) {
	got := described(t, http.Header{"Cookie": {"a=1; b=2"}, "Authorization": {"Bearer x"}, "X-Amount": {"5"}, "User-Agent": {"Chromium"}}, "")
	if want := `"headers":{"Authorization":"(a credential of 8 characters)","X-Amount":"5"},"cookies":["a","b"]`; !strings.Contains(got, want) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}

func FuzzDescribe(f *testing.F) {
	for _, c := range bodies {
		f.Add(c.kind, c.body)
	}
	f.Fuzz(func(t *testing.T, kind, body string) {
		var d description
		if err := json.Unmarshal([]byte(described(t, http.Header{"Content-Type": {strings.ToValidUTF8(kind, "")}}, body)), &d); err != nil {
			t.Fatal(err)
		}
		if shown := len(d.Fields) + len(d.JSON) + len(d.Text) + len(d.Binary); (shown == 0) != (body == "") {
			t.Errorf("%q is shown as %+v", body, d)
		}
	})
}
