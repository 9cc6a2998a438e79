package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"actionplane/internal/provider/builtin"
	"actionplane/internal/sandbox/jail"
)

const (
	maxDepth = 64
	// maxNames bounds the entries of the folders that a walk is in, which it holds to sort.
	maxNames = 500_000
	// maxSkipped is how many of the things that were skipped are named.
	maxSkipped = 10
)

// Entry is something in a folder.
type Entry struct {
	// Path starts from the top of the walk.
	Path string
	fs.FileInfo
	folder *os.Root
}

// Open opens a regular file to read, and never blocks.
func (e Entry) Open() (*os.File, fs.FileInfo, error) { return openSeen(e.folder, e.Name(), e.FileInfo) }

// Skipped is what a tool could not look at: the count, and the first few with the reason.
type Skipped struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

// Add counts one more.
func (s *Skipped) Add(path string, why error) {
	if s.Count++; s.Count <= maxSkipped {
		s.First = append(s.First, fmt.Sprintf("%s: %v", shown(path), Bare(why)))
	}
}

// Notes says the same to a model.
func (s *Skipped) Notes() (notes []string) {
	for _, line := range s.First {
		notes = append(notes, "skipped "+line)
	}
	if s.Count > len(s.First) {
		notes = append(notes, fmt.Sprintf("skipped %d more", s.Count-len(s.First)))
	}
	return notes
}

// Walk goes through a tree in order of name. It enters no link and no .git.
type Walk struct {
	Jail *jail.Jail
	// Top is the tree's path inside the sandbox.
	Top string
	// Depth is how many levels are wanted; 0 for all.
	Depth   int
	Skipped *Skipped
	// Visit can end the walk with fs.SkipAll.
	Visit func(Entry) error

	held int
}

// Run walks the folder that is at Top.
func (w *Walk) Run(ctx context.Context, top *os.Root) error {
	names, err := w.names(ctx, top)
	if err == nil {
		err = w.visit(ctx, top, "", names, 1)
	}
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

func (w *Walk) visit(ctx context.Context, folder *os.Root, from string, names []string, depth int) error {
	w.held += len(names)
	defer func() { w.held -= len(names) }()
	for _, name := range names {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		info, err := folder.Lstat(name)
		entry := Entry{path.Join(from, name), info, folder}
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				w.Skipped.Add(entry.Path, err)
			}
			continue
		}
		if err = w.Visit(entry); err == nil && info.IsDir() && name != ".git" && depth != w.Depth {
			err = w.enter(ctx, entry, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) enter(ctx context.Context, entry Entry, depth int) error {
	// A folder can be the top of another mount, or one that tools do not see.
	inside := path.Join(w.Top, entry.Path)
	mount, err := w.Jail.Folder(inside)
	folder := mount.Root
	if err == nil && depth > maxDepth {
		err = fmt.Errorf("it is more than %d folders deep", maxDepth)
	}
	if err == nil && mount.At != inside {
		if folder, err = OpenFolder(entry.folder, entry.Name()); err == nil {
			defer folder.Close()
		}
	}
	var names []string
	if err == nil {
		names, err = w.names(ctx, folder)
	}
	if err != nil {
		w.Skipped.Add(entry.Path, err)
		return context.Cause(ctx)
	}
	return w.visit(ctx, folder, entry.Path, names, depth)
}

func (w *Walk) names(ctx context.Context, root *os.Root) (names []string, err error) {
	folder, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	for err == nil {
		var more []string
		more, err = folder.Readdirnames(4096)
		if names = append(names, more...); w.held+len(names) > maxNames {
			return nil, fmt.Errorf("it has too many entries: the limit is %d", maxNames)
		} else if err == nil {
			err = context.Cause(ctx)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// walk runs w over a place.
func (p place) walk(ctx context.Context, w Walk) error {
	top, err := OpenFolder(p.Root, p.name)
	if err == nil {
		defer top.Close()
		w.Top = p.path
		err = w.Run(ctx, top)
	}
	if err != nil {
		return refuse(p.path, err)
	}
	return nil
}

// globMatcher takes a glob without a slash for one of names, and "" for one that matches all.
func globMatcher(glob string) (func(Entry) bool, error) {
	glob = strings.TrimPrefix(glob, "./")
	switch {
	case glob == "":
		return func(Entry) bool { return true }, nil
	case !doublestar.ValidatePattern(glob):
		return nil, builtin.Refuse("the glob has a [ or { that is not closed, or ends in \\")
	case strings.HasPrefix(glob, "/") || strings.HasPrefix(glob, "!") || strings.HasPrefix(glob, "../"):
		return nil, builtin.Refuse("a glob names files under path, so it cannot start with /, ../ or !")
	case strings.Count(glob, "{") > 3 || strings.Count(glob, "**") > 3: // each multiplies the time
		return nil, builtin.Refuse("a glob can have at most three of {} and three of **")
	case !strings.Contains(glob, "/"):
		return func(e Entry) bool { return doublestar.MatchUnvalidated(glob, e.Name()) }, nil
	}
	return func(e Entry) bool { return doublestar.MatchUnvalidated(glob, e.Path) }, nil
}

// listing is the text of a list or a search: its lines, then notes.
func listing(lines *strings.Builder, none string, truncated bool, skipped *Skipped) builtin.Block {
	notes := skipped.Notes()
	if lines.Len() == 0 {
		notes = append(notes, none)
	}
	if truncated {
		notes = append(notes, "there are more; narrow the call, or raise limit")
	}
	for _, note := range notes {
		fmt.Fprintf(lines, "[%s]\n", note)
	}
	return builtin.Text(lines.String())
}
