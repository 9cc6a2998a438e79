package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/protect"
	"actionplane/internal/sandbox/changes/tree"
)

// change is one way in which a path of the sandbox differs from the host's.
type change struct {
	spot
	// before and after lack their content unless the change was chosen.
	before, after tree.State
	note          note
	// withheld says why it cannot be committed. With whole, that goes for all that is under it, which is not listed.
	withheld string
	whole    bool
	// repository is the host's path of the git folder that holds it, if any.
	repository string
	conflict   string
	chosen     bool
}

// Why a change is withheld.
const (
	whyProtected  = "protected"
	whyHidden     = "hidden"
	whyHolds      = "it holds files that are hidden or withheld"
	whySpecial    = "a socket, FIFO or device"
	whyUnreadable = "it cannot be read on the host"
	whyMount      = "another file system is mounted there"
	whyBusy       = "it changed while it was read"
	whyLong       = "its path is too long"
	whyHoles      = "a sparse file with more than 1 GiB of holes"
	whyRepository = "a repository or a worktree is not removed or replaced"
	whyMode       = "the folder's mode may have been changed on the host"
)

const (
	// MaxFiles bounds the changes that one diff or commit takes.
	MaxFiles = 50_000
	maxHoles = 1 << 30
)

var errTooMany = fmt.Errorf("there are more than %d changes; take them in parts, with paths, or discard what need not be kept, such as node_modules", MaxFiles)

// planner compares the upper layers with the host.
type planner struct {
	*Set
	ctx   context.Context
	guard *protect.Guard
	// choose picks the changes whose content is read.
	choose func(at string) bool
	// changes has parents first.
	changes []*change
	chosen  int
}

// pair is a folder on both sides. Either may be nil.
type pair struct {
	spot
	upper, host *tree.Dir
	// nearest is the nearest folder that the host has.
	nearest tree.Info
	// covered is the mark from which the sandbox saw nothing of the host's in it; 0 if it does.
	covered int64
	// repository is that of the changes in it.
	repository string
}

// plan lists all changes. It needs the lock.
func (s *Set) plan(ctx context.Context, choose func(at string) bool) ([]*change, error) {
	if err := s.takeNotes(); err != nil {
		return nil, err
	}
	p := &planner{Set: s, ctx: ctx, guard: s.guard(), choose: choose}
	err := s.eachLayer(func(m mount, upper, host *tree.Dir) error {
		root, err := host.Stat(".")
		if err == nil {
			_, err = p.folder(pair{spot: spot{m, ""}, upper: upper, host: host, nearest: root}.placed())
		}
		return err
	})
	return p.changes, err
}

func (s *Set) guard() *protect.Guard {
	w, rules := s.workspace, s.workspace.rules
	var mounts []protect.Mount
	for _, m := range w.overlays {
		mounts = append(mounts, protect.Mount{
			Host: m.Host, Links: w.index.Links(m.number), Repositories: slices.Collect(maps.Keys(w.beside(m, "objects"))), Worktrees: w.worktrees(m),
		})
	}
	rules.Never = slices.Concat(rules.Never, s.hide)
	return protect.New(rules, mounts)
}

// folder lists the changes in a folder, and reports whether anything of the host's must stay in it.
func (p *planner) folder(f pair) (stays bool, err error) {
	names, err := f.upper.Names()
	if err == nil && f.covered != 0 {
		var others []string
		others, err = f.host.Names()
		names = slices.Compact(slices.Sorted(slices.Values(append(names, others...))))
	}
	for _, name := range names {
		if err = cmp.Or(err, p.ctx.Err()); err != nil {
			break
		}
		var kept bool
		kept, err = p.entry(f, name)
		stays = stays || kept
	}
	return stays, err
}

func (p *planner) entry(f pair, name string) (stays bool, err error) {
	written, err := f.upper.Stat(name)
	if err != nil || written.Kind == tree.Absent && f.covered == 0 {
		return false, err
	}
	if written.Kind == tree.Whiteout {
		written = tree.Info{}
	}
	host, err := f.host.Stat(name)
	c := &change{spot: f.child(name), repository: f.repository, before: host.Outline(), after: outcome(written, host, f.nearest)}
	c.note, c.chosen = p.noteOf(c.spot, host, f.covered), p.choose(string(c.at()))
	first, counted, hidden := len(p.changes), p.chosen, p.hide.Match(c.host()) || f.path == "" && p.hide.Covers(c.Host)
	switch {
	case p.workspace.mountedOver(c.spot), hidden && written.Kind == tree.Absent:
		return host.Kind != tree.Absent, nil
	case hidden:
		c.before, c.withheld = tree.State{}, whyHidden
	case len(c.host()) > tree.MaxPath:
		c.withheld = whyLong
	case err != nil:
		c.withheld = whyUnreadable
	case written.Kind == tree.Special || host.Kind == tree.Special || host.Kind == tree.Whiteout:
		c.withheld = whySpecial
	case written.Kind == tree.File && written.Size-written.Stored > maxHoles:
		c.withheld = whyHoles
	case host.Kind == tree.Folder && f.covered != 0 && host.Device != f.nearest.Device:
		c.withheld = whyMount
	default:
		switch stays, err = p.compare(f, name, c, written, host); {
		case errors.Is(err, fs.ErrPermission):
			c.withheld = whyUnreadable
		case errors.Is(err, tree.ErrChanged):
			c.withheld = whyBusy
		default:
			return stays, err
		}
	}
	c.whole, p.changes, p.chosen = true, p.changes[:first], counted
	return host.Kind != tree.Absent, p.add(c)
}

// outcome is what a commit makes of an entry. Its owner can always read it, and it has no
// setuid, setgid or sticky bit.
func outcome(written, host, folder tree.Info) tree.State {
	after := written.Outline()
	if after.Mode &= tree.Permissions; after.Kind != host.Kind || after.Mode != host.Mode&tree.Permissions {
		after.Mode |= map[tree.Kind]uint32{tree.File: 0o400, tree.Folder: 0o500}[after.Kind]
	}
	switch {
	case after.Kind == tree.Absent:
	case host.Kind != tree.Absent:
		after.UID, after.GID = host.UID, host.GID
	case os.Geteuid() == 0:
		after.UID, after.GID = folder.UID, folder.GID
	default:
		after.UID, after.GID = -1, -1
	}
	return after
}

// noteOf gives a path's note. One that has none was written a moment ago, or is under a covered folder.
func (p *planner) noteOf(here spot, host tree.Info, covered int64) note {
	n, known := p.notes[here.id()]
	if !known {
		n = note{Since: earliest(covered, p.view.Mark), Kind: host.Kind, Inode: host.Inode, Mode: host.Mode}
	}
	if n.Covered = earliest(covered, n.Covered); n.Covered != 0 && host.Kind == tree.Folder && (!known && newer(host, covered) || n.Inode != host.Inode) {
		n.Covered = 1 // it may have been moved here, with files whose times are old
	}
	return n
}

func (p *planner) add(c *change) error {
	if p.changes = append(p.changes, c); c.chosen {
		p.chosen++
	}
	if p.chosen > MaxFiles {
		return errTooMany
	}
	return nil
}

// mountedOver reports whether another mount is at a path, so that the layer has only its mount point.
func (w *Workspace) mountedOver(here spot) bool {
	return slices.ContainsFunc(w.mounts, func(m mount) bool { return m.At == string(here.at()) })
}

// leadsToMount reports whether a jail makes a folder in order to mount something in it.
func (w *Workspace) leadsToMount(here spot) bool {
	return slices.ContainsFunc(w.mounts, func(m mount) bool { return glob.Within(m.At, string(here.at())) })
}
