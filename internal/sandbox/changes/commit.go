package changes

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/journal"
	"actionplane/internal/sandbox/changes/tree"
)

// Sandbox is the running sandbox that a set belongs to.
type Sandbox interface {
	// Alone runs f while the sandbox has no process.
	Alone(ctx context.Context, f func() error) error
	// Room fails unless so many more bytes can be stored.
	Room(bytes int64) error
}

// ErrPartial marks the only failure of a commit or an undo that leaves the host changed.
var ErrPartial = journal.ErrPartial

// Paths picks files and folders by their clean, absolute paths inside. With none, it picks everything.
type Paths []string

func (p Paths) picks(at string) bool {
	return len(p) == 0 || slices.ContainsFunc(p, func(picked string) bool { return glob.Within(at, picked) })
}

// picksOrLeadsTo also takes in the folders above what is picked.
func (p Paths) picksOrLeadsTo(at string) bool {
	return p.picks(at) || slices.ContainsFunc(p, func(picked string) bool { return glob.Within(picked, at) })
}

// touches reports whether a change is picked, or is a whole of which a part is.
func (p Paths) touches(c *change) bool {
	return p.picks(string(c.at())) || c.whole && p.picksOrLeadsTo(string(c.at()))
}

func (s *Set) check(paths Paths) error {
	for _, picked := range paths {
		if !slices.ContainsFunc(s.workspace.overlays, func(m mount) bool { return Paths{picked}.picksOrLeadsTo(m.At) }) {
			return fmt.Errorf("%s is in no mount that keeps changes", Quote(picked))
		}
	}
	return nil
}

// alone runs f with the lock, while no jail is on the layers.
func (s *Set) alone(ctx context.Context, sandbox Sandbox, f func() error) error {
	return sandbox.Alone(ctx, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.load() // another jail may have come and gone during the wait
		if err := s.tidy(); err != nil {
			return err
		}
		return f()
	})
}

// above gives the paths inside of all folders above the changes that are chosen.
func above(changes []*change) map[string]bool {
	folders := map[string]bool{}
	for _, c := range changes {
		for at := path.Dir(string(c.at())); c.chosen && !folders[at]; at = path.Dir(at) {
			folders[at] = true
		}
	}
	return folders
}

// propose finds what a commit of some paths would do. It needs the lock.
func (s *Set) propose(ctx context.Context, paths Paths) (*proposal, error) {
	if err := s.check(paths); err != nil {
		return nil, err
	}
	all, err := s.plan(ctx, paths.picksOrLeadsTo)
	if wider := paths.withRepositories(all); err == nil && len(wider) > len(paths) {
		paths = wider
		all, err = s.plan(ctx, paths.picksOrLeadsTo)
	}
	if err != nil {
		return nil, err
	}
	p := &proposal{all: all, source: s.written}
	for _, c := range all {
		picked := paths.touches(c)
		if c.chosen = picked && c.withheld == ""; picked && !c.chosen {
			p.withheld = append(p.withheld, c)
		}
	}
	folders, hosts := above(all), map[string]bool{}
	for _, c := range all {
		// A new file needs its new folder.
		if c.chosen = c.chosen || folders[string(c.at())] && c.before.Kind != tree.Folder; !c.chosen {
			continue
		}
		if hosts[c.host()] {
			c.conflict = "changed through two mounts"
		}
		hosts[c.host()], p.changes = true, append(p.changes, c)
	}
	return p, nil
}

// written opens the sandbox's version of a file.
func (s *Set) written(c *change) (*os.File, error) {
	upper, err := tree.OpenOurs(s.upper(c.mount))
	if err != nil {
		return nil, err
	}
	defer upper.Close()
	return upper.ReadPath(c.path)
}

// Diff shows what a commit of some paths would do. The sandbox may be running.
func (s *Set) Diff(ctx context.Context, paths Paths) (*Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, err := s.propose(ctx, paths)
	if err != nil {
		return nil, err
	}
	return p.show(ctx, len(paths) > 0)
}

// Commit applies a version of some paths' changes, as the action with an id, and takes them out of the set.
func (s *Set) Commit(ctx context.Context, sandbox Sandbox, id string, paths Paths, version string) (report *Report, err error) {
	err = s.alone(ctx, sandbox, func() error {
		j, err := journal.Open(ctx, s.workspace.options.Journal)
		if err != nil {
			return err
		}
		defer j.Close()
		p, err := s.propose(ctx, paths)
		if err != nil {
			return err
		}
		if report = p.report(); report.Version != version || len(report.Conflicts) > 0 {
			return report.refusal(version)
		}
		// A folder that had to stay comes back inside, or all that the user puts in it would be a conflict.
		for _, c := range p.withheld {
			c.chosen = (c.withheld == whyHolds || c.withheld == whyRepository) && c.after.Kind == tree.Absent
		}
		if len(p.changes) == 0 {
			return s.settle(p.all)
		}
		if err := s.pin(p.changes); err != nil {
			return err
		}
		if err := p.apply(ctx, j, journal.Commit{ID: id, Owner: tree.Name(s.dir)}); err != nil {
			return err
		}
		report.Commit = id
		// The host has the changes, so what stays behind here is only clutter.
		if err := s.settle(p.all); err != nil {
			report.Warning = "The sandbox still has its copies of the files: " + err.Error()
			return nil
		}
		_ = s.see(s.workspace.index.Update()) // or else the next Lay does
		return nil
	})
	return report, err
}

// pin notes the state of all that a commit replaces. If the commit is taken back, the files
// have new times, and only that tells them from the user's edits.
func (s *Set) pin(changes []*change) error {
	notes := map[tree.Name]note{}
	maps.Copy(notes, s.notes)
	for _, c := range changes {
		if pinned := c.note; c.before.Kind == tree.File || c.before.Kind == tree.Link {
			pinned.Base = c.before.String()
			notes[c.id()] = pinned
		}
	}
	return s.setNotes(notes)
}

func (p *proposal) apply(ctx context.Context, j *journal.Journal, commit journal.Commit) error {
	steps, byHost := make([]journal.Step, len(p.changes)), map[string]*change{}
	for i, c := range p.changes {
		steps[i], byHost[c.host()] = c.step(), c
	}
	return j.Apply(ctx, commit, steps, func(step journal.Step) (*os.File, error) { return p.source(byHost[step.Host()]) })
}

func (c *change) step() journal.Step {
	return journal.Step{Root: tree.Name(c.Host), Path: tree.Name(c.path), Before: c.before, After: c.after}
}

// Recover takes back each commit that a kill cut short, and says of each on record whether it
// was applied, by action id.
func Recover(dir string) (applied map[string]bool, err error) {
	j, err := journal.Open(context.Background(), dir)
	if err != nil {
		return nil, err
	}
	defer j.Close()
	defer j.Prune()
	return j.Outcomes(), nil
}
