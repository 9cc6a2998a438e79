// Package changes keeps what a sandbox has written apart from the user's files,
// shows it, and applies it.
package changes

import (
	"io"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/jail"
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
type Workspace struct{}

// Watch starts to follow the folders.
func Watch(options Options) (*Workspace, error) { return &Workspace{}, nil }

// How says, for the record, how hidden files are kept out.
func (w *Workspace) How() string { return "" }

// Close stops following.
func (w *Workspace) Close() {}

// Recover finishes or takes back each commit that a kill cut short, and says which were applied, by action id.
func Recover(journal string) (applied map[string]bool, err error) { return nil, nil }

// Set is one sandbox's changes. Its methods are safe for concurrent use.
type Set struct{}

// Open returns the set that is kept in a sandbox's folder, of which home is a part. hide
// has globs, each absolute on the host or starting with **.
func (w *Workspace) Open(dir string, hide []string) (*Set, error) { return &Set{}, nil }

// Lay makes the layers for a new jail, and adds the mounts, and what is to be concealed
// or frozen, to its spec.
func (s *Set) Lay(spec *jail.Spec) error { return nil }

// Need is what a running jail needs, to show the host as it is now.
type Need int

// The needs.
const (
	Nothing Need = iota
	Refresh
	Rebuild // a file has appeared that must be hidden
)

// Sync goes before each action. It costs next to nothing if the host has not changed.
func (s *Set) Sync() (Need, error) { return Nothing, nil }

// Evidence writes an archive of all that is not committed, and counts its files. With
// none, it writes nothing. It needs only the sandbox's folder, whose contract may be gone.
func Evidence(dir string, to io.Writer) (files int, err error) { return 0, nil }
