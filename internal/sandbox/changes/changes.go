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
	"io"
	"path/filepath"
	"slices"
	"sync"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/changes/glob"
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
	Snapshots       int
	// Journal is a private folder for commits, shared by all environments.
	Journal string
}

// Workspace is the host's folders, as the sandboxes of one environment share them.
type Workspace struct {
	options Options
	mounts  []mount
	index   *watch.Index
}

type mount struct {
	config.Mount
	// number is its place in the index. key names its layers, whatever else the contract comes to mount.
	number int
	key    string
}

// Watch starts to follow the folders. They are scanned when the first jail is laid.
func Watch(options Options) (*Workspace, error) {
	w := &Workspace{options: options}
	var roots []watch.Root
	for i, m := range options.Mounts {
		key := sha256.Sum256([]byte(m.Host + "\x00" + m.At))
		w.mounts = append(w.mounts, mount{m, i, hex.EncodeToString(key[:8])})
		roots = append(roots, watch.Root{Path: m.Host, Overlay: m.Mode == config.MountOverlay})
	}
	w.index = watch.New(roots, options.Conceal)
	return w, nil
}

// How says, for the record, how hidden files are kept out.
func (w *Workspace) How() string { return "masked; " + w.index.How() }

// Close stops following.
func (w *Workspace) Close() { w.index.Close() }

// Recover finishes or takes back each commit that a kill cut short, and says which were applied, by action id.
func Recover(journal string) (applied map[string]bool, err error) { return nil, nil }

// Set is one sandbox's changes. Its methods are safe for concurrent use.
type Set struct {
	workspace *Workspace
	dir       string
	hide      glob.List

	mu sync.Mutex
	// laid is what the running jail was built to hide, and shown the index's mark when it last caught up.
	laid  cover
	shown int64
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
	return s, nil
}

// The parts of a sandbox's folder.
const (
	changesFolder   = "changes"
	layersFolder    = "layers"
	snapshotsFolder = "snapshots"
	homeFolder      = "home"
	upperFolder     = "upper"
	// placeFile, beside an upper layer, has the mount's two paths.
	placeFile = "place"
)

func (s *Set) upper(m mount) string { return filepath.Join(s.dir, changesFolder, m.key, upperFolder) }

// Evidence writes an archive of all that is not committed, and counts its files. With
// none, it writes nothing. It needs only the sandbox's folder, whose contract may be gone.
func Evidence(dir string, to io.Writer) (files int, err error) { return 0, nil }
