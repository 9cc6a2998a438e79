package test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	h "actionplane/test/harness"
)

// webPages are those of a webSite. In them, OTHER is the same site under a host that is not
// among the browser's domains.
var webPages = map[string]string{
	"/order": `<title>Order</title><h1>Order</h1><form method=post action=/buy>
		<input type=hidden name=token value=t0><label>Name <input name=name></label>
		<label>Password <input type=password name=password value=hunter22></label>
		<label>Size <select name=size><option>Small<option value=l>Large</select></label>
		<label><input type=checkbox name=gift hidden>Gift</label><button>Buy</button></form>
		<script>document.forms[0].onformdata = e => e.formData.set('late', Math.random())</script>`,
	"/app": `<input aria-label=Note id=note><p id=out></p><script>
		const send = path => fetch(path, {method: 'PUT', body: JSON.stringify({note: note.value, amount: 12.5})})
		</script><button onclick="send('/save').then(r => r.text()).then(text => out.append(text))">Save</button>
		<button onclick="send('/drop')">Drop</button><button onclick="send('/closed')">Closed</button>
		<button onclick="send('/save'); setInterval(async () => note.value = await (await fetch('/later')).text(), 400)">Wait</button>`,
	"/restless": `<form method=post action=/form></form><iframe name=f src=/poster></iframe><script>
		fetch('/fetch', {method: 'POST'}); fetch('/kept', {method: 'DELETE', keepalive: true});
		fetch('/override', {headers: {'X-HTTP-Method-Override': 'DELETE'}});
		const x = new XMLHttpRequest; x.open('PATCH', '/xhr'); x.send('x');
		navigator.sendBeacon('/beacon', 'x'); new WebSocket('wss://' + location.host + '/socket');
		new Worker('/worker.js?plain'); new SharedWorker('/worker.js?shared');
		onpagehide = () => fetch('/leaving', {method: 'POST', keepalive: true});
		navigator.serviceWorker.register('/worker.js?service').then(() => document.forms[0].submit())</script>`,
	"/poster":    `<form method=post action=/framed></form><script>onload = () => document.forms[0].submit()</script>`,
	"/worker.js": `fetch('/worker' + location.search, {method: 'POST'}); new WebSocket('wss://' + location.host + '/socket')`,
	"/parts": `<div id=host></div><p hidden>Unseen</p><button onclick="this.append(confirm('Sure?'))">Ask</button>
		<a href=/who download>Download</a><button onclick="window.open('/popup')">Open</button><button onclick="window.open('OTHER/popup')">Stray</button>
		<form action=/who><input name=q aria-label=Search></form><img src=OTHER/image><iframe src=OTHER/frame></iframe>
		<div style="height: 2000px"></div><iframe src=/frame></iframe>
		<script>document.write('Online: ' + navigator.onLine); host.attachShadow({mode: 'open'}).innerHTML = '<button onclick="this.append(1)">Shadow</button>'</script>`,
	"/frame": `<button onclick="this.append(2)">Framed</button>`,
	"/popup": `<button onclick="window.close()">Close</button>`,
	"/long":  strings.Repeat("<p>A line of a long page, in Zoë's words.", 500) + "<p>The end.",
}

// webSite is a site on HTTPS, and a plane whose browser can reach it.
type webSite struct {
	*h.Plane
	t          *testing.T
	bot        *h.Agent
	url, other string
	task       []h.Option
	// seen has all that the bot has read.
	seen string
	// later has the page /app change its own field.
	later atomic.Bool

	mu sync.Mutex
	// writes has the method, path and body of each request that is no plain GET to url.
	writes []string
}

func openWebSite(t *testing.T) *webSite {
	t.Helper()
	h.NeedSandbox(t, "chromium")
	s := &webSite{t: t}
	secure, plain := httptest.NewUnstartedServer(s), httptest.NewUnstartedServer(s)
	port := func(server *httptest.Server) string { return strings.Split(server.Listener.Addr().String(), ":")[1] }
	s.url, s.other = "https://127.0.0.1:"+port(secure), "http://localhost:"+port(plain)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	plain.Start()
	t.Cleanup(secure.Close)
	t.Cleanup(plain.Close)
	s.Plane = h.New(t, fmt.Sprintf(`version: 1
providers:
  web: {builtin: [browser, shell], environment: web, browser: {domains: [127.0.0.1]}}
environments:
  web:
    isolation: agent
    egress:
      - {host: 127.0.0.1, ports: [%[1]s], ca: site.pem, methods: [GET]}
      - {host: 127.0.0.1, ports: [%[1]s], ca: site.pem, paths: ["/[!c]*"]}
      - {host: localhost, ports: [%[2]s]}
approvals: {hold: 50ms}
policy:
  rules:
    - {id: harmless, match: "*", when: 'capability.effect != "irreversible"', decision: allow}
    - {id: shell, match: web.shell_run, decision: allow, waive: [irreversible]}
    - {id: forms, match: web.browser_submit, when: 'preview.method == "POST"', decision: ask}
    - {id: small, match: web.browser_submit, when: 'has(preview.json) && preview.json.amount < 20', decision: allow, waive: [irreversible]}
    - {id: admin, match: web.browser_navigate, when: 'has(args.url) && args.url.endsWith("/admin")', decision: deny}
`, port(secure), port(plain)))
	s.Write("site.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	s.Start()
	s.bot = s.Agent(h.REST, "bot")
	return s
}

func (s *webSite) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if body, _ := io.ReadAll(r.Body); r.Method != http.MethodGet || r.TLS == nil || r.Header.Get("Upgrade")+r.Header.Get("X-HTTP-Method-Override") != "" {
		s.mu.Lock()
		s.writes = append(s.writes, fmt.Sprintf("%s %s %s", r.Method, r.URL.Path, body))
		s.mu.Unlock()
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	switch r.URL.Path {
	case "/buy":
		http.SetCookie(w, &http.Cookie{Name: "customer", Value: "c1"})
		http.Redirect(w, r, "/who", http.StatusSeeOther)
	case "/who":
		fmt.Fprintf(w, "Cookies: (%s) Query: (%s)", r.Header.Get("Cookie"), r.URL.RawQuery)
	case "/save":
		fmt.Fprint(w, "Saved.")
	case "/later":
		if s.later.Load() {
			fmt.Fprint(w, "later")
		}
	case "/drop":
		panic(http.ErrAbortHandler)
	case "/away":
		http.Redirect(w, r, s.other+"/who", http.StatusFound)
	case "/worker.js":
		w.Header().Set("Content-Type", "text/javascript")
		fallthrough
	default:
		fmt.Fprint(w, strings.ReplaceAll(webPages[r.URL.Path], "OTHER", s.other))
	}
}

// got checks all the writes that the site has had.
func (s *webSite) got(writes ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.writes, writes) {
		s.t.Fatalf("the site got %q, want %q", s.writes, writes)
	}
}

// try calls a browser tool. The outcome's Text is all that a model would read.
func (s *webSite) try(tool, format string, args ...any) h.Outcome {
	s.t.Helper()
	o := s.bot.Call("web.browser_"+tool, "{"+fmt.Sprintf(format, args...)+"}", s.task...)
	o.Text += "\n" + o.Data.Text("untrusted_text") + o.Data.Text("notes") + o.Body.Text("result.content.0.text")
	s.seen += o.Text
	return o
}

func (s *webSite) do(tool, format string, args ...any) h.Outcome {
	s.t.Helper()
	return s.try(tool, format, args...).Is(succeeded)
}

func (s *webSite) visit(path string) h.Outcome {
	s.t.Helper()
	return s.do("navigate", `"url":%q`, s.url+path)
}

// ref is the argument that names the element that the bot last saw with a label.
func (s *webSite) ref(label string) string {
	s.t.Helper()
	found := regexp.MustCompile(`\[(e\d+) \w+ "`+label).FindAllStringSubmatch(s.seen, -1)
	if found == nil {
		s.t.Fatalf("no element is labelled %s in: %s", label, s.seen)
	}
	return fmt.Sprintf(`"ref":%q`, found[len(found)-1][1])
}

func (s *webSite) click(label string) h.Outcome {
	s.t.Helper()
	return s.do("click", "%s", s.ref(label))
}

// submit submits the one request that an outcome says is held.
func (s *webSite) submit(holding h.Outcome) h.Outcome {
	s.t.Helper()
	h.Equal(s.t, "held requests", len(holding.Data.List("held")), 1)
	return s.try("submit", `"request":%q`, holding.Data.Text("held.0.request"))
}
