package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// gitSettings is the lowest layer of git's settings inside. An overlay gives files other
// inodes and owners than the index knows, and other worktrees are not there, but not gone.
const gitSettings = `[core]
	checkStat = minimal
	trustCtime = false
[gc]
	auto = 0
	worktreePruneExpire = never
[maintenance]
	auto = false
[user]
	name = %s
	email = %s
`

// gitConfig has the user's own name and address, and nothing else of their settings,
// which may hold credentials.
func gitConfig(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	setting := func(key, fallback string) string {
		git := exec.CommandContext(ctx, "git", "config", "--global", "--includes", key)
		git.Dir = "/"
		value, _ := git.Output() // there may be no git, or no such setting
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace(cmp.Or(strings.TrimSpace(string(value)), fallback)) + `"`
	}
	return fmt.Appendf(nil, gitSettings, setting("user.name", "agent"), setting("user.email", "agent@sandbox.invalid"))
}
