//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// deepest bounds the descriptors that a walk holds.
const deepest = 512

// enter opens and lists a folder, whatever mode a command gave it. It follows no link.
// The function that it returns puts the mode back, and closes the folder.
func enter(parent int, name string, need uint32) (dir int, names []string, leave func(), err error) {
	if dir, err = unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
		return -1, nil, func() {}, err
	}
	leave = func() { unix.Close(dir) }
	var stat unix.Stat_t
	if unix.Faccessat2(dir, "", need, unix.AT_EMPTY_PATH|unix.AT_EACCESS) != nil && unix.Fstat(dir, &stat) == nil {
		_ = unix.Chmod(helper.FDPath(dir), stat.Mode|0o700)
		leave = func() {
			// Unless a command has changed it meanwhile.
			var now unix.Stat_t
			if unix.Fstat(dir, &now) == nil && now.Mode == stat.Mode|0o700 {
				_ = unix.Chmod(helper.FDPath(dir), stat.Mode)
			}
			unix.Close(dir)
		}
	}
	names, err = helper.Names(dir, ".")
	return dir, names, leave, err
}

// unmeasurable is the size of a tree that is too deep to walk, and so is past any limit.
const unmeasurable = 1 << 56

// size is what a folder takes on disk, and how many files it has.
func size(path string) (total, files int64) {
	var (
		linked = map[uint64]bool{}
		walk   func(parent int, name string, depth int)
	)
	walk = func(parent int, name string, depth int) {
		dir, names, leave, _ := enter(parent, name, unix.R_OK|unix.X_OK)
		defer leave()
		for _, name := range names {
			var stat unix.Stat_t
			if total >= unmeasurable || unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || linked[stat.Ino] {
				continue
			}
			total, files = total+max(block, stat.Blocks*512), files+1
			switch folder := stat.Mode&unix.S_IFMT == unix.S_IFDIR; {
			case folder && depth == deepest:
				total = unmeasurable
			case folder:
				walk(dir, name, depth+1)
			case stat.Nlink > 1:
				linked[stat.Ino] = true
			}
		}
	}
	walk(unix.AT_FDCWD, path+"/.", 0)
	return total, files
}

// RemoveAll removes a jail's folder, whatever modes its processes left in it.
func RemoveAll(dir string) error {
	if err := remove(unix.AT_FDCWD, dir, -1, 0); err != nil {
		return &fs.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}

// empty removes all that is in a folder.
func empty(dir int) {
	names, _ := helper.Names(dir, ".")
	for _, name := range names {
		_ = remove(dir, name, -1, 0)
	}
}

// remove removes a tree of any depth: what lies too deep is moved up to the top.
func remove(parent int, name string, top, depth int) error {
	err := unix.Unlinkat(parent, name, 0)
	if errors.Is(err, unix.EISDIR) {
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	} else if !errors.Is(err, unix.ENOTEMPTY) && !errors.Is(err, unix.EEXIST) {
		return err
	}
	dir, names, leave, err := enter(parent, name, unix.R_OK|unix.W_OK|unix.X_OK)
	defer leave()
	switch depth {
	case 0:
		top = dir
	case deepest:
		return unix.Renameat(parent, name, top, strconv.FormatUint(rand.Uint64(), 36))
	}
	for err == nil && len(names) > 0 {
		for _, name := range names {
			if err := remove(dir, name, top, depth+1); err != nil {
				return err
			}
		}
		if names = nil; depth == 0 {
			names, err = helper.Names(dir, ".")
		}
	}
	if err != nil {
		return err
	}
	return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
}
