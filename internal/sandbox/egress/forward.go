package egress

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
)

// rerouting has the headers by which a server may take a request for one to another host or path.
var rerouting = []string{
	"forwarded", "x-forwarded-host", "x-forwarded-server", "x-forwarded-prefix", "x-forwarded-uri", "x-host",
	"x-original-host", "x-http-host-override", "x-original-url", "x-original-uri", "x-rewrite-url",
}

// serve decides a request, and forwards it.
func (c *client) serve(w http.ResponseWriter, r *http.Request) {
	named := url.URL{Host: r.Host}
	to := target{c.protocol, canonical(named.Hostname()), int(c.door.Port()), r.Method, r.URL.EscapedPath()}
	var one *rule
	err := c.leadsTo(to.host)
	if port := named.Port(); err == nil && port != "" && port != strconv.Itoa(to.port) {
		err = refusal("the Host header must name the port that was dialled")
	}
	if err == nil {
		one, err = c.gate.rules.decide(to, r)
	}
	var l *link
	if err == nil {
		l, err = c.linkFor(one, to)
	}
	if err == nil {
		err = l.start(r.ContentLength)
	}
	if err != nil {
		c.fail(w, to, err)
		return
	}
	e := &exchange{link: l, to: to, ctx: r.Context()}
	// Nothing else stops a request that is waiting for the sandbox to read or write.
	stop, whole := context.AfterFunc(l.ctx, func() { cut(c.Conn) }), false
	defer func() {
		if stop(); !whole {
			cut(c.Conn)
		}
	}()
	(&httputil.ReverseProxy{
		Rewrite: e.rewrite, Transport: e, ErrorLog: silent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			l.kept = false
			if _, refused := errors.AsType[refusal](err); e.reused && !refused {
				// The server hung up on a kept connection. So do we, and the client
				// decides, as it would have, whether the request is safe to repeat.
				panic(http.ErrAbortHandler)
			}
			c.fail(w, to, err)
		},
	}).ServeHTTP(w, r) // which panics if the answer breaks off
	whole = true
}

// fail answers 403 if nothing was sent because of the contract, and otherwise 502.
func (c *client) fail(w http.ResponseWriter, to target, err error) {
	why, refused := errors.AsType[refusal](err)
	switch late, sent := errors.AsType[afterSending](err); {
	case refused && !sent:
		http.Error(w, "actionplane refused "+c.gate.refuse(to, why), http.StatusForbidden)
	case refused:
		http.Error(w, "actionplane cut off "+c.gate.refuse(to, why), http.StatusBadGateway)
	case sent:
		http.Error(w, c.gate.mask(fmt.Sprintf("actionplane got no answer to %s, which may have arrived: %v", c.gate.shown(to), late.error)), http.StatusBadGateway)
	default:
		http.Error(w, c.gate.mask(fmt.Sprintf("actionplane could not send %s: %v", c.gate.shown(to), err)), http.StatusBadGateway)
	}
}

// afterSending is a failure of a request that the server may have acted on.
type afterSending struct{ error }

func (a afterSending) Unwrap() error { return a.error }

// exchange is one request and its answer.
type exchange struct {
	*link
	to     target
	ctx    context.Context
	reused bool
}

func (e *exchange) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL = &url.URL{
		Scheme: e.to.protocol, Host: e.to.authority(),
		Path: r.In.URL.Path, RawPath: r.In.URL.RawPath, RawQuery: r.In.URL.RawQuery, ForceQuery: r.In.URL.ForceQuery,
	}
	out.Host, out.Trailer = "", nil
	maps.DeleteFunc(out.Header, func(name string, _ []string) bool { return slices.Contains(rerouting, fold(name)) })
	out.Header.Del("Expect")
	// After any other upgrade, such as h2c, requests would pass unread.
	if !isWebSocket(out.Header) {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
}

// RoundTrip records the request, adds the rule's credentials, and sends it once.
func (e *exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	// The proxy's own context would pass 1xx answers on, unmasked.
	request = request.WithContext(e.ctx)
	if err := e.lend(request.Header, e.to.host); err != nil {
		return nil, err
	}
	guarded := e.gate.rules.lendsTo(e.to.host)
	if guarded {
		askForReadable(request.Header)
	}
	var err error
	if e.reused = e.conn != nil; e.reused {
		err = e.record(e.to, e.address)
	} else {
		err = e.open(e.ctx, e.to)
	}
	if err != nil {
		return nil, err
	}
	response, err := e.conn.RoundTrip(request)
	if err != nil {
		return nil, afterSending{err}
	}
	e.kept = !response.Close
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols && !isWebSocket(request.Header):
		err = refusal("the server switched protocols unasked")
	case response.Body != http.NoBody && response.ContentLength > e.rule.limits[received]:
		err = e.room(received, response.ContentLength)
	case guarded:
		var masked *http.Response
		if masked, err = e.gate.maskAnswer(response); err == nil {
			return masked, nil
		}
	}
	if err != nil {
		_ = response.Body.Close()
		return nil, afterSending{err}
	}
	return response, nil
}
