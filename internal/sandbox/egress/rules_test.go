package egress

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"

	"actionplane/internal/audit"
)

func TestAnAllowedRequestIsRecordedAndThenSent(t *testing.T) {
	r := newRig(t, `egress: [{host: Example.COM, ca: CA}]`, nil)
	pass := r.admit("act_1")
	r.want(r.get("https://example.com/a%2Fb?q=1;x=%zz"), "200 GET example.com/a%2Fb?q=1;x=%zz")
	r.wantSteps("look up example.com", "record allowed https", "dial "+public+":443")
	r.want(r.fetch("POST", "https://example.com/"+apiKey, "body"), "200 POST")
	r.wantSteps("record allowed https")
	r.want(r.get("http://EXAMPLE.com/"), "200 GET example.com/")

	want := map[string]string{
		"outcome": "allowed", "sandbox": "box", "action_id": "act_1", "task_id": "task_1", "rule": "test.yaml:1",
		"protocol": "https", "host": "example.com", "port": "443", "address": public, "method": "GET", "path": "/a%2Fb",
	}
	if first := r.events[0]; !maps.Equal(first.Detail, want) || first.Kind != audit.KindConnection || first.Tenant != "acme" || first.By.Name != "coder" {
		t.Errorf("the record is %+v", first)
	}
	r.want(r.events[1].Detail["path"], "/[masked:key]")
	if got := pass.Traffic(); got.Requests != 3 || got.Sent == 0 || got.Received == 0 || got.Refused != nil {
		t.Errorf("traffic is %+v", got)
	}
}

func TestNothingGoesOutUnrecorded(t *testing.T) {
	r := newRig(t, `egress: [{host: "*.example.com"}, {host: example.com}]`, nil)
	r.admit("act_1")
	r.want(r.get("http://example.com/"), "200")
	r.steps = nil
	r.logDown.Store(true)
	r.want(r.get("http://example.com/"), "403", "audit log")
	r.want(r.get("http://a.example.com/"), "403", "audit log")
	r.wantSteps()
	r.wantHits(1)
}

func TestOnlyListedNamesResolveAndNoQueryLeaves(t *testing.T) {
	r := newRig(t, `egress: [{host: "*.example.com", ports: 80}, {host: api.example.com, ports: 443, ca: CA}]`, nil)
	pass := r.admit("act_1")
	r.connect("some.data.example.com:80")
	r.wantSteps()
	for _, host := range []string{"example.com", "badexample.com", "example.com.test"} {
		r.want(r.get("http://"+host), "error", "no such host")
	}
	r.wantSteps("record refused dns", "record refused dns", "record refused dns")
	r.want(pass.Traffic().Refused[0], "looking up example.com: the host is not under egress")

	r.want(r.get("http://a.b.example.com/"), "200")
	r.wantSteps("record allowed dns", "look up a.b.example.com", "record allowed http", "dial "+public+":80")
	r.want(r.get("http://api.example.com/"), "200") // by the wildcard
	r.want(r.get("https://api.example.com/"), "200")
	r.want(r.get("https://www.example.com/"), "error", "refused")
}

func TestAContractWithNoEgressExplainsItsRefusals(t *testing.T) {
	r := newRig(t, `{}`, nil)
	pass := r.admit("act_1")
	for i := range 2 * maxRecorded {
		r.want(r.get(fmt.Sprintf("http://host%d.test", i)), "error", "no such host")
	}
	pass.End()
	refused := r.recorded("refused")
	if told := pass.Traffic().Refused; len(told) != maxTold || len(refused) != maxRecorded+1 {
		t.Fatalf("%d refusals were told and %d recorded", len(told), len(refused))
	}
	r.want(refused[maxRecorded]["reason"], "", "more")
	if files, env := r.rules.Trust("/"); files != nil || env != nil || r.rules.Pins() != nil {
		t.Error("there is something to trust")
	}
}

func TestAddressNameAndHeaderMustAgree(t *testing.T) {
	r := newRig(t, `egress: [{host: "*.example.com", ca: CA}, {host: other.test}, {host: 127.0.0.1, ports: 80}]`, nil)
	r.admit("act_1")
	secure := func(name string) *tls.Conn {
		config := r.client.Transport.(*http.Transport).TLSClientConfig.Clone()
		config.ServerName = name
		return tls.Client(r.connect("a.example.com:443"), config)
	}
	r.want(say(r.connect("a.example.com:80"), "GET / HTTP/1.1", "Host: other.test"), "403", "must name one host")
	r.want(say(r.connect("a.example.com:80"), "GET http://unlisted.test/ HTTP/1.1", "Host: a.example.com"), "403", "not under egress")
	r.want(say(r.connect("a.example.com:80"), "GET / HTTP/1.1", "Host: a.example.com:8080"), "403", "port")
	r.want(say(r.connect("a.example.com:80"), "GET / HTTP/1.1", "Host: *.example.com"), "403")
	r.want(say(r.connect("a.example.com:80"), "GET / HTTP/1.0"), "403")
	r.want(say(r.connect("127.0.0.1:80"), "GET / HTTP/1.1", "Host: localhost"), "403")
	r.want(say(secure("a.example.com"), "GET / HTTP/1.1", "Host: b.example.com"), "403", "must name one host")
	r.want(say(secure("other.test"), "GET / HTTP/1.1", "Host: other.test"), "error")
	r.wantHits(0)
	r.want(say(secure("a.example.com"), "GET / HTTP/1.1", "Host: A.example.com.:443"), "200 GET a.example.com/")
}

func TestAReadOnlyRuleLetsNoWriteThrough(t *testing.T) {
	r := newRig(t, `egress: [{host: example.com, methods: [get]}, {host: example.com, methods: POST, paths: /search}]`,
		func(w http.ResponseWriter, request *http.Request) { must(t, request.Header.Write(w)) })
	pass := r.admit("act_1")
	for _, request := range []string{
		"DELETE / HTTP/1.1", "POST /other HTTP/1.1", "get / HTTP/1.1", "CONNECT example.com:80 HTTP/1.1", "TRACE / HTTP/1.1", "OPTIONS * HTTP/1.1",
		"GET /?_method=DELETE HTTP/1.1", "GET /?a=b;%5Fmethod=put HTTP/1.1",
		"GET / HTTP/1.1\r\nX-HTTP-Method-Override: DELETE", "GET / HTTP/1.1\r\nX_Http_Method: PUT", "POST /search HTTP/1.1\r\nX-Method-Override: PUT",
		"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: WebSocket",
	} {
		r.want(say(r.connect("example.com:80"), request, "Host: example.com"), "403 actionplane refused")
	}
	r.want(r.fetch("GET", "http://example.com/", "data"), "403", "with no body")
	r.want(say(r.connect("example.com:80"), "GET / HTTP/1.1", "Host: example.com", "Transfer-Encoding: chunked", "", "1", "x", "0"), "403", "with no body")
	r.wantHits(0)
	r.want(pass.Traffic().Refused[0], "DELETE http://example.com/: methods allows only GET; methods allows only POST")

	r.want(r.fetch("POST", "http://example.com/search", "data"), "200")
	got := r.get("http://example.com/", "Connection", "Upgrade", "Upgrade", "h2c", "X-Original-URL", "/admin", "X_Forwarded_Host", "admin", "X-Mine", "kept")
	if r.want(got, "200", "X-Mine: kept"); strings.Contains(got, "h2c") || strings.Contains(got, "admin") {
		t.Errorf("the server got %q", got)
	}
}

var paths = []struct {
	glob, path string
	allowed    bool
}{
	{"/pub/**", "/pub/a/b.txt", true},
	{"/pub/**", "/pub", true},
	{"/pub/**", "/pub/", true},
	{"/pub/**", "/%70ub/a%20b", true},
	{"/pub/**", "/pub/a%2Fb", true},
	{"/pub/**", "/pub/a;v=1/.well-known/caf%C3%A9", true},
	{"/pub/**", "/public", false},
	{"/pub/**", "/PUB/a", false},
	{"/pub/**", "/pub/../x", false},
	{"/pub/**", "/pub/%2e%2E/x", false},
	{"/pub/**", "/pub/..%2fx", false},
	{"/pub/**", "/pub/..;/x", false},
	{"/pub/**", "/pub/..%20/x", false},
	{"/pub/**", "/pub/%252e%252e/x", false},
	{"/pub/**", "/pub/..%5cx", false},
	{"/pub/**", "/pub/%c0%ae%c0%ae/x", false},
	{"/pub/**", "/pub/%EF%BC%8E%EF%BC%8E/x", false},
	{"/pub/**", "/pub/a%00", false},
	{"/pub/**", "/pub//a", false},
	{"/pub/**", "/pub%2Fa", false},
	{"/pub/*", "/pub/a%2Fb", false},
	{"/*/info", "/;/info", false},
	{"/*.png", "/admin;.png", false},
	{"/*.png", "/admin%3F.png", false},
	{"/@acme%2f*", "/@acme%2Fleft-pad", true},
	{"/@acme%2F*", "/@acme%2fleft-pad", true},
	{"/@acme%2f*", "/@acme%2f..%2fx", false},
}

func TestEverySpellingOfAPath(t *testing.T) {
	for _, c := range paths {
		if err := permitsPath([]string{c.glob}, c.path); (err == nil) != c.allowed {
			t.Errorf("%s under %s: %v", c.path, c.glob, err)
		}
	}
}

// However often a server decodes and tidies an allowed path, it stays under the glob.
func FuzzPath(f *testing.F) {
	for _, c := range paths {
		f.Add(c.path)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if permitsPath([]string{"/pub/**"}, text) != nil {
			return
		}
		read := text
		for range 3 {
			read, _ = url.PathUnescape(read)
			if read = path.Clean(strings.ReplaceAll(read, `\`, "/")); !strings.HasPrefix(read+"/", "/pub/") {
				t.Fatalf("%q is allowed, and can be read as %q", text, read)
			}
		}
	})
}

func FuzzNameServer(f *testing.F) {
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x07example\x03com\x00\x00\x01\x00\x01"))
	f.Add([]byte("\x00\x01\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x02\n\xff\x00\x00\x1c\x00\x01"))
	rules, err := compile(`egress: [{host: "*.example.com"}]`, func(audit.Event) error { return nil })
	must(f, err)
	f.Fuzz(func(t *testing.T, query []byte) {
		g := &Gate{rules: rules}
		if answer := g.answer(query); len(answer) > 512 || answer != nil && answer[2]&0x80 == 0 {
			t.Fatalf("the answer is %q", answer)
		}
		if text := strings.Join(g.refusals, ""); strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
			t.Fatalf("the refusal is %q", text)
		}
	})
}

func TestSpecialAddressesMustBeNamed(t *testing.T) {
	rules, err := compile(`egress: [{host: a.test}, {host: b.test, addresses: [10.1.0.0/16, "fd00::5"]}]`, nil)
	must(t, err)
	check := func(r *rule, want bool, addresses string) {
		for text := range strings.FieldsSeq(addresses) {
			if r.reaches(netip.MustParseAddr(text)) != want {
				t.Errorf("%s reaches %s: %v", r.Host, text, !want)
			}
		}
	}
	check(rules.rules[0], true, "198.20.0.1 172.32.0.1 100.128.0.1 ::ffff:198.20.0.1 64:ff9b::198.20.0.1 2a00::1")
	check(rules.rules[0], false, `0.0.0.0 10.1.0.1 100.100.100.200 127.0.0.2 168.63.129.16 169.254.169.254 172.31.0.1 192.0.0.192 192.168.1.1
		198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1
		64:ff9b:1::1 2002:7f00:1:: 2001::1 fd00::5 fe80::1 fe80::1%eth0 2a00::1%eth0 fec0::1 ff02::1`)
	check(rules.rules[1], true, "10.1.2.3 ::ffff:10.1.2.3 fd00::5 198.20.0.1")
	check(rules.rules[1], false, "10.2.0.1 fd00::6 127.0.0.1")
}

func TestOnlyACheckedAddressIsDialled(t *testing.T) {
	r := newRig(t, `egress: [{host: example.com}, {host: inner.test, addresses: 10.0.0.0/8}, {host: app.localhost}]`, nil)
	r.admit("act_1")
	fresh := func(host string, addresses ...string) string {
		r.names[host] = addresses
		return r.get("http://"+host, "Connection", "close")
	}
	r.want(fresh("example.com", "10.0.0.7", "198.20.0.99", "::ffff:"+public), "200")
	r.wantSteps("look up example.com", "record allowed http", "dial 198.20.0.99:80", "record allowed http", "dial "+public+":80")
	// The name has changed since.
	r.want(fresh("example.com", "10.0.0.7", "::1"), "403", "10.0.0.7", "not under addresses")
	r.wantSteps("look up example.com", "record refused http")
	r.want(fresh("inner.test", "10.0.0.7"), "200")
	r.wantSteps("look up inner.test", "record allowed http", "dial 10.0.0.7:80")
	r.want(say(r.connect("127.0.0.1:80"), "GET / HTTP/1.1", "Host: app.localhost"), "200")
	r.wantSteps("record allowed http", "dial 127.0.0.1:80")
	r.want(fresh("example.com", "198.20.0.99"), "502 actionplane could not send", "connection refused")
}

func TestTheServerIsVerified(t *testing.T) {
	r := newRig(t, `egress: [{host: example.com}, {host: other.test, ca: CA}, {host: 127.0.0.1, ca: CA, protocol: https}]`, nil)
	r.admit("act_1")
	r.want(r.get("https://example.com/"), "502", "certificate", "under ca")
	r.want(r.get("https://other.test/"), "502", "not other.test")
	r.want(r.get("http://127.0.0.1:443/"), "403", "protocol allows only https")
	r.wantHits(0)
	r.want(r.get("https://127.0.0.1/"), "200")
}

func TestFaultsInAContract(t *testing.T) {
	for contract, want := range map[string]string{
		`egress: [{host: "https://a.test/x"}]`:                       "host must be a name",
		`egress: [{host: "a.test:80"}]`:                              "a port goes under ports",
		`egress: [{host: "*"}]`:                                      "host must be a name",
		`egress: [{host: "127.1"}]`:                                  "host must be a name",
		`egress: [{host: "::1"}]`:                                    "no IPv6",
		`egress: [{host: 0.0.0.0}]`:                                  "not the address of one host",
		`egress: [{host: a.test, ports: 65536}]`:                     "from 1 to 65535",
		`egress: [{host: a.test, methods: "GET, HEAD"}]`:             "not an HTTP method",
		`egress: [{host: a.test, methods: connect}]`:                 "never let through",
		`egress: [{host: a.test, paths: "x/**"}]`:                    "start with /",
		`egress: [{host: a.test, addresses: lan}]`:                   "not an address or a range",
		`egress: [{host: a.test, headers: {Host: b}}]`:               "cannot be set",
		`egress: [{host: a.test, headers: {A: "b\nC: d"}}]`:          "line break",
		`egress: [{host: a.test, ca: /no/such.pem}]`:                 "reading ca",
		`egress: [{host: a.test, identity: {secret: short}}]`:        "too short",
		`egress: [{host: a.test, protocol: tcp}]`:                    "needs ports",
		`egress: [{host: "*.a.test", protocol: tcp, ports: 1}]`:      "needs one host",
		`egress: [{host: a, protocol: tcp, ports: 1, paths: /}]`:     "no place with protocol: tcp",
		`egress: [{host: a}, {host: a, protocol: tcp, ports: 80}]`:   "cannot share",
		`ingress: [{port: 80, listen: "3000"}]`:                      "an address and a port",
		`ingress: [{port: 80}, {port: 80}]`:                          "twice",
		`{ingress: [{port: 80}], egress: [{host: localhost}]}`:       "already that of an egress rule",
		`egress: [{host: a, identity: {secret: s, header: "A: b"}}]`: "just a name",
	} {
		if _, err := compile(contract, nil); err == nil || !strings.HasPrefix(err.Error(), "test.yaml:1: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", contract, err, want)
		}
	}
}
