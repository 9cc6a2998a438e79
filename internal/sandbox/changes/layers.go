package changes

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/tree"
	"actionplane/internal/sandbox/jail"
)

// cover is what a jail must hide in each mount.
type cover []hidden

type hidden struct {
	root uint64
	// paths has the inode of each hidden path of the host. None is in another.
	paths map[string]uint64
	// folders has the mode of each folder on the way to those, which a mask repeats.
	folders map[string]uint32
	// frozen has the inode of each frozen file in an rw mount.
	frozen map[string]uint64
	// later has the paths that were hidden while the jail ran, by its upper layer.
	later map[string]bool
}

func (s *Set) cover(hide glob.List) cover {
	var c cover
	for _, m := range s.workspace.mounts {
		root, _ := tree.Lstat(m.Host)
		h := hidden{root.Inode, map[string]uint64{}, map[string]uint32{}, s.frozen(m), map[string]bool{}}
		for _, match := range s.workspace.index.Matches(m.number, hide) {
			h.paths[match.Path] = match.Inode
		}
		maps.DeleteFunc(h.paths, func(name string, _ uint64) bool { return h.hides(path.Dir(name)) })
		for name := range h.paths {
			h.repeat(m, name)
		}
		c = append(c, h)
	}
	return c
}

// repeat takes in the folders on the way to a path in a mask.
func (h hidden) repeat(m mount, name string) {
	for name = path.Dir(name); m.Mode != config.MountRW && len(name) > len(m.Host); name = path.Dir(name) {
		info, _ := tree.Lstat(name)
		h.folders[name] = info.Mode
	}
}

func (h hidden) hides(name string) bool {
	for ; name != "/"; name = path.Dir(name) {
		if _, found := h.paths[name]; found {
			return true
		}
	}
	return false
}

func (s *Set) frozen(m mount) map[string]uint64 {
	if m.Mode != config.MountRW {
		return nil
	}
	frozen := map[string]uint64{}
	for _, name := range s.workspace.options.Freeze {
		if glob.Within(name, m.Host) {
			info, _ := tree.Lstat(name)
			frozen[name] = info.Inode
		}
	}
	return frozen
}

// serves reports whether a jail that was laid for h will do, now that next is needed.
func (h hidden) serves(next hidden, mode string) bool {
	for name, inode := range next.paths {
		// A whiteout hides a name, but a mount hides only the file that was there.
		if mode == config.MountRW && h.paths[name] != inode || !h.hides(name) {
			return false
		}
	}
	for name, laid := range h.folders {
		if info, _ := tree.Lstat(name); info.Kind != tree.Folder || info.Mode != laid {
			return false
		}
	}
	for name := range h.paths {
		if info, _ := tree.Lstat(name); info.Kind != tree.Absent && !next.hides(name) {
			return false // a folder has become readable
		}
	}
	return h.root == next.root
}

// Lay makes the layers for a new jail, and adds the mounts, and what is to be concealed
// or frozen, to its spec.
func (s *Set) Lay(spec *jail.Spec) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mark := s.workspace.index.Update()
	if err := jail.RemoveAll(filepath.Join(s.dir, layersFolder)); err != nil {
		return err
	}
	cover := s.cover(s.hide)
	spec.Conceal = append(spec.Conceal, s.workspace.options.Conceal...)
	spec.Freeze = append(spec.Freeze, s.workspace.options.Freeze...)
	if spec.Image == "" {
		spec.Conceal = append(spec.Conceal, s.hiddenElsewhere()...)
	}
	for i, m := range s.workspace.mounts {
		if err := s.lay(spec, m, cover[i]); err != nil {
			return fmt.Errorf("mount %s: %w", m.Host, err)
		}
	}
	indexes := s.workspace.gitIndexes()
	if err := s.tidy(); err != nil {
		return err
	}
	s.laid, s.shown = cover, mark
	s.findTrackers(s.cover(s.hide))
	return s.setView(view{mark, indexes})
}

// hiddenElsewhere finds what the globs name in the host's system folders, short of searching them.
func (s *Set) hiddenElsewhere() (paths []string) {
	for _, g := range s.hide {
		if !strings.Contains(g.String(), "**") {
			found, _ := doublestar.FilepathGlob(g.String())
			paths = append(paths, found...)
		}
	}
	return slices.DeleteFunc(paths, func(name string) bool {
		return slices.Contains(s.workspace.options.Conceal, name) ||
			slices.ContainsFunc(s.workspace.mounts, func(m mount) bool { return glob.Within(name, m.Host) })
	})
}

func (s *Set) lay(spec *jail.Spec, m mount, h hidden) error {
	laid, paths := jail.Mount{Host: m.Host, At: m.At, Writable: m.Mode == config.MountRW}, slices.Sorted(maps.Keys(h.paths))
	layers := filepath.Join(s.dir, layersFolder, m.key)
	if _, found := h.paths[m.Host]; found {
		return errors.New("it cannot be listed, so the files to hide in it cannot be found")
	}
	if laid.Writable || spec.Tier == jail.Landlock {
		spec.Conceal = append(spec.Conceal, paths...)
	} else if len(paths) > 0 {
		laid.Mask = filepath.Join(layers, maskFolder)
		if err := layMask(laid.Mask, m.Host, paths); err != nil {
			return err
		}
	}
	if m.Mode == config.MountOverlay {
		laid.Upper, laid.Work = s.upper(m), filepath.Join(layers, "work")
		err := errors.Join(os.MkdirAll(laid.Upper, 0o700), os.MkdirAll(laid.Work, 0o700))
		if err == nil {
			err = os.WriteFile(filepath.Join(filepath.Dir(laid.Upper), placeFile), []byte(m.Host+"\x00"+m.At), 0o600)
		}
		if err == nil {
			err = mirror(laid.Upper, m.Host, func(*tree.Dir) error { return nil })
		}
		if err != nil {
			return err
		}
	}
	spec.Mounts = append(spec.Mounts, laid)
	return nil
}

// mirror fills a layer's folder, and gives it the mode and time of the host's: an overlay shows the topmost.
func mirror(layer, host string, fill func(*tree.Dir) error) error {
	parent, err := tree.OpenOurs(filepath.Dir(layer))
	if err != nil {
		return err
	}
	defer parent.Close()
	return mirrorIn(parent, filepath.Base(layer), host, fill)
}

func mirrorIn(parent *tree.Dir, name, host string, fill func(*tree.Dir) error) error {
	if err := parent.With(name, fill); err != nil {
		return err
	}
	model, err := tree.Lstat(host)
	if err != nil || model.Kind != tree.Folder {
		return err
	}
	return errors.Join(parent.Chmod(name, model.Mode), parent.SetModified(name, model.Modified))
}

// layMask gives a layer a whiteout for each of the host's paths, which are in order.
func layMask(mask, host string, paths []string) error {
	if err := os.MkdirAll(mask, 0o700); err != nil {
		return err
	}
	var fill func(dir *tree.Dir, host string) error
	fill = func(dir *tree.Dir, host string) (err error) {
		for err == nil && len(paths) > 0 && glob.Within(paths[0], host) {
			name, _, nested := strings.Cut(glob.Below(paths[0], host), "/")
			if !nested {
				err, paths = dir.Whiteout(name), paths[1:]
			} else if err = dir.Mkdir(name); err == nil || errors.Is(err, tree.ErrChanged) { // it may be there already
				host := tree.Join(host, name)
				err = mirrorIn(dir, name, host, func(dir *tree.Dir) error { return fill(dir, host) })
			}
		}
		return err
	}
	return mirror(mask, host, func(dir *tree.Dir) error { return fill(dir, host) })
}
