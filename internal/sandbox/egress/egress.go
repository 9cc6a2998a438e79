// Package egress is a sandbox's only way to the network, and the host's way in.
// Its sockets are inside the sandbox and are served from outside, so that programs
// need no proxy settings and never hold a credential.
package egress

import (
	"context"
	"errors"
	"net"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/config"
	"actionplane/internal/secret"
)

// Inside is a sandbox's own network.
type Inside interface {
	Listen(address string) (net.Listener, error)
	ListenPacket(address string) (net.PacketConn, error)
	Dial(ctx context.Context, network, address string) (net.Conn, error)
}

// Options are what the rules of one environment are made from.
type Options struct {
	// Egress has its ${...} expanded, and its paths absolute.
	Egress  []config.Egress
	Ingress []config.Ingress
	// Secret returns a secret that the config declares.
	Secret func(name string) (string, error)
	Vault  *secret.Vault
	// Record makes an event durable. If it fails, nothing goes out.
	Record func(audit.Event) error
}

// Rules are shared by the sandboxes of one environment.
type Rules struct{}

// New does nothing that a contract without egress would have to wait for.
func New(options Options) (*Rules, error) { return &Rules{}, nil }

// Trust gives the files and variables by which programs inside trust the plane's
// certificates. image is the sandbox's root on the host: "/" for the host's own.
func (r *Rules) Trust(image string) (files map[string][]byte, env []string) { return nil, nil }

// Pins are the base64 SHA-256 digests of the public keys that the plane serves, for Chromium.
func (r *Rules) Pins() []string { return nil }

// Gate is the network of one sandbox.
type Gate struct{}

// Open starts to listen. Nothing goes out until Admit.
func (r *Rules) Open(inside Inside, tenant, sandbox string) (*Gate, error) {
	if r == nil {
		return nil, errors.New("not built")
	}
	return &Gate{}, nil
}

// Ingress has the host's address for each port inside.
func (g *Gate) Ingress() map[int]string { return nil }

// Close ends every listener and connection.
func (g *Gate) Close() {}

// Pass keeps the gate open for one action.
type Pass struct{}

// Admit opens the gate on an action's behalf, at most until the deadline, if that is set.
func (g *Gate) Admit(a *action.Action, deadline time.Time) *Pass { return &Pass{} }

// Traffic is what went through under a pass.
type Traffic struct {
	Requests int   `json:"requests,omitzero"`
	Sent     int64 `json:"sent,omitzero"`
	Received int64 `json:"received,omitzero"`
	// Refused says, for a model, what was refused and why: the first few, each once.
	Refused []string `json:"refused,omitempty"`
}

// Traffic is the count so far.
func (p *Pass) Traffic() Traffic { return Traffic{} }

// End cuts the pass's connections. It can be called again.
func (p *Pass) End() {}
