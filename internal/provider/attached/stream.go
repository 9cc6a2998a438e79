// Package attached has the tool behind `actionplane exec`: a program in a sandbox
// whose input and output are an operator's own.
//
// They travel as frames, and end in pipes or in the sandbox's own terminal. The
// program never holds a descriptor of the operator's terminal or files.
package attached

import (
	"io"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Frame is one message. It has one field set.
type Frame struct {
	// The operator sends these. After Input, it sends no more until Taken, so that
	// a program which does not read never keeps a signal waiting.
	Input    []byte `json:"input,omitzero"`
	InputEnd bool   `json:"input_end,omitzero"`
	Size     *Size  `json:"size,omitzero"`
	Signal   int    `json:"signal,omitzero"`

	// The plane sends these. Started comes before any input is read, and End last.
	Started bool   `json:"started,omitzero"`
	Taken   bool   `json:"taken,omitzero"`
	Stdout  []byte `json:"stdout,omitzero"`
	Stderr  []byte `json:"stderr,omitzero"`
	Note    string `json:"note,omitzero"`
	End     *End   `json:"end,omitzero"`
}

// Size is that of a terminal.
type Size struct {
	Rows    int `json:"rows"`
	Columns int `json:"columns"`
}

// End is how the action came out.
type End struct {
	ActionID string `json:"action_id,omitzero"`
	Result
	// Error is set if the program did not run to its own end.
	Error string `json:"error,omitzero"`
}

// Chunk is the most data that a frame holds.
const Chunk = 32 << 10

// Stream is a connection between the two.
type Stream struct {
	io.Closer
	// Frames is closed when the connection ends.
	Frames <-chan Frame

	mu      sync.Mutex
	encoder *jsontext.Encoder
}

// NewStream starts to read a connection. Its owner closes it, and reads Frames to the end.
func NewStream(in io.Reader, conn io.WriteCloser) *Stream {
	frames := make(chan Frame)
	go func() {
		defer close(frames)
		for decoder := jsontext.NewDecoder(in); ; {
			var frame Frame
			if json.UnmarshalDecode(decoder, &frame) != nil {
				return
			}
			frames <- frame
		}
	}()
	return &Stream{Closer: conn, Frames: frames, encoder: jsontext.NewEncoder(conn, jsontext.AllowInvalidUTF8(true))}
}

// Send is safe for concurrent use. A connection that is broken shows in Frames.
func (s *Stream) Send(frame Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.MarshalEncode(s.encoder, frame)
}
