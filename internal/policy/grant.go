package policy

import (
	"errors"
	"fmt"
	"sync"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
	"actionplane/internal/policy/paths"
)

// Covers reports whether a call is within the bound of a grant, as an allow
// rule's when and paths would. An error means that it is not: the call may lack
// an argument that the bound names, or the bound may no longer suit the tool.
func (r *Rules) Covers(b action.Bound, f *Facts) (bool, error) {
	key := fmt.Sprintf("%d %q %q", r.index, b.When, b.Paths)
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
	compiled := &rule{Rule: config.Rule{Decision: action.Allow}}
	var whenErr, pathsErr error
	if b.When != "" {
		compiled.when = r.policy.compiler().compile(site{"when", expr.Condition, afterPreview}, config.Expr{Text: b.When}, []*Rules{r}, false)
		if err := compiled.when.fault; err != nil {
			whenErr = fmt.Errorf("the bound's when: %w", err)
		}
	}
	if len(b.Paths) > 0 {
		if compiled.globs, pathsErr = paths.CompileGrant(b.Paths, r.policy.input.Dir, r.policy.home); pathsErr != nil {
			pathsErr = fmt.Errorf("the bound's paths: %w", pathsErr)
		}
	}
	compiled.fault = errors.Join(whenErr, pathsErr)
	return compiled
}

func (r *Rules) within(compiled *rule, f *Facts) (bool, error) {
	b, c := bound{compiled, always}, call{rules: r, facts: f}
	if compiled.when != nil {
		b.fixed = unsettled
	}
	if compiled.globs != nil {
		c.found, c.searched = r.fullFinder().Find(f.Args), true
	}
	covered, err := c.matches(b)
	if err != nil && compiled.fault == nil {
		err = fmt.Errorf("the bound could not be evaluated on this call of %s: %w", r.tool.ID, err)
	}
	return covered, err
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
