//go:build linux && (amd64 || arm64)

package helper

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// family is the helper's children: the commands, and every orphan in the jail.
type family struct {
	events *Conn
	// alone is set if the jail has a pid namespace.
	alone bool
	// worker is the thread that starts commands; threads is /proc/self/task.
	worker, threads int
	// garbage is an estimate, in bytes.
	garbage atomic.Int64
	// ending is set before end kills, which it does ahead of taking the lock to mark the commands.
	ending atomic.Bool

	// mu is held to start, reap or signal a child, so that no pid is reused meanwhile.
	mu sync.Mutex
	// commands has those that run, by pid, which is also their session.
	commands map[int]*command
	last     int
	born     chan struct{}
	ended    bool
}

type command struct {
	id     int
	killed bool
}

func newFamily(events *Conn, alone bool) *family {
	return &family{events: events, alone: alone, commands: map[int]*command{}, born: make(chan struct{}, 1)}
}

func (f *family) open() (err error) {
	if f.threads, err = unix.Open("/proc/self/task", unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		err = unix.Faccessat(f.threads, strconv.Itoa(f.worker)+"/children", unix.F_OK, 0)
	}
	if err != nil {
		return failed("listing children, which needs CONFIG_PROC_CHILDREN", err)
	}
	return failed("adopting orphans", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

func (f *family) start(id int, spawn func() (int, error)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return errors.New("the jail has ended")
	}
	pid, err := spawn()
	if err != nil {
		return err
	}
	f.commands[pid], f.last = &command{id: id}, id
	select {
	case f.born <- struct{}{}:
	default:
	}
	return nil
}

// reap waits for children to end, for good.
func (f *family) reap() {
	for range f.born {
		var info unix.Siginfo
		for !is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD) {
			f.mu.Lock()
			events, _ := f.collect()
			f.mu.Unlock()
			f.report(events)
		}
	}
}

// collect reaps all that have ended, and says whether any child is left.
func (f *family) collect() (events []Message, left bool) {
	for reaped := false; ; reaped = true {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if err != nil && reaped {
			if len(events) == 0 {
				events = append(events, Message{})
			}
			events[len(events)-1].Idle = f.last
		}
		if pid <= 0 {
			return events, err == nil
		}
		// A child that asked to be traced also reports its stops.
		if c := f.commands[pid]; c != nil && !status.Stopped() {
			delete(f.commands, pid)
			event := Message{ID: c.id, Number: status.ExitStatus(), Killed: c.killed}
			if status.Signaled() {
				event.Number = 128 + int(status.Signal())
			}
			event.Killed = event.Killed || f.ending.Load() && event.Number == 128+int(unix.SIGKILL)
			events = append(events, event)
		}
	}
}

func (f *family) report(events []Message) {
	f.events.turn.Lock()
	defer f.events.turn.Unlock()
	for i := range events {
		_ = f.events.send(&events[i]) // if the owner has gone, the main thread ends the jail
	}
}

// seize takes the lock. A child that is stopped between fork and exec would keep it for
// ever, so after a while the worker's youngest child is killed.
func (f *family) seize() {
	for since := time.Now(); !f.mu.TryLock(); pause() {
		if time.Since(since) < 2*time.Second {
			continue
		}
		if pids := appendPIDs(nil, Read(f.threads, strconv.Itoa(f.worker)+"/children")); len(pids) > 0 {
			_ = unix.Kill(pids[len(pids)-1], unix.SIGKILL)
		}
		since = time.Now()
	}
}

func pause() { _ = unix.Nanosleep(&unix.Timespec{Nsec: 200_000}, nil) }

func (f *family) signal(id int, signal unix.Signal) {
	f.seize()
	defer f.mu.Unlock()
	for pid, c := range f.commands {
		if c.id == id {
			_ = unix.Kill(-pid, signal)
		}
	}
}

// everyone signals each process of the jail's pid namespace. Without one it does nothing.
func (f *family) everyone(signal unix.Signal) {
	if f.alone && os.Getpid() == 1 {
		_ = unix.Kill(-1, signal)
	}
}

// end kills all, and lets nothing start again.
func (f *family) end() {
	f.ending.Store(true)
	f.everyone(unix.SIGKILL)
	f.seize()
	f.ended = true
	f.mu.Unlock()
	f.kill(0)
}

// patience is how many rounds of killing go by before the survivors are frozen.
const patience = 100

// kill ends a command, or all for 0, and each process that belongs to no other running
// command. It signals only its own children and their groups. What they leave behind
// becomes its children in turn, so it goes round until there is none to kill.
func (f *family) kill(id int) {
	var all []Message
	defer func() { f.report(all) }()
	f.seize()
	defer f.mu.Unlock()
	all, _ = f.collect()
	var spared []int
	for pid, c := range f.commands {
		if c.killed = id == 0 || c.id == id; !c.killed {
			spared = append(spared, pid)
		}
	}
	for round := 0; ; round++ {
		if len(spared) == 0 {
			f.everyone(unix.SIGKILL)
		} else if round == patience {
			// Something forks faster than it is killed. Only now are the others disturbed.
			f.everyone(unix.SIGSTOP)
			defer f.everyone(unix.SIGCONT)
		}
		found := f.killChildren(spared)
		events, left := f.collect()
		if all = append(all, events...); !left || !found && len(spared) > 0 {
			return
		}
		pause()
	}
}

// killChildren kills the children that are in none of some sessions, and says whether
// there were any. No process can join another's session, nor a group outside its own.
func (f *family) killChildren(spared []int) (found bool) {
	children, _ := Children(f.threads, ".")
	for _, pid := range children {
		if session, _ := unix.Getsid(pid); slices.Contains(spared, session) {
			continue
		}
		found = true
		if group, _ := unix.Getpgid(pid); group > 1 && group != unix.Getpgrp() {
			_ = unix.Kill(-group, unix.SIGKILL)
		}
		_ = unix.Kill(pid, unix.SIGKILL)
	}
	return found
}

// tidy collects garbage now and then. It does so under the lock: a collection waits for
// a fork that is under way, and if that were stuck, the main thread would be too.
func (f *family) tidy(request *Message) {
	size := 4 << 10
	for _, text := range slices.Concat(request.Args, request.Env) {
		size += 3 * len(text)
	}
	if request.Op == OpKill {
		size = 64 << 10
	}
	if f.garbage.Add(int64(size)) > 1<<20 && f.mu.TryLock() {
		f.garbage.Store(0)
		runtime.GC()
		f.mu.Unlock()
	}
}
