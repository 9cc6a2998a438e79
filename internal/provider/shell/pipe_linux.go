package shell

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// pipe returns an end that takes deadlines, and one that blocks as programs expect.
func pipe(toProgram bool) (ours, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe", err)
	}
	if toProgram {
		ends[0], ends[1] = ends[1], ends[0]
	}
	// The mode lets a program that runs as another user open /dev/stdout. A pipe has no other name.
	err = errors.Join(unix.SetNonblock(ends[0], true), unix.Fchmod(ends[1], 0o666))
	return os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe"), err
}

// drain reads what is in a pipe now. It neither waits nor keeps up with a writer.
func drain(pipe *os.File, buffer []byte, take func([]byte)) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		left, _ := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
		for left > 0 {
			n, _ := unix.Read(int(fd), buffer[:min(int(left), len(buffer))])
			if n <= 0 {
				return
			}
			take(buffer[:n])
			left -= uint32(n)
		}
	})
}
