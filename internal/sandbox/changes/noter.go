package changes

import (
	"cmp"
	"context"
	"errors"
	"path"

	"actionplane/internal/sandbox/changes/tree"
)

// noter is one pass over the upper layers.
type noter struct {
	*Set
	taken map[tree.Name]note
	// shut has the entries that were not gone into, under which older notes still hold.
	shut map[string]bool
}

func (s *Set) takeNotes() error {
	if len(s.workspace.overlays) == 0 {
		return nil
	}
	s.workspace.index.Update() // for what has been removed
	n := noter{s, map[tree.Name]note{}, map[string]bool{}}
	err := s.eachLayer(func(m mount, upper, host *tree.Dir) error {
		return n.folder(spot{m, ""}, upper, host, max(s.view.Mark, 1), 0)
	})
	if err != nil {
		return err
	}
	for at, old := range s.notes {
		if _, taken := n.taken[at]; !taken && n.holds(string(at)) {
			n.taken[at] = old
		}
	}
	return s.setNotes(n.taken)
}

func (n noter) holds(at string) bool {
	for ; at != "/"; at = path.Dir(at) {
		if n.shut[at] {
			return true
		}
	}
	return false
}

// earliest is the earlier of two marks, of which 0 is none.
func earliest(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (n noter) folder(folder spot, upper, host *tree.Dir, since, covered int64) error {
	return upper.Each(func(name string, written tree.Info) error {
		here := folder.child(name)
		taken, known := n.notes[here.at()]
		if !known {
			taken = n.first(here, host, name, earliest(since, covered))
		}
		defer func() { n.taken[here.at()] = taken }()
		if written.Kind != tree.Folder {
			taken.Covered, n.shut[string(here.at())] = cmp.Or(taken.Covered, since), true
			return nil
		}
		err := upper.With(name, func(upper *tree.Dir) error {
			if upper.Opaque() {
				taken.Covered, n.shut[string(here.at())] = cmp.Or(taken.Covered, since), true
			} else {
				taken.Covered = 0
			}
			below, err := host.Enter(name)
			if err != nil {
				taken.Unnoted, n.shut[string(here.at())] = cmp.Or(taken.Unnoted, since), true
				return nil
			}
			defer below.Close()
			if taken.Kind != tree.Folder { // both sides have made it
				taken.Kind, taken.Mode, taken.Stale = tree.Folder, written.Mode, false
			}
			since := earliest(since, taken.Unnoted)
			taken.Unnoted = 0
			return n.folder(here, upper, below, since, earliest(covered, taken.Covered))
		})
		if errors.Is(err, tree.ErrChanged) {
			n.shut[string(here.at())], taken.Unnoted = true, cmp.Or(taken.Unnoted, since)
			return nil
		}
		return err
	})
}

// first makes the note for a path that was written after a mark.
func (n noter) first(here spot, host *tree.Dir, name string, since int64) note {
	info, err := host.Stat(name)
	taken := note{Since: since, Kind: info.Kind, Inode: info.Inode, Mode: info.Mode, Base: n.view.Indexes[tree.Name(here.host())]}
	removed, sure := n.workspace.index.Removed(here.host(), since)
	switch {
	case err != nil:
		taken.Stale = true
	case info.Kind == tree.Absent && !sure:
		parent, _ := host.Stat(".")
		taken.Stale = newer(parent, since)
	case info.Kind == tree.Folder:
		taken.Stale = newer(info, since)
	default:
		taken.Stale = removed || newer(info, since)
	}
	if taken.Base == "" && !taken.Stale && (info.Kind == tree.Link || info.Kind == tree.File && info.Size <= maxBase) {
		state, err := host.Describe(context.Background(), name, info)
		if again, _ := host.Stat(name); err == nil && again == info {
			taken.Base = state.String()
		}
	}
	return taken
}
