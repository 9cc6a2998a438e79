//go:build !unix

package once

import (
	"errors"
	"os"
	"time"
)

// hungUp reports whether an idle socket has anything to read, which can only be
// the server's goodbye. Looking takes a moment here, so a busy socket is trusted.
func (s *socket) hungUp() bool {
	if time.Since(s.idleSince) < 10*time.Millisecond {
		return false
	}
	_ = s.raw.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := s.raw.Read(make([]byte, 1))
	return !errors.Is(err, os.ErrDeadlineExceeded) || s.raw.SetReadDeadline(time.Time{}) != nil
}
