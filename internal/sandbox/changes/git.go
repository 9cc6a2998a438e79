package changes

import (
	"path"

	"actionplane/internal/sandbox/changes/gitindex"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
)

// heads is the glob by which the index finds a mount's repositories.
func (m mount) heads() glob.List { return glob.List{glob.Named(m.Host, "HEAD")} }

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
				if dir, err := tree.Open(folder); err == nil {
					state = indexState(dir, "index", info.Size)
					dir.Close()
				}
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
	file, err := dir.Read(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	if digest := gitindex.Digest(file, size); digest != "" {
		return "index " + digest
	}
	return ""
}

// isIndex reports whether a file named index is a repository's.
func (s *Set) isIndex(here spot) bool {
	return s.view.Indexes[tree.Name(here.host())] != "" || path.Base(path.Dir(here.host())) == ".git"
}
