package file

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// nameless makes a file in a folder, which link then names. Not every file system can.
func nameless(folder *os.Root, mode fs.FileMode) (draft *os.File, link func(name string) error, err error) {
	if draft, err = folder.OpenFile(".", os.O_WRONLY|unix.O_TMPFILE, mode); err != nil {
		return nil, nil, err
	}
	return draft, func(name string) error {
		dir, err := folder.Open(".")
		if err != nil {
			return err
		}
		defer dir.Close()
		return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(draft.Fd())), int(dir.Fd()), name, unix.AT_SYMLINK_FOLLOW)
	}, nil
}

// writable asks without opening the file, which would have an overlay copy it.
func writable(folder *os.Root, name string) error {
	dir, err := folder.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if err = unix.Faccessat(int(dir.Fd()), name, unix.W_OK, unix.AT_EACCESS|unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.EACCES) {
		return errors.New("its mode or its owner does not let it be written; if it is yours, chmod u+w can change that")
	}
	return err
}

// keepOwner gives a draft the owner and group of the file that it replaces, if the plane may.
func keepOwner(draft *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && draft.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = draft.Chown(-1, int(stat.Gid))
	}
}

// unprivileged runs f with no more right to files than the sandbox's processes have.
// They are the plane's user, but even as root they cannot pass over a file's mode.
func unprivileged(f func()) error {
	runtime.LockOSThread() // capabilities are a thread's
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	err := unix.Capget(&header, &held[0])
	less := held
	if less[0].Effective &^= 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH | 1<<unix.CAP_FOWNER; err == nil && less != held {
		err = unix.Capset(&header, &less[0])
	}
	if err == nil {
		f()
	}
	// A thread that stays locked ends with its goroutine.
	if err != nil || less == held || unix.Capset(&header, &held[0]) == nil {
		runtime.UnlockOSThread()
	}
	return os.NewSyscallError("giving up root's rights", err)
}
