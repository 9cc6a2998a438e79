package paths

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// maxListed is how many entries of folders are read for one call.
const maxListed = 50_000

// Word is a word of a shell command that may be a path.
type Word struct {
	// Path starts with ~ only if that is a home folder. Glob is set if it has
	// wildcards, and is a pattern of path.Match.
	Path, Glob string
	// Dirs are the folders from which it may be found.
	Dirs []string
	// Operand is set if it must match an allow rule.
	Operand bool
}

// Join puts a path in a folder, unless it starts at the root or at a home folder. It
// cleans nothing: "link/.." has two readings.
func Join(dir, name string) string {
	if dir == "." || strings.HasPrefix(name, "/") || strings.HasPrefix(name, "~") || filepath.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}

// Word finds where a word leads. On the host, so do the names that its wildcards fit.
// A sandbox does not have the files that are denied, so there they are not listed.
func (s *Search) Word(w Word) Found {
	s.Found = Found{}
	level := maybe
	if w.Operand {
		level = certain
	}
	if s.View != nil && strings.Contains(w.Path, "\n") { // a script, each of whose slashes would be a question to the sandbox
		return Found{adrift: w.Operand}
	}
	for _, dir := range w.Dirs {
		s.add(Join(dir, w.Path), level)
		if strings.Contains(dir, "..") && dir[0] != '~' { // cd cleans a path, and the program then does not
			s.add(Join(path.Clean(dir), w.Path), level)
		}
		if dir != "." && strings.HasPrefix(w.Path, "~") { // ~"/x" is not expanded
			s.add(dir+"/"+w.Path, maybe)
		}
		if w.Glob != "" && s.View == nil {
			s.wildcard(dir, w.Glob, level)
		}
	}
	if s.View != nil && (errors.Is(s.Err, errTangled) || errors.Is(s.Err, errProcess)) {
		s.Err, s.adrift = nil, true // so that a loop of links can be removed
	}
	s.adrift = s.adrift || w.Operand && w.Glob != "" && (s.View != nil || s.Blind)
	return s.Found
}

// starts gives the absolute paths that a path may be. It gives none if that is not known.
func (s *Search) starts(name string) (starts []string) {
	if meant, _ := s.expand(name); len(meant) > 0 {
		return meant
	}
	if filepath.IsAbs(name) {
		return []string{name}
	}
	for _, root := range s.Roots {
		starts = append(starts, root+"/"+name)
	}
	return starts
}

// wildcard adds the names that a shell would put in the place of a pattern.
func (s *Search) wildcard(dir, glob string, level confidence) {
	parts := strings.Split(glob, "/")
	if parts[0] == "" || parts[0][0] == '~' {
		dir, parts = parts[0]+"/", parts[1:]
	}
	names := s.starts(dir)
	s.Blind = s.Blind || names == nil && !s.AbsoluteOnly
	for _, part := range parts {
		var next []string
		for _, name := range names {
			for _, entry := range s.fitting(name, part) {
				next = append(next, name+"/"+entry)
			}
		}
		names = next
	}
	for _, name := range names {
		s.follow(name, level == certain)
	}
}

// fitting gives the names in a folder that one part of a pattern stands for.
func (s *Search) fitting(folder, part string) (names []string) {
	if !strings.ContainsAny(part, `*?\`) {
		s.listed++
		if s.Blind = s.Blind || s.listed > maxListed; s.Blind {
			return nil
		}
		return []string{part}
	}
	entries, whole := s.list(folder)
	s.Blind = s.Blind || !whole
	names = []string{".."} // which .* fits in an older bash
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool {
		fits, _ := path.Match(part, name) // a bad pattern fits nothing
		return !fits || name[0] == '.' && part[0] != '.'
	})
}

// list reads a folder, and reports whether the call's share was enough. What is no
// folder, or cannot be read, has no entries.
func (s *Search) list(folder string) (entries []os.DirEntry, whole bool) {
	if s.listed >= maxListed {
		return nil, false
	}
	dir, err := os.Open(folder + "/.") // which fails on a pipe, where a plain open would wait
	if err != nil {
		return nil, true
	}
	defer func() { _ = dir.Close() }() // it was only read
	entries, err = dir.ReadDir(maxListed - s.listed)
	s.listed += len(entries) + 1
	return entries, s.listed <= maxListed && (err == nil || errors.Is(err, io.EOF))
}

// Exists reports whether a word may name a file that is there.
func (s *Search) Exists(w Word) bool {
	return w.Glob != "" || slices.ContainsFunc(w.Dirs, func(dir string) bool {
		starts := s.starts(Join(dir, w.Path))
		return starts == nil || slices.ContainsFunc(starts, func(name string) bool {
			_, err := os.Stat(name)
			return err == nil
		})
	})
}

// Holds reports whether a folder of the host that was found may hold a match, at any
// depth. A tree that is too large to list may.
func (s *Search) Holds(found *Found, guards []*Globs) bool {
	for _, t := range found.targets {
		if !filepath.IsAbs(t.host) {
			if !s.AbsoluteOnly {
				return true
			}
			continue
		}
		var globs []glob
		for _, g := range guards {
			globs = append(globs, g.wide...)
		}
		if s.holds(t.host, globs, map[string]bool{}) {
			return true
		}
	}
	return false
}

func (s *Search) holds(top string, globs []glob, seen map[string]bool) bool {
	folded := foldPath(runtime.GOOS, top)
	if seen[top] || !slices.ContainsFunc(globs, func(g glob) bool { return len(below(g.pattern, folded)) > 0 }) {
		return false
	}
	seen[top] = true
	entries, whole := s.list(top)
	return !whole || slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		names := []string{path.Join(top, entry.Name())}
		if entry.Type()&os.ModeSymlink != 0 { // some programs follow it
			resolved, _ := s.links.resolve(names[0]) // none can follow a tangle
			names = append(names, resolved...)
		}
		return slices.ContainsFunc(names, func(name string) bool { return matches(globs, foldPath(runtime.GOOS, name)) }) ||
			!entry.Type().IsRegular() && s.holds(filepath.ToSlash(names[len(names)-1]), globs, seen)
	})
}
