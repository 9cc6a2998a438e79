//go:build !linux

package file

import (
	"errors"
	"io/fs"
	"os"
)

func nameless(*os.Root, fs.FileMode) (*os.File, func(string) error, error) {
	return nil, nil, errors.ErrUnsupported
}

func keepOwner(*os.File, fs.FileInfo) {}

func unprivileged(func()) error { return errors.ErrUnsupported }

func writable(*os.Root, string) error { return errors.ErrUnsupported }
