package event

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"actionplane/internal/chain"
	"actionplane/internal/store"
)

const (
	// keepAlive is the longest that a stream is silent.
	keepAlive = 15 * time.Second
	// stallLimit ends a stream that takes nothing. Its reader can resume.
	stallLimit = 2 * time.Minute
)

// End is the last message of a stream.
type End struct {
	// Reason is EndedTask, EndedCredential or EndedPlane.
	Reason  string `json:"reason"`
	Message string `json:"message,omitzero"`
}

// Why a stream ends. Only after EndedPlane is it worth resuming.
const (
	EndedTask       = "task_ended"
	EndedCredential = "credential"
	EndedPlane      = "unavailable"
)

// ServeSSE writes the stream as server-sent events, until it or ctx ends. Events are plain
// messages; the others are named snapshot and end. Its error is one of writing.
func (r *Reader) ServeSSE(ctx context.Context, w http.ResponseWriter) error {
	item, err := r.poll(ctx)
	if errors.Is(err, io.EOF) {
		w.WriteHeader(http.StatusNoContent) // which stops a browser from reconnecting
		return nil
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	out := &sse{w: w, control: http.NewResponseController(w)}
	defer func() { _ = out.control.SetWriteDeadline(time.Time{}) }()
	out.write([]byte("retry: 1000\n\n"))
	for ; err == nil && out.err == nil; item, err = r.poll(ctx) {
		if !item.empty() {
			out.item(item)
			continue
		}
		if time.Since(out.wrote) >= keepAlive {
			out.write([]byte(": keep-alive\n\n"))
		}
		if out.flush(); r.wait(ctx) != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	out.write([]byte("event: end\ndata: "), encode(r.streams.endOf(err)), []byte("\n\n"))
	out.flush()
	return out.err
}

func (s *Streams) endOf(err error) End {
	switch {
	case errors.Is(err, io.EOF):
		return End{Reason: EndedTask}
	case errors.Is(err, chain.ErrForbidden):
		return End{EndedCredential, err.Error()}
	case err != nil && !errors.Is(err, store.ErrClosed) && s.hub.life.Err() == nil:
		s.chain.Log.Error("a stream of events has failed", "error", err)
		return End{EndedPlane, "the events cannot be read; the plane's log says why"}
	default:
		return End{EndedPlane, "the plane is shutting down"}
	}
}

// sse writes until its first error.
type sse struct {
	w       io.Writer
	control *http.ResponseController
	wrote   time.Time
	// extended is when the deadline was last moved.
	extended  time.Time
	unflushed bool
	head      []byte
	err       error
}

var messageEnd = []byte("\n\n")

func (s *sse) item(item Item) {
	if s.head = s.head[:0]; item.Cursor != 0 {
		s.head = append(strconv.AppendInt(append(s.head, "id: "...), item.Cursor, 10), '\n')
	}
	var body []byte
	if item.Snapshot != nil {
		s.head = append(s.head, "event: snapshot\n"...)
	}
	switch s.head = append(s.head, "data: "...); {
	case item.Snapshot != nil:
		body = encode(item.Snapshot)
	case item.merged != nil:
		body = encode(item.merged)
	case item.seq != 0:
		s.head, body = append(strconv.AppendInt(append(s.head, `{"seq":`...), item.seq, 10), ','), item.json()[1:]
	default:
		body = item.json()
	}
	s.write(s.head, body, messageEnd)
}

func (s *sse) write(parts ...[]byte) {
	if s.wrote, s.unflushed = time.Now(), true; s.wrote.Sub(s.extended) > time.Second {
		// It outlasts a silence. A host's own server may not have deadlines.
		s.extended, _ = s.wrote, s.control.SetWriteDeadline(s.wrote.Add(stallLimit))
	}
	for i := 0; i < len(parts) && s.err == nil; i++ {
		_, s.err = s.w.Write(parts[i])
	}
}

func (s *sse) flush() {
	if s.unflushed && s.err == nil {
		s.unflushed, s.err = false, s.control.Flush()
	}
}
