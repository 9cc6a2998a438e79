package tree

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// OpenRoot opens the top folder of a root.
func OpenRoot(root *os.Root) (*Dir, error) {
	top, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return (&Dir{fd: int(top.Fd())}).Enter(".")
}

// Unused runs f unless a process has an entry open, which is ErrChanged. Whoever opens it meanwhile waits.
func (d *Dir) Unused(name string, kind Kind, f func() error) error {
	if kind != File {
		return f()
	}
	file, err := d.Read(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); errors.Is(err, unix.EAGAIN) {
		return ErrChanged
	} else if err != nil {
		return failed("lease", name, err)
	}
	// A child that is being started may share the descriptor, so closing it is not enough.
	defer unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) //nolint:errcheck // it ends with the file anyway
	return f()
}
