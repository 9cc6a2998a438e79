// Package changes keeps what a sandbox has written apart from the user's files,
// shows it, and applies it.
//
// In a sandbox's folder, changes has the upper layer of each overlay mount and the
// notes on them, layers has what each jail gets afresh, and snapshots has copies.
package changes

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/changes/glob"
	"actionplane/internal/sandbox/changes/protect"
	"actionplane/internal/sandbox/changes/tree"
	"actionplane/internal/sandbox/changes/watch"
)

// Options describe the host's side of one environment.
type Options struct {
	// Mounts have Host absolute with no link in it, and At set.
	Mounts             []config.Mount
	Protect, Unprotect []string
	// Conceal has the host's files and folders that are never there and never written.
	// Freeze has those that are only never written.
	Conceal, Freeze []string
	// Denied has globs, as Open takes them, that some sandboxes will hide.
	Denied    []string
	Snapshots int
	// Journal is a private folder for commits, shared by all environments.
	Journal string
}

// Workspace is the host's folders, as the sandboxes of one environment share them.
type Workspace struct {
	options          Options
	mounts, overlays []mount
	rules            protect.Rules
	index            *watch.Index
	denied           glob.List

	mu sync.Mutex
	// indexes has the state of each git index, by how it looked when it was read.
	indexes map[tree.Info]string
}

type mount struct {
	config.Mount
	// number is its place in the index. key names its layers, whatever else the contract comes to mount.
	number int
	key    string
}

// spot is a path from the top of a mount.
type spot struct {
	mount
	path string
}

func (s spot) child(name string) spot { return spot{s.mount, tree.Join(s.path, name)} }
func (s spot) host() string           { return path.Join(s.Host, s.path) }
func (s spot) at() tree.Name          { return tree.Name(path.Join(s.At, s.path)) }

// id is a path that stays the same when the mount is put elsewhere.
func (s spot) id() tree.Name { return tree.Name(path.Join("/", s.key, s.path)) }

// Watch starts to follow the folders. They are scanned when the first jail is laid.
func Watch(options Options) (w *Workspace, err error) {
	w = &Workspace{options: options, rules: protect.Rules{Never: glob.Literal(options.Freeze...)}}
	if w.rules.Protect, err = glob.Compile(fromTop(options.Protect)...); err != nil {
		return nil, fmt.Errorf("protect: %w", err)
	}
	if w.rules.Unprotect, err = glob.Compile(fromTop(options.Unprotect)...); err != nil {
		return nil, fmt.Errorf("unprotect: %w", err)
	}
	if w.denied, err = glob.Compile(options.Denied...); err != nil {
		return nil, fmt.Errorf("hide: %w", err)
	}
	var roots []watch.Root
	var heads glob.List
	earlier := map[string]int{}
	for i, given := range options.Mounts {
		// Changes belong to the host's folder, wherever it is put. It may be mounted more than once.
		kind := given.Host + "\x00" + given.Mode
		key := sha256.Sum256(fmt.Append(nil, kind, earlier[kind]))
		earlier[kind]++
		m := mount{given, i, hex.EncodeToString(key[:8])}
		w.mounts, roots = append(w.mounts, m), append(roots, watch.Root{Path: m.Host, Overlay: m.Mode == config.MountOverlay})
		if m.Mode == config.MountOverlay {
			w.overlays, heads = append(w.overlays, m), slices.Concat(heads, m.heads(), m.tops())
		}
	}
	w.index = watch.New(roots, options.Conceal)
	w.index.Seek(slices.Concat(heads, w.denied))
	return w, nil
}

// fromTop reads a leading slash as .gitignore does.
func fromTop(patterns []string) (relative []string) {
	for _, pattern := range patterns {
		relative = append(relative, strings.TrimPrefix(pattern, "/"))
	}
	return relative
}

// How says, for the record, how hidden files are kept out. That is known once a jail has been laid.
func (w *Workspace) How() string { return "masked; " + w.index.How() }

// Tracked gives the hidden and denied files that git tracks, by their paths on the host. What git has stored of them can be read.
func (s *Set) Tracked() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cover(slices.Concat(s.hide, s.workspace.denied)).tracked()
}

// Close stops following.
func (w *Workspace) Close() { w.index.Close() }

// Set is one sandbox's changes. Its methods are safe for concurrent use.
type Set struct {
	workspace *Workspace
	dir       string
	hide      glob.List

	mu sync.Mutex
	// laid is what the running jail was built to hide, and shown the index's mark when it last caught up.
	laid  cover
	shown int64
	// worn is set once only a new jail will do, and behind while a shadow is waiting to be closed.
	worn, behind bool
	trackers     map[string]*tracker

	// notes is by id. So is skipped, which has the entries of each git index that were given skip-worktree, in order.
	notes   map[tree.Name]note
	skipped map[tree.Name][]tree.Name
	view    view
	// nextNotes is when Note may take them again.
	nextNotes time.Time
}

// Open returns the set that is kept in a sandbox's folder, of which home is a part. hide
// has globs, each absolute on the host or starting with **.
func (w *Workspace) Open(dir string, hide []string) (*Set, error) {
	globs, err := glob.Compile(hide...)
	if err != nil {
		return nil, fmt.Errorf("hide: %w", err)
	}
	s := &Set{workspace: w, dir: dir, hide: slices.Concat(globs, glob.Literal(w.options.Conceal...))}
	w.index.Seek(s.hide)
	s.load()
	return s, nil
}

// The parts of a sandbox's folder.
const (
	changesFolder   = "changes"
	layersFolder    = "layers"
	snapshotsFolder = "snapshots"
	homeFolder      = "home"
	upperFolder     = "upper"
	maskFolder      = "mask"
	// placeFile, beside an upper layer, has the mount's two paths.
	placeFile = "place"
)

func (s *Set) upper(m mount) string { return filepath.Join(s.dir, changesFolder, m.key, upperFolder) }

// eachLayer runs f on the top folders of each overlay mount.
func (s *Set) eachLayer(f func(m mount, upper, host *tree.Dir) error) error {
	for _, m := range s.workspace.overlays {
		upper, err := tree.OpenOurs(s.upper(m))
		if err != nil {
			return err
		}
		host, err := tree.Open(m.Host)
		if err == nil {
			err = f(m, upper, host)
			host.Close()
		}
		if upper.Close(); err != nil {
			return err
		}
	}
	return nil
}
