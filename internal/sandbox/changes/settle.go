package changes

import (
	"errors"
	"slices"

	"actionplane/internal/sandbox/changes/tree"
)

// settler rewrites an upper layer so that it holds some changes, and nothing else. No jail may be on it.
type settler struct {
	// kept has the changes by id, and needed the names in each folder that lead to them.
	kept   map[tree.Name]*change
	needed map[tree.Name][]string
}

// settle keeps the changes that are not chosen, with their notes. It needs the lock.
func (s *Set) settle(changes []*change) error {
	t, notes := settler{map[tree.Name]*change{}, map[tree.Name][]string{}}, map[tree.Name]note{}
	gone := map[tree.Name]bool{}
	for _, c := range changes {
		if gone[c.id()] = c.chosen; c.chosen {
			continue
		}
		t.kept[c.id()], notes[c.id()] = c, c.note
		for here, known := c.spot, false; here.path != "" && !known; {
			folder, name := tree.Split(here.path)
			here = spot{here.mount, folder}
			known = t.needed[here.id()] != nil
			t.needed[here.id()] = append(t.needed[here.id()], name)
			if old, noted := s.notes[here.id()]; noted && t.kept[here.id()] == nil && !gone[here.id()] {
				notes[here.id()] = old
			}
		}
	}
	for at, old := range s.notes {
		if _, taken := notes[at]; !taken && t.inWhole(string(at)) {
			notes[at] = old
		}
	}
	err := s.eachLayer(func(m mount, upper, host *tree.Dir) error { return t.folder(spot{m, ""}, upper, host, false) })
	if err != nil {
		return err
	}
	return s.setNotes(notes)
}

func (t settler) inWhole(at string) bool {
	for ; at != ""; at, _ = tree.Split(at) {
		if c := t.kept[tree.Name(at)]; c != nil && c.whole {
			return true
		}
	}
	return false
}

// folder ends with a folder that lets the host's through. If it did not before, each deletion
// that stays gets a whiteout of its own first, so that a kill at any point loses none.
func (t settler) folder(folder spot, upper, host *tree.Dir, covered bool) error {
	covered = covered || upper.Opaque()
	needed := slices.Compact(slices.Sorted(slices.Values(t.needed[folder.id()])))
	for _, name := range needed {
		if err := t.entry(folder.child(name), upper, host, name, covered); err != nil {
			return err
		}
	}
	if err := upper.SetOpaque(false); err != nil {
		return err
	}
	return upper.Each(func(name string, _ tree.Info) error {
		if _, found := slices.BinarySearch(needed, name); found {
			return nil
		}
		return upper.RemoveAll(name)
	})
}

func (t settler) entry(here spot, upper, host *tree.Dir, name string, covered bool) error {
	written, err := upper.Stat(name)
	if err != nil {
		return err
	}
	switch c := t.kept[here.id()]; {
	case c != nil && written.Kind == tree.Absent:
		return upper.Whiteout(name)
	case c != nil && written.Kind != tree.Folder:
		return nil
	case c != nil && c.whole:
		return upper.With(name, func(dir *tree.Dir) error { return dir.SetOpaque(covered || dir.Opaque()) })
	case written.Kind != tree.Folder: // a folder that was removed comes back, with some of its files
		model, err := host.Stat(name)
		if err = errors.Join(err, upper.RemoveAll(name), upper.Mkdir(name), upper.Chmod(name, model.Mode)); err != nil {
			return err
		}
	}
	below, _ := host.Enter(name) // nil if the host has no such folder
	defer below.Close()
	return upper.With(name, func(upper *tree.Dir) error { return t.folder(here, upper, below, covered) })
}
