package changes

import (
	"path"

	"actionplane/internal/sandbox/changes/gitindex"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
)

// heads is the glob by which the index finds a mount's repositories.
func (m mount) heads() glob.List { return glob.List{glob.Named(m.Host, "HEAD")} }

// tops is that by which it finds working trees.
func (m mount) tops() glob.List { return glob.List{glob.Named(m.Host, ".git")} }

// worktrees gives the folders in and above a mount at which a working tree may start.
func (w *Workspace) worktrees(m mount) (tops []string) {
	for _, git := range w.index.Matches(m.number, m.tops()) {
		tops = append(tops, path.Dir(git.Path))
	}
	for top := m.Host; top != "/"; {
		top = path.Dir(top)
		tops = append(tops, top)
	}
	return tops
}

// beside gives the folders of a mount that have a HEAD and another name, with what that stands for.
func (w *Workspace) beside(m mount, name string) map[string]tree.Info {
	found := map[string]tree.Info{}
	for _, head := range w.index.Matches(m.number, m.heads()) {
		folder := path.Dir(head.Path)
		if info, _ := tree.Lstat(tree.Join(folder, name)); info.Kind != tree.Absent && path.Base(head.Path) == "HEAD" {
			found[folder] = info
		}
	}
	return found
}

// gitIndexes gives the state of each git index on the host. It reads only those that have changed.
func (w *Workspace) gitIndexes() map[tree.Name]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	states, read := map[tree.Name]string{}, map[tree.Info]string{}
	for _, m := range w.overlays {
		for folder, info := range w.beside(m, "index") {
			state, known := w.indexes[info]
			if !known {
				state = essence(hostIndex(tree.Join(folder, "index")))
			}
			if read[info] = state; state != "" {
				states[tree.Name(tree.Join(folder, "index"))] = state
			}
		}
	}
	w.indexes = read
	return states
}

// indexState is the essence of a git index, which stays the same when git refreshes
// that. It is "" for any other file.
func indexState(dir *tree.Dir, name string, size int64) string {
	return essence(readIndex(dir, name, size))
}

func essence(x *gitindex.Index) string {
	if x == nil {
		return ""
	}
	return "index " + x.Digest()
}

func readIndex(dir *tree.Dir, name string, size int64) *gitindex.Index {
	file, err := dir.Read(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	return gitindex.Read(file, size)
}

func hostIndex(name string) *gitindex.Index {
	dir, err := tree.Open(path.Dir(name))
	if err != nil {
		return nil
	}
	defer dir.Close()
	info, _ := dir.Stat("index")
	return readIndex(dir, "index", info.Size)
}

// isIndex reports whether a file named index is a repository's.
func (s *Set) isIndex(here spot) bool {
	return len(s.skipped[here.id()]) > 0 || s.view.Indexes[tree.Name(here.host())] != "" || path.Base(path.Dir(here.host())) == ".git"
}
