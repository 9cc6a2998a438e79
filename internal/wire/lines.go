package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// TooLongError reports a message that was skipped for its size.
type TooLongError struct {
	Limit int64
	// Outline is what Outline says of a skipped line, so that whoever waits
	// for it can be told. It is empty for other framings.
	Outline Message
}

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the message is larger than the limit of %d bytes", e.Limit)
}

// LineReader reads messages framed as on stdio, one to a line.
type LineReader struct {
	source *bufio.Reader
	limit  int64
}

// NewLineReader returns a reader that keeps no line longer than limit bytes.
func NewLineReader(r io.Reader, limit int64) *LineReader {
	return &LineReader{bufio.NewReaderSize(r, 32<<10), limit}
}

// Next returns the next line that is not blank, without its ending, for the
// caller to keep. After a *TooLongError it can be called again.
func (r *LineReader) Next() ([]byte, error) {
	for {
		line, err := readLine(r.source, nil, r.limit)
		if err != nil || len(bytes.TrimSpace(line)) > 0 {
			return line, err
		}
	}
}

// readLine reads a line into the space of buffer, and drops its LF or CRLF.
// The last line of the input needs no ending.
func readLine(source *bufio.Reader, buffer []byte, limit int64) ([]byte, error) {
	line := buffer[:0]
	var skipped *outliner
	for {
		chunk, err := source.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if skipped != nil {
			skipped.write(chunk)
		} else if line = append(line, chunk...); int64(len(trimEnding(line))) > limit {
			skipped = new(outliner)
			skipped.write(line)
			line = nil
		}
		switch {
		case more:
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		case skipped != nil:
			return nil, &TooLongError{limit, skipped.message()}
		case len(line) == 0:
			return nil, io.EOF
		default:
			return trimEnding(line), nil
		}
	}
}

func trimEnding(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
}
