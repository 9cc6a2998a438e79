package attached

import (
	"os"

	"golang.org/x/sys/unix"
)

// resize does its best: a program works at any size. It keeps clear of File.Fd, after
// which a read could no longer be ended.
func resize(terminal *os.File, size Size) {
	if raw, err := terminal.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Rows), Col: uint16(size.Columns)})
		})
	}
}
