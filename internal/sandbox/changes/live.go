package changes

import (
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
	"actionplane/internal/sandbox/jail"
)

// Sync has a running jail show the host as it is now, and reports whether that takes a new
// jail. It goes before each action, and costs next to nothing if the host has not changed.
func (s *Set) Sync(j *jail.Jail) (rebuild bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mark := s.workspace.index.Update()
	if s.laid == nil {
		return false, nil
	}
	for i, m := range s.workspace.mounts {
		s.worn = s.worn || !maps.Equal(s.laid[i].frozen, s.frozen(m))
	}
	if mark != s.shown || s.behind {
		if err := s.catchUp(j, mark); err != nil {
			return s.worn, err
		}
	}
	s.skipHidden(j)
	return s.worn, nil
}

func (s *Set) catchUp(j *jail.Jail, mark int64) error {
	indexes := s.workspace.gitIndexes()
	if err := errors.Join(s.takeNotes(), j.Refresh()); err != nil {
		return err
	}
	next := s.cover(s.hide)
	for i, m := range s.workspace.mounts {
		laid := s.laid[i]
		for _, name := range slices.Sorted(maps.Keys(next[i].paths)) {
			// Unlike a mask, an upper layer may have lost its whiteout since.
			for at := name; at != "/"; at = path.Dir(at) {
				if laid.later[at] && (at == name || !next[i].hides(at)) {
					s.worn = s.worn || at != name // a folder has become readable
					delete(laid.paths, at)
				}
			}
			if !laid.hides(name) && s.hideNow(j, spot{m, glob.Below(name, m.Host)}) == nil {
				laid.paths[name], laid.later[name] = next[i].paths[name], m.Mode == config.MountOverlay
			}
		}
		s.worn = s.worn || !laid.serves(next[i], m.Mode)
	}
	s.findTrackers(next)
	f, err := s.follow(j, mark)
	if err == nil && f.touched {
		err = j.Refresh()
	}
	if err != nil {
		return err
	}
	s.shown, s.behind, s.worn = mark, f.behind, s.worn || f.stuck
	if f.indexBehind {
		// A git commit made from that index would revert the host's, so it must be a conflict.
		return nil
	}
	return s.setView(view{mark, indexes})
}

var errNotLive = errors.New("it cannot be done in a running jail")

// through runs f on the folder that holds a path as the jail has it, so that its overlay knows of what f does.
func through(j *jail.Jail, here spot, f func(parent *tree.Dir, name string) error) error {
	folder, err := j.Folder(string(here.at()))
	if err != nil {
		return err
	} else if folder.At != here.At {
		return errNotLive
	}
	top, err := tree.OpenRoot(folder.Root)
	if err != nil {
		return err
	}
	defer top.Close()
	overlay, err := top.Stat(".")
	if err != nil {
		return err
	}
	return top.In(here.path, func(parent *tree.Dir, name string) error {
		// Another mount may be the user's own files.
		if info, _ := parent.Stat("."); info.Device != overlay.Device {
			return errNotLive
		}
		return f(parent, name)
	})
}

// hideNow takes a name out of a running jail, and makes sure that it is gone.
func (s *Set) hideNow(j *jail.Jail, here spot) (err error) {
	switch {
	case here.path == "" || here.Mode == config.MountRW || s.workspace.leadsToMount(here):
		return errNotLive
	case here.Mode == config.MountOverlay:
		return s.removeInside(j, here)
	}
	mask := filepath.Join(s.dir, layersFolder, here.key, maskFolder)
	if info, _ := tree.Lstat(mask); info.Kind != tree.Folder {
		return errNotLive
	}
	if err := errors.Join(layMask(mask, here.Host, []string{here.host()}), j.Refresh()); err != nil {
		return err
	}
	s.laid[here.number].repeat(here.mount, here.host())
	// A folder that is in use keeps the layers that it had.
	return through(j, here, func(parent *tree.Dir, name string) error {
		if info, err := parent.Stat(name); err != nil || info.Kind != tree.Absent {
			return errNotLive
		}
		return nil
	})
}

var maskNote = note{Since: 1, Stale: true, Masked: true}

// removeInside has the overlay make a whiteout, whose note says that it is no deletion.
func (s *Set) removeInside(j *jail.Jail, here spot) error {
	upper, err := tree.OpenOurs(s.upper(here.mount))
	if err != nil {
		return err
	}
	defer upper.Close()
	// What the sandbox has put at the name stays. What it has put in the place of a folder above may yet give way.
	var copied []string
	for name := here.path; name != "."; name = path.Dir(name) {
		switch written, err := upper.Find(name); {
		case err != nil || written.Kind == tree.Folder && name == here.path:
			return errNotLive
		case written.Kind == tree.Absent:
			copied = append(copied, name)
		case written.Kind != tree.Folder && name != here.path:
			return errNotLive
		case written.Kind != tree.Folder:
			return s.setNote(here, maskNote)
		}
	}
	if err := s.setNote(here, maskNote); err != nil {
		return err
	}
	err = through(j, here, (*tree.Dir).RemoveAll)
	// The folders on the way are no changes either, though a mask may have given them an older mode.
	for _, name := range copied[1:] {
		folder := spot{here.mount, name}
		written, _ := upper.Find(name)
		now, _ := tree.Lstat(folder.host())
		err = errors.Join(err, s.setNote(folder, note{Since: s.view.Mark, Kind: tree.Folder, Inode: now.Inode, Mode: written.Mode}))
	}
	return err
}
