// Package policy is a pure function from the facts of a call to an explained
// decision. Its only I/O is reading symbolic links for path rules.
//
// All matching rules count: deny beats ask beats allow, and no match is a
// denial. So is any failure, at load or in a call.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/paths"
)

// The plane's own rules, as they appear in Decision.Rule.
const (
	RuleDefaultDeny = "actionplane/default-deny"
	RuleDataFolder  = "actionplane/data-folder"
	RuleConfig      = "actionplane/config"
	// RuleBrokenCapability denies a tool whose resource or idempotency_key did
	// not compile.
	RuleBrokenCapability = "actionplane/broken-capability"
)

// Tool is what policy needs to know of a capability.
type Tool struct {
	ID, Provider, Name string
	Traits             action.Traits
	// Declared is set if the tool has an entry under capabilities, at DeclaredAt.
	Declared   bool
	DeclaredAt config.Pos
	// Schema is the pinned input schema. If it is nil, args may hold anything.
	Schema jsontext.Value
	// Roots are the absolute folders against which the provider may resolve a
	// relative path. A remote provider has none.
	Roots          []string
	Resource       config.Resource
	IdempotencyKey config.Expr
}

// Input is all that a policy is compiled from.
type Input struct {
	Policy config.Policy
	Tools  []Tool
	// Dir is the config's folder, to which path globs are relative.
	Dir string
	// DataDir and ConfigPath are protected by built-in rules, unless empty.
	DataDir, ConfigPath string
	// Pending names the providers whose tools are not known yet.
	Pending []string
}

// Facts describe one call.
type Facts struct {
	// Args is a tree from rawjson.Parse.
	Args     map[string]any
	Actor    action.Actor
	Resource action.Resource
	Task     Task
	Now      time.Time
}

// Task is the task that a call belongs to.
type Task struct {
	ID, Purpose string
	Labels      []action.Label
}

// Policy is a compiled policy. It is safe for concurrent use.
type Policy struct {
	version   string
	floors    []action.Floor
	sensitive bool // some tool returns sensitive content
	tools     map[string]*Rules
	reaches   reachCache
}

// Rules is the part of a policy that governs one tool.
type Rules struct {
	policy     *Policy
	index      int // among the policy's tools
	tool       Tool
	capability map[string]any // the variable of that name
	finder     paths.Finder
	// rules has the built-in ones first and the rest by id, so that the order
	// in the file decides nothing.
	rules                           []bound
	readsActor                      bool
	reach                           Reach // of an unknown actor
	resourceID, resourceTenant, key *expression
}

// Version is a short hash of the rules and of ask_for. Their order and their
// place in the file are not part of it.
func (p *Policy) Version() string { return p.version }

// For returns the rules of a tool, or nil if Compile was not given it.
func (p *Policy) For(id string) *Rules { return p.tools[id] }

func version(rules []config.Rule, floors []action.Floor) string {
	lines := make([]string, len(rules))
	for i, r := range rules {
		lines[i] = fmt.Sprintf("%q", []any{r.ID, sorted(r.Match), sorted(r.Paths), r.When.Text,
			r.Decision, r.Reason, r.Alternatives, sorted(r.Waive), sorted(r.Approvers)})
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", floors, sorted(lines)))
	return hex.EncodeToString(sum[:6])
}

func sorted[S ~string](list []S) []S { return slices.Sorted(slices.Values(list)) }
