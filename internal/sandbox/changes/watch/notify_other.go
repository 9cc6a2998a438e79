//go:build !linux

package watch

import (
	"errors"
	"io/fs"
	"os"
)

type notifier struct{}

func newNotifier() (*notifier, error)               { return nil, errors.ErrUnsupported }
func (*notifier) close()                            {}
func (*notifier) add(string, int) (int, error)      { return 0, errors.ErrUnsupported }
func (*notifier) remove(int)                        {}
func (*notifier) read(func(event)) bool             { return true }
func readFolder(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }
func awaitFileClock(int64)                          {}
