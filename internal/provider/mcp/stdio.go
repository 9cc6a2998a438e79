package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/process"
	"actionplane/internal/rawjson"
	"actionplane/internal/wire"
)

// stdioTransport talks to a process, one message to a line.
type stdioTransport struct {
	conn  *conn
	child *process.Process
	// writes is unbuffered: a message that the writer has not taken is not sent.
	writes chan *exchange
	broken context.Context // ends when either pipe fails
	breaks context.CancelFunc
	ended  chan struct{}
	// lastWords is the end of stderr, to be read once that has ended.
	lastWords []string

	mu      sync.Mutex
	waiting map[string]*exchange // by id
}

// exchange is a message and its sender's wait.
type exchange struct {
	*outgoing
	reply chan reply
}

type reply struct {
	result jsontext.Value
	err    error
}

// settle gives the sender its reply. Only the first one counts.
func (e *exchange) settle(result jsontext.Value, err error) {
	select {
	case e.reply <- reply{result, err}:
	default:
	}
}

// errNotWritten is the reply to a message of which no byte reached the pipe.
var errNotWritten = errors.New("the process takes no input")

func startProcess(c *conn) error {
	s := c.server
	spec := process.Spec{Command: s.Command, Args: s.Args, Env: s.Env, Dir: s.Dir}
	if s.Launch != nil {
		spec.Launch = func(spec process.Spec, stdin, stdout, stderr *os.File) (process.Child, error) {
			return s.Launch(c.tenant, spec, stdin, stdout, stderr)
		}
	}
	child, err := process.Start(spec)
	if err != nil {
		return err
	}
	t := &stdioTransport{conn: c, child: child, writes: make(chan *exchange), ended: make(chan struct{}), waiting: map[string]*exchange{}}
	t.broken, t.breaks = context.WithCancel(c.ctx)
	c.transport = t
	go t.supervise()
	return nil
}

// supervise ends the connection with the process, or the process with the
// connection. All that the process wrote is read before a call counts as lost.
func (t *stdioTransport) supervise() {
	var streams sync.WaitGroup
	streams.Go(t.write)
	streams.Go(t.read)
	streams.Go(t.readStderr)
	select {
	case <-t.child.Exited():
	case <-t.broken.Done():
	}
	t.breaks()
	status := t.child.Stop()
	streams.Wait()
	if len(t.lastWords) > 0 {
		status += "; its last output:\n" + strings.Join(t.lastWords, "\n")
	}
	t.conn.server.reporter.ended(t.conn, fmt.Errorf("the process ended: %s", status))
	close(t.ended)
}

func (t *stdioTransport) close() { <-t.ended }

func (t *stdioTransport) send(ctx context.Context, message *outgoing) (jsontext.Value, error) {
	e := &exchange{message, make(chan reply, 1)}
	if e.id != nil {
		t.mu.Lock()
		t.waiting[string(e.id)] = e
		t.mu.Unlock()
		defer func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.waiting, string(e.id))
		}()
	}
	select {
	case t.writes <- e:
	case <-t.conn.ctx.Done():
		return nil, t.conn.gone()
	case <-ctx.Done():
		return nil, unsent{error: fmt.Errorf("the process is not reading its input: %w", ctx.Err())}
	}
	r := t.await(ctx, e)
	if !errors.Is(r.err, errNotWritten) {
		return r.result, r.err
	}
	select {
	case <-t.conn.ctx.Done():
		return nil, t.conn.gone()
	case <-ctx.Done():
		return nil, unsent{error: r.err}
	}
}

func (t *stdioTransport) await(ctx context.Context, e *exchange) reply {
	select {
	case r := <-e.reply:
		return r
	case <-t.ended:
		// Flattened, since the cause may be the refusal of another message.
		e.settle(nil, errors.New(context.Cause(t.conn.ctx).Error()))
	case <-ctx.Done():
		e.settle(nil, fmt.Errorf("no answer from the process: %w", ctx.Err()))
	}
	return <-e.reply
}

func (t *stdioTransport) write() {
	defer t.breaks()
	for {
		select {
		case <-t.broken.Done():
			return
		case e := <-t.writes:
			n, err := t.child.Stdin.Write(append(rawjson.OneLine(e.body), '\n'))
			if err != nil {
				if n == 0 {
					e.settle(nil, errNotWritten)
				}
				return
			}
			if e.id == nil {
				e.settle(nil, nil)
			}
		}
	}
}

func (t *stdioTransport) read() {
	defer t.breaks()
	defer t.child.Stdout.Close()
	lines := wire.NewLineReader(t.child.Stdout, max(t.conn.server.MaxResult, maxListing))
	for {
		line, err := lines.Next()
		if long, ok := errors.AsType[*wire.TooLongError](err); ok {
			t.conn.log.Warn("skipped a line on stdout", "error", err)
			if e := t.find(long.Outline); e != nil {
				e.settle(nil, unreadable(&wire.TooLongError{Limit: e.limit}))
			}
		} else if err != nil {
			return
		} else {
			t.dispatch(line)
		}
	}
}

// garbleGrace is how long a garbled answer may be followed by a sound one. It
// may only be a server's log of what it is about to send.
const garbleGrace = 500 * time.Millisecond

func (t *stdioTransport) dispatch(line []byte) {
	m, err := wire.Parse(line)
	switch {
	case err != nil:
		t.conn.log.Warn("skipped a line on stdout that is not MCP", "line", loggable(line))
		if e := t.find(wire.Outline(line)); e != nil {
			time.AfterFunc(garbleGrace, func() { e.settle(nil, unreadable(err)) })
		}
	case m.Method != "":
		t.conn.receive(m)
	case m.ID == nil:
		t.conn.log.Warn("the server could not read a message", "error", loggable(m.Error))
	default:
		if e := t.find(m); e != nil && int64(len(line)) > e.limit {
			e.settle(nil, unreadable(&wire.TooLongError{Limit: e.limit}))
		} else if e != nil {
			e.settle(resultOf(m))
		}
	}
}

// find returns the exchange that a response is for, or nil.
func (t *stdioTransport) find(response wire.Message) *exchange {
	if response.Method != "" {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.waiting[string(response.ID)]
}
