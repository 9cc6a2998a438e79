package tree

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Create makes a private file under a name that is free.
func (d *Dir) Create(name string) (*os.File, error) {
	fd, err := unix.Openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, failed("create", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Mkdir makes a private folder.
func (d *Dir) Mkdir(name string) error { return failed("mkdir", name, unix.Mkdirat(d.fd, name, 0o700)) }

// Symlink makes a link.
func (d *Dir) Symlink(target, name string) error {
	return failed("symlink", name, unix.Symlinkat(target, d.fd, name))
}

// Whiteout makes a whiteout, which takes no privilege.
func (d *Dir) Whiteout(name string) error {
	return failed("mknod", name, unix.Mknodat(d.fd, name, unix.S_IFCHR, 0))
}

// HardLink gives a file the same name in another folder.
func (d *Dir) HardLink(name string, to *Dir) error {
	return failed("link", name, unix.Linkat(d.fd, name, to.fd, name, 0))
}

// Remove removes an entry of a kind. A folder must be empty.
func (d *Dir) Remove(name string, kind Kind) error {
	flags := 0
	if kind == Folder {
		flags = unix.AT_REMOVEDIR
	}
	return failed("remove", name, unix.Unlinkat(d.fd, name, flags))
}

// Move renames an entry. Unless replace is set, the new name must be free.
func (d *Dir) Move(name string, to *Dir, newName string, replace bool) error {
	if !replace {
		// Some network file systems lack the flag.
		if err := unix.Renameat2(d.fd, name, to.fd, newName, unix.RENAME_NOREPLACE); !errors.Is(err, unix.EINVAL) {
			return failed("rename", newName, err)
		}
	}
	return failed("rename", newName, unix.Renameat(d.fd, name, to.fd, newName))
}

// Swap exchanges an entry with that of the same name in another folder, in one step.
func (d *Dir) Swap(name string, with *Dir) error {
	return failed("exchange", name, unix.Renameat2(d.fd, name, with.fd, name, unix.RENAME_EXCHANGE))
}

// Chmod sets the mode of what is not a link.
func (d *Dir) Chmod(name string, mode uint32) error {
	return failed("chmod", name, d.pinned(name, func(path string, info Info) error {
		if info.Kind == Link {
			return ErrChanged
		} else if info.Mode == mode {
			return nil
		}
		return unix.Chmod(path, mode)
	}))
}

// Chown sets the owner and the group, or as much of that as this user may.
func (d *Dir) Chown(name string, uid, gid int) {
	if unix.Fchownat(d.fd, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) != nil {
		_ = unix.Fchownat(d.fd, name, -1, gid, unix.AT_SYMLINK_NOFOLLOW)
	}
}

// SetModified sets the mtime.
func (d *Dir) SetModified(name string, nanoseconds int64) error {
	time := unix.NsecToTimespec(nanoseconds)
	return failed("utimes", name, unix.UtimesNanoAt(d.fd, name, []unix.Timespec{time, time}, unix.AT_SYMLINK_NOFOLLOW))
}

// Sync puts the folder's entries on disk.
func (d *Dir) Sync() error { return failed("sync", ".", unix.Fsync(d.fd)) }

// SyncAll puts the folder's whole file system on disk.
func (d *Dir) SyncAll() error { return failed("sync", ".", unix.Syncfs(d.fd)) }
