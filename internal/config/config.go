// Package config reads actionplane.yaml. Every fault that it reports names a
// file and a line.
//
// The struct tags here drive the decoder and the editor schema alike (see
// [Decode]), so a new key is a tagged field and, if need be, a line in check.go.
package config

import (
	"time"

	"actionplane/internal/action"
)

// Config is a loaded file, with defaults filled in.
type Config struct {
	// Path is absolute. Dir is its folder, to which paths are relative.
	Path, Dir    string
	Version      int                 `yaml:"version,required" enum:"1" doc:"The version of this file's format."`
	Secrets      map[string]Secret   `yaml:"secrets" doc:"Secrets by name, for ${secret:NAME} in provider settings."`
	Providers    map[string]Provider `yaml:"providers" doc:"Sources of tools, by name."`
	Capabilities []Capability        `yaml:"capabilities" doc:"What tools do, by id (provider.tool) or by a glob in which * is any text."`
	Approvals    Approvals           `yaml:"approvals" doc:"The times that govern waiting for a person."`
	Limits       Limits              `yaml:"limits" doc:"Bounds on what one caller or provider can make the plane hold."`
	Policy       Policy              `yaml:"policy" doc:"Which calls are allowed, asked about or denied."`
}

// Secret says where a secret comes from. Exactly one source is set.
type Secret struct {
	Pos     Pos
	Env     string   `yaml:"env,nonempty" doc:"The environment variable that holds the secret."`
	File    string   `yaml:"file,nonempty" doc:"The file that holds the secret."`                                 // absolute
	Command []string `yaml:"command,nonempty" doc:"A program that prints the secret, followed by its arguments."` // run without a shell, in Config.Dir
}

// Provider is a source of tools.
type Provider struct {
	Pos              Pos
	MCP              *MCP `yaml:"mcp,required" doc:"An MCP server, reached by url or started by command."`
	TrustAnnotations bool `yaml:"trust_annotations" doc:"Believe the server's own hints about what its tools do."`

	// lines has the line of each setting, by its text, for errors in Expand.
	lines map[string]int
}

// MCP is an MCP server, reached by URL or started by Command. Its strings are
// as written: ${...} is expanded when the provider starts, so that one unset
// variable stops one provider.
type MCP struct {
	URL     string            `yaml:"url,nonempty" doc:"The server's http or https address."`
	Headers map[string]string `yaml:"headers" doc:"HTTP headers to send to url."`
	Command string            `yaml:"command,nonempty" doc:"The program to start. No shell is used."`
	Args    []string          `yaml:"args" doc:"The program's arguments."`
	Env     map[string]string `yaml:"env" doc:"Environment variables for the program."`
	Cwd     string            `yaml:"cwd,nonempty" doc:"The program's working folder; by default, this file's."` // relative to Config.Dir
}

// Capability is one entry under capabilities. A zero field is undeclared.
type Capability struct {
	Pos Pos
	// Match is the entry's key: an id or a glob.
	Match    string        `yaml:",key"`
	Effect   action.Effect `yaml:"effect" doc:"What a call does to the world."`
	Risk     action.Risk   `yaml:"risk" doc:"How much harm a wrong call can do."`
	Outbound *bool         `yaml:"outbound" doc:"Whether a call can carry data to the outside world."`
	// Returns is nil when undeclared; an empty list declares results harmless.
	Returns []action.Label `yaml:"returns" doc:"What results hold. An empty list declares them harmless."`
	Timeout time.Duration  `yaml:"timeout,positive" doc:"How long a call may run; by default, 2m."`
	// CleanErrors declares that an error answer proves that nothing happened.
	CleanErrors *bool `yaml:"clean_errors" doc:"Whether an error answer proves that nothing happened."`
	// MaxResult is a size in bytes, past which the caller gets an excerpt.
	MaxResult      int64    `yaml:"max_result,size,positive" doc:"The size past which the caller gets an excerpt of the result."`
	Resource       Resource `yaml:"resource" doc:"The object that a call works on."`
	IdempotencyKey Expr     `yaml:"idempotency_key" doc:"CEL for a business key: calls with the same key are one action."`
}

// Resource has the expressions that name the object of a call.
type Resource struct {
	ID     Expr `yaml:"id" doc:"CEL for the object's id. Writes to one object run one at a time."`
	Tenant Expr `yaml:"tenant" doc:"CEL for the tenant that owns the object."`
}

// Expr is CEL source. Text is empty only when the key was left out.
type Expr struct {
	Pos  Pos
	Text string
}

// Approvals are the times that govern waiting for a person.
type Approvals struct {
	Hold     time.Duration `yaml:"hold" default:"45s" doc:"How long an MCP write is held open."`
	TTL      time.Duration `yaml:"ttl,positive" default:"24h" doc:"How long a request can be decided."`
	Cooldown time.Duration `yaml:"cooldown" default:"10m" doc:"How long a person's denial is repeated without asking again."`
}

// Limits bound what one caller or provider can make the plane hold.
type Limits struct {
	RequestSize   int64 `yaml:"request_size,size,positive" default:"32MiB" doc:"The largest request."`
	ResultSize    int64 `yaml:"result_size,size,positive" default:"64MiB" doc:"The largest result."`
	Rate          int   `yaml:"rate,positive" default:"50000" doc:"Calls a second for each actor."`
	OpenApprovals int   `yaml:"open_approvals,positive" default:"1000" doc:"Waiting requests for each actor."`
}

// Policy is the rules and the floors beneath them.
type Policy struct {
	// AskFor has all four floors when the key was left out.
	AskFor []action.Floor `yaml:"ask_for" default:"irreversible,high_impact,cross_tenant,exfiltration" doc:"Reasons that raise an allow to an ask, unless the rule waives them."`
	Rules  []Rule         `yaml:"rules" doc:"Every matching rule counts: deny beats ask beats allow, and no match is a denial."`
}

// Rule is one policy rule. It applies when Match, Paths and When all hold.
type Rule struct {
	Pos          Pos
	ID           string         `yaml:"id,required,nonempty" doc:"A unique name, recorded with each decision."`
	Match        []string       `yaml:"match,required,nonempty,single" doc:"Capability ids, or globs in which * is any text. Any of them may fit."`
	Paths        []string       `yaml:"paths,nonempty,single" doc:"Path globs that limit the rule to calls on those files."`
	When         Expr           `yaml:"when" doc:"A CEL condition. Put it in quotes if it starts with !."`
	Decision     action.Outcome `yaml:"decision,required" doc:"What happens to a matching call."`
	Reason       string         `yaml:"reason" doc:"The explanation that the agent and the approver see."`
	Alternatives []string       `yaml:"alternatives" doc:"Capability ids to offer instead."`
	Waive        []action.Floor `yaml:"waive" doc:"Reasons under ask_for that this allow rule sets aside."`
	Approvers    []string       `yaml:"approvers,nonempty" doc:"Who may approve, each as role:NAME or user:NAME."`
}
