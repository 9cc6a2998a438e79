//go:build linux && (amd64 || arm64)

package helper

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// newestCall is the last system call that this filter was written for. Later ones, and
// those of the x32 ABI, whose numbers are higher, are said not to exist.
const newestCall = 469

// forbidden are the calls that no command needs: they change the machine or the jail,
// or open parts of the kernel where many of its faults have been.
var forbidden = []uint32{
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_SETNS,
	unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_MOUNT_SETATTR,
	unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK,
	unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_VHANGUP,
	unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
}

// absent are said not to exist, so that programs fall back on others. The arguments of
// clone3, and all that io_uring does, are where a filter cannot see them.
var absent = []uint32{
	unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
}

// hostWide reach what is the host's unless there is an IPC namespace.
var hostWide = []uint32{
	unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_MSGGET, unix.SYS_MSGSND,
	unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP,
	unix.SYS_SEMCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
}

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// filter installs the seccomp filter on this thread.
func filter(plan *Plan) error {
	p := program{
		load(4), jump(unix.BPF_JEQ, architecture, 1, 0), verdict(unix.SECCOMP_RET_KILL_PROCESS),
		load(0), jump(unix.BPF_JGT, newestCall, 0, 1), refusal(unix.ENOSYS),
	}
	p.refuseAll(unix.EPERM, slices.Concat(forbidden, forbiddenHere))
	p.refuseAll(unix.ENOSYS, absent)
	p.refuse(unix.SYS_CLONE, unix.EPERM, has(0, namespaces))
	p.refuse(unix.SYS_UNSHARE, unix.EPERM, has(0, namespaces))
	// These type into a terminal.
	p.refuse(unix.SYS_IOCTL, unix.EPERM, equals(1, unix.TIOCSTI))
	p.refuse(unix.SYS_IOCTL, unix.EPERM, equals(1, unix.TIOCLINUX))
	// Setting another process's limits takes only the same user, which the helper is.
	p.refuse(unix.SYS_PRLIMIT64, unix.EPERM, differs(0, 0), differs(2, 0))
	p.refuse(unix.SYS_PRLIMIT64, unix.EPERM, differs(0, 0), differs(2, 0).upper())
	if plan.FileSize > 0 {
		// These fill a disk faster than any watch could see. The ioctls are XFS_IOC_RESVSP,
		// RESVSP64 and ZERO_RANGE, which work on every file system.
		p.refuse(unix.SYS_FALLOCATE, unix.EOPNOTSUPP)
		for _, request := range []uint32{0x40305828, 0x4030582a, 0x40305839} {
			p.refuse(unix.SYS_IOCTL, unix.EOPNOTSUPP, equals(1, request))
		}
	}
	if plan.Data > 0 {
		// Memory that no process maps is hidden from the watch. Programs fall back on /dev/shm.
		p.refuse(unix.SYS_MEMFD_CREATE, unix.ENOSYS)
		p.refuse(unix.SYS_MEMFD_SECRET, unix.ENOSYS)
		p.refuse(unix.SYS_SHMGET, unix.ENOMEM, above(1, 64<<10))
		p.refuse(unix.SYS_SHMGET, unix.ENOMEM, above(1, 0).upper())
	}
	if len(plan.Cores) > 0 {
		p.refuse(unix.SYS_SCHED_SETAFFINITY, unix.EPERM)
	}
	if plan.Landlock || slices.ContainsFunc(plan.Nodes, func(n Node) bool { return n.Kind == Writable }) {
		p.refuseSetuid()
	}
	if plan.Landlock {
		p.refuseHost()
	} else {
		p.refuseRareSockets()
	}
	p.refuse(unix.SYS_SOCKETPAIR, unix.EAFNOSUPPORT, differs(0, unix.AF_UNIX))
	p = append(p, verdict(unix.SECCOMP_RET_ALLOW))

	whole := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&whole))); errno != 0 {
		return errno
	}
	return nil
}

// refuseRareSockets leaves those that ordinary programs use. Some others, such as vsock,
// are not held by a network namespace, and asking for one can load a kernel module.
func (p *program) refuseRareSockets() {
	noneOf := func(argument uint32, values ...uint32) (tests []test) {
		for _, value := range values {
			tests = append(tests, differs(argument, value))
		}
		return tests
	}
	p.refuse(unix.SYS_SOCKET, unix.EAFNOSUPPORT, noneOf(0, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)...)
	p.refuse(unix.SYS_SOCKET, unix.EPROTONOSUPPORT, append(
		noneOf(2, unix.NETLINK_ROUTE, unix.NETLINK_SOCK_DIAG, unix.NETLINK_KOBJECT_UEVENT), equals(0, unix.AF_NETLINK))...)
	p.refuse(unix.SYS_SOCKET, unix.EPROTONOSUPPORT, append(
		noneOf(2, 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6), differs(0, unix.AF_NETLINK))...)
}

// modeCall is a system call that sets a file's mode, with the places of its arguments.
type modeCall struct {
	number uint32
	// flags is 0 for a call that has none.
	mode, flags uint32
}

// refuseSetuid keeps commands from leaving, in the host's folders, a program that runs as the owner.
func (p *program) refuseSetuid() {
	calls := []modeCall{
		{unix.SYS_FCHMOD, 1, 0}, {unix.SYS_FCHMODAT, 2, 0}, {unix.SYS_FCHMODAT2, 2, 0},
		{unix.SYS_MKNODAT, 2, 0}, {unix.SYS_OPENAT, 3, 2},
	}
	for _, call := range append(calls, modeCallsHere...) {
		tests := []test{has(call.mode, unix.S_ISUID|unix.S_ISGID)}
		if call.flags != 0 {
			tests = append(tests, has(call.flags, unix.O_CREAT|unix.O_TMPFILE&^unix.O_DIRECTORY))
		}
		p.refuse(call.number, unix.EPERM, tests...)
	}
	p.refuse(unix.SYS_OPENAT2, unix.ENOSYS)
}

// refuseHost closes what Landlock leaves open when there are no namespaces.
func (p *program) refuseHost() {
	p.refuseAll(unix.EPERM, hostWide)
	p.refuse(unix.SYS_SOCKET, unix.EACCES)
	// A datagram socket, even one of a pair, can send to any name. The bit is in SOCK_RAW too.
	p.refuse(unix.SYS_SOCKETPAIR, unix.EACCES, has(1, unix.SOCK_DGRAM))

	// A command may reschedule only itself.
	for _, call := range []uint32{unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR} {
		p.refuse(call, unix.EPERM, differs(0, 0))
	}
	for call, process := range map[uint32]uint32{unix.SYS_SETPRIORITY: unix.PRIO_PROCESS, unix.SYS_IOPRIO_SET: 1} {
		p.refuse(call, unix.EPERM, differs(0, process))
		p.refuse(call, unix.EPERM, differs(1, 0))
	}

	// Landlock keeps signals inside its domain, but this thread of the helper is in it.
	self := uint32(unix.Gettid())
	for _, call := range []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_PIDFD_OPEN} {
		p.refuse(call, unix.EPERM, equals(0, self))
	}
	p.refuse(unix.SYS_TGKILL, unix.EPERM, equals(1, self))
	p.refuse(unix.SYS_RT_TGSIGQUEUEINFO, unix.EPERM, equals(1, self))
	p.refuse(unix.SYS_PIDFD_SEND_SIGNAL, unix.ENOSYS)
	p.refuse(unix.SYS_FCNTL, unix.EPERM, equals(1, unix.F_SETOWN_EX))
	p.refuse(unix.SYS_FCNTL, unix.EPERM, equals(1, unix.F_SETOWN), equals(2, self))
}
