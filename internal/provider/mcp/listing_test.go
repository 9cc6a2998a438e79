package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"actionplane/internal/provider"
	"actionplane/internal/wire"
)

// gated answers each tools/list with the step that the test then hands it.
type gated chan chan step

func (g gated) list(w http.ResponseWriter, r *http.Request, m wire.Message) {
	next := make(chan step)
	select {
	case g <- next:
		(<-next)(w, r, m)
	case <-r.Context().Done():
	}
}

func version(n int) step { return result(fmt.Sprintf(`{"tools":[{"name":"v%d"}]}`, n)) }

func TestDefinitionsPassByteForByte(t *testing.T) {
	const tools = `{ "name":"a", "n":1.0e999,"x":1,"x":2 }`
	w, _ := startRaw(t, map[string]step{"tools/list": result(`{"tools":[` + tools + `, null]}`)})
	if got := receive(t, w.listings); got != "["+tools+" null]" {
		t.Errorf("got %s", got)
	}
}

func TestACallWaitsForAnAnnouncedChange(t *testing.T) {
	gate := make(gated)
	w, peer := startRaw(t, map[string]step{"tools/list": gate.list, "tools/call": respond(200, wire.TypeEvents,
		`data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`+"\n\ndata: "+okAnswer+"\n\n")})
	receive(t, gate) <- version(1)
	w.text(provider.Call{Tool: "t"})
	listing := receive(t, gate)

	brief, cancel := context.WithTimeout(w.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := w.Call(brief, provider.Call{Tool: "t"})
	wantNotSent(t, err, "still listing")
	listing <- version(2)
	w.text(provider.Call{Tool: "t", Check: w.lists("v2")})
	if n := peer.count("tools/call"); n != 2 {
		t.Errorf("sent %d calls", n)
	}
}

func TestRefreshNeverSharesAListingThatHasBegun(t *testing.T) {
	gate := make(gated)
	w, _ := startRaw(t, map[string]step{"tools/list": gate.list})
	receive(t, gate) <- version(1)
	refreshed := make(chan error)
	go func() { refreshed <- w.Refresh(w.ctx) }()
	begun := receive(t, gate)

	late := make(chan error)
	go func() { late <- errors.Join(w.Refresh(w.ctx), w.lists("v3")()) }()
	begun <- version(2)
	receive(t, gate) <- version(3)
	if err := errors.Join(receive(t, refreshed), receive(t, late)); err != nil {
		t.Error(err)
	}
}

func TestAFailedListingIsReportedAndRetriedInTheSameSession(t *testing.T) {
	gate := make(gated)
	w, peer := startRaw(t, map[string]step{"tools/list": gate.list}, func(s *server) {
		s.timing.relist, s.timing.backoff = time.Millisecond, time.Millisecond
	})
	receive(t, gate) <- version(1)
	receive(t, gate) <- respond(503, "", "")
	wantLost(t, receive(t, w.faults), "HTTP 503")
	receive(t, gate) <- version(2)
	w.awaitListing("v2")
	if n := peer.count("initialize"); n != 1 {
		t.Errorf("opened %d sessions", n)
	}
}

func TestASlowStartIsReportedAndWaitedFor(t *testing.T) {
	gate := make(gated)
	w, _ := startRaw(t, map[string]step{"initialize": gate.list}, func(s *server) { s.timing.slow = time.Millisecond })
	if err := receive(t, w.faults); !errors.Is(err, provider.ErrSlow) {
		t.Errorf("reported %v", err)
	}
	ended, cancel := context.WithCancel(w.ctx)
	cancel()
	_, err := w.Call(ended, provider.Call{Tool: "t"})
	wantNotSent(t, err, "still starting")

	go func() { <-gate <- result(`{"protocolVersion":"2025-11-25"}`) }()
	w.text(provider.Call{Tool: "t", Check: w.lists(`"t"`)})
}
