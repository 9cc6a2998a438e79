//go:build unix

package once

import (
	"errors"
	"syscall"
)

// hungUp reports whether an idle socket has anything to read, which can only be
// the server's goodbye. It does not block: Go's sockets never do.
func (s *socket) hungUp() bool {
	raw, err := s.raw.(syscall.Conn).SyscallConn()
	if err != nil {
		return true
	}
	quiet := false
	_ = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return !quiet
}
