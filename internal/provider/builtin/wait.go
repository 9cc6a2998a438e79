package builtin

import (
	"context"

	"actionplane/internal/sandbox/jail"
)

// Wait returns once a command has ended, and stops it when ctx ends. Of a command
// that was stopped, for whatever reason, nothing runs on.
func Wait(ctx context.Context, process *jail.Process) jail.Exit {
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Kill()
	}
	exit := process.Wait()
	if exit.Stopped != nil {
		process.Kill()
	}
	return exit
}
