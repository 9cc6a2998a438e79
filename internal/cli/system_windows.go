package cli

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached keeps a process out of reach of what is sent to its parent's console.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// sizeChanged is never sent: Windows has no such signal.
const sizeChanged = syscall.Signal(-1)
