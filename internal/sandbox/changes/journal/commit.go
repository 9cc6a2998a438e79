package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"actionplane/internal/sandbox/changes/tree"
)

// Apply takes the steps, if the host and the content are just as they say. After an error
// that is not ErrPartial, the host is as it was.
func (j *Journal) Apply(ctx context.Context, c Commit, steps []Step, source Source) error {
	if !filepath.IsLocal(c.ID) || strings.Contains(c.ID, "/") {
		return fmt.Errorf("%q cannot name a commit", c.ID)
	}
	if j.Outcomes()[c.ID] {
		return fmt.Errorf("commit %s has been applied already", c.ID)
	}
	w, err := newWork(c.ID, steps)
	if err != nil {
		return err
	}
	defer w.close()
	j.commits = slices.DeleteFunc(j.commits, func(other *Commit) bool { return other.ID == c.ID })
	if err := j.record(ctx, &c, w); err != nil {
		return errors.Join(err, os.RemoveAll(j.path(c.ID)))
	}
	j.commits = slices.Insert(j.commits, 0, &c)
	if err = w.run(ctx, source); err == nil {
		err = j.mark(&c, applied)
	}
	if err != nil {
		if failure := j.takeBack(&c); failure != nil {
			return fmt.Errorf("%w; %w (%w)", err, ErrPartial, failure)
		}
	}
	j.Prune()
	return err
}

// record checks the host, and puts on disk all that taking the commit back would need.
func (j *Journal) record(ctx context.Context, c *Commit, w *work) error {
	if err := errors.Join(os.RemoveAll(j.path(c.ID)), os.MkdirAll(j.path(c.ID), 0o700), w.addClosedFolders()); err != nil {
		return err
	}
	dir, err := tree.OpenOurs(j.path(c.ID))
	if err != nil {
		return err
	}
	defer dir.Close()
	var steps []Step
	for _, t := range w.tasks {
		var now tree.State
		if t.seen, now, err = t.root.Look(ctx, string(t.Path)); err == nil && !now.Same(t.Before) {
			err = tree.ErrChanged
		}
		now.Essence = t.Before.Essence
		if t.Before = now; err == nil && now.Kind == tree.File {
			err = w.keep(ctx, c, dir, t)
		}
		if err != nil {
			return t.failed(err)
		}
		steps = append(steps, t.Step)
	}
	if w.bulk() {
		err = dir.SyncAll()
	}
	c.Time = time.Now()
	if err = errors.Join(err, j.write(c.ID, stepsFile, steps)); err != nil {
		return err
	}
	pause()
	if err = j.write(c.ID, headFile, c); err != nil {
		return err
	}
	return errors.Join(dir.With("..", (*tree.Dir).Sync), dir.With("../..", (*tree.Dir).Sync))
}

// keep copies the file that a task replaces.
func (w *work) keep(ctx context.Context, c *Commit, record *tree.Dir, t *task) error {
	if kept, err := record.Stat(t.Before.Digest); err != nil || kept.Kind != tree.Absent {
		return err
	}
	file, err := t.root.ReadPath(string(t.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	c.Bytes += t.Before.Size
	return w.write(ctx, record, t.Before.Digest, file, tree.State{Mode: 0o600, UID: -1, GID: -1, Size: t.Before.Size, Digest: t.Before.Digest})
}

// takeBack reverses the steps that a commit got through. What is in neither of a step's
// states is the user's later work, and stays.
func (j *Journal) takeBack(c *Commit) error {
	steps, source, err := j.Reverse(c)
	if err != nil {
		return err
	}
	// A root that has gone has nothing left to put back.
	steps = slices.DeleteFunc(steps, func(s Step) bool {
		info, err := tree.Lstat(string(s.Root))
		return err == nil && info.Kind != tree.Folder
	})
	w, err := newWork(c.ID, steps)
	if err != nil {
		return err
	}
	defer w.close()
	w.lenient = true
	if err := w.sweep(); err != nil {
		return err
	}
	ctx := context.Background()
	var needed []*task
	for _, t := range w.tasks {
		var now tree.State
		if t.seen, now, err = t.root.Look(ctx, string(t.Path)); err != nil && !errors.Is(err, os.ErrPermission) {
			return t.failed(err)
		}
		if err == nil && t.got(now) {
			t.Before, needed = now, append(needed, t)
		}
	}
	w.tasks = needed
	if err := w.run(ctx, source); err != nil {
		return errors.Join(err, w.sweep())
	}
	if err := w.sweep(); err != nil {
		return err
	}
	return j.mark(c, takenBack)
}

// got reports whether a state is one that the commit, or an earlier try at this task
// of taking it back, could have left.
func (t *task) got(now tree.State) bool {
	made, was := t.Before, t.After
	switch {
	case now.Kind == tree.Folder && was.Kind == tree.Folder:
		modes := []uint32{open, was.Mode&tree.Permissions | open}
		if made.Kind == tree.Folder {
			modes = append(modes, made.Mode&tree.Permissions, made.Mode&tree.Permissions|open)
		}
		return slices.Contains(modes, now.Mode&tree.Permissions)
	case now.Kind == tree.Folder:
		return made.Kind == tree.Folder
	case now.Kind == tree.Absent:
		return was.Kind != tree.Absent && (made.Kind == tree.Absent || t.clears())
	}
	return now.Same(made)
}

// addClosedFolders adds a task for each folder that must be opened to be written in, so
// that it is on record, and is closed again.
func (w *work) addClosedFolders() error {
	known := w.byHost()
	for _, t := range w.tasks {
		folder, _ := tree.Split(string(t.Path))
		parent := &task{Step: Step{Root: t.Root, Path: tree.Name(folder)}, root: t.root}
		if folder == "" || known[parent.Host()] != nil {
			continue
		}
		info, err := t.root.Find(folder)
		if err != nil {
			return t.failed(err)
		}
		if known[parent.Host()] = parent; info.Kind == tree.Folder && info.Mode&open != open {
			parent.Before, parent.After = info.Outline(), info.Outline()
			w.tasks = append(w.tasks, parent)
		}
	}
	slices.SortFunc(w.tasks, func(a, b *task) int { return cmp.Compare(a.Host(), b.Host()) })
	return nil
}
