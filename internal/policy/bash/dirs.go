package bash

import (
	"slices"
	"strings"

	"actionplane/internal/policy/paths"
)

const (
	maxDirs = 8
	maxPath = 4096
)

// ends has the folders that the shell may be in after a statement.
type ends struct{ succeeded, failed []string }

func stay(dirs []string) ends { return ends{dirs, dirs} }

func (e ends) either() []string { return union(e.succeeded, e.failed) }

// union changes neither list. Past maxDirs, the first and the last are kept.
func union(dirs, more []string) []string {
	for _, dir := range more {
		if !slices.Contains(dirs, dir) {
			dirs = append(slices.Clip(dirs), dir)
		}
	}
	if len(dirs) > maxDirs {
		dirs = slices.Concat([]string{unknown}, slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return dir == unknown }))
		return slices.Delete(dirs, 2, len(dirs)-maxDirs+2)
	}
	return dirs
}

// changeDir gives the folders to which cd, pushd or popd may lead.
func changeDir(run []word, dirs []string) (after []string) {
	targets := operands(run)
	switch {
	case run[0].is("cd") && len(targets) == 0:
		return []string{"~"}
	case len(targets) != 1 || !targets[0].literal() || targets[0].text == "-" || strings.HasPrefix(targets[0].text, "+"):
		return union(dirs, []string{unknown})
	}
	for _, dir := range dirs {
		if dir = paths.Join(dir, targets[0].path()); len(dir) > maxPath || strings.HasPrefix(dir, unknown) {
			dir = unknown
		}
		after = union(after, []string{dir})
	}
	if !run[0].is("cd") { // pushd -n stays
		return union(dirs, after)
	}
	return after
}
