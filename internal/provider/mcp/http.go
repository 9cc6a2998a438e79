package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/wire"
)

// httpTransport speaks Streamable HTTP, on sockets that it shares with no other
// connection.
type httpTransport struct {
	conn *conn
	pool *http.Transport
	url  *url.URL
	host string // for the Host header, if the operator set one
	// header goes with every request. It is replaced, never changed.
	header atomic.Pointer[http.Header]
}

const (
	maxIdleSockets = 512
	maxRedirects   = 3
	// goodbyeWait bounds the request that ends a session.
	goodbyeWait = 300 * time.Millisecond
)

func startHTTP(c *conn) error {
	s := c.server
	address, err := url.Parse(s.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("the url is not a valid http:// or https:// address")
	}
	base := http.Request{Header: http.Header{"User-Agent": {"actionplane/" + s.Version}}}
	if password, _ := address.User.Password(); address.User != nil {
		base.SetBasicAuth(address.User.Username(), password)
		address.User = nil
	}
	for name, value := range s.Headers {
		base.Header.Set(name, value)
	}
	base.Header.Set("Content-Type", wire.TypeJSON)
	base.Header.Set("Accept", wire.Accept)

	t := &httpTransport{conn: c, url: address, host: base.Header.Get("Host"), pool: &http.Transport{
		// With its own dialer, a Transport keeps to HTTP/1.1. That is wanted:
		// the HTTP/2 client resends requests that may have been read.
		DialContext:         s.dialer.dial,
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     s.tls.Clone(),
		TLSHandshakeTimeout: dialTimeout,
		DisableCompression:  true,
		MaxIdleConnsPerHost: maxIdleSockets,
		IdleConnTimeout:     90 * time.Second,
	}}
	t.header.Store(&base.Header)
	c.transport = t
	return nil
}

func (t *httpTransport) setHeader(name, value string) { t.header.Store(new(t.headerWith(name, value))) }

func (t *httpTransport) headerWith(name, value string) http.Header {
	header := maps.Clone(*t.header.Load())
	header[name] = []string{value}
	return header
}

func (t *httpTransport) hasSession() bool { return (*t.header.Load())[wire.HeaderSession] != nil }

func (t *httpTransport) close() {
	if t.hasSession() && !errors.Is(context.Cause(t.conn.ctx), errSessionLost) {
		ctx, cancel := context.WithTimeout(context.Background(), goodbyeWait)
		defer cancel()
		if response, err := t.do(ctx, http.MethodDelete, *t.header.Load(), nil); err == nil {
			release(response)
		}
	}
	t.pool.CloseIdleConnections()
}

func (t *httpTransport) send(ctx context.Context, message *outgoing) (jsontext.Value, error) {
	result, err := t.post(ctx, message)
	if err == nil {
		return result, nil
	}
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case ok && t.conn.ready() && t.hasSession() && t.sessionLost(ctx, refused):
		t.conn.end(errSessionLost)
		return nil, unsent{errSessionLost, true}
	case !ok && message.method == "tools/call" && ctx.Err() == nil:
		// The server may be restarting, and come back with other tools.
		t.conn.rounds.require()
	}
	return nil, err
}

func (t *httpTransport) post(ctx context.Context, message *outgoing) (jsontext.Value, error) {
	header := *t.header.Load()
	if message.modern {
		header = maps.Clone(header)
		wire.SetHeaders(header, message.method, message.params)
		message.repeated.Set(header, message.params.Get("arguments"))
	}
	response, err := t.do(ctx, http.MethodPost, header, message.body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, failure(response, message.id)
	}
	if message.id == nil {
		release(response)
		return nil, nil
	}
	if session := response.Header.Get(wire.HeaderSession); message.method == "initialize" && session != "" {
		t.setHeader(wire.HeaderSession, session)
	}
	return t.follow(ctx, response, message)
}

// sessionLost reports whether a refusal proves that the server turned a message
// away unread, for want of its session.
func (t *httpTransport) sessionLost(ctx context.Context, refused *refusal) bool {
	if refused.status == http.StatusNotFound && !refused.addressed {
		return true
	}
	if refused.status != http.StatusNotFound && refused.status != http.StatusBadRequest {
		return false
	}
	// This may as well be a tool's own failure. It is not, if a ping gets the
	// very same answer, and so does what is known to have worked before: some
	// servers refuse every ping.
	for _, method := range []string{"ping", "tools/list"} {
		_, err := t.post(ctx, t.conn.compose(t.conn.nextID(), method, nil, nil))
		if probe, ok := errors.AsType[*refusal](err); !ok || probe.status != refused.status || probe.Error() != refused.Error() {
			return false
		}
	}
	return true
}

// do makes a request, following only redirects that keep its method and origin.
func (t *httpTransport) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	address := t.url
	for range maxRedirects + 1 {
		response, err := t.roundTrip(ctx, method, address, header, body)
		if err != nil || response.StatusCode != http.StatusTemporaryRedirect && response.StatusCode != http.StatusPermanentRedirect {
			return response, err
		}
		release(response)
		address, err = address.Parse(response.Header.Get("Location"))
		if err != nil || address.Scheme != t.url.Scheme || !strings.EqualFold(address.Host, t.url.Host) {
			return nil, fmt.Errorf("%s, to another origin, which is not followed: correct the url", statusText(response.StatusCode))
		}
	}
	return nil, fmt.Errorf("the server redirects more than %d times", maxRedirects)
}

// roundTrip writes a request to one socket at most. Without GetBody, net/http
// cannot resend a body, whatever the headers say.
func (t *httpTransport) roundTrip(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (*http.Response, error) {
	for {
		request := http.Request{Method: method, URL: address, Host: t.host, Header: header, ContentLength: int64(len(body))}
		if body != nil {
			request.Body = io.NopCloser(bytes.NewReader(body))
		}
		var w witness
		response, err := t.pool.RoundTrip(request.WithContext(w.watch(ctx)))
		switch {
		case err == nil:
			return response, nil
		case !w.wroteNothing():
			return nil, unanswered(ctx, err)
		case ctx.Err() != nil:
			return nil, unsent{error: fmt.Errorf("cannot reach %s: %w", t.url.Host, ctx.Err())}
		case !w.reused:
			return nil, unsent{error: fmt.Errorf("cannot reach %s: %w", t.url.Host, err)}
		}
		// The socket was stale. There are only so many of those.
	}
}
