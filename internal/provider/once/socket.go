package once

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"time"
)

// Dialer makes sockets that all close with it, which ends the calls in flight
// without costing each a context of its own.
type Dialer struct {
	ctx   context.Context
	close context.CancelFunc
}

// NewDialer returns a dialer for all the clients of one provider.
func NewDialer() *Dialer {
	d := new(Dialer)
	d.ctx, d.close = context.WithCancel(context.Background())
	return d
}

// Close closes every socket, and keeps new ones from being made.
func (d *Dialer) Close() { d.close() }

const dialTimeout = 10 * time.Second

// dial ignores the request's context, as net/http does: another request may
// use the socket.
func (d *Dialer) dial(_ context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(d.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn, forget: context.AfterFunc(d.ctx, func() { _ = conn.Close() })}, nil
}

// socket counts the bytes written to it.
type socket struct {
	net.Conn
	forget func() bool

	mu      sync.Mutex // held during a write
	written int64
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.Conn.Write(p)
	s.written += int64(n)
	return n, err
}

func (s *socket) Close() error {
	s.forget()
	return s.Conn.Close()
}

func (s *socket) count() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// witness knows whether any byte of one request left this machine, which the
// errors of net/http do not say.
type witness struct {
	trace  httptrace.ClientTrace
	socket *socket // nil until the request has one
	before int64
	reused bool
}

type witnessKey struct{}

// watch returns the request to send, which net/http cannot send twice. It cannot
// rewind a body without GetBody, and proxy stops a request that has none.
func (w *witness) watch(ctx context.Context, request *http.Request) *http.Request {
	w.trace.GotConn = w.gotConn
	if request.Body == nil {
		ctx = context.WithValue(ctx, witnessKey{}, w)
	}
	return request.WithContext(httptrace.WithClientTrace(ctx, &w.trace))
}

// proxy is asked before each try, which makes it the place to stop a second.
// When a used socket breaks, net/http resends a GET, and anything that has an
// Idempotency-Key, although the server may have acted on it.
func proxy(request *http.Request) (*url.URL, error) {
	if w, ok := request.Context().Value(witnessKey{}).(*witness); ok && w.socket != nil {
		return nil, errors.New("the server closed the socket")
	}
	return http.ProxyFromEnvironment(request)
}

func (w *witness) gotConn(info httptrace.GotConnInfo) {
	conn := info.Conn
	for secured, ok := conn.(*tls.Conn); ok; secured, ok = conn.(*tls.Conn) {
		conn = secured.NetConn()
	}
	w.socket, w.reused = conn.(*socket), info.Reused
	// The server may have hung up, with net/http yet to notice. Writing now
	// would turn a call that can safely take another socket into a lost one.
	if w.reused && hungUp(w.socket.Conn) {
		_ = w.socket.Close()
	}
	w.before = w.socket.count()
}

// wroteNothing is for a request that has failed. It closes the socket first, so
// that the answer stays true.
func (w *witness) wroteNothing() bool {
	if w.socket == nil {
		return true
	}
	_ = w.socket.Close()
	return w.socket.count() == w.before
}
