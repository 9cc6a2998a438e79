package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// notifier is an inotify instance. A nil one has no events.
type notifier struct {
	fd int
	// budget leaves half of the user's watches to their editor.
	budget int
	buffer []byte
}

var (
	errWatchLimit = errors.New("raise fs.inotify.max_user_watches to have them watched")
	errRemote     = errors.New("their file system can change without notice")
)

// watchLimit is a variable for the tests' sake.
var watchLimit = func() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	if limit, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return limit
	}
	return 8192
}

func newNotifier() (*notifier, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("inotify: %w; see fs.inotify.max_user_instances", err)
	}
	return &notifier{fd: fd, budget: watchLimit() / 2, buffer: make([]byte, 16<<10)}, nil
}

func (n *notifier) close() {
	if n != nil {
		// The kernel takes several milliseconds over it.
		go unix.Close(n.fd)
	}
}

func (n *notifier) add(path string, inUse int) (watch int, err error) {
	if inUse >= n.budget {
		return 0, errWatchLimit
	}
	var system unix.Statfs_t
	if unix.Statfs(path, &system) == nil {
		switch uint32(system.Type) {
		case unix.NFS_SUPER_MAGIC, unix.V9FS_MAGIC, unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC:
			return 0, errRemote
		}
	}
	watch, err = unix.InotifyAddWatch(n.fd, path, unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_MODIFY|unix.IN_ATTRIB|
		unix.IN_ONLYDIR|unix.IN_DONT_FOLLOW|unix.IN_EXCL_UNLINK)
	if errors.Is(err, unix.ENOSPC) {
		err = errWatchLimit
	}
	return max(watch, 0), err
}

func (n *notifier) remove(watch int) { _, _ = unix.InotifyRmWatch(n.fd, uint32(watch)) }

// read hands over the events that are queued now, and reports whether none was lost.
func (n *notifier) read(hear func(event)) (whole bool) {
	if n == nil {
		return true
	}
	queued, err := unix.IoctlGetInt(n.fd, unix.TIOCINQ)
	whole = err == nil
	for queued > 0 {
		size, err := unix.Read(n.fd, n.buffer)
		if err != nil {
			return false
		}
		queued -= size
		for rest := n.buffer[:size]; len(rest) > 0; {
			watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))
			rest = rest[end:]
			switch {
			case mask&(unix.IN_Q_OVERFLOW|unix.IN_UNMOUNT) != 0:
				whole = false
			case mask&unix.IN_IGNORED == 0:
				hear(event{
					watch: int(watch), name: name, removed: mask&(unix.IN_DELETE|unix.IN_MOVED_FROM) != 0,
					relist: mask&(unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE|unix.IN_ISDIR) != 0,
				})
			}
		}
	}
	return whole
}

// readFolder neither follows a link nor waits on a FIFO that has taken the folder's place.
func readFolder(path string) ([]fs.DirEntry, error) {
	fd, err := unix.Open(path, unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	// With no right to search it, its entries could be named but not examined.
	if err := unix.Faccessat(fd, ".", unix.X_OK, 0); err != nil {
		return nil, err
	}
	return file.ReadDir(-1)
}

// awaitFileClock waits until the clock that stamps files, which lags by up to a tick, has passed a time.
func awaitFileClock(mark int64) {
	for range 40 {
		var now unix.Timespec
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) != nil || now.Nano() > mark {
			return
		}
		time.Sleep(500 * time.Microsecond)
	}
}
