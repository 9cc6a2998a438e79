package mcp

import (
	"errors"
	"fmt"
	"strings"

	"actionplane/internal/wire"
)

// Limits on what a process prints. Lines are kept or dropped whole: half a
// secret could not be masked.
const (
	maxLoggedLine = 16 << 10
	maxLastLines  = 20
	maxLastBytes  = 2 << 10
)

// readStderr logs each line, and keeps the last few to explain an exit.
func (t *stdioTransport) readStderr() {
	defer t.child.Stderr.Close()
	lines := wire.NewLineReader(t.child.Stderr, maxLoggedLine)
	size := 0
	for {
		line, err := lines.Next()
		if _, long := errors.AsType[*wire.TooLongError](err); long {
			line = []byte("(a very long line)")
		} else if err != nil {
			return
		}
		text := loggable(line)
		t.conn.log.Debug("stderr", "line", text)
		if len(text) > maxLastBytes/2 {
			continue
		}
		t.lastWords, size = append(t.lastWords, text), size+len(text)
		for len(t.lastWords) > maxLastLines || size > maxLastBytes {
			t.lastWords, size = t.lastWords[1:], size-len(t.lastWords[0])
		}
	}
}

func loggable(line []byte) string {
	if len(line) > maxLoggedLine {
		return fmt.Sprintf("(%d bytes)", len(line))
	}
	return strings.ToValidUTF8(string(line), "\uFFFD")
}
