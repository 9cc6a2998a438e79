//go:build unix

package process

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"syscall"
)

// watchdog reads the child's id and waits for the end of its input, which comes
// when the parent dies, however it dies. Then it kills its own group, and the
// child's should the child have made one (as timeout and setsid do).
const watchdog = `trap '' HUP INT TERM
read -r child
read -r _
kill -s TERM -- 0 ${child:+-$child}
sleep 1
kill -s KILL -- ${child:+-$child} 0`

// group is a process group that a watchdog leads. Being started first, the
// watchdog leaves the child no moment unwatched; being reaped last, it keeps
// the group's id from being reused.
type group struct {
	watchdog *exec.Cmd // nil on a system without /bin/sh
	child    int
}

func startGroup(command *exec.Cmd) (*group, error) {
	g := new(group)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := g.watch()
	if err != nil {
		return nil, fmt.Errorf("cannot start its watchdog: %w", err)
	}
	if g.watchdog != nil {
		command.SysProcAttr.Pgid = g.watchdog.Process.Pid
	}
	if err := command.Start(); err != nil {
		g.kill()
		return nil, err
	}
	g.child = command.Process.Pid
	_, _ = fmt.Fprintln(lifeline, g.child)
	return g, nil
}

// watch starts the watchdog and returns its input, which stays open until kill.
func (g *group) watch() (io.Writer, error) {
	shell := exec.Command("/bin/sh", "-c", watchdog, "actionplane-watchdog")
	shell.Env, shell.Dir = inherited(), "/"
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := shell.StdinPipe()
	if err != nil {
		return nil, err
	}
	switch err := shell.Start(); {
	case errors.Is(err, fs.ErrNotExist):
		// An image without a shell is a container, whose end ends everything.
		return io.Discard, nil
	case err != nil:
		return nil, err
	}
	g.watchdog = shell
	return lifeline, nil
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }

func (g *group) kill() {
	g.signal(syscall.SIGKILL)
	if g.watchdog != nil {
		_ = g.watchdog.Wait()
	}
}

// signal ignores errors: either group may be gone, or never have existed.
func (g *group) signal(signal syscall.Signal) {
	if g.child != 0 {
		_ = syscall.Kill(-g.child, signal)
	}
	if g.watchdog != nil {
		_ = syscall.Kill(-g.watchdog.Process.Pid, signal)
	}
}
