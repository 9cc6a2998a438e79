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
		taken, known := n.notes[here.id()]
		if !known {
			taken = n.first(here, host, name, earliest(since, covered))
		}
		if taken.Base == "" && (written.Kind == tree.File || written.Kind == tree.Link || !known) {
			taken.Base = base(taken, host, name, written)
		}
		defer func() { n.taken[here.id()] = taken }()
		if written.Kind != tree.Folder {
			taken.Covered, n.shut[string(here.id())] = cmp.Or(taken.Covered, since), true
			return nil
		}
		err := upper.With(name, func(upper *tree.Dir) error {
			if upper.Opaque() {
				taken.Covered, n.shut[string(here.id())] = cmp.Or(taken.Covered, since), true
			} else {
				taken.Covered, taken.Remade = 0, false
			}
			below, err := host.Enter(name)
			if err != nil {
				taken.Unnoted, n.shut[string(here.id())] = cmp.Or(taken.Unnoted, since), true
				return nil
			}
			defer below.Close()
			if taken.Kind != tree.Folder { // both sides have made it
				taken.Kind, taken.Mode, taken.Stale = tree.Folder, written.Mode, false
			}
			if upper.Opaque() {
				// Once it has had every name, one that is newer is the host's own.
				var added int64
				if taken.Remade {
					added = taken.Covered
				}
				taken.Remade = n.holdsAll(here, upper, below, added)
			}
			since := earliest(since, taken.Unnoted)
			taken.Unnoted = 0
			return n.folder(here, upper, below, since, earliest(covered, taken.Covered))
		})
		if errors.Is(err, tree.ErrChanged) {
			n.shut[string(here.id())], taken.Unnoted = true, cmp.Or(taken.Unnoted, since)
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
	return taken
}

// base gives the state of the host's file or link, if that is still the one that a note was taken of.
func base(n note, host *tree.Dir, name string, written tree.Info) string {
	if n.Stale || n.Kind != tree.File && n.Kind != tree.Link {
		return ""
	}
	info, err := host.Stat(name)
	if err != nil || n.conflict(info, "") != "" || info.Size > maxBase && info.Size != written.Size {
		return ""
	}
	state, err := host.Describe(context.Background(), name, info)
	if again, _ := host.Stat(name); err != nil || again != info {
		return ""
	}
	return state.String()
}

// holdsAll reports whether a layer's folder has every name that the host's shows, at any
// depth. Unless since is 0, it may lack those that are newer.
func (s *Set) holdsAll(folder spot, upper, host *tree.Dir, since int64) bool {
	return host.Each(func(name string, now tree.Info) error {
		here := folder.child(name)
		switch written, err := upper.Stat(name); {
		case err != nil:
			return err
		case written.Kind == tree.Absent && !s.hide.Match(here.host()) && (since == 0 || !newer(now, since)):
			return tree.ErrChanged
		case written.Kind != tree.Folder || now.Kind != tree.Folder:
			return nil
		}
		return upper.With(name, func(upper *tree.Dir) error {
			return host.With(name, func(host *tree.Dir) error {
				if !s.holdsAll(here, upper, host, since) {
					return tree.ErrChanged
				}
				return nil
			})
		})
	}) == nil
}
