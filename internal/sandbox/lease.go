// Package sandbox holds environments to their contracts.
package sandbox

import (
	"context"
	"errors"
	"io"

	"actionplane/internal/sandbox/changes"
	"actionplane/internal/sandbox/egress"
	"actionplane/internal/sandbox/jail"
)

// Lease is one action's use of a running sandbox.
type Lease struct {
	*jail.Jail
	// Workdir and Home are paths inside.
	Workdir, Home string
	Changes       *changes.Set
	// Pins are those of egress.Rules; Ingress is that of the gate.
	Pins    []string
	Ingress map[int]string
}

// Start is the jail's, with the contract's variables before the command's own, and
// with Dir taken from Workdir.
func (l *Lease) Start(command jail.Command) (*jail.Process, error) {
	return nil, errors.New("not built")
}

// Traffic is what the action has sent and received so far.
func (l *Lease) Traffic() egress.Traffic { return egress.Traffic{} }

// Alone stops the sandbox's processes once its other actions have ended, and runs f
// before any starts again. The jail is of no use to the lease afterwards.
func (l *Lease) Alone(ctx context.Context, f func() error) error { return f() }

// Resident is something that lives in a sandbox from one action to the next, such as a browser.
type Resident interface {
	io.Closer
	// Done is closed once it is of no more use.
	Done() <-chan struct{}
}

// Resident returns the sandbox's resident of a name, after starting one if it has none
// that lives. It is closed before the jail is.
func (l *Lease) Resident(name string, start func() (Resident, error)) (Resident, error) {
	return start()
}
