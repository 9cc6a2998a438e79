package shell

import (
	"errors"
	"os"
	"sync"
	"time"
)

const (
	// keep is how many bytes are kept of each end of a stream.
	keep = 32 << 10
	// linger is how long a stream is still read if something holds it open after the
	// program's end, as the tee does in exec > >(tee log).
	linger = 100 * time.Millisecond
	// pace bounds the plane's work for a background process that never stops writing.
	pace = 5 * time.Millisecond
)

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// stream is the reading end of a program's stdout or stderr.
type stream struct {
	pipe     *os.File
	progress *progress
	kept     excerpt
	// split is the start of a character, which progress has not heard yet.
	split []byte
	done  chan struct{}
}

// collect reads until the last writer has gone. What comes after finish is dropped,
// since closing the pipe would kill a background process when it next logs.
func (s *stream) collect() {
	defer s.pipe.Close()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	var n int
	var err error
	for err == nil {
		n, err = s.pipe.Read(buffer[:])
		s.take(buffer[:n])
	}
	held := errors.Is(err, os.ErrDeadlineExceeded)
	if held {
		_ = s.pipe.SetReadDeadline(time.Time{})
		drain(s.pipe, buffer[:], s.take)
	}
	close(s.done)
	for ; held; time.Sleep(pace) {
		_, err = s.pipe.Read(buffer[:])
		held = err == nil
	}
}

func (s *stream) take(data []byte) {
	s.kept.add(data)
	if s.progress == nil {
		return
	}
	if len(s.split) > 0 {
		data = append(s.split, data...)
	}
	whole := wholeEnd(data)
	s.progress.add(data[:whole])
	s.split = append(s.split[:0], data[whole:]...)
}

// finish is called once the program has ended. All that it wrote is in the text, or is counted as cut.
func (s *stream) finish(deadline time.Time) (text string, cut int64) {
	_ = s.pipe.SetReadDeadline(deadline) // fails if the stream has ended already
	<-s.done
	return s.kept.text()
}
