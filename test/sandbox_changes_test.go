package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	h "actionplane/test/harness"
)

// applied has a call approved, and returns its result.
func (y *yard) applied(tool string) h.Outcome {
	y.t.Helper()
	asked := y.bot.Call("ws."+tool, `{}`).Is(waiting)
	y.Run("approve", asked.ApprovalID)
	return y.bot.Call("ws."+tool, `{}`).Is(succeeded).Replays(asked)
}

func TestPromise4ACommitAppliesTheApprovedDiff(t *testing.T) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		y := newYard(t, yardConfig("")+`    - {id: no-prod, match: "*.changes_commit", paths: ["prod/**"], decision: deny}`+"\n")
		y.OnHost("mkdir old shut; echo one >notes; echo canary >old/.env; touch old/x shut/y; chmod 555 shut")
		y.open()
		y.sh("echo two >>notes; rm -r old; echo {} >.mcp.json; chmod u+w shut; rm shut/y; chmod u-w shut; mkdir new; echo s >new/s; chmod 0 new/s new")
		asked := y.bot.Call("ws.changes_commit", `{}`).Is(waiting)
		card := y.Run("approvals", asked.ApprovalID)
		h.Contains(t, card, "+two", "deleted  /workspace/old/x", "/workspace/.mcp.json: protected")
		h.Lacks(t, card, "canary", "old/.env")

		y.sh("echo three >>notes")
		y.Run("approve", asked.ApprovalID)
		h.Eventually(t, "it asks again", func() bool { return y.Action(asked.ID).Text("approval_id") != asked.ApprovalID })
		h.Equal(t, "the host, with a void approval", y.OnHost("cat notes"), "one\n")
		y.applied("changes_commit").Replays(asked)
		h.Equal(t, "the host", y.OnHost("cat notes new/s; ls -A old shut; test ! -e .mcp.json"), "one\ntwo\nthree\ns\nold:\n.env\n\nshut:\n")

		h.Equal(t, "the commit that was undone", y.applied("changes_undo").Data.Text("undoes"), asked.ID)
		h.Equal(t, "the host, after the undo", y.OnHost("cat notes; ls . shut"), "one\n.:\nactionplane.yaml\napi.key\nnotes\nold\nshut\n\nshut:\ny\n")
		y.OnHost("chmod u+w shut")

		y.sh("echo agent >notes; mkdir prod; touch prod/flag")
		y.Kill()
		y.OnHost("echo user >t; mv t notes")
		y.Start()
		y.bot.Call("ws.changes_commit", `{}`).Is(failed).Says("changes_discard", "/workspace/notes (changed on the host)")
		saved := y.bot.Call("ws.changes_discard", `{"paths":["notes"]}`).Is(succeeded).Data.Text("snapshot")
		h.Equal(t, "the sandbox", y.sh("cat notes"), "user\n")
		h.Equal(t, "the conflicts", y.bot.Call("ws.changes_diff", `{}`).Data.Get("conflicts"), "[]")
		y.bot.Call("ws.changes_commit", `{}`).Is("DENIED")
		y.bot.Call("ws.changes_restore", `{"name":"`+saved+`"}`).Is(succeeded)
		y.bot.Call("ws.changes_snapshot", `{"name":"mine"}`).Is(succeeded).Says("mine, auto-1, auto-2")
		h.Equal(t, "the sandbox, restored", y.sh("cat notes"), "agent\n")
	})
}

func TestPromise5AKillDuringACommitLeavesNothingOfIt(t *testing.T) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		const files, look = 200, "ls -A many | wc -l; cat many/* | sort -u"
		y := newYard(t, yardConfig(""))
		y.OnHost(fmt.Sprintf("mkdir many; for i in $(seq %d); do echo old >many/$i; done", files))
		y.open()
		y.sh("for f in many/*; do echo new >$f; done")
		asked := y.bot.Call("ws.changes_commit", `{}`).Is(waiting)
		y.Run("approve", asked.ApprovalID)
		for end := time.Now().Add(time.Minute); time.Now().Before(end); time.Sleep(200 * time.Microsecond) {
			staged, _ := filepath.Glob(y.Dir + "/many/.actionplane-*")
			if first, _ := os.ReadFile(y.Dir + "/many/1"); len(staged) > 0 || string(first) == "new\n" {
				break
			}
		}
		y.Kill()
		y.Start()
		// The kill is seldom too late.
		if action := y.Action(asked.ID); action.Text("state") != succeeded {
			h.Equal(t, "the outcome", action.Text("state")+" "+action.Text("side_effect"), "FAILED none")
			h.Equal(t, "the host", y.OnHost(look), fmt.Sprintln(files)+"old\n")
			y.bot.Call("ws.changes_commit", `{}`).Is(failed).Replays(asked)
			y.applied("changes_commit")
		}
		h.Equal(t, "the host, in the end", y.OnHost(look), fmt.Sprintln(files)+"new\n")
	})
}

func TestAGitCommitInAWorktreeReachesItsRepository(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "git")
	h.EachUser(t, func(t *testing.T) {
		const git = "git -c user.name=a -c user.email=a@example.com "
		y := newYard(t, strings.Replace(yardConfig(""), "{host: ., at: /workspace}", "{host: tree}", 1))
		y.OnHost("git init -q -b main repo; cd repo; echo 1 >f; git add f; " + git + "commit -qm one; git worktree add -q ../tree")
		y.open()
		h.Equal(t, "git inside", y.sh("echo 2 >f; "+git+"commit -qam two; git config core.pager ./f; touch ../repo/.git/hooks/pre-push; echo gitdir: x >.git"), "")
		y.OnHost("cd tree; touch -d 2001-01-01 ../repo/f; git -C ../repo status")
		withheld := strings.Join(y.applied("changes_commit").Data.Column("withheld", "path"), " ")
		h.Equal(t, "withheld", strings.ReplaceAll(withheld, y.Dir, ""), "/tree/.git /repo/.git/config /repo/.git/hooks/pre-push")
		h.Equal(t, "git on the host", y.OnHost("cd tree; git log --format=%s; git status -s; git fsck; git config core.pager || true"), "two\none\n")
	})
}

func TestHiddenFilesStayOutOfGitsWayAndOfALongExec(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "git")
	h.EachUser(t, func(t *testing.T) {
		const git = "git -c user.name=a -c user.email=a@example.com "
		y := newYard(t, yardConfig(""))
		y.OnHost("git init -q -b main; mkdir d; echo canary >.env; echo 1 >f; touch d/keep; git add .env f d; " + git + "commit -qm one")
		y.open()
		h.Contains(t, y.Run("doctor"), "git tracks 1 of the hidden files")
		h.Equal(t, "git inside", y.sh("git status -suno; git diff; git checkout -q .; touch f; ls -A | grep env || true"), "")
		y.bot.Call("ws.changes_commit", `{}`).Is(failed).Says("nothing to commit")

		// The program finds the signal in the touched file only once the sandbox has caught up.
		id := y.JSON("sandboxes").Text("sandboxes.0.id")
		done := make(chan string, 1)
		go func() {
			done <- y.Pipe("", "exec", "--sandbox", id, "sh", "-c", "cd d; touch /tmp/runs; until grep -qs 2 ../f; do sleep .05; done; ls -A").Stdout
		}()
		h.Eventually(t, "it runs", func() bool { return strings.Contains(y.Pipe("", "exec", "--sandbox", id, "ls", "/tmp").Stdout, "runs") })
		y.OnHost("echo canary >d/.env; echo 2 >f; " + git + "commit -qam host")
		h.Equal(t, "what the exec saw", <-done, "keep\n")

		y.sh("echo 3 >f; " + git + "commit -qam agent")
		y.applied("changes_commit")
		h.Equal(t, "the host", y.OnHost("git log --format=%s --name-status | xargs; git status -suno; git ls-files -t .env"),
			"agent M f host M f one A .env A d/keep A f\nH .env\n")
	})
}
