//go:build linux && (amd64 || arm64)

package jail

import (
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// reader says whether a limit has been passed, and how soon it could be. It scans
// processes only if it is told to be thorough.
type reader func(thorough bool) (passed bool, soonest time.Duration)

// The bounds on the time between two looks at a gauge.
const (
	shortest = 10 * time.Millisecond
	longest  = 500 * time.Millisecond
)

// gauge watches one limit, for as long as the jail has any process.
type gauge struct {
	jail  *Jail
	quota *QuotaError
	read  reader
	awake atomic.Bool
	// mu is held until a breach has been dealt with.
	mu     sync.Mutex
	closed bool
}

func (g *gauge) wake() {
	if g.awake.CompareAndSwap(false, true) {
		time.AfterFunc(shortest, g.tick)
	}
}

func (g *gauge) tick() {
	busy, start := g.jail.busy(), time.Now()
	passed, soonest := g.look(busy)
	if passed {
		soonest = 0
	} else {
		// A slow look is taken less often, so that watching leaves the owner time to serve.
		soonest = max(min(soonest, longest), 2*time.Since(start))
	}
	if busy {
		time.AfterFunc(max(soonest, shortest), g.tick)
	} else if g.awake.Store(false); g.jail.busy() {
		g.wake()
	}
}

// look stops every process if the limit has been passed: none can be singled out as the cause.
func (g *gauge) look(thorough bool) (passed bool, soonest time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false, longest
	}
	if passed, soonest = g.read(thorough); !passed {
		return false, soonest
	}
	j := g.jail
	j.mu.Lock()
	j.breaches, j.breach = j.breaches+1, g.quota
	for _, p := range j.running {
		p.stopping(g.quota)
	}
	j.mu.Unlock()
	j.kill(0)
	switch g.quota.Term {
	case "memory":
		j.shared(empty)
	case "storage":
		j.storage.settle()
	}
	// What the dying did is no new breach.
	g.read(false)
	return true, 0
}

func (g *gauge) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (j *Jail) busy() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.running != nil && j.idle < j.last
}

// inspect looks at each gauge now, and gives the quota that was passed, if any.
func (j *Jail) inspect(thorough bool) *QuotaError {
	for _, g := range j.gauges {
		if passed, _ := g.look(thorough); passed {
			return g.quota
		}
	}
	return nil
}

// events reads a count of the times that the kernel has enforced a cgroup's limit.
func (g *cgroup) events(file, name string) reader {
	var seen int64
	return func(bool) (bool, time.Duration) {
		before := seen
		seen = max(seen, g.count(file, name))
		return seen > before, 100 * time.Millisecond
	}
}

// The fastest that a limit is taken to be used up, for each second.
const (
	memoryRate  = 8 << 30
	storageRate = 4 << 30
	processRate = 20_000
)

func timeToUse(headroom, rate int64) time.Duration {
	return time.Duration(min(float64(headroom)/float64(rate), 1) * float64(time.Second))
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// descendants lists all that a process has started, and counts their threads. It stops
// once there are more than so many, since a fork loop could outrun it.
func descendants(pid int, most int64) (pids []int, threads int64) {
	pids, _ = helper.Children(unix.AT_FDCWD, procPath(pid, "task"))
	for i := 0; i < len(pids) && threads <= most; i++ {
		children, count := helper.Children(unix.AT_FDCWD, procPath(pids[i], "task"))
		pids, threads = append(pids, children...), threads+int64(count)
	}
	return pids, threads
}

// processes lists the jail's, by their pids on the host.
func (j *Jail) processes(most int64) (pids []int, threads int64) {
	select {
	case <-j.exited:
		return nil, 0 // and its pid may be another's
	default:
		return descendants(j.helper.Pid, most)
	}
}

func (j *Jail) readProcesses(thorough bool) (bool, time.Duration) {
	if !thorough {
		return false, 0
	}
	limit := int64(j.spec.Limits.Processes)
	_, threads := j.processes(limit)
	return threads > limit, timeToUse(limit-threads, processRate)
}

// readMemory adds up what could not be dropped: anonymous and shared memory, and swap.
func (j *Jail) readMemory(thorough bool) (bool, time.Duration) {
	var files int64
	j.shared(func(fd int) {
		var fs unix.Statfs_t
		if unix.Fstatfs(fd, &fs) == nil {
			files = int64(fs.Blocks-fs.Bfree) * fs.Bsize
		}
	})
	limit := j.spec.Limits.Memory
	if !thorough || files >= limit {
		return files >= limit, 0
	}
	pids, _ := j.processes(mostScanned)
	total := func(exact bool) int64 {
		var private, mapped int64
		for _, pid := range pids {
			own, shared := memoryOf(pid, exact)
			private, mapped = private+own, mapped+shared
		}
		return private + max(mapped, files)
	}
	// The quick sum counts a page once for each process that has it.
	used := total(false)
	if used > limit {
		used = total(true)
	}
	return used > limit, timeToUse(limit-used, memoryRate)
}

// mostScanned bounds a scan where there is no limit on processes.
const mostScanned = 1 << 16

func memoryOf(pid int, exact bool) (private, shared int64) {
	if exact {
		// Smaps cannot be read of a process that forbids tracing, or whose first thread has ended.
		if text := helper.Read(unix.AT_FDCWD, procPath(pid, "smaps_rollup")); text != "" {
			return (field(text, "Pss_Anon:") + field(text, "SwapPss:")) << 10, field(text, "Pss_Shmem:") << 10
		}
	}
	text := helper.Read(unix.AT_FDCWD, procPath(pid, "status"))
	if field(text, "VmSize:") == 0 {
		threads, _ := helper.Names(unix.AT_FDCWD, procPath(pid, "task"))
		if len(threads) > 1 {
			text = helper.Read(unix.AT_FDCWD, procPath(pid, "task/"+threads[len(threads)-1]+"/status"))
		}
	}
	return (field(text, "RssAnon:") + field(text, "VmSwap:") + field(text, "VmPTE:")) << 10, field(text, "RssShmem:") << 10
}

// shared calls f with the jail's /dev/shm, if it has one.
func (j *Jail) shared(f func(fd int)) {
	if j.spec.Tier == Namespaces {
		_ = j.tree.with("/dev/shm", func(fd int) error { f(fd); return nil })
	}
}
