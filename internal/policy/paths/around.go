package paths

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Around gives globs for the folder of each path in one argument, links
// resolved; a folder is its own. Where that would take in the home folder or a
// whole disk, the glob is for the path alone. It gives nil unless the argument is
// surely a path, or a list of them, with a known place.
func (f *Finder) Around(key string, value any) (globs []string) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text, ok := item.(string); !ok || !surelyPath(key, text) {
			return nil
		}
	}
	found := f.Find(map[string]any{key: value})
	if found.Err != nil || found.adrift {
		return nil
	}
	for _, target := range found.targets {
		if !filepath.IsAbs(target) || strings.HasSuffix(target, "/") {
			return nil
		}
		folder := target
		if info, err := os.Stat(target); err != nil || !info.IsDir() {
			folder = filepath.ToSlash(filepath.Dir(target))
		}
		if f.tooWide(folder) {
			globs = append(globs, escape(target))
		} else {
			globs = append(globs, path.Join(escape(folder), "**"))
		}
	}
	return globs
}

// surelyPath is stricter than a rule's test: a destination may be an account, and
// a source may be a program.
func surelyPath(key, text string) bool {
	if keyConfidence(key) != certain || text == "" || len(text) > maxLength || strings.Contains(text, "\n") {
		return false
	}
	switch _, word := LastWord(key); word {
	case "source", "sources", "src", "destination", "dest", "dst", "root":
		return textConfidence(text) == certain
	}
	return true
}

// tooWide reports whether a folder is the top of a disk, or is or holds the home folder.
func (f *Finder) tooWide(folder string) bool {
	within := foldPath(runtime.GOOS, folder) + "/"
	return strings.HasSuffix(folder, "/") || f.Home != "" && slices.ContainsFunc(names(f.Home), func(home string) bool {
		return strings.HasPrefix(foldPath(runtime.GOOS, home)+"/", within)
	})
}
