package policy

import (
	"cmp"
	"errors"
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/policy/bash"
	"actionplane/internal/policy/expr"
	"actionplane/internal/policy/paths"
)

// call holds what the rules of one call share. Each part is made when a rule
// first needs it.
type call struct {
	rules *Rules
	facts *Facts
	scope *scope
	// early is set before the preview.
	early bool
	// ruledOut says of each of the tool's conditions whether its sieve finds it false.
	ruledOut []bool

	search   paths.Search
	found    paths.Found
	searched bool

	// parts has those of the call's shell command. The conditions are the same for all.
	parts      []*part
	conditions map[*rule]condition
}

type condition struct {
	holds bool
	err   error
}

// hit is how a rule fits a call, or a part of one.
type hit struct {
	bash.Answer
	// path is the one that fits, where the arguments do not make that plain.
	path string
}

// matches joins a rule's condition, commands and paths as && does: if one is false,
// a failure of another does not matter. The part is nil for a call with no command.
func (c *call) matches(b bound, p *part) (hit, error) {
	if b.fault != nil || b.fixed == never || b.commands != nil && p == nil {
		return hit{}, b.fault
	}
	holds, err := c.holds(b)
	if !holds && err == nil {
		return hit{}, nil
	}
	h := hit{Answer: bash.Yes}
	if p != nil && b.readsCommand() {
		if p.err != nil {
			return hit{}, cmp.Or(err, p.err)
		}
		if h.Answer = c.matchesCommands(b.rule, p); h.Answer == bash.No {
			return hit{}, nil
		}
	}
	if b.globs != nil {
		path, holds, pathErr := c.matchesPaths(b.rule, p)
		if pathErr != nil {
			return hit{}, cmp.Or(err, pathErr)
		} else if !holds && !c.mayReveal(b.rule) {
			return hit{}, nil
		}
		if h.path = path; !holds || b.ID == RuleAgentSettings {
			h.Answer = bash.Perhaps
		}
	}
	if err != nil {
		return hit{}, err
	}
	return h, nil
}

func (c *call) variables() *scope {
	if c.scope == nil {
		c.scope = c.rules.scope(c.facts)
	}
	return c.scope
}

// rulesOut reports whether the condition of one of the tool's rules is false on the face of it.
func (c *call) rulesOut(b bound) bool {
	if b.nth > 0 && c.ruledOut == nil {
		c.ruledOut = c.rules.sieve().False(c.variables())
	}
	return b.nth > 0 && c.ruledOut[b.nth-1]
}

func (c *call) holds(b bound) (bool, error) {
	if b.fixed != unsettled {
		return true, nil
	}
	known, ok := c.conditions[b.rule]
	if !ok {
		if known.holds, known.err = b.when.program.Bool(c.variables()); c.conditions != nil {
			c.conditions[b.rule] = known
		}
	}
	return known.holds, known.err
}

func (c *call) matchesPaths(r *rule, p *part) (path string, holds bool, err error) {
	found := c.paths()
	if found.Err != nil {
		return "", false, found.Err
	}
	if p != nil {
		c.look(p)
		if i := slices.IndexFunc(p.files, func(f file) bool { return f.Err != nil }); i >= 0 {
			return "", false, p.files[i].Err
		}
	}
	if r.Decision == action.Allow {
		return "", r.globs.All(found) && (p == nil && found.Certain() || p != nil && c.confined(p, r.globs)), nil
	}
	if path, holds = r.globs.Any(found); !c.rules.commits() {
		path = ""
	}
	for i := 0; !holds && p != nil && i < len(p.files); i++ {
		if f := &p.files[i]; f.writes || !r.guardsWrites() {
			_, holds = r.globs.Any(&f.Found)
			path = f.Path
		}
	}
	return path, holds, nil
}

// search begins one for a call, in which a relative path may also be under the caller's roots.
func (f *Facts) search(finder *paths.Finder) paths.Search {
	if len(f.Folders) > 0 {
		finder = new(*finder)
		finder.Roots = slices.Clip(finder.Roots)
		for _, folder := range f.Folders {
			if !slices.Contains(finder.Roots, folder) {
				finder.Roots = append(finder.Roots, folder)
			}
		}
	}
	return finder.Search(f.Readlink)
}

// paths finds those of the call, apart from the ones in its command.
func (c *call) paths() *paths.Found {
	if c.searched {
		return &c.found
	}
	c.searched = true
	if c.search.Finder == nil {
		c.search = c.facts.search(&c.rules.finder)
	}
	_, name := c.rules.tool.origin()
	switch {
	case c.rules.commits():
		c.found = c.committed()
	case c.parts != nil:
		c.found = c.search.Args(besideCommand(c.facts.Args))
	case c.rules.tool.scansHost():
		c.found = c.search.Args(scanned(c.facts.Args))
	case c.rules.tool.Builtin && (name == "file_list" || name == "file_search") && c.facts.Args["path"] == nil:
		c.found = c.search.Args(map[string]any{"path": ".", "glob": c.facts.Args["glob"]})
	default:
		c.found = c.search.Args(c.facts.Args)
	}
	return &c.found
}

// commits reports whether the tool writes the host's files that its preview lists.
func (r *Rules) commits() bool {
	_, name := r.tool.origin()
	return r.tool.Builtin && (name == "changes_commit" || name == "changes_undo")
}

var errUnlisted = errors.New("its preview does not list the files that it would write")

func (c *call) committed() paths.Found {
	if c.early {
		return paths.Found{Err: expr.ErrUnknown}
	}
	if err := expr.Lacking(c.facts.Preview); err != nil {
		return paths.Found{Err: err}
	}
	preview, _ := c.facts.Preview.(map[string]any)
	files, listed := preview["files"].([]any)
	hosts := make([]string, len(files))
	for i := 0; listed && i < len(files); i++ {
		file, _ := files[i].(map[string]any)
		hosts[i], listed = file["host"].(string)
	}
	if !listed {
		return paths.Found{Err: errUnlisted}
	}
	return c.search.OnHost(hosts)
}
