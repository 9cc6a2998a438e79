package browser

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"actionplane/internal/action"
	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
	"actionplane/internal/sandbox"
	"actionplane/internal/sandbox/jail"
)

const maxReply = 16 << 20

// reply is the answer to a submitted request.
type reply struct {
	status int
	header http.Header
	body   []byte
	// cut says why the body is not whole.
	cut error
	// frame is where it is to be shown, as the page at url.
	frame, url string
}

// params are those of the Fetch.fulfillRequest that gives the reply to a paused request.
func (r *reply) params(pausedID string) cdp.Params {
	headers := []cdp.Params{}
	for name, values := range r.header {
		for _, value := range values {
			headers = append(headers, cdp.Params{"name": name, "value": value})
		}
	}
	return cdp.Params{"requestId": pausedID, "responseCode": r.status, "responsePhrase": "-", "responseHeaders": headers, "body": r.body}
}

// send sends a request once, from inside the sandbox and so through its egress.
//
// Chromium is not asked to: it sends a request again if a connection that it had used
// before breaks, and it cannot once the page has stopped waiting.
func send(ctx context.Context, lease *sandbox.Lease, r request) (*reply, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	out, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return nil, builtin.Refuse("nothing was sent: %w", err)
	}
	out.Header = r.header.Clone()
	if out.Header.Get("Origin") == out.URL.Scheme+"://"+out.URL.Host {
		out.Header.Set("Sec-Fetch-Site", "same-origin") // Chromium adds it after the guard
	}
	// A transport tries again only on a connection that it has used before.
	transport := &http.Transport{
		DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, lease, address) },
		TLSClientConfig:        pinned(out.URL.Hostname(), lease.Pins),
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 256 << 10,
	}
	in, err := transport.RoundTrip(out)
	if !connected.Load() {
		return nil, builtin.Refuse("nothing was sent: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", builtin.ErrLost, err)
	}
	defer in.Body.Close()
	answer := &reply{status: in.StatusCode, header: in.Header}
	if answer.body, answer.cut = io.ReadAll(io.LimitReader(in.Body, maxReply)); len(answer.body) == maxReply {
		answer.cut = fmt.Errorf("it was cut at %d MiB", maxReply>>20)
	}
	switch words := action.Shorten(string(answer.body), 1000); {
	case answer.status >= http.StatusBadRequest && strings.HasPrefix(words, "actionplane ") && lease.Traffic().Sent == 0:
		// The egress answered by itself. A server could use its words, but not without being sent a byte.
		return nil, builtin.Refuse("nothing was sent: %s", words)
	case answer.status == http.StatusBadGateway || answer.status == http.StatusGatewayTimeout:
		return nil, fmt.Errorf("%w: a gateway said HTTP %d", builtin.ErrLost, answer.status)
	}
	return answer, nil
}

// dial connects as a program in the sandbox would.
func dial(ctx context.Context, lease *sandbox.Lease, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		host = "127.0.0.1"
	} else if net.ParseIP(host) == nil {
		var err error
		if host, err = resolve(lease, host); err != nil {
			return nil, err
		}
	}
	return lease.Dial(ctx, "tcp", net.JoinHostPort(host, port))
}

// resolve asks the sandbox's name server. A net.Resolver would read this machine's hosts file.
func resolve(lease *sandbox.Lease, host string) (string, error) {
	name, err := dnsmessage.NewName(strings.TrimSuffix(host, ".") + ".")
	if err != nil {
		return "", err
	}
	message := dnsmessage.Message{Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}}}
	query, err := message.Pack()
	if err != nil {
		return "", err
	}
	conn, err := lease.ListenPacket("127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, err = conn.WriteTo(query, net.UDPAddrFromAddrPort(netip.MustParseAddrPort(jail.Resolver)))
	if err = errors.Join(err, conn.SetReadDeadline(time.Now().Add(5*time.Second))); err != nil {
		return "", err
	}
	answer := make([]byte, 512)
	if n, _, err := conn.ReadFrom(answer); err == nil && message.Unpack(answer[:n]) == nil && len(message.Answers) > 0 {
		if record, ok := message.Answers[0].Body.(*dnsmessage.AResource); ok {
			return netip.AddrFrom4(record.A).String(), nil
		}
	}
	return "", fmt.Errorf("%s is not under egress in this sandbox's contract", quote(host))
}

// pinned trusts only the keys with which the sandbox's egress ends TLS.
func pinned(host string, pins []string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		roots := x509.NewCertPool()
		for _, certificate := range state.PeerCertificates {
			if sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo); slices.Contains(pins, base64.StdEncoding.EncodeToString(sum[:])) {
				roots.AddCert(certificate)
			}
		}
		_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{DNSName: host, Roots: roots})
		return err
	}}
}
