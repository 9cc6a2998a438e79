package harness

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Adopt has a command run as the installation's user.
func (p *Plane) Adopt(cmd *exec.Cmd) {
	if p.asUser {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: ordinary, Gid: ordinary}}
	}
}

// namespaces does not ask the product, whose own fault must not make its tests skip.
var namespaces = sync.OnceValue(func() error {
	cmd := exec.Command("/bin/sh", "-c", "mount -t proc proc /proc")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	return cmd.Run()
})
