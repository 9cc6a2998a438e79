package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
)

// link is one connection to a server, for one connection from inside. Unlike a Transport's
// pool, it never sends a request again.
type link struct {
	*flow
	host    string
	address netip.Addr
	// conn is nil until the first request has made it.
	conn *http.ClientConn
	// kept is set if the last answer left conn fit for another request.
	kept bool
}

// linkFor returns the last request's link if nothing has changed since, or else a new one.
func (c *client) linkFor(one *rule, to target) (*link, error) {
	if l := c.link; l != nil && l.host == to.host && l.kept && l.conn.Err() == nil && l.current(one) {
		return l, nil
	}
	c.link.close()
	f, err := c.gate.begin(one)
	if err != nil {
		return nil, err
	}
	c.link = &link{flow: f, host: to.host}
	return c.link, nil
}

// close can be called again, and on nil.
func (l *link) close() {
	if l == nil {
		return
	}
	if l.conn != nil {
		_ = l.conn.Close()
	}
	l.end()
}

func (l *link) open(ctx context.Context, to target) error {
	conn, address, err := l.connect(ctx, to)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DialContext:         func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig:     &tls.Config{RootCAs: l.rule.roots},
		TLSHandshakeTimeout: dialTimeout, DisableCompression: true, MaxResponseHeaderBytes: 4 * maxHeader,
	}
	l.address = address
	l.conn, err = transport.NewClientConn(ctx, to.protocol, net.JoinHostPort(to.host, strconv.Itoa(to.port)))
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return fmt.Errorf("%w; if a private authority vouches for this server, name its file under ca", err)
	}
	return err
}
