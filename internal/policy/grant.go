package policy

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/bash"
	"actionplane/internal/policy/expr"
	"actionplane/internal/policy/paths"
)

// Covers reports whether a call is within the bound of a grant, as an allow
// rule's when, paths and commands would. Of a shell command, the parts that the rules
// allow need not be. An error means that it is not: the call may lack
// an argument that the bound names, or the bound may no longer suit the tool.
func (r *Rules) Covers(b action.Bound, f *Facts) (bool, error) {
	key := fmt.Sprintf("%d %q %q %q %t", r.index, b.When, b.Paths, b.Commands, b.Searches)
	compiled := r.policy.bounds.get(key)
	if compiled == nil {
		compiled = r.compileBound(b)
		r.policy.bounds.put(key, compiled)
	}
	return r.within(compiled, f)
}

// CheckBound reports what is wrong with a bound on this tool, in words for the
// person who wrote it.
func (r *Rules) CheckBound(b action.Bound) error { return r.compileBound(b).fault }

// compileBound makes a bound an allow rule.
func (r *Rules) compileBound(b action.Bound) *rule {
	compiled := &rule{Rule: config.Rule{Decision: action.Allow}, searches: b.Searches}
	var whenErr, pathsErr, commandsErr error
	if b.When != "" {
		compiled.when = r.policy.compiler().compile(site{"when", expr.Condition, withLookups}, config.Expr{Text: b.When}, []*Rules{r}, false)
		if err := compiled.when.fault; err != nil {
			whenErr = fmt.Errorf("the bound's when: %w", err)
		}
	}
	if len(b.Paths) > 0 {
		if compiled.globs, pathsErr = paths.CompileGrant(b.Paths, r.policy.input.Dir, r.policy.home); pathsErr != nil {
			pathsErr = fmt.Errorf("the bound's paths: %w", pathsErr)
		}
	}
	if compiled.commands, commandsErr = patterns(b.Commands); commandsErr != nil {
		commandsErr = fmt.Errorf("the bound's commands: %w", commandsErr)
	} else if compiled.commands != nil && !r.takesCommand() {
		commandsErr = fmt.Errorf("the bound's commands: %s has no argument command", r.tool.ID)
	}
	compiled.fault = errors.Join(whenErr, pathsErr, commandsErr)
	return compiled
}

func (r *Rules) within(compiled *rule, f *Facts) (bool, error) {
	b, c := bound{rule: compiled, fixed: always}, call{rules: r, facts: f}
	if compiled.when != nil {
		b.fixed = unsettled
	}
	if compiled.globs != nil {
		c.search = f.search(r.fullFinder())
	}
	for _, p := range c.asking(c.splitFor([]bound{b})) {
		h, err := c.fits(b, p)
		if err != nil && compiled.fault == nil {
			err = fmt.Errorf("the bound could not be evaluated on this call of %s: %w", r.tool.ID, err)
		}
		if h.Answer != bash.Yes {
			return false, err
		}
	}
	return true, nil
}

// asking picks the parts that the rules do not allow. If there is none, the reason to
// ask lies elsewhere, and may be any of them.
func (c *call) asking(parts []*part) []*part {
	if len(parts) == 1 {
		return parts
	}
	asking := slices.DeleteFunc(slices.Clone(parts), func(p *part) bool {
		v := c.weigh(c.rules.rules, p, nil)
		c.raise(&v, nil)
		return v.severity() == allowed
	})
	if len(asking) == 0 {
		return parts
	}
	return asking
}

// fullFinder skips no path. The tool's own skips those that its rules cannot match.
func (r *Rules) fullFinder() *paths.Finder {
	finder := r.finder
	finder.AbsoluteOnly = false
	return &finder
}

// The cache of bounds is limited by their number and by the length of their text.
const (
	maxCachedBounds = 1024
	maxCachedBytes  = 1 << 20
)

// boundCache remembers compiled bounds.
type boundCache struct {
	mu    sync.RWMutex
	rules map[string]*rule
	bytes int
}

func (c *boundCache) get(key string) *rule {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.rules[key]
}

func (c *boundCache) put(key string, compiled *rule) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A miss costs one compilation, so starting afresh is eviction enough.
	if c.bytes += len(key); c.rules == nil || len(c.rules) == maxCachedBounds || c.bytes > maxCachedBytes {
		c.rules, c.bytes = map[string]*rule{}, len(key)
	}
	c.rules[key] = compiled
}
