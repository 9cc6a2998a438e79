// Package protect knows the paths that a commit leaves out: those that would run code on the
// host or steer an agent, under any name that leads to them.
package protect

import (
	"os"
	"path"
	"slices"
	"strings"

	"actionplane/internal/sandbox/changes/gitdir"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
)

// Rules are an environment's own.
type Rules struct {
	// Protect and Unprotect start at the top of each mount.
	Protect, Unprotect glob.List
	// Never has paths of the host that nothing frees.
	Never glob.List
}

// Mount is a folder of the host, as it is now.
type Mount struct {
	Host string
	// Links has its symbolic links, and Repositories the folders that git takes for its own.
	Links, Repositories []string
	// Worktrees has the folders in and above it at which a working tree may start.
	Worktrees []string
}

// Change is one to a path of the host.
type Change struct {
	// Mount is the Host of the mount that holds Path.
	Mount, Path   string
	Before, After tree.Kind
}

func (c Change) link() bool  { return c.Before == tree.Link || c.After == tree.Link }
func (c Change) added() bool { return c.Before == tree.Absent }

// folder reports whether the path is never anything else.
func (c Change) folder() bool {
	return (c.Before == tree.Folder || c.Before == tree.Absent) && (c.After == tree.Folder || c.After == tree.Absent)
}

// Guard applies the rules to the host as it was when the guard was made.
type Guard struct {
	Rules
	// A link in the place of one of these parents would give a protected name to other files.
	parents, neverParents glob.List
	// aliases has other names of the host's paths; ways has what is passed on the way to them.
	aliases map[string][]alias
	ways    map[string]bool
}

type alias struct{ mount, path string }

// maxAliases bounds the names of one path, and the links that are followed to it.
const maxAliases = 40

// New makes a guard.
func New(rules Rules, mounts []Mount) *Guard {
	g := &Guard{rules, rules.Protect.Parents(), rules.Never.Parents(), map[string][]alias{}, map[string]bool{}}
	var links []alias
	for _, m := range mounts {
		for _, folder := range m.Repositories {
			if path.Base(folder) != ".git" {
				g.aliases[folder] = append(g.aliases[folder], alias{m.Host, folder + "/.git"})
			}
		}
		for _, top := range m.Worktrees {
			hooks, included := gitdir.Obeyed(top)
			for _, folder := range hooks {
				g.reach("/", folder, []alias{{top, top + "/.git/hooks"}})
			}
			for _, file := range included {
				g.reach("/", file, []alias{{top, top + "/.git/config"}})
			}
		}
		for _, link := range m.Links {
			links = append(links, alias{m.Host, link})
		}
	}
	// What a protected link leads to is protected, and may hold more links.
	for before := -1; before != len(links); {
		before, links = len(links), slices.DeleteFunc(links, g.follow)
	}
	return g
}

// follow takes in what a link leads to, if the link is protected.
func (g *Guard) follow(link alias) bool {
	names := g.protectedNames(Change{link.mount, link.path, tree.Link, tree.Link})
	if len(names) > 0 {
		g.reach(path.Dir(link.path), path.Base(link.path), names)
	}
	return len(names) > 0
}

// reach gives other names to what a path from a folder leads to.
func (g *Guard) reach(at, way string, names []alias) {
	rest := strings.Split(way, "/")
	for hops := 0; len(rest) > 0 && hops < maxAliases; {
		at, rest = path.Join(at, rest[0]), rest[1:]
		g.ways[at] = true
		if target, err := os.Readlink(at); err == nil {
			if at, rest, hops = path.Dir(at), append(strings.Split(target, "/"), rest...), hops+1; path.IsAbs(target) {
				at = "/"
			}
		}
	}
	g.aliases[at] = append(g.aliases[at], names...)
}

// Protects reports whether a change must be left out.
func (g *Guard) Protects(c Change) bool {
	return g.Never.Covers(c.Path) || c.link() && (g.neverParents.Match(c.Path) || g.ways[c.Path] && !g.frees(alias{c.Mount, c.Path})) ||
		len(g.protectedNames(c)) > 0
}

func (g *Guard) frees(name alias) bool { return g.Unprotect.Covers(glob.Below(name.path, name.mount)) }

// protectedNames gives the names under which a change is protected.
func (g *Guard) protectedNames(c Change) []alias {
	names := []alias{{c.Mount, c.Path}}
	if g.frees(names[0]) {
		return nil
	}
	for folder := c.Path; folder != "/" && len(g.aliases) > 0; folder = path.Dir(folder) {
		for _, other := range g.aliases[folder] {
			names = append(names, alias{other.mount, other.path + c.Path[len(folder):]})
		}
	}
	names = slices.DeleteFunc(names, func(name alias) bool {
		inside := glob.Below(name.path, name.mount)
		// The mount's own name counts: it may be a .git folder.
		protected := builtin(path.Base(name.mount)+"/"+inside, c) || g.Protect.Covers(inside) || c.link() && g.parents.Match(inside)
		return !protected || g.frees(name)
	})
	return names[:min(len(names), maxAliases)]
}
