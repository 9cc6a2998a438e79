//go:build linux && (amd64 || arm64)

package helper

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Name is the helper's argv[0], and its only argument.
const Name = "actionplane-jail"

// Env is all of the helper's environment. Each of its three threads keeps a processor
// of the runtime's, so that none waits for another, and it collects garbage only when
// no fork is under way (see tidy).
var Env = []string{
	"GOMAXPROCS=4", "GOGC=off",
	"GODEBUG=asyncpreemptoff=1,containermaxprocs=0,updatemaxprocs=0",
}

// The descriptors of the links.
const (
	fdControl = 3 + iota
	fdWork
	fdEvents
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name {
		run()
		unix.Exit(0)
	}
}

// run is the main thread. It keeps its privileges and its priority, and is in no cgroup 1,
// so it can stop commands whatever they use up. They start from another thread: see work.
func run() {
	runtime.LockOSThread()
	control := NewConn(fdControl)
	err := protect()
	request, gone := control.Receive()
	if gone != nil {
		return
	}
	plan := &request.Plan
	family := newFamily(NewConn(fdEvents), !plan.Landlock)
	if err == nil {
		// Not before the plan has come: it would keep the owner from mapping the ids.
		err = failed("forbidding tracing", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
	}
	if err == nil && !plan.Landlock && os.Getpid() != 1 {
		err = errors.New("the helper is not in a pid namespace of its own")
	}
	if err != nil {
		control.answer(err)
		return
	}

	built, confined := make(chan struct{}), make(chan error)
	go work(NewConn(fdWork), family, request, built, confined)
	var overlays []int
	if !plan.Landlock {
		overlays, err = build(plan)
	}
	if err == nil {
		close(built)
		err = <-confined
	}
	root := -1
	if err == nil {
		root, err = unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		err = errors.Join(family.open(), limit(plan))
	}
	if control.answer(err, root); err != nil {
		return
	}
	go family.reap()

	for {
		request, err := control.Receive()
		if err != nil {
			family.end()
			return
		}
		switch request.Op {
		case OpSignal:
			family.signal(request.ID, unix.Signal(request.Number))
		case OpKill:
			family.kill(request.ID)
		case OpRefresh:
			err = refresh(overlays)
		}
		control.answer(err)
		family.tidy(request)
	}
}

// protect puts the helper beyond the reach of signals, and drops what it inherited.
func protect() error {
	unix.Umask(0o022)
	// Pid 1 gets no signal from inside unless it has a handler, and Go installs one for
	// each. This also undoes what the owner ignores, which commands would inherit.
	var standard [4]uint64
	for signal := uintptr(1); signal <= 64; signal++ {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&standard)), 0, 8, 0, 0)
	}
	// When the machine runs out of memory, a jail goes before its owner.
	_ = Write(unix.AT_FDCWD, "/proc/self/oom_score_adj", "500")

	open, err := Names(unix.AT_FDCWD, "/proc/self/fd")
	if err != nil {
		return failed("listing descriptors", err)
	}
	for _, name := range open {
		fd, _ := strconv.Atoi(name)
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			continue
		}
		if fd > fdEvents {
			unix.Close(fd)
		} else {
			unix.CloseOnExec(fd)
		}
	}
	return nil
}

// limit sets the rlimits that commands inherit.
func limit(plan *Plan) error {
	// A core limit of 1 also keeps a dump from the host's crash handler.
	limits := map[int]int{unix.RLIMIT_CORE: 1, unix.RLIMIT_NICE: 0, unix.RLIMIT_RTPRIO: 0}
	for resource, n := range map[int]int{unix.RLIMIT_DATA: plan.Data, unix.RLIMIT_FSIZE: plan.FileSize, unix.RLIMIT_NPROC: plan.Tasks} {
		if n > 0 {
			limits[resource] = n
		}
	}
	for resource, n := range limits {
		var now unix.Rlimit
		err := unix.Getrlimit(resource, &now)
		if err == nil {
			most := min(now.Max, uint64(n))
			err = unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most})
		}
		if err != nil {
			return failed("setting an rlimit", err)
		}
	}
	return nil
}
