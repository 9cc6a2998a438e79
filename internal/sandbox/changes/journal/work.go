package journal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"actionplane/internal/sandbox/changes/tree"
)

// open is what a folder's mode must have while it is worked in.
const open = 0o700

// pause is called between any two changes to the disk. Tests stop a commit there.
var pause = func() {}

// work takes the host through some steps, in either direction.
type work struct {
	// prefix starts the name of each temporary file.
	prefix string
	roots  map[tree.Name]*tree.Dir
	// tasks has parents first.
	tasks []*task
	// folders has each folder above a task.
	folders map[place]bool
	// lenient passes over a path that somebody else has changed.
	lenient bool
}

type place struct {
	root *tree.Dir
	path string
}

type task struct {
	Step
	root *tree.Dir
	// seen is how the path looked when it was found to be in the state Before.
	seen tree.Info
	// staged is the path of the temporary file that holds the state After.
	staged string
}

func newWork(id string, steps []Step) (*work, error) {
	w := &work{prefix: ".actionplane-" + id + "-", roots: map[tree.Name]*tree.Dir{}, folders: map[place]bool{}}
	for _, step := range steps {
		if w.roots[step.Root] == nil {
			root, err := tree.Open(string(step.Root))
			if err != nil {
				w.close()
				return nil, err
			}
			w.roots[step.Root] = root
		}
		w.tasks = append(w.tasks, &task{Step: step, root: w.roots[step.Root]})
		for folder := string(step.Path); folder != ""; {
			folder, _ = tree.Split(folder)
			w.folders[place{w.roots[step.Root], folder}] = true
		}
	}
	return w, nil
}

func (w *work) close() {
	for _, root := range w.roots {
		root.Close()
	}
}

func (w *work) byHost() map[string]*task {
	tasks := map[string]*task{}
	for _, t := range w.tasks {
		tasks[t.Host()] = t
	}
	return tasks
}

// bulk is true where one sync of the file system is quicker than one of each file.
func (w *work) bulk() bool { return len(w.tasks) > 200 }

func (t *task) failed(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("%q: %w", t.Host(), err)
}

// clears reports whether what is there must go first, since nothing can be renamed over it.
func (t *task) clears() bool {
	return t.Before.Kind != tree.Absent && (t.After.Kind == tree.Absent || (t.Before.Kind == tree.Folder) != (t.After.Kind == tree.Folder))
}

// run writes all new content aside before it changes anything, so that a full disk stops it early.
// From then on it does not heed ctx.
func (w *work) run(ctx context.Context, source Source) error {
	backwards, known := slices.Clone(w.tasks), w.byHost()
	slices.Reverse(backwards)
	staged := 0
	for _, phase := range []func() error{
		func() error { return w.each(w.tasks, (*task).open) },
		func() error {
			return w.each(w.tasks, func(t *task) error {
				staged++
				return w.stage(ctx, t, known, w.prefix+strconv.Itoa(staged), source)
			})
		},
		func() error { return w.sync(false) },
		func() error { return w.each(backwards, (*task).clear) },
		func() error { return w.each(w.tasks, (*task).put) },
		func() error { return w.each(backwards, (*task).shut) },
		func() error { return w.sync(true) },
	} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

func (w *work) each(tasks []*task, do func(*task) error) error {
	for _, t := range tasks {
		if err := do(t); err != nil && (!w.lenient || !errors.Is(err, tree.ErrChanged)) {
			return t.failed(err)
		}
	}
	return nil
}

func (t *task) in(f func(parent *tree.Dir, name string) error) error {
	defer pause()
	return t.root.In(string(t.Path), f)
}

func (t *task) open() error {
	if t.Before.Kind != tree.Folder || t.Before.Mode&open == open {
		return nil
	}
	return t.in(func(parent *tree.Dir, name string) error { return parent.Chmod(name, t.Before.Mode|open) })
}

// stage writes the new file or link in the nearest folder that is there already.
func (w *work) stage(ctx context.Context, t *task, known map[string]*task, temporary string, source Source) error {
	if t.After.Kind != tree.File && t.After.Kind != tree.Link {
		return nil
	}
	folder, _ := tree.Split(string(t.Path))
	for ; folder != ""; folder, _ = tree.Split(folder) {
		if parent := known[tree.Join(string(t.Root), folder)]; parent == nil || parent.Before.Kind == tree.Folder {
			break
		}
	}
	t.staged = tree.Join(folder, temporary)
	defer pause()
	return t.root.In(t.staged, func(dir *tree.Dir, name string) error {
		if t.After.Kind == tree.Link {
			return errors.Join(dir.Symlink(string(t.After.Target), name), dir.Resemble(name, t.After))
		}
		content, err := source(t.Step)
		if err != nil {
			return err
		}
		defer content.Close()
		return w.write(ctx, dir, name, content, t.After)
	})
}

var errContent = errors.New("its content is not what was recorded")

// write makes a file that is in a state, or fails.
func (w *work) write(ctx context.Context, dir *tree.Dir, name string, content io.Reader, state tree.State) error {
	file, err := dir.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	digest, err := tree.Copy(ctx, file, content, state.Size)
	if err == nil && digest != state.Digest {
		err = errContent
	}
	if err == nil {
		err = dir.Resemble(name, state)
	}
	if err == nil && !w.bulk() {
		err = file.Sync()
	}
	return err
}

// untouched fails if the path has been written since it was checked.
func (t *task) untouched(parent *tree.Dir, name string) error {
	now, err := parent.Stat(name)
	if err == nil && (now.Inode != t.seen.Inode || now.Kind != tree.Folder && (now.Modified != t.seen.Modified || now.Size != t.seen.Size)) {
		return tree.ErrChanged
	}
	return err
}

func (t *task) clear() error {
	if !t.clears() {
		return nil
	}
	return t.in(func(parent *tree.Dir, name string) error {
		if err := t.untouched(parent, name); err != nil {
			return err
		}
		return parent.Remove(name, t.Before.Kind)
	})
}

func (t *task) put() error {
	replace := t.Before.Kind != tree.Absent && !t.clears()
	if t.After.Kind == tree.Absent || t.After.Kind == tree.Folder && replace {
		return nil
	}
	return t.in(func(parent *tree.Dir, name string) error {
		if t.After.Kind == tree.Folder {
			if err := parent.Mkdir(name); err != nil {
				return err
			}
			pause()
			return t.setMode(parent, name, t.After.Mode|open)
		}
		if replace {
			if err := t.untouched(parent, name); err != nil {
				return err
			}
		}
		return t.root.In(t.staged, func(dir *tree.Dir, staged string) error { return dir.Move(staged, parent, name, replace) })
	})
}

func (t *task) shut() error {
	if t.After.Kind != tree.Folder {
		return nil
	}
	return t.in(func(parent *tree.Dir, name string) error { return t.setMode(parent, name, t.After.Mode) })
}

// setMode leaves a folder the setgid and sticky bits that it has, or has inherited.
func (t *task) setMode(parent *tree.Dir, name string, mode uint32) error {
	now, err := parent.Stat(name)
	if err != nil || now.Kind != tree.Folder {
		return errors.Join(err, tree.ErrChanged)
	}
	state := t.After
	state.Mode = mode | now.Mode&^tree.Permissions
	return parent.Resemble(name, state)
}

// inFolders runs f in each folder above a task that is there.
func (w *work) inFolders(f func(*tree.Dir) error) error {
	for p := range w.folders {
		err := p.root.In(tree.Join(p.path, "."), func(dir *tree.Dir, _ string) error { return f(dir) })
		if err != nil && !errors.Is(err, tree.ErrChanged) {
			return err
		}
	}
	return nil
}

// sync puts the staged files on disk and, if asked, the folders' entries.
func (w *work) sync(entries bool) (err error) {
	if w.bulk() {
		for _, root := range w.roots {
			err = errors.Join(err, root.SyncAll())
		}
	} else if entries {
		err = w.inFolders((*tree.Dir).Sync)
	}
	return err
}

// sweep removes the temporary files.
func (w *work) sweep() error {
	return w.inFolders(func(dir *tree.Dir) error {
		names, err := dir.Names()
		for _, name := range names {
			if strings.HasPrefix(name, w.prefix) {
				err = errors.Join(err, dir.Remove(name, tree.File))
				pause()
			}
		}
		return err
	})
}
