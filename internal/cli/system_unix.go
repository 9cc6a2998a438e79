//go:build unix

package cli

import "syscall"

// detached keeps a process out of reach of what is sent to its parent's group.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// sizeChanged is the signal that a terminal has been resized.
const sizeChanged = syscall.SIGWINCH
