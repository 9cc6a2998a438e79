package changes

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"actionplane/internal/sandbox/changes/tree"
)

// Discarded is what a discard has done.
type Discarded struct {
	Count int `json:"discarded"`
	// Snapshot is the automatic one that has what was dropped.
	Snapshot string `json:"snapshot,omitzero"`
	// Full is set if the sandbox was at its quota, so that automatic snapshots had to go.
	Full bool `json:"freed_storage,omitzero"`
	// Git is set if the paths took more of a repository with them.
	Git bool `json:"whole_repository,omitzero"`
}

// maxKeptWhenFull is the most that a discard saves in a sandbox that is at its quota.
const maxKeptWhenFull = 1 << 20

// Discard drops the changes to some paths, withheld ones too. It first takes an automatic
// snapshot, unless the contract has none, or that would keep a full sandbox full.
func (s *Set) Discard(ctx context.Context, sandbox Sandbox, paths Paths) (done Discarded, err error) {
	if err = s.check(paths); err != nil {
		return done, err
	}
	// What is about to leave the layer needs no copy.
	leaves := func(path string) bool {
		for _, m := range s.workspace.overlays {
			if rest, found := strings.CutPrefix(path, changesFolder+"/"+m.key+"/"+upperFolder+"/"); found {
				return paths.picks(string(spot{m, rest}.at()))
			}
		}
		return false
	}
	keeps := s.workspace.options.Snapshots > 0
	done.Full = keeps && sandbox.Room(1) != nil
	roomy := keeps && (len(paths) == 0 || !done.Full && s.checkRoom(sandbox, leaves, changesFolder) == nil)
	err = s.alone(ctx, sandbox, func() error {
		all, err := s.plan(ctx, func(string) bool { return false })
		if err != nil {
			return err
		}
		wider := paths.withRepositories(all)
		done.Git, paths = len(wider) > len(paths), wider
		if done.Count = chooseToDiscard(all, paths); done.Count > 0 && keeps {
			if done.Snapshot, err = s.saveDiscarded(ctx, leaves, roomy, done.Full); err != nil {
				return err
			}
		}
		if done.Full {
			err = s.dropAutomatic(min(1, len(done.Snapshot)))
		}
		return errors.Join(err, s.settle(all))
	})
	return done, err
}

// borrowedFile lists the files that a snapshot had no room for. A restore leaves them as they are.
const borrowedFile = "borrowed.json"

var errTooLarge = errors.New("it would free no storage")

func (s *Set) saveDiscarded(ctx context.Context, leaves func(path string) bool, roomy, full bool) (name string, err error) {
	name, err = s.makeAutomatic(func(dir, snapshot *tree.Dir) error {
		inLayer := func(path string) bool { return strings.Contains(path, "/"+upperFolder+"/") }
		if err := dir.Clone(ctx, changesFolder, snapshot, func(path string) bool { return leaves(path) || !roomy && inLayer(path) }); err != nil {
			return err
		}
		var borrowed []tree.Name
		var size int64
		err := snapshot.Walk(func(parent *tree.Dir, name, path string, info tree.Info) error {
			if info.Kind == tree.File && leaves(path) {
				size += info.Stored
			} else if info.Kind == tree.File && !roomy && inLayer(path) {
				borrowed = append(borrowed, tree.Name(path))
				return parent.Remove(name, tree.File)
			}
			return nil
		})
		if full && size > maxKeptWhenFull {
			return errTooLarge
		} else if err != nil || len(borrowed) == 0 {
			return err
		}
		return s.write(filepath.Join("..", snapshotsFolder, unfinished, changesFolder, borrowedFile), borrowed)
	})
	if errors.Is(err, errTooLarge) {
		return "", nil
	}
	return name, err
}

// takeBorrowed moves the files that a restored snapshot lacks out of the one that it has replaced, which then lacks them.
func (s *Set) takeBorrowed(dir, replaced *tree.Dir) error {
	var borrowed []tree.Name
	if err := s.read(borrowedFile, &borrowed); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, path := range borrowed {
		err := replaced.In(string(path), func(from *tree.Dir, name string) error {
			return dir.In(string(path), func(to *tree.Dir, _ string) error {
				if info, err := from.Stat(name); err != nil || info.Kind == tree.Folder {
					return err
				}
				return from.Move(name, to, name, false)
			})
		})
		if err != nil && !errors.Is(err, tree.ErrChanged) { // it may have been committed since
			return err
		}
	}
	return dir.With(changesFolder, func(from *tree.Dir) error {
		return replaced.With(changesFolder, func(to *tree.Dir) error { return from.Move(borrowedFile, to, borrowedFile, true) })
	})
}

func chooseToDiscard(all []*change, paths Paths) (chosen int) {
	for _, c := range all {
		c.chosen = paths.touches(c)
	}
	folders := above(all)
	for _, c := range all {
		// A file that comes back needs its folder.
		if c.chosen = c.chosen || folders[string(c.at())] && c.after.Kind != tree.Folder; c.chosen {
			chosen++
		}
	}
	return chosen
}
