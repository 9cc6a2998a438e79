package changes

import (
	"errors"
	"io/fs"
	"maps"
	"os"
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
	// Remade is set for a folder that was removed and made again, with every name that it had.
	Remade bool `json:"remade,omitzero"`
	// Masked is set where a whiteout is no deletion, and only hides a file from a running jail.
	Masked bool `json:"masked,omitzero"`
}

// view is the host as the sandbox last saw it. What has no note yet was written since.
type view struct {
	Mark int64 `json:"mark"`
	// Indexes has the state of each git index, which must be known before git refreshes it.
	Indexes map[tree.Name]string `json:"indexes,omitzero"`
}

const (
	notesFile   = "notes.json"
	viewFile    = "view.json"
	skippedFile = "skipped.json"
	// maxBase is the size of the largest file that is read for its note, unless the sandbox's is as large.
	maxBase = 256 << 10
)

// load reads the notes. If they are lost, all that the host has is newer than the mark: a conflict.
func (s *Set) load() {
	s.notes, s.view, s.skipped = nil, view{}, nil
	_ = s.read(skippedFile, &s.skipped) // there is mostly none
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

func (s *Set) setNote(here spot, n note) error {
	notes := map[tree.Name]note{}
	maps.Copy(notes, s.notes)
	notes[here.id()] = n
	return s.setNotes(notes)
}

// see moves the view on to a mark, once all that was written under the old one has its notes.
func (s *Set) see(mark int64) error {
	next := view{mark, s.workspace.gitIndexes()}
	if err := s.takeNotes(); err != nil {
		return err
	}
	return s.setView(next)
}

func (s *Set) setView(next view) error {
	if len(s.workspace.overlays) == 0 || next.Mark == s.view.Mark {
		return nil
	} else if err := s.write(viewFile, next); err != nil {
		return err
	}
	s.view = next
	return nil
}

// Note goes after each action. Notes that are taken before the plane stops tell a new file
// from one that the host has deleted since; without them, that doubt is a conflict. So it is
// no error if they fail, and over any stretch they get a hundredth of the time at most.
func (s *Set) Note() {
	s.mu.Lock()
	defer s.mu.Unlock()
	start := time.Now()
	if s.laid == nil || start.Before(s.nextNotes) {
		return
	}
	_ = s.takeNotes()
	if saved := start.Add(-5 * time.Second); s.nextNotes.Before(saved) {
		s.nextNotes = saved
	}
	s.nextNotes = s.nextNotes.Add(100 * time.Since(start))
}

// End goes after the jail has been closed, and takes the last notes.
func (s *Set) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.tidy() // or else the next Lay does
	s.laid = nil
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
