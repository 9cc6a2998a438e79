//go:build linux && (amd64 || arm64)

package helper

import (
	"errors"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// work is the thread from which commands start. Capabilities, seccomp, Landlock,
// priority, affinity and a cgroup 1 all belong to a thread, so it confines itself once,
// while the root is being built, and each command inherits all that for nothing.
func work(conn *Conn, family *family, build *Message, built <-chan struct{}, confined chan<- error) {
	runtime.LockOSThread()
	family.worker = unix.Gettid()
	plan := &build.Plan
	err := confine(plan, build.FDs)
	if <-built; err == nil {
		err = failed("applying Landlock", restrict(plan))
	}
	if confined <- err; err != nil {
		return
	}
	for {
		request, err := conn.Receive()
		if err != nil {
			select {} // the main thread ends the jail
		}
		if request.Op == OpSocket {
			fd, err := socket(request)
			conn.answer(err, fd)
		} else {
			err := family.start(request.ID, func() (int, error) { return spawn(request) })
			CloseAll(request.FDs)
			conn.answer(err)
		}
		family.tidy(request)
	}
}

// niceness is how far below its owner's priority a command runs.
const niceness = 5

func confine(plan *Plan, cgroups []int) error {
	if !plan.Landlock {
		if err := raiseNetwork(); err != nil {
			return failed("setting up the network", err)
		}
	}
	defer CloseAll(cgroups)
	for _, tasks := range cgroups {
		// A thread that moves only itself does not wait for the kernel's global lock.
		if _, err := unix.Write(tasks, []byte("0")); err != nil {
			return failed("joining a cgroup", err)
		}
	}
	if len(plan.Cores) > 0 {
		var cores unix.CPUSet
		for _, core := range plan.Cores {
			cores.Set(core)
		}
		if err := unix.SchedSetaffinity(0, &cores); err != nil {
			return failed("choosing cores", err)
		}
	}
	if err := dropCapabilities(plan); err != nil {
		return failed("dropping capabilities", err)
	}
	if err := filter(plan); err != nil {
		return failed("installing the seccomp filter", err)
	}
	inverse, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err == nil {
		err = unix.Setpriority(unix.PRIO_PROCESS, 0, 20-inverse+niceness)
	}
	return failed("lowering the priority", err)
}

func dropCapabilities(plan *Plan) error {
	// This ends after the last capability, or at once in a thread that never had any.
	for capability := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) == nil; capability++ {
		continue
	}
	var sets [2]unix.CapUserData
	if !plan.Landlock {
		// A command cannot reschedule a thread that has a capability which it lacks.
		// This one is not in effect, and is lost at exec.
		sets[0].Permitted = 1 << unix.CAP_SETPCAP
	}
	return errors.Join(
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// spawn starts a command as the leader of a new session.
func spawn(request *Message) (int, error) {
	var stat unix.Stat_t
	if err := unix.Stat(request.Path+"/.", &stat); err != nil {
		return 0, failed("entering "+request.Path, err)
	}
	program, err := find(request)
	if err != nil {
		return 0, err
	}
	if request.Full {
		var usual unix.Rlimit
		if unix.Getrlimit(unix.RLIMIT_FSIZE, &usual) == nil && unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Max: usual.Max}) == nil {
			defer func() { _ = unix.Setrlimit(unix.RLIMIT_FSIZE, &usual) }()
		}
	}
	attributes := &syscall.ProcAttr{
		Dir: request.Path, Env: request.Env,
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: request.Terminal},
	}
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, failed("opening /dev/null", err)
	}
	defer unix.Close(null)
	for _, slot := range request.Slots {
		fd := null
		if slot >= len(request.FDs) {
			return 0, failed("receiving the command's files", unix.EMFILE)
		} else if slot >= 0 {
			fd = request.FDs[slot]
		}
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	pid, err := syscall.ForkExec(program, request.Args, attributes)
	return pid, failed("starting "+request.Args[0], err)
}

// find seeks a program as a shell does.
func find(request *Message) (string, error) {
	name := request.Args[0]
	absolute := func(path string) string {
		if strings.HasPrefix(path, "/") {
			return path
		}
		return request.Path + "/" + path
	}
	var stat unix.Stat_t
	if strings.Contains(name, "/") {
		if !is(unix.Stat(absolute(name), &stat), unix.ENOENT, unix.ENOTDIR) {
			return name, nil
		}
		return "", failed(StepFind, unix.ENOENT)
	}
	for _, variable := range request.Env {
		folders, ok := strings.CutPrefix(variable, "PATH=")
		if !ok {
			continue
		}
		for folder := range strings.SplitSeq(folders, ":") {
			path := absolute(folder) + "/" + name
			if unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&0o111 != 0 {
				return path, nil
			}
		}
	}
	return "", failed(StepFind, unix.ENOENT)
}
