//go:build linux && (amd64 || arm64)

package helper

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Open gives a handle on what is at a path. It follows no link; one at the end is
// itself what is opened. From a folder, the path is taken with that as the root.
func Open(dir int, path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	if dir != unix.AT_FDCWD {
		how.Resolve |= unix.RESOLVE_IN_ROOT
	}
	return unix.Openat2(dir, path, &how)
}

// FDPath names an open descriptor, for calls that take only paths.
func FDPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Within says whether a clean path is a folder or is beneath it.
func Within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

// Names lists a folder.
func Names(dir int, path string) ([]string, error) {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var (
		names  []string
		buffer [4096]byte
	)
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// Read reads a small file of the kernel's. It gives "" for one that cannot be read.
func Read(dir int, path string) string {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var (
		text   []byte
		buffer [4096]byte
	)
	for {
		n, _ := unix.Read(fd, buffer[:])
		if n <= 0 {
			return string(text)
		}
		text = append(text, buffer[:n]...)
	}
}

// Children lists the children of a process, given its folder of threads in /proc, and
// counts the threads.
func Children(dir int, threads string) (pids []int, count int) {
	names, _ := Names(dir, threads)
	for _, thread := range names {
		pids = appendPIDs(pids, Read(dir, threads+"/"+thread+"/children"))
	}
	return pids, len(names)
}

func appendPIDs(pids []int, text string) []int {
	for field := range strings.FieldsSeq(text) {
		if pid, _ := strconv.Atoi(field); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Write writes to a file of the kernel's.
func Write(dir int, path, text string) error {
	fd, err := unix.Openat(dir, path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(text))
	return err
}

// modeAt gives the mode of what is at a path, or 0 if there is nothing or a link is on the way.
func modeAt(dir int, path string) uint32 {
	fd, err := Open(dir, path)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	return modeOf(fd)
}

func modeOf(fd int) uint32 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return stat.Mode
}

func isDir(mode uint32) bool { return mode&unix.S_IFMT == unix.S_IFDIR }

func is(err error, errnos ...unix.Errno) bool {
	return slices.ContainsFunc(errnos, func(errno unix.Errno) bool { return errors.Is(err, errno) })
}
