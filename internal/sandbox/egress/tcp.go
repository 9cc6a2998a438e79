package egress

import (
	"context"
	"io"
	"net"
	"strconv"
	"sync"
)

// tunnel serves a connection under a TCP rule.
func (g *Gate) tunnel(conn net.Conn, r *rule, to target) {
	f, err := g.begin(r)
	if err == nil {
		defer f.end()
		err = f.start(0)
	}
	var outside net.Conn
	if err == nil {
		outside, _, err = f.connect(context.Background(), to)
	}
	if err != nil {
		// A reset says nothing of why, so a server that is down is told of too.
		g.refuse(to, err)
		cut(conn)
		return
	}
	defer outside.Close()
	defer context.AfterFunc(f.ctx, func() { cut(conn) })()
	join(conn, outside)
}

// letIn serves a connection from the host. It needs no pass: a person looks at a server
// that an earlier action left running.
func (g *Gate) letIn(conn net.Conn, to target) {
	g.mu.Lock()
	passes := g.passes
	g.mu.Unlock()
	if g.write(passes, to, map[string]string{"outcome": "allowed", "address": conn.RemoteAddr().String()}) == nil {
		ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
		defer cancel()
		// A server that listens on localhost may have taken either.
		for _, host := range []string{"127.0.0.1", "::1"} {
			if inside, err := g.inside.Dial(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(to.port))); err == nil {
				defer inside.Close()
				join(conn, inside)
				return
			}
		}
	}
	cut(conn)
}

// join copies both ways, until both have ended or either fails.
func join(a, b net.Conn) {
	relay := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			cut(a)
			cut(b)
		}
	}
	var group sync.WaitGroup
	group.Go(func() { relay(a, b) })
	relay(b, a)
	group.Wait()
}
