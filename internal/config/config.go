// Package config reads actionplane.yaml. Every fault that it reports names a
// file and a line.
package config

import (
	"time"

	"actionplane/internal/action"
)

// Config is a loaded file, with defaults filled in.
type Config struct {
	// Path is absolute. Dir is its folder, to which paths are relative.
	Path, Dir    string
	Secrets      map[string]Secret
	Providers    map[string]Provider
	Capabilities []Capability
	Approvals    Approvals
	Limits       Limits
	Policy       Policy
}

// Secret says where a secret comes from. Exactly one source is set.
type Secret struct {
	Pos     Pos
	Env     string
	File    string   // absolute
	Command []string // run without a shell, in Config.Dir
}

// Provider is a source of tools.
type Provider struct {
	Pos              Pos
	MCP              *MCP
	TrustAnnotations bool
}

// MCP is an MCP server, reached by URL or started by Command. Its strings are
// as written: ${...} is expanded when the provider starts, so that one unset
// variable stops one provider.
type MCP struct {
	URL     string
	Headers map[string]string
	Command string
	Args    []string
	Env     map[string]string
	Cwd     string // relative to Config.Dir, which is also the default
}

// Capability is one entry under capabilities. A zero field is undeclared.
type Capability struct {
	Pos Pos
	// Match is the entry's key: an id or a glob.
	Match    string
	Effect   action.Effect
	Risk     action.Risk
	Outbound *bool
	// Returns is nil when undeclared; an empty list declares results harmless.
	Returns []action.Label
	Timeout time.Duration
	// CleanErrors declares that an error answer proves that nothing happened.
	CleanErrors *bool
	// MaxResult is a size in bytes, past which the caller gets an excerpt.
	MaxResult      int64
	Resource       Resource
	IdempotencyKey Expr
}

// Resource has the expressions that name the object of a call.
type Resource struct{ ID, Tenant Expr }

// Expr is CEL source. Text is empty only when the key was left out.
type Expr struct {
	Pos  Pos
	Text string
}

// Approvals are the times that govern waiting for a person.
type Approvals struct {
	Hold     time.Duration // how long an MCP write is held open; 45s
	TTL      time.Duration // how long a request can be decided; 24h
	Cooldown time.Duration // how long a person's denial is repeated; 10m
}

// Limits bound what one caller or provider can make the plane hold.
type Limits struct {
	RequestSize   int64 // bytes; 32 MiB
	ResultSize    int64 // bytes; 64 MiB
	Rate          int   // calls a second for each actor; 50,000
	OpenApprovals int   // waiting requests for each actor; 1,000
}

// Policy is the rules and the floors beneath them.
type Policy struct {
	// AskFor has all four floors when the key was left out.
	AskFor []action.Floor
	Rules  []Rule
}

// Rule is one policy rule. It applies when Match, Paths and When all hold.
type Rule struct {
	Pos          Pos
	ID           string
	Match        []string // capability ids or globs; any of them
	Paths        []string // path globs, as written
	When         Expr
	Decision     action.Outcome
	Reason       string
	Alternatives []string
	Waive        []action.Floor
	Approvers    []string // "role:R" or "user:U"
}
