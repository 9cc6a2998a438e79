package changes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/sandbox/changes/tree"
)

// An upper layer does not say what the host held when a path was first written. Notes do, so
// that an edit made on the host since then is a conflict, and an earlier one is not.

// note is what the host held at a path when the sandbox first wrote it.
type note struct {
	// Since is the mark that the sandbox had seen by then.
	Since int64     `json:"since"`
	Kind  tree.Kind `json:"kind,omitzero"`
	Inode uint64    `json:"inode,omitzero"`
	Mode  uint32    `json:"mode,omitzero"`
	// Base is the state of a file or a link, if it was read before the host changed it.
	Base string `json:"base,omitzero"`
	// Stale is set if the host had changed the path, or may have, before the note was taken.
	Stale bool `json:"stale,omitzero"`
	// Covered is the mark from which the sandbox saw nothing of the host's under the path.
	// Unnoted is that from which what it wrote there has no notes, the host having no such folder.
	Covered int64 `json:"covered,omitzero"`
	Unnoted int64 `json:"unnoted,omitzero"`
}

// view is the host as the sandbox last saw it. What has no note yet was written since.
type view struct {
	Mark int64 `json:"mark"`
	// Indexes has the state of each git index, which must be known before git refreshes it.
	Indexes map[tree.Name]string `json:"indexes,omitzero"`
}

const (
	notesFile = "notes.json"
	viewFile  = "view.json"
	// maxBase is the size of the largest file that is read for its note.
	maxBase = 256 << 10
)

// load reads the notes. If they are lost, all that the host has is newer than the mark: a conflict.
func (s *Set) load() {
	s.notes, s.view = nil, view{}
	if s.read(viewFile, &s.view) != nil {
		s.view = view{}
	}
	if err := s.read(notesFile, &s.notes); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.notes, s.view = nil, view{}
	}
}

func (s *Set) read(name string, into any) error {
	text, err := os.ReadFile(filepath.Join(s.dir, changesFolder, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// write is whole or nothing for a kill, and like the layers themselves is not synced.
func (s *Set) write(name string, value any) error {
	name = filepath.Join(s.dir, changesFolder, name)
	text, err := json.Marshal(value)
	if err == nil {
		err = os.WriteFile(name+".new", text, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

func (s *Set) setNotes(notes map[tree.Name]note) error {
	if !maps.Equal(notes, s.notes) {
		if err := s.write(notesFile, notes); err != nil {
			return err
		}
	}
	s.notes = notes
	return nil
}

// see moves the view on to a mark, once all that was written under the old one has its notes.
// On a quiet host it takes notes too, in a hundredth of the time at most: a deletion made
// while the plane is down can be told only from them.
func (s *Set) see(mark int64) error {
	if len(s.workspace.overlays) == 0 || mark == s.view.Mark && time.Now().Before(s.nextNotes) {
		return nil
	}
	start := time.Now()
	err := s.takeNotes()
	s.nextNotes = time.Now().Add(100 * time.Since(start))
	if err != nil || mark == s.view.Mark {
		return err
	}
	next := view{mark, s.workspace.gitIndexes()}
	if err = s.write(viewFile, next); err == nil {
		s.view = next
	}
	return err
}

// Note takes the notes that are due. It is for when the sandbox's processes have ended.
func (s *Set) Note() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.workspace.index.Update()
	return s.takeNotes()
}

// noter is one pass over the upper layers.
type noter struct {
	*Set
	taken map[tree.Name]note
	// shut has the entries that were not gone into, under which older notes still hold.
	shut map[string]bool
}

func (s *Set) takeNotes() error {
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

// newer reports whether a file may have changed after a mark.
func newer(info tree.Info, mark int64) bool {
	if info.Kind != tree.Absent && info.Changed%int64(time.Second) == 0 { // its file system counts in seconds
		return info.Changed+int64(time.Second) > mark
	}
	return info.Changed > mark
}

// conflict says what the host has done to a path since its note, which is in a state now; "" for nothing.
func (n note) conflict(now tree.Info, state string) string {
	switch {
	case n.Base != "" && n.Base == state, n.Kind == tree.Folder && now.Kind == tree.Folder:
		return ""
	case now.Kind == tree.Absent && (n.Kind != tree.Absent || n.Base != ""):
		return "deleted on the host"
	case now.Kind == tree.Absent && n.Stale:
		return "may have been deleted on the host"
	case now.Kind != tree.Absent && n.Kind == tree.Absent:
		return "created on the host"
	case n.Base != "" || n.Stale || n.Kind != now.Kind || n.Inode != now.Inode || newer(now, n.Since):
		return "changed on the host"
	}
	return ""
}
