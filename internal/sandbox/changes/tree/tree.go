// Package tree works on folders that someone else may be changing. Each step is
// one name in an open folder, and no step follows a link.
package tree

import (
	"crypto/rand"
	"errors"
	"strings"
)

// Kind is what a name stands for.
type Kind string

// The kinds.
const (
	Absent Kind = ""
	File   Kind = "file"
	Folder Kind = "folder"
	Link   Kind = "link"
	// Whiteout is how an overlay's layer says that a name is not there.
	Whiteout Kind = "whiteout"
	// Special is a socket, a FIFO or a device.
	Special Kind = "special"
)

// Info is what lstat says. Two readings of an untouched file are equal.
type Info struct {
	Kind Kind
	// Mode has the permission, setuid, setgid and sticky bits.
	Mode     uint32
	UID, GID int
	// Stored is less than Size for a file with holes.
	Size, Stored  int64
	Device, Inode uint64
	// Changed and Modified are the ctime and the mtime, in nanoseconds.
	Changed, Modified int64
}

// ErrChanged says that a name no longer stands for what it did.
var ErrChanged = errors.New("it changed meanwhile")

// MaxPath is the length of the longest path that programs can use.
const MaxPath = 4095

// Join is path.Join for a clean path, which may be empty, and a name.
func Join(folder, name string) string {
	if folder == "" || folder == "/" {
		return folder + name
	}
	return folder + "/" + name
}

// Split parts a clean, relative path at its last slash. The folder may be empty.
func Split(path string) (folder, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

// In runs f on the folder that holds a relative path, and the path's last name.
func (d *Dir) In(path string, f func(parent *Dir, name string) error) error {
	first, rest, nested := strings.Cut(path, "/")
	if !nested {
		return f(d, first)
	}
	return d.With(first, func(child *Dir) error { return child.In(rest, f) })
}

// With runs f on a folder in d.
func (d *Dir) With(name string, f func(*Dir) error) error {
	child, err := d.Enter(name)
	if err != nil {
		return err
	}
	defer child.Close()
	return f(child)
}

// Find is Stat for a relative path. What lies beyond a link or a file is absent.
func (d *Dir) Find(path string) (info Info, err error) {
	err = d.In(path, func(parent *Dir, name string) error {
		info, err = parent.Stat(name)
		return err
	})
	if errors.Is(err, ErrChanged) {
		return Info{}, nil
	}
	return info, err
}

// maxOpen bounds the folders that RemoveAll has open at once.
const maxOpen = 256

// RemoveAll removes a name and all that is under it, however deep.
func (d *Dir) RemoveAll(name string) error {
	pending := []string{name}
	var remove func(dir *Dir, name string, info Info, depth int) error
	remove = func(dir *Dir, name string, info Info, depth int) (err error) {
		if info.Kind == Folder && depth == maxOpen { // it moves up, and waits its turn
			pending = append(pending, ".removing-"+rand.Text())
			return errors.Join(dir.Chmod(name, 0o700), dir.Move(name, d, pending[len(pending)-1], false))
		} else if info.Kind == Folder {
			err = dir.With(name, func(child *Dir) error {
				return child.Each(func(name string, info Info) error { return remove(child, name, info, depth+1) })
			})
		}
		if err != nil || info.Kind == Absent {
			return err
		}
		return dir.Remove(name, info.Kind)
	}
	for ; len(pending) > 0; pending = pending[1:] {
		info, err := d.Stat(pending[0])
		if err == nil {
			err = remove(d, pending[0], info, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Each calls f for what the folder holds, in order of name.
func (d *Dir) Each(f func(name string, info Info) error) error {
	names, err := d.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		info, err := d.Stat(name)
		if err == nil && info.Kind != Absent {
			err = f(name, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Resemble gives an entry the mode of another and, as far as this user can, its owner.
func (d *Dir) Resemble(name string, model State) error {
	d.Chown(name, model.UID, model.GID)
	if model.Kind == Link {
		return nil
	}
	return d.Chmod(name, model.Mode)
}
