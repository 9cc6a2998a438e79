package file

import (
	"io/fs"
	"os"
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

// keepOwner gives a draft the owner and group of the file that it replaces, if the plane may.
func keepOwner(draft *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && draft.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = draft.Chown(-1, int(stat.Gid))
	}
}
