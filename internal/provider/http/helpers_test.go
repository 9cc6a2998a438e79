package http_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/config"
	"actionplane/internal/provider"
	httpapi "actionplane/internal/provider/http"
	"actionplane/internal/provider/http/openapi"
	"actionplane/internal/provider/http/operation"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// received is a request as the mock got it.
type received struct {
	*http.Request
	body string
}

// mock is a provider together with the API that it calls.
type mock struct {
	provider.Provider
	host  string
	tools []jsontext.Value

	mu       sync.Mutex
	requests []received
}

// start serves an API under /base. With a nil handler it answers 204.
func start(t testing.TB, operations []*operation.Operation, handler http.HandlerFunc) *mock {
	m := new(mock)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m.mu.Lock()
		m.requests = append(m.requests, received{r, string(body)})
		m.mu.Unlock()
		if handler == nil {
			w.WriteHeader(http.StatusNoContent)
		} else {
			handler(w, r)
		}
	}))
	var err error
	m.Provider, err = httpapi.New(httpapi.Options{
		URL: server.URL + "/base/", Headers: supplied.Headers, Query: supplied.Query,
		Operations: operations, MaxResult: 1000, Version: "test",
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close(); server.Close() })
	m.host = server.Listener.Addr().String()
	m.Start(m)
	return m
}

var supplied = openapi.Supplied{
	Headers: map[string]string{"Authorization": "Bearer header-secret"},
	Query:   map[string]string{"api_key": "query-secret"},
}

func (m *mock) Listed(tools []jsontext.Value) { m.tools = tools }
func (m *mock) Failed(err error)              { panic(err) }

// take returns the requests since it was last called.
func (m *mock) take() []received {
	m.mu.Lock()
	defer m.mu.Unlock()
	requests := m.requests
	m.requests = nil
	return requests
}

// send makes a call. It returns the one request that came of it or, if there was
// none, the text of the clean refusal.
func (m *mock) send(t interface {
	Helper()
	Fatalf(string, ...any)
}, call provider.Call) (request received, refusal string) {
	t.Helper()
	answer, err := m.Call(context.Background(), call)
	switch requests := m.take(); {
	case err == nil && !answer.Clean && len(requests) == 1:
		return requests[0], ""
	case err == nil && answer.Clean && len(requests) == 0:
		var result struct {
			Content []struct{ Text string }
			IsError bool
		}
		if json.Unmarshal(answer.Result, &result) == nil && result.IsError {
			return received{}, result.Content[0].Text
		}
	}
	t.Fatalf("%s %s: got %+v, %v", call.Tool, call.Arguments, answer, err)
	return received{}, ""
}

func call(tool, arguments string) provider.Call {
	return provider.Call{Tool: tool, Arguments: jsontext.Value(arguments)}
}

// byHand returns the operations of tools written in a config, one a line.
func byHand(t testing.TB, tools string) []*operation.Operation {
	c, err := config.Parse("", []byte("version: 1\nproviders:\n a:\n  http:\n   url: http://unused.invalid\n   tools:"+strings.ReplaceAll(tools, "\n", "\n    ")))
	if err != nil {
		t.Fatal(err)
	}
	return c.Providers["a"].HTTP.Operations
}

func fromSpec(t testing.TB, name, text string) []*operation.Operation {
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	operations, err := openapi.Load(file, supplied)
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range operations {
		if o.Fault != nil {
			t.Fatal(o.Fault)
		}
	}
	return operations
}
