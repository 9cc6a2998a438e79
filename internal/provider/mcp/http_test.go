package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"actionplane/internal/provider"
	"actionplane/internal/wire"
)

// raw is an old HTTP server whose methods can be replaced. It counts them all.
type raw struct {
	on map[string]step // by MCP method, or else by HTTP method

	mu     sync.Mutex
	counts map[string]int
}

type step func(w http.ResponseWriter, r *http.Request, m wire.Message)

// respond answers with a body in which ID stands for the request's.
func respond(status int, mediaType, body string) step {
	return func(w http.ResponseWriter, _ *http.Request, m wire.Message) {
		w.Header().Set("Content-Type", mediaType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "ID", string(m.ID)))
	}
}

func result(object string) step {
	return respond(200, wire.TypeJSON, `{"jsonrpc":"2.0","id":ID,"result":`+object+`}`)
}

const (
	okResult = `{"content":[{"text":"ok"}]}`
	okAnswer = `{"jsonrpc":"2.0","id":ID,"result":` + okResult + `}`
	noAnswer = `{"jsonrpc":"2.0","id":ID,"error":{"code":7,"message":"no"}}`
)

func (s *raw) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m, _ := wire.Parse(body)
	method := cmp.Or(m.Method, r.Method)
	s.mu.Lock()
	if s.counts == nil {
		s.counts = map[string]int{}
	}
	s.counts[method]++
	if method == "initialize" {
		w.Header().Set(wire.HeaderSession, fmt.Sprint(s.counts[method]))
	}
	s.mu.Unlock()
	usual := map[string]step{
		"initialize":                result(`{"protocolVersion":"2025-06-18"}`),
		"notifications/initialized": respond(202, "", ""),
		"ping":                      result(`{}`),
		"tools/list":                result(`{"tools":[{"name":"t"}]}`),
		"tools/call":                result(okResult),
	}
	for _, handle := range []step{s.on[method], usual[method], respond(405, "", "")} {
		if handle != nil {
			handle(w, r, m)
			return
		}
	}
}

func (s *raw) count(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[method]
}

func startRaw(t *testing.T, on map[string]step, adjust ...func(*server)) (*watched, *raw) {
	peer := &raw{on: on}
	_, url := serve(t, "", peer)
	// With this header, net/http thinks a POST safe to send again.
	return start(t, Options{URL: url + "/mcp", MaxResult: 1000, Headers: map[string]string{"Idempotency-Key": "k"}}, adjust...), peer
}

func redirect(status int, to string) step {
	return func(w http.ResponseWriter, r *http.Request, _ wire.Message) { http.Redirect(w, r, to, status) }
}

func abort(http.ResponseWriter, *http.Request, wire.Message) { panic(http.ErrAbortHandler) }

// then flushes the first step before the second.
func then(first, second step) step {
	return func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		first(w, r, m)
		w.(http.Flusher).Flush()
		second(w, r, m)
	}
}

func stall(_ http.ResponseWriter, r *http.Request, _ wire.Message) { <-r.Context().Done() }

func TestAWriteIsSentOnce(t *testing.T) {
	elsewhere := new(raw)
	_, otherOrigin := serve(t, "", elsewhere)
	long := strings.Replace(okAnswer, "ok", strings.Repeat("x", 1000), 1)
	for name, test := range map[string]struct {
		call                  step
		result, refused, lost string
	}{
		"faithful":         {call: result(`{ "n":1.50e400, "x":1,"x":2 }`), result: `{ "n":1.50e400, "x":1,"x":2 }`},
		"noisy stream":     {call: respond(200, wire.TypeEvents, "data: hello\n\ndata: "+strings.Replace(noAnswer, "ID", "0", 1)+"\n\ndata: "+okAnswer+"\n\n"), result: okResult},
		"stream left open": {call: then(respond(200, wire.TypeEvents, "data: "+okAnswer+"\n\n"), stall), result: okResult},
		"error":            {call: respond(200, wire.TypeJSON, noAnswer), refused: `{"code":7,"message":"no"}`},
		"400":              {call: respond(400, wire.TypeJSON, noAnswer), refused: `"code":7`},
		"404 of the tool":  {call: respond(404, wire.TypeJSON, noAnswer), refused: `"code":7`},
		"401":              {call: respond(401, "", ""), refused: "HTTP 401"},
		"429":              {call: respond(429, "text/html", "<p>"), refused: "HTTP 429"},
		"500 with error":   {call: respond(500, wire.TypeJSON, noAnswer), refused: `"code":7`},
		"bare 503":         {call: respond(503, "", ""), lost: "HTTP 503"},
		"502 with error":   {call: respond(502, wire.TypeJSON, noAnswer), lost: "HTTP 502"},
		"504":              {call: respond(504, "", ""), lost: "HTTP 504"},
		"202":              {call: respond(202, "", ""), lost: "without an answer"},
		"hung up":          {call: abort, lost: "connection broke"},
		"cut short":        {call: then(respond(200, wire.TypeJSON, `{"jsonrpc"`), abort), lost: "connection broke"},
		"stream ends":      {call: respond(200, wire.TypeEvents, "id: 1\ndata:\n\n"), lost: "without an answer"},
		"not JSON":         {call: respond(200, "text/html", "<p>"), lost: "cannot be read"},
		"garbled event":    {call: then(respond(200, wire.TypeEvents, `data: {"jsonrpc":"2.0","id":ID,"result":{"n":NaN}}`+"\n\n"), stall), lost: "cannot be read"},
		"another's answer": {call: respond(200, wire.TypeJSON, strings.Replace(okAnswer, "ID", "0", 1)), lost: "without an answer"},
		"too large":        {call: respond(200, wire.TypeJSON, long), lost: "limit of 1000 bytes"},
		"event too large":  {call: respond(200, wire.TypeEvents, "data: "+long+"\n\n"), lost: "limit of 1000 bytes"},
		"302":              {call: redirect(302, "/other"), lost: "HTTP 302"},
		"307 elsewhere":    {call: redirect(307, otherOrigin), lost: "another origin"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, peer := startRaw(t, map[string]step{"tools/call": test.call})
			answer, err := w.try("t")
			if test.lost != "" {
				wantLost(t, err, test.lost)
			} else if err != nil || string(answer.Result) != test.result || !strings.Contains(string(answer.Error), test.refused) {
				t.Errorf("got %+v, %v", answer, err)
			}
			if n := peer.count("tools/call") + elsewhere.count("tools/call"); n != 1 {
				t.Errorf("sent %d times", n)
			}
		})
	}
}

func TestWhatIsStoppedEarlyIsNotSent(t *testing.T) {
	w, peer := startRaw(t, nil)
	changed := errors.New("changed")
	if _, err := w.Call(w.ctx, provider.Call{Tool: "t", Check: func() error { return changed }}); !errors.Is(err, changed) || !errors.Is(err, provider.ErrNotSent) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(w.ctx)
	_, err := w.Call(ctx, provider.Call{Tool: "t", Check: func() error { cancel(); return nil }})
	wantNotSent(t, err, "canceled")
	if n := peer.count("tools/call"); n != 0 {
		t.Errorf("sent %d times", n)
	}
}

func TestSameOriginRedirectIsFollowed(t *testing.T) {
	w, _ := startRaw(t, map[string]step{"tools/call": func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		if r.URL.Path == "/mcp" {
			redirect(307, "/mcp/")(w, r, m)
		} else {
			result(okResult)(w, r, m)
		}
	}})
	if got := w.text(provider.Call{Tool: "t"}); got != "ok" {
		t.Errorf("got %q", got)
	}
}

func TestABrokenStreamIsResumed(t *testing.T) {
	t.Parallel()
	calls := make(chan wire.Message, 2)
	w, peer := startRaw(t, map[string]step{
		"tools/call": then(respond(200, wire.TypeEvents, "id: e1\nretry: 1\ndata:\n\n"), func(w http.ResponseWriter, r *http.Request, m wire.Message) {
			calls <- m
			abort(w, r, m)
		}),
		"GET": func(w http.ResponseWriter, r *http.Request, _ wire.Message) {
			if r.Header.Get("Last-Event-ID") == "e1" {
				respond(200, wire.TypeEvents, "data: "+okAnswer+"\n\n")(w, r, <-calls)
			}
		},
	})
	if got := w.text(provider.Call{Tool: "t"}); got != "ok" || peer.count("tools/call") != 1 {
		t.Errorf("got %q, sent %d times", got, peer.count("tools/call"))
	}
}

func TestALostSessionIsReplacedOnce(t *testing.T) {
	const unknown = `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no valid session"}}`
	for _, status := range []int{404, 400} {
		var lost atomic.Bool
		unlessLost := func(usual step) step {
			return func(w http.ResponseWriter, r *http.Request, m wire.Message) {
				if lost.Load() && r.Header.Get(wire.HeaderSession) == "1" {
					respond(status, wire.TypeJSON, unknown)(w, r, m)
				} else {
					usual(w, r, m)
				}
			}
		}
		w, peer := startRaw(t, map[string]step{
			"tools/call": unlessLost(result(okResult)), "ping": unlessLost(result(`{}`)), "tools/list": unlessLost(result(`{"tools":[]}`)),
		}, noRestarts)
		receive(t, w.listings)
		lost.Store(true)
		checks := 0
		w.text(provider.Call{Tool: "t", Check: func() error { checks++; return nil }})
		if checks != 2 || len(w.listings) != 1 || peer.count("tools/call") != 2 {
			t.Errorf("%d: %d checks, %d new listings, requests %v", status, checks, len(w.listings), peer.count("tools/call"))
		}
	}

	w, peer := startRaw(t, map[string]step{"tools/call": respond(404, "", "")})
	_, err := w.try("t")
	wantNotSent(t, err, "session")
	if n := peer.count("tools/call"); n != 2 {
		t.Errorf("sent %d times", n)
	}
}

func TestRefusingEveryPingIsNoLostSession(t *testing.T) {
	w, peer := startRaw(t, map[string]step{"tools/call": respond(400, "", ""), "ping": respond(400, "", "")})
	if answer, err := w.try("t"); answer.Error == nil || peer.count("tools/call") != 1 {
		t.Errorf("got %+v, %v, sent %d times", answer, err, peer.count("tools/call"))
	}
}

func TestTheCallAfterARestartWorks(t *testing.T) {
	for _, stateless := range []bool{false, true} {
		options := sdk.StreamableHTTPOptions{Stateless: stateless}
		web, url := serve(t, "", handlerOf(newPeer(nil), options))
		w := start(t, Options{URL: url}, noRestarts)
		ended := w.begin(w.ctx, "hang")
		_ = web.Close()
		wantLost(t, receive(t, ended), "connection broke")
		_, err := w.try("echo")
		wantNotSent(t, err, "cannot reach")
		if err := receive(t, w.faults); !strings.Contains(err.Error(), "cannot") {
			t.Errorf("reported %v", err)
		}

		updated := newPeer(nil)
		addTool(updated, "added", nil)
		serve(t, url, handlerOf(updated, options))
		w.text(provider.Call{Tool: "whoami", Check: w.lists(`"added"`)})
	}
}

func TestStaleSocketsLoseNoCall(t *testing.T) {
	peer := new(raw)
	web, url := serve(t, "", peer)
	w := start(t, Options{URL: url})
	const restarts = 200
	for range restarts {
		w.text(provider.Call{Tool: "t"})
		_ = web.Close()
		web, _ = serve(t, url, peer)
	}
	if n := peer.count("tools/call"); n != restarts {
		t.Errorf("sent %d times", n)
	}
}

func TestStreamedAnswersReuseTheirSocket(t *testing.T) {
	var sockets sync.Map
	w, _ := startRaw(t, map[string]step{"tools/call": then(respond(200, wire.TypeEvents, "data: "+okAnswer+"\n\n"),
		func(_ http.ResponseWriter, r *http.Request, _ wire.Message) { sockets.Store(r.RemoteAddr, true) })})
	for range 50 {
		w.text(provider.Call{Tool: "t"})
	}
	used := 0
	for range sockets.Range {
		used++
	}
	if used > 10 {
		t.Errorf("50 calls took %d sockets", used)
	}
}

func TestTLS(t *testing.T) {
	url, trust := serveTLS(t, &raw{on: map[string]step{"tools/call": func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		if user, password, _ := r.BasicAuth(); member(m.Params, "name") == "drop" || user+password != "mepw" || r.ProtoMajor != 1 {
			abort(w, r, m)
		}
		result(okResult)(w, r, m)
	}}})
	_, err := start(t, Options{URL: url}).try("t")
	wantNotSent(t, err, "certificate")

	w := start(t, Options{URL: strings.Replace(url, "//", "//me:pw@", 1)}, trust)
	w.text(provider.Call{Tool: "t"})
	_, err = w.try("drop")
	wantLost(t, err, "connection broke")
}

func TestHTTPFaultsAreNamedWithoutCredentials(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		respond(400, wire.TypeJSON, strings.Replace(noAnswer, `"no"`, fmt.Sprintf("%q", r.Header.Get("Authorization")+" at "+r.RequestURI), 1))(w, r, m)
	}
	for want, on := range map[string]map[string]step{
		"check the credentials":      {"initialize": respond(401, "", "")},
		"[hidden] at /mcp?[hidden]":  {"initialize": echo},
		`revision "1999-01-01"`:      {"initialize": result(`{"protocolVersion":"1999-01-01"}`)},
		"connection broke":           {"initialize": abort},
		"HTTP 404":                   {"tools/list": respond(404, "", "")},
		`no array of "tools"`:        {"tools/list": result(`{}`)},
		"more than 1000 pages":       {"tools/list": result(`{"tools":[],"nextCursor":"again"}`)},
		"no answer to the handshake": {"initialize": stall},
	} {
		_, url := serve(t, "", &raw{on: on})
		w := start(t, Options{
			URL: strings.Replace(url, "//", "//user:secret-1@", 1) + "/mcp?key=secret-2", Headers: map[string]string{"Authorization": "Bearer secret-3"},
		}, noRestarts, func(s *server) {
			if strings.Contains(want, "handshake") {
				s.timing.start = 20 * time.Millisecond
			}
		})
		for _, err := range []error{receive(t, w.faults), w.Refresh(w.ctx)} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	_, err := start(t, Options{URL: "http://user:secret-1@bad host/"}).try("t")
	wantNotSent(t, err, "not a valid")
}

func TestCloseEndsTheSession(t *testing.T) {
	w, peer := startRaw(t, nil)
	receive(t, w.listings)
	if w.Close(); peer.count("DELETE") != 1 {
		t.Error("the session was left open")
	}
}

func TestTheKeyGoesIntoMeta(t *testing.T) {
	params := make(chan string, 2)
	w, _ := startRaw(t, map[string]step{"tools/call": then(func(_ http.ResponseWriter, _ *http.Request, m wire.Message) {
		params <- string(m.Params)
	}, result(okResult))})
	for key, want := range map[string]string{"": `{"name":"t"}`, "act_1": `{"name":"t","_meta":{"actionplane/idempotency_key":"act_1"}}`} {
		w.text(provider.Call{Tool: "t", Key: key})
		if got := receive(t, params); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
