package changes

import (
	"strings"
	"testing"
)

const (
	repository = "git init -q -b main; echo 0 >f; git add .; git commit -qm one; "
	history    = "git log --format=%s --name-status | xargs; git status -s; git fsck --no-dangling"
)

func TestARefreshedIndexFollowsTheHosts(t *testing.T) {
	b := newBox(t, repository, "git")
	b.inside("touch -d 2001-01-01 f; GIT_OPTIONAL_LOCKS=1 git status")
	b.set.Note()
	b.onHost("echo 1 >f; echo 1 >h; git add .; git commit -qm host")
	same(t, "the status", b.inside("git status -s; echo 1 >n; git add n; git commit -qm agent"), "")
	if b.commit(); b.jails != 1 {
		t.Errorf("it took %d jails", b.jails)
	}
	same(t, "the host", b.onHost(history), "agent A n host M f A h one A f\n")
}

func TestARepositorysHistoryGoesAsAWhole(t *testing.T) {
	b := newBox(t, repository, "git")
	b.inside("echo 1 >n; git add n")
	b.onHost("echo 1 >h; git add .; git commit -qm host")
	b.inside("git commit -qm 'reverts the host'")
	b.refused(b.diff().Conflict(), "git add and commit again): /w/.git/index (")
	b.refused(b.diff(".git/refs").Conflict(), "/w/.git/index (")
	b.discard(".git/index")
	b.shows(b.diff(), "added n")
	b.inside("git add n; git commit -qm agent")
	b.commit("n", ".git/refs/heads/main")
	same(t, "the host", b.onHost(history), "agent A n host A h one A f\n")
}

func TestGitSeesNoDeletionOfAHiddenFile(t *testing.T) {
	for name, setUp := range map[string]string{"plain": "true", "skipped by the user": "git update-index --skip-worktree d/.env", "version 4": "git update-index --index-version 4"} {
		t.Run(name, func(t *testing.T) {
			b := newBox(t, "mkdir d; echo canary >.env; echo canary >d/.env; "+repository+setUp, "git")
			const flags, look = "git ls-files -t | grep env", "git status -s; git diff; grep -r canary . --exclude-dir=.git || true"
			before := b.onHost(flags)
			same(t, "at first", b.inside(look), "")
			same(t, "what is tracked", strings.Join(b.set.Tracked(), " "), b.host+"/.env "+b.host+"/d/.env")
			b.shows(b.diff(), "")
			same(t, "after a stash", b.inside("echo 1 >f; git stash -q; git stash drop -q; git reset -q --hard; "+look), "")
			b.discard()
			b.inside("git read-tree HEAD")
			same(t, "in a new index", b.inside(look), "")
			b.onHost("mkdir e; echo canary >e/.env; git add .; git commit -qm host")
			same(t, "after the host's commit", b.inside(look), "")
			b.inside("echo 2 >f; git add -A; git commit -qam agent")
			b.commit()
			same(t, "the host", b.onHost(history), "agent M f host A e/.env one A .env A d/.env A f\n")
			same(t, "its flags", b.onHost(flags), before+"H e/.env\n")
			same(t, "in the end", b.inside(look), "")
			b.shows(b.diff(), "")
			b.stop()
			b.set.End()
			if files, err := Evidence(b.dir, new(strings.Builder)); files != 0 || err != nil {
				t.Errorf("the evidence has %d files, %v", files, err)
			}
		})
	}
}

func TestNoRepositoryIsHalfRemoved(t *testing.T) {
	for script, want := range map[string]string{
		"git worktree prune":            "withheld .git/worktrees, withheld .git/worktrees/other",
		"rm .git/worktrees/other/[Hi]*": "withheld .git/worktrees/other",
		"rm -rf .git":                   "withheld .git",
		"rm -rf .git; git init -q":      "withheld .git",
		"rm -rf .git/modules":           "withheld .git/modules, withheld .git/modules/lib",
	} {
		t.Run(script, func(t *testing.T) {
			b := newBox(t, repository+"git worktree add -q ../other; mkdir .git/modules; git init -q --separate-git-dir .git/modules/lib lib", "git")
			b.inside(script)
			b.shows(b.commit(), want)
			b.onHost("git -C ../other status; git -C lib status; git log")
		})
	}
}

func TestWhatGitsSettingsNameIsProtected(t *testing.T) {
	b := newBox(t, repository+`git config core.hooksPath 'tools/my #hooks'; git config include.path ../shared
		printf '[Core] HooksPath = link/hooks ; too\n' >shared; mkdir tools real; ln -s real link; git init -q sub; git -C sub config core.hooksPath ../up`, "git")
	b.inside("mkdir 'tools/my #hooks' real/hooks up; touch 'tools/my #hooks/pre-commit' real/hooks/pre-push up/pre-push tools/free; echo >>shared")
	b.shows(b.diff(), "added tools/free, withheld real/hooks, withheld shared, withheld tools/my #hooks, withheld up")
}
