//go:build !linux

package shell

import (
	"errors"
	"os"
)

func pipe(bool) (ours, theirs *os.File, err error) { return nil, nil, errors.ErrUnsupported }

func drain(*os.File, []byte, func([]byte)) {}
