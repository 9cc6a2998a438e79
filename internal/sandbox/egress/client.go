package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"

	"actionplane/internal/config"
)

const (
	maxHeader     = 64 << 10
	headerTimeout = 30 * time.Second
	idleTimeout   = 90 * time.Second
)

// silent is for net/http, which would print what a sandbox sent.
var silent = log.New(io.Discard, "", 0)

type clientKey struct{}

// serveWeb serves HTTP/1.1 at a door, with or without TLS.
func (g *Gate) serveWeb(d *doorway, door netip.AddrPort) {
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { r.Context().Value(clientKey{}).(*client).serve(w, r) }),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, clientKey{}, conn)
		},
		MaxHeaderBytes: maxHeader, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		DisableGeneralOptionsHandler: true, ErrorLog: silent,
	}
	_ = server.Serve(webDoorway{d, door})
}

type webDoorway struct {
	*doorway
	door netip.AddrPort
}

func (d webDoorway) Accept() (net.Conn, error) {
	conn, err := d.doorway.Accept()
	if err != nil {
		return nil, err
	}
	return &client{Conn: conn, webDoorway: d, stream: conn}, nil
}

// client is a connection from inside. Its first byte shows whether it speaks TLS.
type client struct {
	net.Conn
	webDoorway
	// The first Read sets these. stream is Conn, or TLS over it. name is what the
	// handshake asked for.
	stream         net.Conn
	protocol, name string
	// link has the connection outside that the last request used.
	link *link
}

// peeked is a connection whose first bytes have been read into a buffer.
type peeked struct {
	net.Conn
	reader *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.reader.Read(b) }
func (p peeked) CloseWrite() error          { return closeWrite(p.Conn) }

func (c *client) Read(p []byte) (int, error) {
	if c.protocol == "" {
		reader := bufio.NewReaderSize(c.Conn, 16)
		first, err := reader.Peek(1)
		if err != nil {
			return 0, err
		}
		c.protocol, c.stream = config.ProtocolHTTP, peeked{c.Conn, reader}
		if first[0] == 0x16 { // a handshake record
			c.protocol = config.ProtocolHTTPS
			c.stream = tls.Server(c.stream, &tls.Config{GetCertificate: c.certificate, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true})
		}
	}
	return c.stream.Read(p)
}

func (c *client) Write(p []byte) (int, error) { return c.stream.Write(p) }
func (c *client) CloseWrite() error           { return closeWrite(c.stream) }

func (c *client) Close() error {
	err := c.stream.Close()
	c.link.close()
	c.release(c.Conn)
	return err
}

func (c *client) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if c.name = canonical(hello.ServerName); c.name == "" {
		c.name = c.door.Addr().String()
	}
	if err := c.leadsTo(c.name); err != nil {
		c.gate.refuse(target{protocol: c.protocol, host: c.name, port: int(c.door.Port())}, err)
		return nil, err
	}
	a, err := c.gate.rules.authority()
	if err != nil {
		return nil, err
	}
	return a.issue(c.name)
}

// leadsTo checks that a host is allowed, and that this connection was made to it.
func (c *client) leadsTo(host string) error {
	switch address, allowed := c.gate.rules.inside(host); {
	case !allowed:
		return errUnlisted
	case address != c.door.Addr() || c.name != "" && c.name != host:
		return refusal("the address that was dialled, the TLS server name and the Host header must name one host")
	}
	return nil
}
