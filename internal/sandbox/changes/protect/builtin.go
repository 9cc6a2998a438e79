package protect

import (
	"slices"
	"strings"
)

// anywhere has the names that are protected at any depth, with all that they hold.
var anywhere = []string{
	".mcp.json", ".claude", ".claude.json", ".codex", ".gemini", ".cursor", "actionplane.yaml",
	".envrc", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".profile",
	".zshrc", ".zshenv", ".zprofile", ".zlogin", ".zlogout", ".gitconfig", ".husky", ".githooks",
}

// pairs has the names that are protected in a folder of a certain name.
var pairs = map[string][]string{
	".vscode": {"settings.json", "tasks.json", "launch.json", "mcp.json"},
	".config": {"fish", "git"},
}

// inGit has what, in a repository's folder, names a program to run or another folder to take that from.
var inGit = []string{
	"hooks", "config", "config.worktree", "commondir", "gitdir", "remotes", "branches", "info/attributes",
	"objects/info/alternates", "objects/info/http-alternates", "rebase-merge/git-rebase-todo", "sequencer/todo",
}

// builtin reports whether a change to a path is protected wherever it is. Letter case does not
// count, since it does not on some file systems.
func builtin(path string, c Change) bool {
	parts := strings.Split(strings.ToLower(strings.ToUpper(path)), "/")
	for i, name := range parts {
		rest := parts[i+1:]
		switch {
		case slices.Contains(anywhere, name):
			return true
		case len(rest) == 0 && pairs[name] != nil:
			return c.link()
		case len(rest) > 0 && slices.Contains(pairs[name], rest[0]):
			return true
		case name == ".git" && (c.link() || len(rest) == 0 && !c.folder() || gitRuns(rest)):
			return true
		}
	}
	// Git takes any folder with a HEAD for a repository, and obeys the config beside it.
	return c.added() && strings.HasSuffix(path, "/HEAD") && !slices.Contains(parts, ".git")
}

// gitRuns is builtin for a path in a repository's folder.
func gitRuns(parts []string) bool {
	if len(parts) == 0 {
		return false
	}
	path := strings.Join(parts, "/") + "/"
	switch {
	case slices.ContainsFunc(inGit, func(name string) bool { return strings.HasPrefix(path, name+"/") }):
		return true
	case parts[0] == "worktrees" && len(parts) > 2:
		return gitRuns(parts[2:])
	case parts[0] == "modules":
		// A submodule's name has any number of parts, so its folder may start after any.
		for i := 2; i < len(parts); i++ {
			branches := parts[i] == "remotes" && parts[i-1] == "refs"
			if !branches && parts[i] != "modules" && parts[i] != "worktrees" && gitRuns(parts[i:]) {
				return true
			}
		}
	}
	return false
}
