package watch

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
)

// folder is all that is kept of one: its files cost no memory.
type folder struct {
	root     *root
	parent   *folder
	path     string
	children map[string]*folder
	// live has the globs that may name something in it.
	live    glob.List
	matches []match
	links   []string

	watch int // 0 if it is polled
	// listed is how a polled folder looked when it was listed.
	listed  tree.Info
	dropped bool
}

type match struct {
	Match
	globs glob.List
}

// scan starts afresh.
func (x *Index) scan() {
	if x.kernel.close(); !x.closed {
		x.kernel, x.trouble = newNotifier()
	}
	x.watched, x.polled, x.stale = map[int][]*folder{}, map[*folder]bool{}, false
	for _, r := range x.roots {
		info, _ := tree.Lstat(r.Path)
		r.inode, r.notable = info.Inode, map[*folder]bool{}
		live := only(x.globs, func(g glob.Glob) bool { return g.Reaches(r.Path) })
		if r.Overlay || len(live) > 0 {
			x.add(&folder{root: r, path: r.Path, live: live})
		}
	}
}

// only shares the list if all of it is kept, as it mostly is.
func only(globs glob.List, keep func(glob.Glob) bool) glob.List {
	drop := func(g glob.Glob) bool { return !keep(g) }
	if !slices.ContainsFunc(globs, drop) {
		return globs
	}
	return slices.DeleteFunc(slices.Clone(globs), drop)
}

// add watches a folder before it lists it, so that nothing falls between.
func (x *Index) add(f *folder) {
	if x.kernel != nil {
		var err error
		switch f.watch, err = x.kernel.add(f.path, len(x.watched)); {
		case err == nil:
			x.watched[f.watch] = append(x.watched[f.watch], f)
		case errors.Is(err, fs.ErrPermission) && f.parent != nil:
			// Its parent hears if it becomes readable.
			x.unlisted(f)
			return
		default:
			x.trouble = err
		}
	}
	if f.watch == 0 {
		x.polled[f] = true
	}
	x.list(f)
}

// unlisted takes a folder for a match of each glob that might name something in it.
func (x *Index) unlisted(f *folder) {
	info, _ := tree.Lstat(f.path)
	if f.matches = nil; info.Kind == tree.Folder {
		f.matches, f.root.notable[f] = []match{{Match{f.path, info.Inode}, f.live}}, true
	}
}

// list reads a folder again, and each folder in it that is new.
func (x *Index) list(f *folder) {
	if f.watch == 0 {
		// A change within a tick of the last would leave the folder's times as they are.
		if f.listed, _ = tree.Lstat(f.path); time.Since(time.Unix(0, f.listed.Changed)) < 2*time.Second {
			f.listed.Changed = -1
		}
	}
	entries, err := readFolder(f.path)
	old := f.children
	f.children, f.matches, f.links = nil, nil, nil
	for _, entry := range entries {
		name := tree.Join(f.path, entry.Name())
		hits := f.hits(name)
		if len(hits) > 0 {
			info, _ := tree.Lstat(name)
			f.matches = append(f.matches, match{Match{name, info.Inode}, hits})
		}
		if entry.Type() == fs.ModeSymlink && f.root.Overlay {
			f.links = append(f.links, entry.Name())
		}
		if !entry.IsDir() || slices.ContainsFunc(x.skip, func(skip string) bool { return glob.Within(name, skip) }) {
			continue
		}
		child := old[entry.Name()]
		delete(old, entry.Name())
		if child != nil && f.watch == 0 && child.watch != 0 {
			x.drop(child) // nothing would have said that it was replaced
			child = nil
		}
		if child == nil {
			live := only(f.live, func(g glob.Glob) bool { return g.Reaches(name) && !slices.Contains(hits, g) })
			child = &folder{root: f.root, parent: f, path: name, live: live}
			x.add(child)
		}
		if f.children == nil {
			f.children = map[string]*folder{}
		}
		f.children[path.Base(name)] = child
	}
	for _, child := range old {
		x.drop(child)
	}
	if delete(f.root.notable, f); err != nil {
		x.unlisted(f)
	} else if len(f.matches)+len(f.links) > 0 {
		f.root.notable[f] = true
	}
}

// hits gives the globs that name an entry. One that names the root itself takes in each of its entries.
func (f *folder) hits(name string) (hits glob.List) {
	for _, g := range f.live {
		if g.Match(name) || f.parent == nil && g.Covers(f.path) {
			hits = append(hits, g)
		}
	}
	return hits
}

// drop forgets a folder, which may be nil, and all in it.
func (x *Index) drop(f *folder) {
	if f == nil || f.dropped {
		return
	}
	f.dropped = true
	for _, child := range f.children {
		x.drop(child)
	}
	delete(f.parent.children, path.Base(f.path))
	delete(f.root.notable, f)
	delete(x.polled, f)
	if f.watch == 0 {
		return
	}
	// Roots that overlap share their watches.
	x.watched[f.watch] = slices.DeleteFunc(x.watched[f.watch], func(other *folder) bool { return other == f })
	if len(x.watched[f.watch]) == 0 {
		delete(x.watched, f.watch)
		x.kernel.remove(f.watch)
	}
}

// event is something that happened to a name in a watched folder, or with no name to the folder.
type event struct {
	watch int
	name  string
	// relist is set unless only a file's content or mode has changed.
	relist, removed bool
}
