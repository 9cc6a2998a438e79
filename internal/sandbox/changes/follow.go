package changes

import (
	"context"
	"errors"
	"maps"

	"actionplane/internal/sandbox/changes/tree"
	"actionplane/internal/sandbox/jail"
)

// A shadow is an entry of an upper layer that is no change: a file that was only touched, or
// edited and put back. It would hide what the host does to that path, so it gives way.

// follower is one pass over the upper layers, whose notes have just been taken.
type follower struct {
	*Set
	// jail is nil if none is on the layers.
	jail  *jail.Jail
	mark  int64
	taken map[tree.Name]note
	// touched is set if a layer has changed. behind is set if a shadow was in use, and
	// stuck if one can only go with the jail.
	touched, behind, indexBehind, stuck bool
}

// layered is an entry of a folder, as the layer and the host have it.
type layered struct {
	pair
	here         spot
	name         string
	written, now tree.Info
}

func (s *Set) follow(j *jail.Jail, mark int64) (*follower, error) {
	f := &follower{Set: s, jail: j, mark: mark, taken: map[tree.Name]note{}}
	maps.Copy(f.taken, s.notes)
	err := s.eachLayer(func(m mount, upper, host *tree.Dir) error {
		return f.folder(pair{spot: spot{m, ""}, upper: upper, host: host}, false)
	})
	return f, errors.Join(err, s.setNotes(f.taken))
}

// tidy goes while no jail is on the layers. It takes out the shadows, and all that was put there for a jail's sake.
func (s *Set) tidy() error {
	if err := s.takeNotes(); err != nil {
		return err
	}
	if _, err := s.follow(nil, s.view.Mark); err != nil {
		return err
	}
	return s.setSkipped(nil)
}

func (f *follower) folder(folder pair, masked bool) error {
	return folder.upper.Each(func(name string, written tree.Info) error {
		e := layered{folder, folder.child(name), name, written, tree.Info{}}
		var err error
		if e.now, err = folder.host.Stat(name); err != nil || f.workspace.mountedOver(e.here) || len(e.here.path) > tree.MaxPath {
			return nil //nolint:nilerr // the diff says what cannot be read
		}
		switch masked := masked || f.taken[e.here.id()].Masked; {
		case written.Kind == tree.Folder:
			err = f.subfolder(e, masked)
		case written.Kind != tree.Whiteout:
			err = f.file(e)
		case f.jail == nil && masked, e.now.Kind == tree.Absent && (e.host == nil || !f.laidOver(e.here)):
			delete(f.taken, e.here.id())
			f.touched, err = true, folder.upper.Remove(name, tree.Whiteout)
		}
		switch {
		case err == nil:
		case f.jail == nil:
			return err
		case errors.Is(err, tree.ErrChanged):
			f.behind = true
		default:
			f.stuck = true
		}
		return nil
	})
}

// laidOver reports whether a path is hidden from the running jail, perhaps by no more than what the layer has there.
func (f *follower) laidOver(here spot) bool {
	return f.jail != nil && f.laid[here.number].hides(here.host())
}

// change runs g on the folder that holds an entry: in the layer, or as the jail has it if there is one.
func (f *follower) change(e layered, g func(parent *tree.Dir, name string) error) error {
	if f.touched = true; f.jail == nil {
		return g(e.upper, e.name)
	}
	// A process that has it open would go on with a file that has no name.
	return e.upper.Unused(e.name, e.written.Kind, func() error {
		return through(f.jail, e.here, func(parent *tree.Dir, name string) error {
			if now, err := e.upper.Stat(name); err != nil || now != e.written && e.written.Kind != tree.Folder {
				return tree.ErrChanged
			}
			return g(parent, name)
		})
	})
}

func (f *follower) subfolder(e layered, masked bool) error {
	n, empty, inner := f.taken[e.here.id()], false, pair{spot: e.here, covered: e.covered}
	inner.host, _ = e.host.Enter(e.name) // nil if the host has no such folder
	defer inner.host.Close()
	if inner.host == nil && (n.Kind != tree.Folder || e.now.Kind == tree.Folder) {
		return nil // all in it is the sandbox's own, or the host's cannot be read
	}
	err := e.upper.With(e.name, func(upper *tree.Dir) (err error) {
		if n.Remade && inner.host != nil && f.jail == nil {
			err = upper.SetOpaque(false)
		} else if n.Remade && inner.host != nil {
			f.stuck = f.stuck || !f.holdsAll(e.here, upper, inner.host, 0)
		}
		if inner.upper = upper; upper.Opaque() {
			inner.covered = 1
		}
		err = errors.Join(err, f.folder(inner, masked))
		names, unlisted := upper.Names()
		empty = len(names) == 0
		return errors.Join(err, unlisted)
	})
	switch {
	case err != nil || e.written.Mode != n.Mode:
	case inner.host == nil && empty && !f.workspace.leadsToMount(e.here):
		err = f.giveWay(e)
	case inner.host != nil && e.now.Mode != n.Mode:
		if err = f.change(e, func(parent *tree.Dir, name string) error { return parent.Chmod(name, e.now.Mode) }); err == nil {
			n.Mode = e.now.Mode
			f.taken[e.here.id()] = n
		}
	}
	return err
}

func (f *follower) file(e layered) error {
	n, now := f.taken[e.here.id()], e.now
	unchanged := n.Kind == now.Kind && (now.Kind == tree.Absent || !n.Stale && n.Inode == now.Inode && !newer(now, n.Since))
	if e.name == "index" && f.isIndex(e.here) && (f.jail == nil || !unchanged) {
		if own := f.ownIndex(e.here, e.upper, e.written); own != nil {
			return f.index(e, own)
		}
	}
	alike := e.written.Kind == now.Kind && e.written.Size == now.Size
	if unchanged || n.Base == "" && !alike || f.hide.Covers(e.here.host()) {
		return nil
	}
	own, err := e.upper.Describe(context.Background(), e.name, e.written)
	if err != nil || own.String() != n.Base && !alike {
		return err
	} else if own.String() != n.Base {
		// Both sides may have made the same edit.
		if theirs, err := e.host.Describe(context.Background(), e.name, now); err != nil || !own.Same(theirs) {
			return nil //nolint:nilerr // the diff says what cannot be read
		}
		f.rebase(e, own.String())
	}
	return f.giveWay(e)
}

// rebase notes that an entry starts from what the host has now.
func (f *follower) rebase(e layered, base string) {
	f.taken[e.here.id()] = note{Since: f.mark, Kind: e.now.Kind, Inode: e.now.Inode, Mode: e.now.Mode, Base: base}
}

// giveWay takes a shadow out of its layer, if it is still as it was seen.
func (f *follower) giveWay(e layered) error {
	if e.covered != 0 && e.now.Kind != tree.Absent {
		return f.copyIn(e)
	}
	err := f.change(e, func(parent *tree.Dir, name string) error { return parent.Remove(name, e.written.Kind) })
	if left, _ := e.upper.Stat(e.name); err == nil && left.Kind == tree.Whiteout {
		err = e.upper.Remove(e.name, tree.Whiteout)
	}
	if err != nil {
		return err
	}
	delete(f.taken, e.here.id())
	return nil
}

const (
	// spareName is that of a file while it is written.
	spareName = ".actionplane-new"
	maxCopied = 64 << 20
)

// copyIn puts the host's file in a shadow's place, in a folder that lets nothing of the host's through.
func (f *follower) copyIn(e layered) error {
	if e.now.Kind != tree.File || e.written.Kind == tree.Folder || e.now.Size > maxCopied {
		return nil
	}
	source, err := e.host.Read(e.name)
	if err != nil {
		return nil //nolint:nilerr // the diff says what cannot be read
	}
	defer source.Close()
	return f.change(e, func(parent *tree.Dir, name string) error {
		_ = parent.Remove(spareName, tree.File) // a kill may have left one
		file, err := parent.Create(spareName)
		if err != nil {
			return err
		}
		state := e.now.Outline()
		state.Digest, err = tree.Copy(context.Background(), file, source, e.now.Size)
		if err = errors.Join(err, file.Close(), parent.Chmod(spareName, e.now.Mode&tree.Permissions)); err == nil {
			err = parent.Move(spareName, parent, name, true)
		}
		if err != nil {
			return errors.Join(err, parent.Remove(spareName, tree.File))
		}
		if name == "index" && f.isIndex(e.here) {
			state.Essence = indexState(parent, name, e.now.Size)
		}
		f.rebase(e, state.String())
		return nil
	})
}
