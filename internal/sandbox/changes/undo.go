package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"actionplane/internal/sandbox/changes/journal"
	"actionplane/internal/sandbox/changes/tree"
)

// UndoDiff shows what undoing one of this sandbox's commits would do. With no id, that is
// the last one that is not undone yet.
func (s *Set) UndoDiff(ctx context.Context, commit string, paths Paths) (report *Report, err error) {
	err = s.reversing(ctx, commit, func(_ *journal.Journal, p *proposal) error {
		p.changes = slices.DeleteFunc(p.changes, func(c *change) bool { return !paths.picks(string(c.at())) })
		report, err = p.show(ctx, len(paths) > 0)
		return err
	})
	return report, err
}

// Undo applies a version of that, as the action with an id.
func (s *Set) Undo(ctx context.Context, id, commit, version string) (report *Report, err error) {
	err = s.reversing(ctx, commit, func(j *journal.Journal, p *proposal) error {
		if report = p.report(); report.Version != version || len(report.Conflicts) > 0 {
			return report.refusal(version)
		}
		report.Commit = id
		return p.apply(ctx, j, journal.Commit{ID: id, Owner: tree.Name(s.dir), Undoes: p.undoes})
	})
	return report, err
}

// reversing runs f, in the journal's turn, on what would undo a commit.
func (s *Set) reversing(ctx context.Context, id string, f func(*journal.Journal, *proposal) error) error {
	j, err := journal.Open(ctx, s.workspace.options.Journal)
	if err != nil {
		return err
	}
	defer j.Close()
	commit := j.Find(s.dir, id)
	if commit == nil && id == "" {
		return errors.New("this sandbox has no commit left to undo")
	} else if commit == nil {
		return fmt.Errorf("this sandbox has made no commit %s, or it is too old to be undone", Quote(id))
	}
	steps, source, err := j.Reverse(commit)
	if err != nil {
		return err
	}
	p := &proposal{undoes: commit.ID, source: func(c *change) (*os.File, error) { return source(c.step()) }}
	// Children go first, so that a folder knows whether it will be empty.
	leaving, restored := map[string]bool{}, map[string]bool{}
	for _, step := range steps {
		restored[step.Host()] = step.After.Kind == tree.Folder
	}
	for _, step := range slices.Backward(steps) {
		if step.Before.Same(step.After) {
			continue
		}
		c, err := s.reverse(ctx, step, leaving, restored)
		if err != nil {
			return err
		}
		if c.withheld != "" {
			p.withheld = append(p.withheld, c)
		} else if c.chosen {
			p.changes, leaving[c.host()] = append(p.changes, c), c.after.Kind == tree.Absent
		}
	}
	slices.Reverse(p.changes)
	slices.Reverse(p.withheld)
	return f(j, p)
}

// reverse checks one step against the host, and against what the contract allows by now.
func (s *Set) reverse(ctx context.Context, step journal.Step, leaving, restored map[string]bool) (*change, error) {
	w := s.workspace
	i := slices.IndexFunc(w.overlays, func(m mount) bool { return m.Host == string(step.Root) })
	if i < 0 {
		return nil, fmt.Errorf("the commit wrote in %s, which is no longer mounted as an overlay", Quote(string(step.Root)))
	}
	c := &change{spot: spot{w.overlays[i], string(step.Path)}, before: step.Before, after: step.After}
	if s.hide.Covers(c.host()) {
		c.withheld = whyHidden
		return c, nil
	} else if w.rules.Never.Covers(c.host()) {
		c.withheld = whyProtected
		return c, nil
	}
	root, err := tree.Open(c.Host)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	_, now, err := root.Look(ctx, c.path)
	if err != nil {
		return nil, err
	}
	folder, _ := tree.Split(c.path)
	parent, err := root.Find(cmp.Or(folder, "."))
	switch c.chosen = !now.Same(c.after); {
	case err != nil || !c.chosen:
	case now.Kind == tree.Absent && (c.before.Kind != tree.Absent || parent.Kind != tree.Folder && !restored[spot{c.mount, folder}.host()]):
		c.conflict = "deleted on the host"
	case !now.Same(c.before) && !c.refreshed(root, now):
		c.conflict = "changed on the host"
	case now.Kind == tree.Folder && c.after.Kind != tree.Folder:
		err = root.In(tree.Join(c.path, "."), func(dir *tree.Dir, _ string) error {
			names, err := dir.Names()
			if !slices.ContainsFunc(names, func(name string) bool { return !leaving[tree.Join(c.host(), name)] }) {
				return err
			} else if c.after.Kind == tree.Absent {
				c.withheld = "it holds other files now"
			} else {
				c.conflict = "it holds other files now"
			}
			return err
		})
	}
	return c, err
}

// refreshed reports whether the file is a git index that stages just what the commit left in
// it. If so, the change starts from the file as it is now.
func (c *change) refreshed(root *tree.Dir, now tree.State) (same bool) {
	if c.before.Essence == "" {
		return false
	}
	_ = root.In(c.path, func(dir *tree.Dir, name string) error {
		same = indexState(dir, name, now.Size) == c.before.Essence
		return nil
	})
	if same {
		now.Essence = c.before.Essence
		c.before = now
	}
	return same
}
