package mcp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync"
	"time"
)

// dialer makes sockets that all close with it, which ends the calls in flight
// without costing each a context of its own.
type dialer struct {
	ctx   context.Context
	close context.CancelFunc
}

func newDialer() *dialer {
	d := new(dialer)
	d.ctx, d.close = context.WithCancel(context.Background())
	return d
}

const dialTimeout = 10 * time.Second

// dial ignores the request's context, as net/http does: another request may
// use the socket.
func (d *dialer) dial(_ context.Context, network, address string) (net.Conn, error) {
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

func (w *witness) watch(ctx context.Context) context.Context {
	w.trace.GotConn = w.gotConn
	return httptrace.WithClientTrace(ctx, &w.trace)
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
