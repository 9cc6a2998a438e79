package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/config"
	"actionplane/internal/sandbox/jail"
	"actionplane/internal/secret"
)

const (
	apiKey     = "k3y-of-the-t3st-0123456789"
	signingKey = "a-signing-key-of-32-bytes-or-more-for-tests"
	// public stands for a server on the internet. Only the rig's dialer ever sees it.
	public = "198.20.0.1"
)

// rig is a gate between two made-up networks, which are both this machine's loopback.
type rig struct {
	*testing.T
	*Gate
	client *http.Client
	// plain and secure are the servers outside, at ports 80 and 443.
	plain, secure *httptest.Server
	hits          atomic.Int32
	logDown       atomic.Bool

	lock sync.Mutex
	// places has the real address of each one inside, and ports that of each port outside.
	places map[string]string
	ports  map[uint16]string
	names  map[string][]string
	events []audit.Event
	// steps has each record, lookup and dial, in order.
	steps []string
}

// newRig takes the YAML of a contract, in which CA stands for the file that vouches for
// the secure server as example.com and *.example.com.
func newRig(t *testing.T, contract string, handler http.HandlerFunc) *rig {
	t.Helper()
	r := &rig{T: t, places: map[string]string{}, names: map[string][]string{}}
	counted := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.hits.Add(1); handler == nil {
			fmt.Fprint(w, request.Method, " ", request.Host, request.RequestURI)
			return
		}
		handler(w, request)
	})
	r.plain, r.secure = httptest.NewServer(counted), httptest.NewUnstartedServer(counted)
	r.secure.Config.ErrorLog = silent
	r.secure.StartTLS()
	t.Cleanup(r.plain.Close)
	t.Cleanup(r.secure.Close)
	r.ports = map[uint16]string{80: r.plain.Listener.Addr().String(), 443: r.secure.Listener.Addr().String()}
	ca := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.secure.Certificate().Raw}), 0o600))

	rules, err := compile(strings.ReplaceAll(contract, "ca: CA", "ca: "+ca), r.record)
	must(t, err)
	rules.lookup, rules.dial = r.lookUpOutside, r.dialOutside
	r.Gate, err = rules.Open(r, "acme", "box")
	must(t, err)
	t.Cleanup(r.Close)

	files, _ := rules.Trust("/")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files[bundlePath])
	r.client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: r.dialInside, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return r
}

func compile(contract string, record func(audit.Event) error) (*Rules, error) {
	var environment config.Environment
	if err := config.Decode("test.yaml", []byte(contract), &environment); err != nil {
		return nil, err
	}
	vault := secret.NewVault()
	vault.Add("key", apiKey)
	return New(Options{
		Egress: environment.Egress, Ingress: environment.Ingress, Vault: vault, Record: record,
		Secret: func(name string) (string, error) { return map[string]string{"signing": signingKey}[name], nil },
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) record(event audit.Event) error {
	if r.logDown.Load() {
		return errors.New("the disk is full")
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.events, r.steps = append(r.events, event), append(r.steps, "record "+event.Detail["outcome"]+" "+event.Detail["protocol"])
	return nil
}

// recorded returns the details of the events with an outcome.
func (r *rig) recorded(outcome string) (details []map[string]string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	for _, event := range r.events {
		if event.Detail["outcome"] == outcome {
			details = append(details, event.Detail)
		}
	}
	return details
}

func (r *rig) wantSteps(want ...string) {
	r.Helper()
	r.lock.Lock()
	defer r.lock.Unlock()
	if !slices.Equal(r.steps, want) {
		r.Errorf("steps are %q, want %q", r.steps, want)
	}
	r.steps = nil
}

func (r *rig) lookUpOutside(_ context.Context, _, host string) (addresses []netip.Addr, _ error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.steps = append(r.steps, "look up "+host)
	if r.names[host] == nil {
		return []netip.Addr{netip.MustParseAddr(public)}, nil
	}
	for _, text := range r.names[host] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses, nil
}

// dialOutside reaches the test's own servers and nothing else. Addresses that end in .99 are down.
func (r *rig) dialOutside(ctx context.Context, network, address string) (net.Conn, error) {
	r.lock.Lock()
	r.steps = append(r.steps, "dial "+address)
	server := r.ports[netip.MustParseAddrPort(address).Port()]
	r.lock.Unlock()
	if server == "" || strings.Contains(address, ".99:") {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, server)
}

func (r *rig) place(address string, actual net.Addr) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.places[address] = actual.String()
}

func (r *rig) Listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		r.place(address, listener.Addr())
	}
	return listener, err
}

func (r *rig) ListenPacket(address string) (net.PacketConn, error) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err == nil {
		r.place(address, conn.LocalAddr())
	}
	return conn, err
}

func (r *rig) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	r.lock.Lock()
	actual := r.places[address]
	r.lock.Unlock()
	if actual == "" {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, network, actual)
}

// dialInside connects as a program inside does, by way of the gate's name server.
func (r *rig) dialInside(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	if net.ParseIP(host) == nil {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return r.Dial(ctx, "udp", jail.Resolver) }}
		found, err := resolver.LookupHost(ctx, host+".")
		if err != nil {
			return nil, err
		}
		host = found[0]
	}
	return r.Dial(ctx, network, net.JoinHostPort(host, port))
}

func (r *rig) connect(address string) net.Conn {
	r.Helper()
	conn, err := r.dialInside(r.Context(), "tcp", address)
	must(r, err)
	r.Cleanup(func() { conn.Close() })
	must(r, conn.SetDeadline(time.Now().Add(10*time.Second)))
	return conn
}

func (r *rig) admit(id string) *Pass {
	return r.Admit(&action.Action{ID: id, TaskID: "task_1", Actor: action.Actor{Name: "coder", User: "ada", Tenant: "acme"}}, time.Time{})
}

// fetch returns "STATUS BODY", or the error. Headers are names and values in turn.
func (r *rig) fetch(method, url, body string, headers ...string) string {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	must(r, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header[pair[0]] = []string{pair[1]}
	}
	return answered(r.client.Do(request))
}

func (r *rig) get(url string, headers ...string) string { return r.fetch("GET", url, "", headers...) }

// say sends the lines of a request as they are.
func say(conn net.Conn, lines ...string) string {
	fmt.Fprint(conn, strings.Join(lines, "\r\n"), "\r\n\r\n")
	return answered(http.ReadResponse(bufio.NewReader(conn), nil))
}

func answered(response *http.Response, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// want checks that got starts with the first part, and has the others.
func (r *rig) want(got, start string, parts ...string) {
	r.Helper()
	if !strings.HasPrefix(got, start) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got, part) }) {
		r.Errorf("got %q, want %q with %q", action.Shorten(got, 400), start, parts)
	}
}

func (r *rig) wantHits(want int32) {
	r.Helper()
	if got := r.hits.Load(); got != want {
		r.Errorf("the server got %d requests, want %d", got, want)
	}
}
