package changes

import (
	"path"
	"slices"
	"strings"

	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
)

// A repository's index, refs and objects make sense only together: a commit without the
// index that it was made from may be one that reverts the user's work.

// isRepository reports whether a folder is git's own, for a repository or a worktree.
func isRepository(dir *tree.Dir) bool {
	return has(dir, "HEAD") && (has(dir, "objects") || has(dir, "commondir"))
}

func has(dir *tree.Dir, name string) bool {
	info, _ := dir.Stat(name)
	return info.Kind != tree.Absent && info.Kind != tree.Whiteout
}

// placed fills in the repository. A worktree's or a submodule's folder goes with the one that holds it.
func (f pair) placed() pair {
	if f.repository == "" && (isRepository(f.host) || isRepository(f.upper)) {
		f.repository = f.spot.host()
	}
	return f
}

// unmakes reports whether the host has a repository at a name, which the sandbox has removed, or made anew.
func unmakes(f pair, name string) bool {
	host, _ := f.host.Enter(name) // nil if there is no such folder
	defer host.Close()
	if !isRepository(host) {
		return false
	}
	upper, err := f.upper.Enter(name)
	if err != nil {
		return true
	}
	defer upper.Close()
	head, _ := upper.Stat("HEAD")
	return f.covered != 0 || upper.Opaque() || head.Kind == tree.Whiteout
}

// ofHistory reports whether a change is to what a repository stages, points to or stores.
func (c *change) ofHistory() bool {
	if c.repository == "" || c.withheld != "" || strings.HasSuffix(c.path, ".lock") {
		return false
	}
	first, _, _ := strings.Cut(glob.Below(c.host(), c.repository), "/")
	return !slices.Contains([]string{"hooks", "info", "config", "description"}, first)
}

// withRepositories adds all the changes to the history of each repository of which the paths pick any.
func (p Paths) withRepositories(all []*change) Paths {
	if len(p) == 0 {
		return p
	}
	picked, wider := map[string]bool{}, slices.Clone(p)
	for _, c := range all {
		picked[c.repository] = picked[c.repository] || c.ofHistory() && p.touches(c)
	}
	for _, c := range all {
		if !picked[c.repository] || !c.ofHistory() || wider.touches(c) {
			continue
		}
		first, _, _ := strings.Cut(glob.Below(c.host(), c.repository), "/")
		wider = append(wider, path.Join(c.At, glob.Below(c.repository, c.Host), first))
	}
	return wider
}
