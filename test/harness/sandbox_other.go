//go:build !linux

package harness

import (
	"errors"
	"os/exec"
)

// Adopt has a command run as the installation's user.
func (p *Plane) Adopt(*exec.Cmd) {}

func namespaces() error { return errors.ErrUnsupported }
