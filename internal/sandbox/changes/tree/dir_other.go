//go:build !linux

package tree

import (
	"errors"
	"os"
)

// Dir cannot be opened here: there are sandboxes only on Linux.
type Dir struct{ unopened }

type unopened interface {
	Close()
	Stat(name string) (Info, error)
	Enter(name string) (*Dir, error)
	Read(name string) (*os.File, error)
	Names() ([]string, error)
	Readlink(name string) (string, error)
	Opaque() bool
	SetOpaque(opaque bool) error
	Create(name string) (*os.File, error)
	Mkdir(name string) error
	Symlink(target, name string) error
	Whiteout(name string) error
	HardLink(name string, to *Dir) error
	Remove(name string, kind Kind) error
	Move(name string, to *Dir, newName string, replace bool) error
	Swap(name string, with *Dir) error
	Chmod(name string, mode uint32) error
	Chown(name string, uid, gid int)
	SetModified(name string, nanoseconds int64) error
	Unused(name string, kind Kind, f func() error) error
	Sync() error
	SyncAll() error
}

// Open fails.
func Open(string) (*Dir, error) { return nil, errors.ErrUnsupported }

// OpenOurs fails.
func OpenOurs(string) (*Dir, error) { return nil, errors.ErrUnsupported }

// OpenRoot fails.
func OpenRoot(*os.Root) (*Dir, error) { return nil, errors.ErrUnsupported }

// Lstat fails.
func Lstat(string) (Info, error) { return Info{}, errors.ErrUnsupported }
