package agui

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// fields are those of an event, or of a part of one.
type fields = map[string]any

// message is one of a MESSAGES_SNAPSHOT.
type message struct {
	ID           string     `json:"id"`
	Role         string     `json:"role"`
	Name         string     `json:"name,omitzero"`
	Content      any        `json:"content,omitzero"`
	ToolCalls    []toolCall `json:"toolCalls,omitzero"`
	ToolCallID   string     `json:"toolCallId,omitzero"`
	ActivityType string     `json:"activityType,omitzero"`
}

const (
	roleUser      = "user"
	roleAssistant = "assistant"
	roleTool      = "tool"
	roleActivity  = "activity"
)

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func encode(value any) jsontext.Value {
	raw, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // every value here can be
	return raw
}

const (
	// keepAlive is the longest that a stream is silent.
	keepAlive = 15 * time.Second
	// stallLimit ends a run whose client takes nothing.
	stallLimit = 2 * time.Minute
)

// stream writes events until its first error.
type stream struct {
	w       http.ResponseWriter
	control *http.ResponseController
	wrote   time.Time
	// text is the id of the message that has started and not ended.
	text string
	err  error
}

func newStream(w http.ResponseWriter) *stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	return &stream{w: w, control: http.NewResponseController(w)}
}

func (s *stream) write(text string) {
	if s.wrote = time.Now(); s.err == nil {
		_ = s.control.SetWriteDeadline(s.wrote.Add(stallLimit)) // a host's own server may not have deadlines
		_, s.err = s.w.Write([]byte(text))
	}
}

func (s *stream) send(kind string, event fields) {
	event["type"] = kind
	s.write("data: " + string(encode(event)) + "\n\n")
}

func (s *stream) flush() error {
	if time.Since(s.wrote) >= keepAlive {
		s.write(": keep-alive\n\n")
	}
	if s.err == nil {
		s.err = s.control.Flush()
	}
	return s.err
}

func (s *stream) close() {
	_ = s.flush()
	_ = s.control.SetWriteDeadline(time.Time{})
}

// say adds to a text message, which may be one that a snapshot began.
func (s *stream) say(m message, delta string) {
	if s.text != m.ID {
		s.endText()
		start := fields{"messageId": m.ID, "role": m.Role}
		if m.Name != "" {
			start["name"] = m.Name
		}
		s.send("TEXT_MESSAGE_START", start)
		s.text = m.ID
	}
	s.send("TEXT_MESSAGE_CONTENT", fields{"messageId": m.ID, "delta": delta})
	if m.Role == roleUser {
		s.endText()
	}
}

func (s *stream) endText() {
	if s.text != "" {
		s.send("TEXT_MESSAGE_END", fields{"messageId": s.text})
		s.text = ""
	}
}

// whole sends a message that is not text. A call is sent in one go, so calls never overlap.
func (s *stream) whole(m message) {
	switch m.Role {
	case roleActivity:
		s.send("ACTIVITY_SNAPSHOT", fields{"messageId": m.ID, "activityType": m.ActivityType, "content": m.Content})
	case roleTool:
		s.endText()
		s.send("TOOL_CALL_RESULT", fields{"messageId": m.ID, "toolCallId": m.ToolCallID, "role": roleTool, "content": m.Content})
	default:
		s.endText()
		call := m.ToolCalls[0]
		s.send("TOOL_CALL_START", fields{"toolCallId": call.ID, "toolCallName": call.Function.Name, "parentMessageId": m.ID})
		s.send("TOOL_CALL_ARGS", fields{"toolCallId": call.ID, "delta": call.Function.Arguments})
		s.send("TOOL_CALL_END", fields{"toolCallId": call.ID})
	}
}
