package egress

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"actionplane/internal/sandbox/jail"
)

// maxConnections is how many connections a sandbox may have open, in each direction.
const maxConnections = 256

// Gate is the network of one sandbox.
type Gate struct {
	rules           *Rules
	inside          Inside
	tenant, sandbox string
	listeners       []io.Closer
	ingress         map[int]string
	tokens          tokens

	mu     sync.Mutex
	closed bool
	// passes are those that have not ended, the oldest first.
	passes          []*Pass
	flows           map[*flow]bool
	outward, inward connections
	// refusals are those recorded since the last action began; unrecorded counts the others.
	refusals   []string
	unrecorded int
}

type connections map[net.Conn]bool

// Open starts to listen. Nothing goes out until Admit.
func (r *Rules) Open(inside Inside, tenant, sandbox string) (*Gate, error) {
	g := &Gate{rules: r, inside: inside, tenant: tenant, sandbox: sandbox, flows: map[*flow]bool{}, outward: connections{}, inward: connections{}}
	if err := g.listen(); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Gate) listen() error {
	// With no egress the name server only explains. Without one, lookups fail just as fast.
	if conn, err := g.inside.ListenPacket(jail.Resolver); err == nil {
		g.listeners = append(g.listeners, conn)
		go g.serveNames(conn)
	} else if len(g.rules.rules) > 0 {
		return fmt.Errorf("egress: starting the sandbox's name server: %w", err)
	}
	for door, raw := range g.rules.doors {
		listener, err := g.inside.Listen(door.String())
		if err != nil {
			return fmt.Errorf("egress: listening at %s in the sandbox: %w", door, err)
		}
		g.listeners = append(g.listeners, listener)
		if raw != nil {
			to := target{protocol: raw.Protocol, host: raw.Host, port: int(door.Port())}
			go (&doorway{listener, g, g.outward, to}).serve(func(conn net.Conn) { g.tunnel(conn, raw, to) })
		} else {
			go g.serveWeb(&doorway{listener, g, g.outward, target{protocol: "tcp", host: door.Addr().String(), port: int(door.Port())}}, door)
		}
	}
	for _, in := range g.rules.ingress {
		listener, err := net.Listen("tcp", in.Listen)
		if err != nil {
			return problem(in.Pos, "ingress: %v; each sandbox needs a port of its own, which :0 in listen gives", err)
		}
		if g.listeners = append(g.listeners, listener); g.ingress == nil {
			g.ingress = map[int]string{}
		}
		g.ingress[in.Port] = listener.Addr().String()
		to := target{protocol: "ingress", host: "localhost", port: in.Port}
		go (&doorway{listener, g, g.inward, to}).serve(func(conn net.Conn) { g.letIn(conn, to) })
	}
	return nil
}

// Ingress has the host's address for each port inside.
func (g *Gate) Ingress() map[int]string { return g.ingress }

// Close ends every listener and connection.
func (g *Gate) Close() {
	for _, listener := range g.listeners {
		_ = listener.Close()
	}
	g.mu.Lock()
	passes, unrecorded := g.passes, g.unrecorded
	g.closed, g.unrecorded = true, 0
	for _, open := range []connections{g.outward, g.inward} {
		for conn := range open {
			cut(conn)
		}
	}
	g.mu.Unlock()
	for _, p := range passes {
		p.End()
	}
	g.recordExcess(passes, unrecorded)
}

// doorway is a listener that keeps to maxConnections.
type doorway struct {
	net.Listener
	gate *Gate
	open connections
	to   target
}

// Accept returns a connection that is counted until release.
func (d *doorway) Accept() (net.Conn, error) {
	g := d.gate
	for {
		conn, err := d.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
			continue
		}
		g.mu.Lock()
		room := !g.closed && len(d.open) < maxConnections
		if room {
			d.open[conn] = true
		}
		g.mu.Unlock()
		if room {
			return conn, nil
		}
		g.refuse(d.to, refusal("a sandbox may have "+strconv.Itoa(maxConnections)+" connections open at once"))
		cut(conn)
	}
}

func (d *doorway) release(conn net.Conn) {
	d.gate.mu.Lock()
	delete(d.open, conn)
	d.gate.mu.Unlock()
	_ = conn.Close()
}

func (d *doorway) serve(handle func(net.Conn)) {
	for {
		conn, err := d.Accept()
		if err != nil {
			return
		}
		go func() {
			defer d.release(conn)
			handle(conn)
		}()
	}
}
