package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"actionplane/internal/provider"
)

// kind is a sort of go-sdk server.
type kind struct {
	name           string
	role           string // of a process; else it is served over HTTP
	web            sdk.StreamableHTTPOptions
	revisions      []string
	modern, states bool
}

var kinds = []kind{
	{name: "sessions and events", states: true},
	{name: "sessions and JSON", web: sdk.StreamableHTTPOptions{JSONResponse: true}, states: true},
	{name: "2025-03-26", revisions: []string{"2025-03-26"}, states: true},
	{name: "stateless events", web: sdk.StreamableHTTPOptions{Stateless: true}, modern: true},
	{name: "only 2026-07-28", web: sdk.StreamableHTTPOptions{Stateless: true}, revisions: []string{"2026-07-28"}, modern: true},
	{name: "stdio", role: "sdk", states: true},
	{name: "stdio, only 2026-07-28", role: "modern", modern: true, states: true},
}

func (k kind) start(t *testing.T, adjust ...func(*server)) *watched {
	if k.role != "" {
		return start(t, asProcess(t, k.role), adjust...)
	}
	_, url := serve(t, "", handlerOf(newPeer(&sdk.ServerOptions{PageSize: 3, SupportedProtocolVersions: k.revisions}), k.web))
	return start(t, Options{URL: url}, adjust...)
}

func forEachKind(t *testing.T, test func(*testing.T, kind)) {
	forKinds(t, func(kind) bool { return true }, test)
}

func forKinds(t *testing.T, wanted func(kind) bool, test func(*testing.T, kind)) {
	for _, k := range kinds {
		if !wanted(k) {
			continue
		}
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			test(t, k)
		})
	}
}

func TestEveryRevisionListsAndCalls(t *testing.T) {
	statelessJSON := sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	for _, k := range append(kinds,
		kind{name: "stateless JSON", web: statelessJSON, modern: true},
		kind{name: "stateless and old", web: statelessJSON, revisions: []string{"2025-06-18"}},
	) {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			w := k.start(t)
			var callers sync.WaitGroup
			for i := range 20 {
				callers.Go(func() {
					arguments := fmt.Sprintf("{\"n\":9007199254740993,\n\"region\":\"é%d\"}", i)
					answer, err := w.Call(w.ctx, provider.Call{Tool: "echo", Arguments: jsontext.Value(arguments), Check: w.lists(`"whoami"`)})
					if text := string(answer.Result); !strings.Contains(text, "9007199254740993") || !strings.Contains(text, fmt.Sprintf(`é%d\"`, i)) {
						t.Errorf("got %+v, %v", answer, err)
					}
				})
			}
			callers.Wait()
			if answer, err := w.try("missing"); err != nil || !strings.Contains(string(answer.Error), "unknown tool") {
				t.Errorf("got %+v, %v", answer, err)
			}
			if c, _ := w.link("").connect(w.ctx, false); c.modern.Load() != k.modern {
				t.Errorf("the latest revision: got %v", !k.modern)
			}
		})
	}
}

func TestCancellingReachesTheTool(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind) {
		w := k.start(t)
		ctx, cancel := context.WithCancel(w.ctx)
		ended := w.begin(ctx, "hang")
		cancel()
		if err := receive(t, ended); !errors.Is(err, context.Canceled) || errors.Is(err, provider.ErrNotSent) {
			t.Errorf("got %v", err)
		}
		if got := w.text(provider.Call{Tool: "await_cancel"}); got != "cancelled" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnnouncedChangesAreListed(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind) {
		w := k.start(t)
		w.text(provider.Call{Tool: "grow"})
		w.awaitListing(`"grown"`)
	})
}

func TestCloseEndsCallsInFlight(t *testing.T) {
	forEachKind(t, func(t *testing.T, k kind) {
		w := k.start(t)
		ended := w.begin(w.ctx, "hang")
		w.Close()
		wantLost(t, receive(t, ended), "closed")
		_, err := w.try("echo")
		wantNotSent(t, err, "closed")
		if len(w.faults) > 0 {
			t.Errorf("closing was reported as %v", <-w.faults)
		}
	})
}

func TestServerRequestsAreAnswered(t *testing.T) {
	// Servers make no requests in the newest revision.
	forKinds(t, func(k kind) bool { return !k.modern }, func(t *testing.T, k kind) {
		if got := k.start(t).text(provider.Call{Tool: "ask"}); got != "ping: <nil>, roots: true" {
			t.Errorf("got %q", got)
		}
	})
}

func TestTenantsShareNoConnection(t *testing.T) {
	forKinds(t, func(k kind) bool { return k.states }, func(t *testing.T, k kind) {
		w := k.start(t)
		a, b := provider.Call{Tool: "whoami", Tenant: "a"}, provider.Call{Tool: "whoami", Tenant: "b"}
		if first, other, again := w.text(a), w.text(b), w.text(a); first == other || first != again {
			t.Errorf("a was %q, then %q; b was %q", first, again, other)
		}
	})
}

func TestOnlyOtherTenantsGoIdle(t *testing.T) {
	t.Parallel()
	w := kinds[0].start(t, func(s *server) { s.timing.relist, s.timing.idle = 20*time.Millisecond, 0 })
	own, other := provider.Call{Tool: "whoami"}, provider.Call{Tool: "whoami", Tenant: "b"}
	ownBefore, otherBefore := w.text(own), w.text(other)
	c, _ := w.link("b").connect(w.ctx, false)
	receive(t, c.ctx.Done())
	if w.text(own) != ownBefore || w.text(other) == otherBefore {
		t.Error("the wrong connection was closed")
	}
}

func TestCheckSeesTheToolsOfTheCallsOwnConnection(t *testing.T) {
	t.Parallel()
	w := start(t, asProcess(t, "rough"))
	pids := map[string]string{}
	for _, tenant := range []string{"a", "b"} {
		pids[tenant] = w.text(provider.Call{Tool: "whoami", Tenant: tenant})
	}
	for _, tenant := range []string{"a", "b", "a"} {
		w.text(provider.Call{Tool: "whoami", Tenant: tenant, Check: w.lists(pids[tenant])})
	}
	_, err := w.Call(w.ctx, provider.Call{Tool: "whoami", Tenant: "b", Check: w.lists(pids["a"])})
	wantNotSent(t, err, pids["b"])
}

func TestUnfinishedResultsAreLostAnswers(t *testing.T) {
	for result, want := range map[string]string{
		`{"content":[]}`:                                                      "",
		`{"resultType":"complete"}`:                                           "",
		`{"resultType": "complete"}`:                                          "",
		`{"structuredContent":{"resultType":"task"}}`:                         "",
		`{"resultType":"input_required"}`:                                     "more input",
		`{"structuredContent":{"resultType":"complete"},"resultType":"task"}`: "may still take effect",
		`{"result\u0054ype":"task"}`:                                          "may still take effect",
		`{"resultType":7}`:                                                    "unknown type 7",
	} {
		answer, err := answerOf(jsontext.Value(result))
		if (answer.Result != nil) != (want == "") || answer.Error != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %+v, %v", result, answer, err)
		}
	}
}

func TestBackoffDoublesAndResets(t *testing.T) {
	pause := backoff{first: 4 * time.Second}
	for i, step := range []struct{ lasted, want time.Duration }{{0, 4}, {0, 8}, {1, 16}, {0, 30}, {0, 30}, {60, 4}} {
		if got, want := pause.next(step.lasted*time.Second), step.want*time.Second; got > want || got < want*3/4 {
			t.Errorf("step %d: got %v, want nearly %v", i, got, want)
		}
	}
}
