package changes

import (
	"errors"
	"maps"
	"path"
	"slices"

	"actionplane/internal/sandbox/changes/gitdir"
	"actionplane/internal/sandbox/changes/gitindex"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
	"actionplane/internal/sandbox/jail"
)

// Git would take a hidden file that it tracks for deleted. So the index that a jail sees has
// skip-worktree on such entries, and the flag comes off in all that is compared or committed.

// tracker is a repository that has hidden files in its working tree.
type tracker struct {
	top    string
	hidden hidden
	// seen is how the index that the jail has looked when it was last found to be right.
	seen tree.Info
}

func (t *tracker) hides(entry string) bool { return t.hidden.hides(path.Join(t.top, entry)) }

// trackers gives them by the path of their index.
func (c cover) trackers() map[string]*tracker {
	found := map[string]*tracker{}
	for _, h := range c {
		tried := map[string]bool{}
		for name := range h.paths {
			for top := path.Dir(name); !tried[top]; top = path.Dir(top) {
				if tried[top] = true; gitdir.Of(top) != "" {
					found[gitdir.Of(top)+"/index"] = &tracker{top: top, hidden: h}
				}
			}
		}
	}
	return found
}

// findTrackers keeps what is known of those whose hidden files are the same.
func (s *Set) findTrackers(c cover) {
	found := c.trackers()
	for index, t := range found {
		if old := s.trackers[index]; old != nil && maps.Equal(old.hidden.paths, t.hidden.paths) {
			t.seen = old.seen
		}
	}
	s.trackers = found
}

// tracked gives the host's paths of the hidden files that git has stored.
func (c cover) tracked() (names []string) {
	for index, t := range c.trackers() {
		if x := hostIndex(index); x != nil {
			x.Skip(false, t.hides)
			for _, name := range x.Skip(true, t.hides) {
				names = append(names, path.Join(t.top, name))
			}
		}
	}
	slices.Sort(names)
	return names
}

// skipHidden puts the flags on each index that has changed since it was last seen.
func (s *Set) skipHidden(j *jail.Jail) {
	for index, t := range s.trackers {
		for _, m := range s.workspace.overlays {
			if !glob.Within(index, m.Host) {
				continue
			}
			here := spot{m, glob.Below(index, m.Host)}
			// Where that fails, git is at work, and the next Sync tries again; or git cannot write either.
			_ = through(j, here, func(dir *tree.Dir, _ string) error { return s.skipIn(here, dir, t) })
		}
	}
}

func (s *Set) skipIn(here spot, dir *tree.Dir, t *tracker) error {
	info, err := dir.Stat("index")
	if err != nil || info == t.seen {
		return err
	}
	written, _ := tree.Lstat(path.Join(s.upper(here.mount), here.path))
	x := readIndex(dir, "index", info.Size)
	if base := essence(x); x != nil && len(x.Skip(true, t.hides)) > 0 {
		if x = s.ownIndex(here, dir, info); x == nil {
			return tree.ErrChanged
		}
		if written.Kind == tree.Absent { // the copy starts from this very index, whatever the host's is by now
			err = s.setNote(here, note{Since: s.view.Mark, Kind: tree.File, Base: base, Stale: true})
		}
		if err == nil {
			err = errors.Join(s.showIndex(here, dir, x, info, info), s.takeNotes())
		}
	}
	if err == nil {
		t.seen = info
	}
	return err
}

// ownIndex reads the sandbox's index, less the flags that it was given. It is nil for any other file.
func (s *Set) ownIndex(here spot, dir *tree.Dir, info tree.Info) *gitindex.Index {
	x := readIndex(dir, "index", info.Size)
	if skipped := s.skipped[here.id()]; x != nil && len(skipped) > 0 {
		x.Skip(false, func(name string) bool { _, found := slices.BinarySearch(skipped, tree.Name(name)); return found })
	}
	return x
}

// showIndex gives a jail an index with the flags, in place of the one that it was seen to have in dir.
func (s *Set) showIndex(here spot, dir *tree.Dir, x *gitindex.Index, seen, model tree.Info) error {
	var skipped []tree.Name
	if t := s.trackers[here.host()]; t != nil {
		var users []string // the flags that the user has set stay
		if theirs := hostIndex(here.host()); theirs != nil {
			users = theirs.Skip(false, t.hides)
		}
		for _, name := range x.Skip(true, t.hides) {
			if !slices.Contains(users, name) {
				skipped = append(skipped, tree.Name(name))
			}
		}
	}
	record := func(names []tree.Name) error {
		all := map[tree.Name][]tree.Name{}
		maps.Copy(all, s.skipped)
		all[here.id()] = slices.Compact(slices.Sorted(slices.Values(names)))
		return s.setSkipped(all)
	}
	// Whenever a kill comes, no flag is off the record.
	if err := record(slices.Concat(skipped, s.skipped[here.id()])); err != nil {
		return err
	} else if err := writeIndex(dir, "index.lock", x, seen, model); err != nil {
		return err
	}
	return record(skipped)
}

// writeIndex replaces an index as git does, by way of a name that is free. It keeps the
// model's time, by which git knows the entries that it cannot trust.
func writeIndex(dir *tree.Dir, lock string, x *gitindex.Index, seen, model tree.Info) error {
	file, err := dir.Create(lock)
	if err != nil {
		return err
	}
	_, err = file.Write(x.Bytes())
	err = errors.Join(err, file.Close(), dir.Chmod(lock, model.Mode), dir.SetModified(lock, model.Modified))
	if now, _ := dir.Stat("index"); err == nil && (now.Changed != seen.Changed || now.Size != seen.Size) {
		err = tree.ErrChanged
	}
	if err == nil {
		err = dir.Move(lock, dir, "index", true)
	}
	if err != nil {
		return errors.Join(err, dir.Remove(lock, tree.File))
	}
	return nil
}

// index is file for a git index. A jail's is replaced and not removed: git takes none for an empty one.
func (f *follower) index(e layered, own *gitindex.Index) (err error) {
	theirs, state := readIndex(e.host, e.name, e.now.Size), essence(own)
	base := essence(theirs)
	shadow := state == f.taken[e.here.id()].Base || state == base
	if f.jail == nil && len(f.skipped[e.here.id()]) > 0 {
		err = errors.Join(e.upper.RemoveAll(spareName), writeIndex(e.upper, spareName, own, e.written, e.written))
	}
	switch {
	case err != nil || !shadow:
		return err
	case theirs == nil, f.jail == nil && (e.covered == 0 || state != base):
		return f.giveWay(e)
	case state != base:
		err = through(f.jail, e.here, func(dir *tree.Dir, _ string) error { return f.showIndex(e.here, dir, theirs, e.written, e.now) })
	}
	if f.indexBehind = f.indexBehind || err != nil; err == nil {
		f.rebase(e, base)
	}
	return err
}

func (s *Set) setSkipped(skipped map[tree.Name][]tree.Name) error {
	maps.DeleteFunc(skipped, func(_ tree.Name, names []tree.Name) bool { return len(names) == 0 })
	if !maps.EqualFunc(skipped, s.skipped, slices.Equal) {
		if err := s.write(skippedFile, skipped); err != nil {
			return err
		}
	}
	s.skipped = skipped
	return nil
}
