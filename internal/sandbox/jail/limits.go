//go:build linux && (amd64 || arm64)

package jail

import (
	"fmt"
	"math"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

const (
	noLimit    = "no limit"
	cgroupsFix = "start the plane in a cgroup of its own: systemd-run --user --scope -p Delegate=yes actionplane serve"
)

// hold chooses how each limit is held, and adds the helper's part to the plan.
//
// A watch stops a jail that passes a limit, and says why. An rlimit would only make a call
// fail, so each is set well above its limit: it bounds what can happen between two looks.
func (j *Jail) hold(plan *helper.Plan) {
	limits := j.spec.Limits
	j.terms = map[string]Term{
		"cpu": j.holdCPU(plan), "memory": {How: noLimit}, "storage": {How: noLimit}, "processes": {How: noLimit}, "gpu": {How: "no device"},
	}
	watch := func(term, how string, limit int64, read reader) {
		j.terms[term] = Term{How: how}
		j.gauges = append(j.gauges, &gauge{jail: j, quota: &QuotaError{term, limit}, read: read})
	}
	plan.Shared = int(limits.Memory)

	switch g := j.cgroups.by["memory"]; {
	case limits.Memory <= 0:
	case g != nil:
		file := map[int]string{1: "memory.oom_control", 2: "memory.events"}[g.version]
		watch("memory", j.byCgroup("memory"), limits.Memory, j.enforcements(g, file, "oom_kill"))
	default:
		plan.Data = int(2*min(limits.Memory, math.MaxInt64/4) + 2<<30)
		watch("memory", "a watch on the total, and RLIMIT_DATA", limits.Memory, j.readMemory)
	}

	switch g := j.cgroups.by["pids"]; {
	case limits.Processes <= 0:
	case g != nil:
		watch("processes", j.byCgroup("pids"), int64(limits.Processes), j.enforcements(g, "pids.events", "max"))
	case os.Geteuid() == 0: // which the kernel exempts from RLIMIT_NPROC
		watch("processes", "a watch on the count", int64(limits.Processes), j.readProcesses)
	default:
		plan.Tasks = 2*limits.Processes + 16*helperThreads
		var machine unix.Sysinfo_t
		if plan.Landlock && unix.Sysinfo(&machine) == nil {
			plan.Tasks += 2 * int(machine.Procs) // all of the user's count
		}
		watch("processes", "a watch on the count, and RLIMIT_NPROC", int64(limits.Processes), j.readProcesses)
	}

	if limits.Storage > 0 {
		plan.FileSize = int(min(limits.Storage, math.MaxInt64/2) + 1<<20)
		j.storage = &storage{jail: j, limit: limits.Storage}
		j.storage.settle()
		watch("storage", "a watch on the folder, and RLIMIT_FSIZE", limits.Storage, j.storage.read)
	}

	if cards, _ := gpus("/dev", limits.GPUs); len(cards) > 0 {
		j.terms["gpu"] = Term{How: fmt.Sprintf("only the devices %v", cards)}
	} else if limits.GPUs > 0 {
		j.terms["gpu"] = Term{
			Why: fmt.Sprintf("this machine has fewer than %d GPUs that this user can open", limits.GPUs),
			Fix: "ask for fewer, or install the driver and join the video and render groups",
		}
	}
}

func (j *Jail) byCgroup(controller string) string {
	version := j.cgroups.by[controller].version
	return fmt.Sprintf("cgroup %d %s", version, settings(controller, version, j.spec.Limits)[0])
}

// nextCore spreads jails over the cores.
var nextCore atomic.Uint32

func (j *Jail) holdCPU(plan *helper.Plan) Term {
	want := j.spec.Limits.CPU
	if want <= 0 {
		return Term{How: "all cores, at a lower priority"}
	}
	if j.cgroups.by["cpu"] != nil {
		return Term{How: j.byCgroup("cpu")}
	}
	var (
		set   unix.CPUSet
		cores []int
	)
	_ = unix.SchedGetaffinity(os.Getpid(), &set)
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if want < 1 || len(cores) == 0 {
		return Term{Why: "less than one core takes the cpu controller of a cgroup", Fix: "ask for whole cores, or " + cgroupsFix}
	}
	plan.Cores = make([]int, int(min(want, float64(len(cores)))))
	first := int(nextCore.Add(uint32(len(plan.Cores))))
	for i := range plan.Cores {
		plan.Cores[i] = cores[(first+i)%len(cores)]
	}
	return Term{How: fmt.Sprintf("affinity to %d of %d cores", len(plan.Cores), len(cores))}
}
