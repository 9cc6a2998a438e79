//go:build linux && (amd64 || arm64)

package jail

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"actionplane/internal/sandbox/jail/helper"
)

// Process is a command and all that it starts.
type Process struct {
	jail *Jail
	id   int
	// breaches is the jail's count when it started; asked is why it is being stopped.
	// The jail's lock guards both.
	breaches int
	asked    error
	done     chan struct{}
	exit     Exit
}

// Env is what each command gets first: PATH, HOME, TMPDIR, USER, LANG and the like.
func (j *Jail) Env() []string { return slices.Clone(j.env) }

// maxCommand is more than the kernel takes, for arguments and environment together.
const maxCommand = 8 << 20

// Start runs a command. An error means that it never ran.
func (j *Jail) Start(command Command) (*Process, error) {
	full, err := j.storage.admit()
	if err != nil {
		return nil, err
	}
	request := &helper.Message{
		Op: helper.OpStart, Args: command.Args, Env: lastOfEach(slices.Concat(j.env, command.Env)),
		Path: cmp.Or(command.Dir, Home(j.spec.Tier, j.spec.Dir)), Terminal: command.Terminal, Full: full,
	}
	size := 0
	for _, text := range slices.Concat(request.Args, request.Env) {
		size += len(text) + 1
	}
	switch {
	case len(command.Args) == 0:
		return nil, errors.New("a command needs a program")
	case size > maxCommand:
		return nil, fmt.Errorf("starting %.100s: %w", command.Args[0], syscall.E2BIG)
	case len(command.Files) > helper.MaxFDs:
		return nil, fmt.Errorf("a command can be given at most %d files", helper.MaxFDs)
	}
	for i := range max(3, len(command.Files)) {
		if i < len(command.Files) && command.Files[i] != nil {
			fd := int(command.Files[i].Fd())
			if fd < 0 {
				return nil, fmt.Errorf("file %d of the command: %w", i, os.ErrClosed)
			}
			request.Slots, request.FDs = append(request.Slots, len(request.FDs)), append(request.FDs, fd)
		} else {
			request.Slots = append(request.Slots, -1)
		}
	}
	defer runtime.KeepAlive(command.Files)

	p, err := j.start(request)
	var failure *helper.Failure
	switch {
	case err == nil:
		for _, g := range j.gauges {
			g.wake()
		}
	case errors.As(err, &failure) && failure.Step == helper.StepFind:
		err = fmt.Errorf("%s: %w", command.Args[0], ErrNotFound)
	case errors.Is(err, syscall.EAGAIN):
		if breach := j.inspect(true); breach != nil {
			err = breach
		}
	}
	return p, err
}

func (j *Jail) start(request *helper.Message) (*Process, error) {
	j.starting.Lock()
	defer j.starting.Unlock()
	j.mu.Lock()
	if j.running == nil {
		j.mu.Unlock()
		return nil, ErrClosed
	}
	p := &Process{jail: j, id: j.last + 1, breaches: j.breaches, done: make(chan struct{})}
	j.running[p.id], request.ID = p, p.id
	j.mu.Unlock()

	_, err := j.call(j.work, request)
	j.mu.Lock()
	defer j.mu.Unlock()
	// If the jail ended before its answer, the command may have run: it ends with the jail.
	if err != nil && !errors.Is(err, ErrClosed) {
		delete(j.running, p.id)
		return nil, err
	}
	j.last = p.id
	return p, nil
}

// lastOfEach keeps the last variable of each name.
func lastOfEach(env []string) []string {
	var kept []string
	places := make(map[string]int, len(env))
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if i, seen := places[name]; seen {
			kept[i] = variable
		} else {
			places[name], kept = len(kept), append(kept, variable)
		}
	}
	return kept
}

// settle says how a command ended. One that met a limit may have ended before the watch
// came round, and may have hidden that, so the gauges are read first.
func (p *Process) settle(code int, killed bool) {
	j := p.jail
	_ = j.inspect(code != 0 && !killed)
	j.mu.Lock()
	p.exit.Code = code
	switch {
	case killed && p.asked != nil:
		p.exit.Stopped = p.asked
	case j.breaches > p.breaches || killed && j.breach != nil && j.running != nil:
		p.exit.Stopped = j.breach
	case killed:
		p.exit.Stopped = ErrClosed
	case code == 128+int(syscall.SIGXFSZ) && j.storage != nil:
		p.exit.Stopped = &QuotaError{"storage", j.spec.Limits.Storage}
	}
	j.mu.Unlock()
	close(p.done)
}

// stopping notes the first reason to stop a command. The caller holds the jail's lock.
func (p *Process) stopping(reason error) {
	if p.asked == nil {
		p.asked = reason
	}
}

// Done is closed once the command itself has ended. What it left running lives on.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Signal signals the command's process group.
func (p *Process) Signal(signal os.Signal) {
	if number, ok := signal.(syscall.Signal); ok {
		_, _ = p.jail.call(p.jail.control, &helper.Message{Op: helper.OpSignal, ID: p.id, Number: int(number)})
	}
}

// Kill ends the command and all that it started, and returns once they are gone. With
// them goes each process that is neither a descendant of another running command nor
// in its session.
func (p *Process) Kill() {
	p.jail.mu.Lock()
	p.stopping(ErrKilled)
	p.jail.mu.Unlock()
	if !p.jail.kill(p.id) {
		<-p.jail.exited
	}
	<-p.done
}

// kill ends a command, or all for 0. If the helper cannot, the jail is ending.
func (j *Jail) kill(id int) bool {
	late := time.AfterFunc(grace, j.hangUp)
	defer late.Stop()
	_, err := j.call(j.control, &helper.Message{Op: helper.OpKill, ID: id})
	return err == nil
}
