package harness

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Window is an agent that has started `actionplane mcp`, and talks to it on stdio.
type Window struct {
	*Agent
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stderr  strings.Builder
	waiting sync.Map // request id to chan JSON
	ended   chan struct{}
}

// Windows starts `actionplane mcp ARGS...` n times at once, and initializes each.
func (p *Plane) Windows(n int, args ...string) []*Window {
	p.t.Helper()
	windows := make([]*Window, n)
	for i := range windows {
		w := &Window{cmd: p.Command(context.Background(), append([]string{"mcp"}, args...)...), ended: make(chan struct{})}
		w.Agent, w.cmd.Stderr = &Agent{Client: p.As(""), door: stdio, window: w}, &w.stderr
		stdout, err := w.cmd.StdoutPipe()
		Must(p.t, err)
		w.stdin, err = w.cmd.StdinPipe()
		Must(p.t, err)
		Must(p.t, w.cmd.Start())
		p.t.Cleanup(w.Kill)
		go w.read(stdout)
		windows[i] = w
	}
	for _, w := range windows {
		w.initialize()
	}
	return windows
}

// Window is Windows for one.
func (p *Plane) Window(args ...string) *Window {
	p.t.Helper()
	return p.Windows(1, args...)[0]
}

func (w *Window) read(stdout io.Reader) {
	defer close(w.ended)
	for lines := bufio.NewReader(stdout); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			_ = w.cmd.Wait()
			return
		}
		if answer, ok := w.waiting.LoadAndDelete(string(JSON(line).Get("id"))); ok {
			answer.(chan JSON) <- JSON(line)
		}
	}
}

// exchange writes a message and, if it has an id, waits for the answer.
func (w *Window) exchange(ctx context.Context, id, message string) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	response, answer := Response{Status: http.StatusOK, t: w.plane.t}, make(chan JSON, 1)
	if id != "" {
		w.waiting.Store(id, answer)
	}
	if _, err := io.WriteString(w.stdin, message+"\n"); err == nil && id == "" {
		return response, nil
	}
	select {
	case response.Body = <-answer:
		return response, nil
	case <-w.ended:
		return response, fmt.Errorf("actionplane mcp ended (%s): %s", w.cmd.ProcessState, w.stderr.String())
	case <-ctx.Done():
		return response, ctx.Err()
	}
}

// Close ends the input, as a client does when it quits. It expects the command to
// go quietly, and returns its standard error.
func (w *Window) Close() string {
	t := w.plane.t
	t.Helper()
	Must(t, w.stdin.Close())
	select {
	case <-w.ended:
	case <-time.After(Patience):
		t.Fatal("actionplane mcp outlived its input")
	}
	Equal(t, "exit code of actionplane mcp, which said "+w.stderr.String(), w.cmd.ProcessState.ExitCode(), 0)
	return w.stderr.String()
}

// Kill ends the command with no warning.
func (w *Window) Kill() {
	_ = w.cmd.Process.Kill()
	<-w.ended
}
