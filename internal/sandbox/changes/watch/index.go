// Package watch keeps an index of the names in some folders that match some globs,
// and knows when the folders last changed.
//
// Nothing runs in the background. Update reads what the kernel has queued, so the
// index is never behind. If the queue has overflowed, everything is scanned again;
// a folder that cannot be watched is checked at each Update instead.
package watch

import (
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
)

// Root is a folder to index.
type Root struct {
	Path string
	// Overlay is set if every change matters, and not only the names that match.
	Overlay bool
}

// Match is a path that a glob names, and that is not in a folder which the same glob names.
type Match struct {
	Path  string
	Inode uint64
}

// Index is safe for concurrent use.
type Index struct {
	mu    sync.Mutex
	roots []*root
	// skip has the folders that are never entered.
	skip  []string
	globs glob.List
	// stale is set when everything must be scanned.
	stale, closed bool

	kernel  *notifier // nil if there is none to be had
	watched map[int][]*folder
	polled  map[*folder]bool
	// trouble is why the last folder could not be watched.
	trouble error

	mark int64
	// gone has the time at which each removal was seen. Any before blind may be missing.
	gone  map[string]int64
	blind int64
}

type root struct {
	Root
	inode uint64
	// notable has the folders with matches or links.
	notable map[*folder]bool
}

// maxGone bounds the removals that are remembered.
const maxGone = 50_000

// New makes an index, which is scanned when it is first used.
func New(roots []Root, skip []string) *Index {
	x := &Index{skip: skip, stale: true}
	for _, r := range roots {
		x.roots = append(x.roots, &root{Root: r})
	}
	return x
}

// Close gives up the watches. Whoever goes on using the index gets one that polls.
func (x *Index) Close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.kernel.close()
	x.kernel, x.stale, x.closed = nil, true, true
}

// Seek adds globs. Only one that is new costs a scan.
func (x *Index) Seek(globs glob.List) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, g := range globs {
		if !slices.Contains(x.globs, g) {
			x.globs, x.stale = append(x.globs, g), true
		}
	}
}

// Update brings the index up to date, and returns a time in nanoseconds: what has changed in
// an overlay so far has no later ctime, and what changes from now on has a later one. While
// nothing changes, the time stays the same.
func (x *Index) Update() (mark int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.catchUp() || len(x.polled) > 0 { // polling does not show a write to a file
		x.mark = max(time.Now().UnixNano(), x.mark+1)
		if slices.ContainsFunc(x.roots, func(r *root) bool { return r.Overlay }) {
			awaitFileClock(x.mark)
		}
	}
	return x.mark
}

func (x *Index) catchUp() (changed bool) {
	dirty, now := map[*folder]bool{}, time.Now().UnixNano()
	whole := x.kernel.read(func(e event) {
		changed = true
		for _, f := range slices.Clone(x.watched[e.watch]) {
			if e.removed {
				x.gone[tree.Join(f.path, e.name)] = now
			}
			if e.relist {
				dirty[f] = true
				x.drop(f.children[e.name])
			}
		}
	})
	for _, r := range x.roots {
		if info, _ := tree.Lstat(r.Path); info.Inode != r.inode {
			whole = false
		}
	}
	if whole = whole && !x.stale; !whole || len(x.gone) > maxGone {
		x.gone, x.blind = map[string]int64{}, now
	}
	if !whole {
		x.scan()
		return true
	}
	for f := range x.polled {
		if info, _ := tree.Lstat(f.path); info != f.listed {
			dirty[f] = true
		}
	}
	for f := range dirty {
		if !f.dropped {
			x.list(f)
		}
	}
	return changed
}

// Matches gives what the globs name in a root, and the folders in which they might name
// something but which cannot be listed. They must have been sought.
func (x *Index) Matches(root int, globs glob.List) []Match {
	x.mu.Lock()
	defer x.mu.Unlock()
	var matches []Match
	for f := range x.roots[root].notable {
		for _, m := range f.matches {
			if slices.ContainsFunc(m.globs, func(g glob.Glob) bool { return slices.Contains(globs, g) }) {
				matches = append(matches, m.Match)
			}
		}
	}
	return matches
}

// Links gives the symbolic links in a root that is an overlay.
func (x *Index) Links(root int) []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	var links []string
	for f := range x.roots[root].notable {
		for _, name := range f.links {
			links = append(links, tree.Join(f.path, name))
		}
	}
	return links
}

// Removed reports whether a path, or a folder above it, was removed or renamed away after a
// mark. A no is sure only if everything since then has been seen.
func (x *Index) Removed(name string, since int64) (removed, sure bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for ; name != "/"; name = path.Dir(name) {
		if x.gone[name] > since {
			return true, true
		}
	}
	return false, since >= x.blind && len(x.polled) == 0
}

// How says how the index is kept current.
func (x *Index) How() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.polled) > 0 {
		return fmt.Sprintf("%d folders checked before each action (%v)", len(x.polled), x.trouble)
	}
	return "inotify, with a new scan if its queue overflows"
}
