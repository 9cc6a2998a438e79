// Package gitdir reads where the host's git keeps a working tree's files, without running git.
package gitdir

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Of gives the folder with the HEAD and the index of the working tree that starts at top, or "".
func Of(top string) string {
	dir := path.Join(top, ".git")
	if pointer, found := strings.CutPrefix(Read(dir), "gitdir: "); found {
		dir = From(top, pointer)
	}
	dir, _ = filepath.EvalSymlinks(dir) // "" if it is not there
	return dir
}

// From takes a name as git would in a folder.
func From(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// Read gives the start of a regular file, trimmed, and "" for anything else.
func Read(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return strings.TrimSpace(string(text))
}

var (
	section = regexp.MustCompile(`^\s*\[\s*([\w-]+)[^\]]*\]`)
	setting = regexp.MustCompile(`^\s*(\w+)\s*=\s*((?:"(?:\\.|[^"\\])*"|\\.|[^"\\#;])*)`)
	quoting = regexp.MustCompile(`\\(.)|"`)
)

// maxConfigs bounds the files that one working tree's settings are read from.
const maxConfigs = 100

// Obeyed gives what a working tree's settings send git to: each folder of hooks, and each file
// of further settings. It takes in the values that are overridden, or under a condition.
func Obeyed(top string) (hooks, included []string) {
	own := Of(top)
	if own == "" {
		return nil, nil
	}
	home, _ := os.UserHomeDir()
	configs := []string{
		"/etc/gitconfig", home + "/.gitconfig", home + "/.config/git/config", os.Getenv("XDG_CONFIG_HOME") + "/git/config",
		From(own, Read(own+"/commondir")) + "/config", own + "/config.worktree",
	}
	for i := 0; i < min(len(configs), maxConfigs); i++ {
		in := ""
		for line := range strings.Lines(strings.ReplaceAll(Read(configs[i]), "\\\n", "")) {
			if found := section.FindStringSubmatch(line); found != nil {
				in, line = found[1], line[len(found[0]):]
			}
			found := setting.FindStringSubmatch(line)
			if found == nil {
				continue
			}
			value := quoting.ReplaceAllString(strings.TrimSpace(found[2]), "$1")
			if rest, found := strings.CutPrefix(value, "~/"); found {
				value = path.Join(home, rest)
			}
			switch key := strings.ToLower(in + "." + found[1]); {
			case value == "":
			case key == "core.hookspath":
				hooks = append(hooks, From(top, value))
			case key == "include.path" || key == "includeif.path":
				name := From(path.Dir(configs[i]), value)
				configs, included = append(configs, name), append(included, name)
			}
		}
	}
	return hooks, included
}
