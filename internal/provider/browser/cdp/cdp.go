// Package cdp speaks the Chrome DevTools Protocol over a browser's pipes.
//
// The browser runs in a sandbox, so it is not trusted: a message has a size limit,
// and nothing is queued.
package cdp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxMessage is the size past which a message from the browser is passed over.
	maxMessage = 16 << 20
	writeWait  = 15 * time.Second
)

// ErrClosed says that the browser has ended, or has stopped making sense.
var ErrClosed = errors.New("the browser has ended")

// A page's strings may hold half a surrogate pair.
var lenient = jsontext.AllowInvalidUTF8(true)

// Params are those of a command.
type Params map[string]any

// Error is the browser's refusal of a command.
type Error struct {
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Event is something that the browser reports. Its Session is "" if it is about no one tab.
type Event struct {
	Session, Method string
	Params          jsontext.Value
}

// Decode reads JSON from the browser.
func Decode(raw jsontext.Value, into any) error { return json.Unmarshal(raw, into, lenient) }

type message struct {
	ID      int64          `json:"id"`
	Session string         `json:"sessionId"`
	Method  string         `json:"method"`
	Params  jsontext.Value `json:"params"`
	Result  jsontext.Value `json:"result"`
	Error   *Error         `json:"error"`
}

// Conn is safe for concurrent use.
type Conn struct {
	from, to *os.File
	kill     func()
	done     chan struct{}
	writing  sync.Mutex

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]chan message
}

// New takes over the pipes from and to a browser. kill ends the browser, and returns
// once it has gone.
func New(from, to *os.File, kill func()) *Conn {
	return &Conn{from: from, to: to, kill: sync.OnceFunc(kill), done: make(chan struct{}), waiting: map[int64]chan message{}}
}

// Serve reads until the connection ends. It gives handle each event in order, and
// reads nothing meanwhile: handle may Post, but not Call.
func (c *Conn) Serve(handle func(Event)) {
	defer close(c.done)
	defer c.Close()
	for in := bufio.NewReaderSize(c.from, 64<<10); ; {
		raw, err := next(in, maxMessage)
		if err != nil {
			return
		}
		var m message
		switch {
		case len(raw) == 0:
		case Decode(raw, &m) != nil:
			return
		case m.Method != "":
			handle(Event{m.Session, m.Method, m.Params})
		default:
			if answer := c.forget(m.ID); answer != nil {
				answer <- m
			}
		}
	}
}

// next reads up to a zero byte. It gives nothing for a message past the limit.
func next(in *bufio.Reader, limit int) (raw []byte, err error) {
	for size := 0; ; {
		part, err := in.ReadSlice(0)
		if size += len(part); size <= limit {
			raw = append(raw, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return nil, io.EOF
		case size > limit:
			return nil, nil
		default:
			return raw[:size-1], nil
		}
	}
}

// Done is closed once Serve has returned.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Close kills the browser before it closes the pipes. Left without them, or asked to
// exit, Chromium would send every request that is paused.
func (c *Conn) Close() {
	c.kill()
	c.from.Close()
	c.to.Close()
}

// Post sends a command whose answer does not matter.
func (c *Conn) Post(session, method string, params Params) { c.send(session, method, params, nil) }

// Call sends a command, and decodes its answer into result unless that is nil.
func (c *Conn) Call(ctx context.Context, session, method string, params Params, result any) error {
	answer := make(chan message, 1)
	defer c.forget(c.send(session, method, params, answer))
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.done:
		return ErrClosed
	case m := <-answer:
		if m.Error != nil {
			return fmt.Errorf("%s: %w", method, m.Error)
		}
		if result == nil {
			return nil
		}
		return Decode(m.Result, result)
	}
}

// send closes the connection if it fails, since a part of the command may have gone.
func (c *Conn) send(session, method string, params Params, answer chan message) (id int64) {
	c.mu.Lock()
	c.lastID++
	if id = c.lastID; answer != nil {
		c.waiting[id] = answer
	}
	c.mu.Unlock()
	raw, err := json.Marshal(struct {
		ID      int64  `json:"id"`
		Session string `json:"sessionId,omitzero"`
		Method  string `json:"method"`
		Params  Params `json:"params"`
	}{id, session, method, params}, lenient)
	c.writing.Lock()
	defer c.writing.Unlock()
	if err == nil {
		err = c.to.SetWriteDeadline(time.Now().Add(writeWait))
	}
	if err == nil {
		_, err = c.to.Write(append(raw, 0))
	}
	if err != nil {
		c.Close()
	}
	return id
}

func (c *Conn) forget(id int64) chan message {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}
