// Package policy is a pure function from the facts of a call to an explained
// decision. Its only I/O of its own is looking at links and folders for path
// rules; a task's past comes through [History].
//
// All matching rules count: deny beats ask beats allow, and no match is a
// denial. So is any failure, at load or in a call.
package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
	"actionplane/internal/policy/paths"
)

// The plane's own rules, as they appear in Decision.Rule.
const (
	RuleDefaultDeny = "actionplane/default-deny"
	RuleDataFolder  = "actionplane/data-folder"
	RuleConfig      = "actionplane/config"
	// RuleOperator denies the plane's own commands to a shell outside a sandbox.
	RuleOperator = "actionplane/operator"
	// RuleBrokenCapability denies a tool whose declaration did not compile.
	RuleBrokenCapability = "actionplane/broken-capability"
	// RuleHidden denies a broad tool that another is cut from.
	RuleHidden = "actionplane/hidden"
	// RulePlan is the rule of the Decision that Grounds gives.
	RulePlan = "actionplane/plan"
)

// Tool is what policy needs to know of a capability.
type Tool struct {
	ID, Provider, Name string
	Traits             action.Traits
	// Declared is set if the tool has an entry under capabilities. Config is
	// all its entries, merged.
	Declared bool
	Config   config.Capability
	// Hidden marks a broad tool that another is cut from. Every call is denied.
	Hidden bool
	// Schema is the pinned input schema; for a tool that is cut from another, the
	// source's. If it is nil, args may hold anything.
	Schema jsontext.Value
	// Roots are the absolute folders against which the provider may resolve a
	// relative path. A remote provider has none.
	Roots []string
	// View is set for a tool that runs in a sandbox, whose paths are not the host's.
	View *paths.View
	// Builtin marks the plane's own tools, whose names say what they are.
	Builtin bool
	// Hosted marks those of them that an agent runs itself, on the host.
	Hosted bool
	// Implied marks what is no tool, and so is matched by rules that were not written for it.
	Implied bool
	// Question marks what a provider asks in the middle of a call. Such rules match it too.
	Question bool
	// Fetches is set if a call is outbound where args.uri is an address on the web.
	Fetches bool
}

// origin names the tool that does the work: for one that is cut from another, that one.
func (t *Tool) origin() (provider, name string) {
	if provider, name, cut := strings.Cut(t.Config.From, "."); cut {
		return provider, name
	}
	return t.Provider, t.Name
}

// Input is all that a policy is compiled from.
type Input struct {
	Policy config.Policy
	Tools  []Tool
	// Entries are those under capabilities, which Tools have had applied.
	Entries []config.Capability
	// Dir is the config's folder, to which path globs are relative.
	Dir string
	// DataDir and ConfigPath are protected by built-in rules, unless empty.
	DataDir, ConfigPath string
	// Pending names the providers whose tools are not known yet.
	Pending []string
	// Kinds and Stages are those that a task can have. The built-in stage need
	// not be listed.
	Kinds  map[string]config.Kind
	Stages []string
}

// Facts describe one call.
type Facts struct {
	// Args is a tree from rawjson.Parse, fixed arguments included.
	Args     map[string]any
	Actor    action.Actor
	Resource action.Resource
	Task     Task
	Now      time.Time
	// Preview, Observed and Result are trees from rawjson.Parse, or nil.
	Preview, Observed, Result any
	// Lookups is from Rules.Lookups.
	Lookups map[string]any
	// Gaps is set for a call from the past.
	Gaps *Gaps
	// History is nil for a task with no past.
	History History
	// Readlink, if set, reads a link as the tool's sandbox has it now. It gives ""
	// for what is no link or is not there.
	Readlink func(path string) (string, error)
	// Folders are the caller's roots, which join the tool's own.
	Folders []string
	// Parsed, if set, is shared by all the Facts of one call.
	Parsed *Parsed
}

// Task is the task that a call belongs to.
type Task struct {
	ID, Purpose string
	// Root is the id of the task's topmost ancestor. Left empty, it is ID.
	Root        string
	Kind, Stage string
	Labels      []action.Label
	// State is a tree from rawjson.Parse.
	State map[string]any
	// StateErased is set if it is no longer kept.
	StateErased bool
}

// Policy is a compiled policy. It is safe for concurrent use.
type Policy struct {
	version   string
	floors    []action.Floor
	sensitive bool // some tool returns sensitive content
	history   bool // some expression asks about earlier actions
	tools     map[string]*Rules
	byID      []*Rules
	kinds     map[string]*Kind
	reaches   reachCache
	// What the bounds of grants are compiled with, and into.
	input  Input
	home   string
	bounds boundCache
}

// Rules is the part of a policy that governs one tool.
type Rules struct {
	policy     *Policy
	index      int // among the policy's tools
	tool       Tool
	capability map[string]any // the variable of that name
	finder     paths.Finder
	// takesCommand is declaresCommand, worked out when it is first needed.
	takesCommand func() bool
	// rules has the built-in ones first and the rest by id, so that the order
	// in the file decides nothing.
	rules []bound
	// conditions are those of the rules that the tool alone does not settle.
	conditions []*expr.Program
	sieve      func() *expr.Sieve
	readsActor bool
	reach      Reach     // of an unknown actor
	budgets    []*budget // by id
	hiding     *hiding   // shared by the built-in tools of a provider; nil for others
	declaration
}

// Version is a short hash of the rules, the budgets, the defined names and ask_for. Their order and
// their place in the file are not part of it.
func (p *Policy) Version() string { return p.version }

// For returns the rules of a tool, or nil if Compile was not given it.
func (p *Policy) For(id string) *Rules { return p.tools[id] }

// Version is that of a policy which has not been compiled.
func Version(policy config.Policy) string { return version(policy, floorsOf(policy)) }

func floorsOf(policy config.Policy) []action.Floor {
	return slices.DeleteFunc(allFloors(), func(f action.Floor) bool { return !slices.Contains(policy.AskFor, f) })
}

func version(policy config.Policy, floors []action.Floor) string {
	var lines []string
	for _, r := range policy.Rules {
		lines = append(lines, fmt.Sprintf("%q %d %t", []any{r.ID, sorted(r.Match), sorted(r.Paths), sorted(r.Commands), sorted(r.ExceptCommands),
			r.When.Text, r.Decision, r.Reason, r.Alternatives, sorted(r.Waive), sorted(r.Approvers)}, max(r.Quorum, 1), r.NotRequester))
	}
	for _, b := range policy.Budgets {
		lines = append(lines, fmt.Sprintf("budget %q", []any{b.ID, sorted(b.Match), b.When.Text, b.Sum.Text,
			b.GroupBy.Text, string(b.Limit), b.Per, b.Window}))
	}
	for name, definition := range policy.Define {
		lines = append(lines, fmt.Sprintf("define %q %q", name, definition.Text))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", floors, sorted(lines)))
	return hex.EncodeToString(sum[:6])
}

func sorted[S ~string](list []S) []S { return slices.Sorted(slices.Values(list)) }
