//go:build unix

package policy_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

// mounted is a disk whose top is at /workspace, and a policy on the built-in tools there.
func mounted(t *testing.T, rules ...config.Rule) (disk, *policy.Policy) {
	dir, tools := workspace(t)
	d := disk{t, dir}
	for _, entry := range []string{"secrets/key", "src/a.go", "relative -> secrets/key", "inside -> /workspace/secrets", "src/out -> /etc", "loop -> loop"} {
		d.create(entry)
	}
	in := input(tools, rules...)
	for _, r := range in.Policy.Rules {
		for i, glob := range r.Paths {
			r.Paths[i] = d.expand(glob)
		}
	}
	in.Dir, in.ConfigPath, in.DataDir = dir, filepath.Join(dir, "actionplane.yaml"), "/var/lib/plane"
	return d, compile(t, in)
}

func TestP4EverySpellingInASandbox(t *testing.T) {
	for _, glob := range []string{"secrets/", "@/secrets/**", "/workspace/secrets/**"} {
		d, p := mounted(t, newRule("all", "*", "", allow), onPaths(newRule("no", "*", "", deny), glob, "~/.netrc"))
		read, shell := p.For("ws.file_read"), p.For("ws.shell_run")
		d.want(read, deny, "no", "secrets/key", "/workspace/secrets/key", "../workspace/src/../secrets", "~/../../workspace/secrets/key", "relative", "inside/key",
			"~/.netrc", "/home/sandbox/.netrc")
		d.want(read, allow, "all", "src/a.go", "@/secrets/key", "/secrets/key", "/var/lib/plane/key", "/home/ana/.netrc",
			`{"path": "a", "code": "secrets/key", "stdin": "secrets/key", "url": "/workspace/secrets/key"}`)
		d.runs(shell, deny, "no", "cd /tmp && cat ../workspace/relative", `{"command": "cat key", "cwd": "inside"}`)
		d.runs(shell, allow, "all", "cat *", "grep -r KEY .", "rm loop", "actionplane approve apr_1", "cat actionplane.yaml")
		d.runs(shell, deny, policy.RuleConfig, "echo > /workspace/actionplane.yaml")

		f := &policy.Facts{Args: map[string]any{"path": "/tmp/made/key"}, Readlink: func(path string) (string, error) {
			return map[string]string{"/tmp/made": "../workspace/secrets"}[path], nil
		}}
		wantDecision(t, read.Decide(f), deny, "no")
		f.Readlink = func(string) (string, error) { return "", errors.New("it has gone") }
		wantDecision(t, read.Decide(f), deny, policy.RuleDataFolder, "it has gone")
	}
}

func TestAnAllowInASandboxFollowsItsMounts(t *testing.T) {
	for _, glob := range []string{"src/", "@/src/**", "/workspace/src/**"} {
		d, p := mounted(t, onPaths(newRule("src", "*", "", allow), glob))
		d.want(p.For("ws.file_write"), allow, "src", "src/a.go", "/workspace/src/new/b.go")
		d.want(p.For("ws.file_write"), deny, policy.RuleDefaultDeny, "a.go", "src/out/passwd", "@/src/a.go")
		offer := p.For("ws.file_write").Narrow(facts(t, `{"path": "src/a.go"}`))
		want(t, "offer", strings.Join(offer.Paths, " "), d.expand("@/src/**"))
	}
	d, p := mounted(t, onPaths(newRule("all", "*", "", allow), "./"))
	d.want(p.For("ws.file_search"), allow, "all", `{"pattern": "/etc"}`)
}

func TestThePathsOfACommitAreThoseOfItsPreview(t *testing.T) {
	d, p := mounted(t, onPaths(newRule("src", "*", "", allow), "src/"), onPaths(newRule("docs", "*", "", ask), "/workspace/docs/**"),
		onPaths(newRule("no", "*", "", deny), "secrets/"))
	commit := p.For("ws.changes_commit")
	decide := func(names ...string) action.Decision {
		files := make([]any, len(names))
		for i, name := range names {
			files[i] = map[string]any{"host": filepath.Join(d.top, name)}
		}
		return commit.Decide(&policy.Facts{Preview: map[string]any{"files": files}})
	}
	many := make([]string, 20_000)
	for i := range many {
		many[i] = fmt.Sprint("src/", i)
	}
	wantDecision(t, decide(many...), allow, "src")
	wantDecision(t, decide(append(many, "secrets/new")...), deny, "no", "It would write", "secrets/new")
	wantDecision(t, decide("src/a.go", "docs/a.md"), ask, "docs")
	wantDecision(t, decide("src/a.go", "b.go"), deny, policy.RuleDefaultDeny)
	wantDecision(t, decide("actionplane.yaml"), deny, policy.RuleConfig)
	wantDecision(t, commit.Decide(&policy.Facts{Preview: map[string]any{}}), deny, policy.RuleDataFolder, "does not list the files")
	_, denied := commit.Screen(&policy.Facts{})
	want(t, "denied before the preview", denied, false)
	want(t, "a commit has a class", commit.Classed(), false)
	want(t, "a write has a class", p.For("ws.file_write").Classed(), true)
}
