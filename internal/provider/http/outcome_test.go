package http_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"actionplane/internal/provider"
	httpapi "actionplane/internal/provider/http"
	"actionplane/internal/rawjson"
)

const plainTools = `
get: {method: GET, path: /x}
delete: {method: DELETE, path: /x}
bare: {method: POST, path: /x}
post: {method: POST, path: /x, body: json}`

// respond answers with headers given as names and values in turn.
func respond(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func typed(contentType, body string) http.HandlerFunc {
	return respond(200, body, "Content-Type", contentType)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestOutcomes(t *testing.T) {
	operations := byHand(t, plainTools)
	for name, c := range map[string]struct {
		handler      http.HandlerFunc
		result, lost string
	}{
		"object": {handler: typed("application/json", "\ufeff{\"n\":9007199254740993.10}\n"),
			result: `"structuredContent":{"n":9007199254740993.10},"_meta":{"actionplane/http":{"status":200}}}`},
		"list":         {handler: typed("application/vnd.api+json", `[1.0]`), result: `"text":"[1.0]"}],"_meta"`},
		"latin-1":      {handler: typed("text/plain; charset=ISO-8859-1", "caf\xe9"), result: `"text":"café"`},
		"latin-1 JSON": {handler: typed("application/json; charset=latin1", "{\"a\":\"\xe9\"}"), result: `{"a":"é"}`},
		"untyped":      {handler: respond(200, "ok"), result: `"text":"ok"`},
		"not text":     {handler: typed("text/plain", "\xff"), result: `"blob":"/w=="`},
		"image":        {handler: typed("image/png", "png"), result: `{"data":"cG5n","mimeType":"image/png","type":"image"}`},
		"pdf":          {handler: typed("application/pdf", "pdf"), result: `"blob":"cGRm","mimeType":"application/pdf"`},
		"created": {handler: respond(201, "", "Location", "/x/1", "Content-Type", "application/json"),
			result: `"text":"HTTP 201 Created\nLocation: /x/1"}],"_meta":{"actionplane/http":{"status":201,"location":"/x/1"}}`},
		"404":        {handler: respond(404, ""), result: `"text":"HTTP 404 Not Found"}],"isError":true,"_meta":{"actionplane/http":{"status":404}}`},
		"500":        {handler: respond(500, "no"), result: `"text":"HTTP 500 Internal Server Error\nno"}],"isError":true`},
		"long error": {handler: respond(400, "bad key "+strings.Repeat("k", 20_000)), result: `\nbad key  [cut short]"`},

		"bare 500":       {handler: respond(500, ""), lost: "HTTP 500"},
		"502":            {handler: respond(502, "x"), lost: "HTTP 502"},
		"503":            {handler: respond(503, "x"), lost: "HTTP 503"},
		"504":            {handler: respond(504, "x"), lost: "HTTP 504"},
		"303":            {handler: respond(303, "", "Location", "/y"), lost: "not followed"},
		"307":            {handler: respond(307, "", "Location", "/y"), lost: "not followed"},
		"hang-up":        {handler: hangUp, lost: "connection broke"},
		"half a body":    {handler: respond(200, "x", "Content-Length", "9"), lost: "connection broke"},
		"too large":      {handler: respond(200, strings.Repeat("x", 1001)), lost: "larger than the limit"},
		"compressed":     {handler: respond(200, "x", "Content-Encoding", "gzip"), lost: "not asked for"},
		"duplicate keys": {handler: typed("application/json", `{"a":1,"a":2}`), lost: "more than one way"},
		"invalid UTF-8":  {handler: typed("application/json; charset=utf-8", "\ufeff\"\xff\""), lost: "more than one way"},
		"echoed secret":  {handler: respond(200, "x", "Content-Encoding", "query-secret header-secret"), lost: `"[hidden] [hidden]"`},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t, operations, c.handler)
			answer, err := m.Call(t.Context(), call("post", `{}`))
			if _, malformed := rawjson.Split(answer.Result); c.lost == "" && (err != nil || malformed != nil || !strings.Contains(string(answer.Result), c.result)) {
				t.Errorf("got %s, %v, want %s", answer.Result, err, c.result)
			}
			if c.lost != "" && (errors.Is(err, provider.ErrNotSent) || !strings.Contains(fmt.Sprint(err), c.lost)) {
				t.Errorf("got %s, %v, want to lose it with %q", answer.Result, err, c.lost)
			}
			if sent := len(m.take()); sent != 1 || answer.Clean {
				t.Errorf("sent %d times, clean: %v", sent, answer.Clean)
			}
		})
	}
}

// Left to itself, net/http resends the first three when a used socket breaks.
func TestNothingIsSentTwice(t *testing.T) {
	for _, tool := range []string{"get", "delete", "bare", "post"} {
		m := start(t, byHand(t, plainTools), func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Idempotency-Key") == "act_1" {
				hangUp(w, r)
			}
		})
		first, _ := m.send(t, call(tool, `{}`))
		_, err := m.Call(t.Context(), provider.Call{Tool: tool, Key: "act_1"})
		if sent := m.take(); err == nil || errors.Is(err, provider.ErrNotSent) || len(sent) != 1 || sent[0].RemoteAddr != first.RemoteAddr {
			t.Errorf("%s: got %v after %d requests, want one lost on the used socket", tool, err, len(sent))
		}
	}
}

func TestOnlyAMovedReadIsFollowed(t *testing.T) {
	var strays atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()
	for _, c := range []struct {
		status   int
		to       string
		requests int
	}{{301, "/y", 2}, {308, "/y", 2}, {302, "/y", 1}, {307, elsewhere.URL, 1}} {
		m := start(t, byHand(t, plainTools), func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/y" {
				http.Redirect(w, r, c.to, c.status)
			}
		})
		_, err := m.Call(t.Context(), call("get", `{}`))
		if sent := len(m.take()); sent != c.requests || (err == nil) != (sent == 2) || strays.Load() > 0 {
			t.Errorf("%+v: got %v after %d requests, and %d elsewhere", c, err, sent, strays.Load())
		}
	}
}

func TestNotSent(t *testing.T) {
	m := start(t, byHand(t, plainTools), nil)
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	impostor, _ := httpapi.New(httpapi.Options{URL: untrusted.URL, Operations: byHand(t, plainTools)})
	defer impostor.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	stop := errors.New("stop")

	_, stopped := m.Call(t.Context(), provider.Call{Tool: "post", Check: func() error { return stop }})
	_, late := m.Call(ended, call("post", `{}`))
	_, unknown := m.Call(t.Context(), call("other", `{}`))
	_, insecure := impostor.Call(t.Context(), call("post", `{}`))
	m.Close()
	_, closed := m.Call(t.Context(), call("post", `{}`))
	for _, err := range []error{stopped, late, unknown, insecure, closed} {
		if !errors.Is(err, provider.ErrNotSent) || !strings.HasPrefix(err.Error(), "not sent: ") {
			t.Errorf("got %v", err)
		}
	}
	if sent := len(m.take()); sent > 0 || !errors.Is(stopped, stop) {
		t.Errorf("sent %d; the check gave %v", sent, stopped)
	}
}

func TestCloseEndsACallInFlight(t *testing.T) {
	var m atomic.Pointer[mock]
	m.Store(start(t, byHand(t, plainTools), func(_ http.ResponseWriter, r *http.Request) {
		m.Load().Close()
		<-r.Context().Done()
	}))
	if _, err := m.Load().Call(t.Context(), call("post", `{}`)); err == nil || errors.Is(err, provider.ErrNotSent) {
		t.Errorf("got %v, want a lost answer", err)
	}
}

func TestTenantsShareNoSocket(t *testing.T) {
	m := start(t, byHand(t, plainTools), nil)
	owners := map[string]string{}
	for _, tenant := range []string{"a", "b", "a", "b"} {
		r, _ := m.send(t, provider.Call{Tool: "get", Tenant: tenant})
		if owner, used := owners[r.RemoteAddr]; used && owner != tenant {
			t.Errorf("%s took the socket of %s", tenant, owner)
		}
		owners[r.RemoteAddr] = tenant
	}
	if len(owners) != 2 {
		t.Errorf("two tenants took %d sockets", len(owners))
	}
}
