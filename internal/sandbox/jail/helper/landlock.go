//go:build linux && (amd64 || arm64)

package helper

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The versions of Landlock that brought what is used here.
const (
	abiRefer = 2
	// ABIScopes is the least that the Landlock tier needs: before it, a command could
	// signal any process of its user, the helper among them.
	ABIScopes  = 6
	abiSockets = 9
)

// Landlock's rights.
const (
	allRights  = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV<<1 - 1
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | deviceRights

	readRights   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	writeRights  = allRights &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV)
	deviceRights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
)

// rulesetAttr is the kernel's, as of ABIScopes.
type rulesetAttr struct{ handled, _, scoped uint64 }

// ABI is the kernel's version of Landlock, or 0 if it has none.
func ABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// restrict puts this thread in a Landlock domain. With namespaces that is a second line,
// if the kernel has it: commands cannot run the owner's program by way of /proc/self/exe,
// nor connect to a socket of the host's in a folder that they share with it.
func restrict(plan *Plan) error {
	abi := ABI()
	ruleset := rulesetAttr{handled: unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_REFER}
	rules := map[string]uint64{"/": ruleset.handled}
	switch {
	case plan.Landlock:
		ruleset = rulesetAttr{handled: allRights, scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
		clear(rules)
		for _, node := range plan.Nodes {
			switch node.Kind {
			case Writable, Own:
				rules[node.Host] |= writeRights
			case Device:
				rules[node.Host] |= deviceRights
			default:
				rules[node.Host] |= readRights
			}
		}
	case abi < abiRefer:
		return nil
	case abi >= abiSockets:
		ruleset.handled |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&ruleset)), unsafe.Sizeof(ruleset), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(fd))
	for path, rights := range rules {
		if err := allow(fd, path, rights); err != nil {
			return failed("allowing "+path, err)
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allow(ruleset uintptr, path string, rights uint64) error {
	// Not by Open: the filter, which is already in place, may refuse openat2.
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !isDir(modeOf(fd)) {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
