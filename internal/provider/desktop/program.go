package desktop

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"actionplane/internal/sandbox"
	"actionplane/internal/sandbox/jail"
)

// program is a process in the sandbox, with the end of what it has written.
type program struct {
	*jail.Process
	output *os.File
	// drained is closed once nothing more can be written.
	drained chan struct{}

	mu   sync.Mutex
	tail []byte
}

const tailBytes = 600

// startProgram runs a command, with more files as its descriptors from 3 on.
func startProgram(lease *sandbox.Lease, command jail.Command, more ...*os.File) (*program, error) {
	output, outputEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer outputEnd.Close()
	command.Files = append([]*os.File{nil, outputEnd, outputEnd}, more...)
	process, err := lease.Start(command)
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	p := &program{Process: process, output: output, drained: make(chan struct{})}
	go p.drain()
	return p, nil
}

func (p *program) drain() {
	defer close(p.drained)
	defer p.output.Close()
	buffer := make([]byte, 16<<10)
	for {
		n, err := p.output.Read(buffer)
		p.mu.Lock()
		p.tail = append(p.tail, buffer[max(0, n-tailBytes):n]...)
		p.tail = p.tail[max(0, len(p.tail)-tailBytes):]
		p.mu.Unlock()
		if err != nil {
			return
		}
		if n == len(buffer) { // a program that writes without end must not take a core of the plane's
			time.Sleep(time.Millisecond)
		}
	}
}

func (p *program) ended() bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// end stops the program and all that it started.
func (p *program) end() {
	p.Kill()
	select {
	case <-p.drained:
	case <-time.After(time.Second): // another process has been handed the pipe
		_ = p.output.Close()
	}
}

// lastWords says how a program ended, after end.
func (p *program) lastWords() string {
	exit := p.Wait()
	how := fmt.Sprintf("it ended with code %d", exit.Code)
	if exit.Stopped != nil {
		how = exit.Stopped.Error()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if said := strings.TrimSpace(string(p.tail)); said != "" {
		how += fmt.Sprintf(", having written %q", said)
	}
	return how
}
