package changes

import (
	"os"
	"strings"
	"testing"

	"actionplane/internal/sandbox/changes/tree/treetest"
)

func TestAnEditOnTheHostIsAConflictOnlyAfterTheSandboxsOwn(t *testing.T) {
	const files = "mkdir d ../old; echo 0 >f; echo 0 >d/a; echo 0 >d/b; echo 0 >../old/x; seq 100000 >big"
	// Steps that start with ! are the host's.
	for name, c := range map[string]struct{ steps, conflicts string }{
		"an edit":                     {"echo 1 >f|!echo 2 >f", "f"},
		"an edit of a big file":       {"echo 1 >>big|!echo 2 >>big", "big"},
		"an edit that keeps its time": {"echo 1 >f|true|!touch -r f ../t; echo 2 >f; touch -r ../t f", "f"},
		"an edit, then a rewrite":     {"echo 1 >f|!echo 2 >f|echo 3 >t; mv t f", "f"},
		"an edit of what was deleted": {"rm f|!echo 2 >f", "f"},
		"a creation":                  {"echo 1 >new|!echo 2 >new", "new"},
		"a creation in a new folder":  {"mkdir n; echo 1 >n/a; echo 1 >n/b|true|!mkdir n; echo 2 >n/a", "n/a"},
		"a deletion":                  {"echo 1 >t; mv t f|!rm f", "f"},
		"a deletion of the folder":    {"echo 1 >d/a|!rm -r d", "d"},
		"a file in a removed folder":  {"rm -r d|!echo 2 >d/new", "d/new"},
		"old files moved into one":    {"rm -r d; mkdir d|!mv ../old d", "d/old/x"},
		"an edit before":              {"cat f|!echo 2 >f|echo 3 >>f", ""},
		"an edit before a removal":    {"echo 1 >d/a|!echo 2 >d/b|rm -r d", ""},
		"a deletion before":           {"true|!rm f|echo 3 >f", ""},
		"the same edit":               {"echo 1 >f; echo 1 >d/a|!echo 1 >f", ""},
		"an edit of another file":     {"echo 1 >f|!echo 2 >d/a; echo 2 >other", ""},
		"a folder's mode":             {"echo 1 >d/a|!chmod 700 d", ""},
	} {
		for _, when := range []string{"while it runs", "while it is down"} {
			t.Run(name+" "+when, func(t *testing.T) {
				b := newBox(t, files)
				for step := range strings.SplitSeq(c.steps, "|") {
					script, hosts := strings.CutPrefix(step, "!")
					if !hosts {
						b.inside(script)
						continue
					} else if when == "while it is down" {
						b.shutDown()
					}
					b.onHost(script)
				}
				report, host := b.diff(), treetest.List(t, b.host)
				if c.conflicts == "" {
					for _, f := range b.commit().Files {
						if f.Change == "mode" {
							t.Errorf("the host's mode of %s is overwritten", f.Path)
						}
					}
					return
				}
				_, err := b.tryCommit(report.Version)
				b.refused(err, "changes_discard")
				b.refused(err, "/w/"+c.conflicts+" (")
				same(t, "the host", treetest.List(t, b.host), host)
				for _, conflict := range report.Conflicts {
					b.discard(strings.TrimPrefix(conflict.Path, "/w/"))
				}
				b.inside("mkdir -p d; echo redone >>f")
				b.commit()
			})
		}
	}
}

func TestNotesTellANewFileFromADeletedOneAfterARestart(t *testing.T) {
	b := newBox(t, "echo 0 >f; echo 0 >touched")
	b.inside("echo 1 >new; touch touched")
	b.set.Note()
	b.shutDown()
	b.onHost("rm f; echo 2 >touched")
	b.shows(b.commit(), "added new")
	same(t, "the host's edit", b.inside("cat touched"), "2\n")
}

func TestOnlyThePreviewedVersionIsCommitted(t *testing.T) {
	b := newBox(t, "echo 0 >f")
	b.inside("echo 1 >f")
	for _, script := range []string{"echo 2 >f", "chmod +x f", "mkdir d", "ln -s a l", "ln -sf b l"} {
		version := b.diff().Version
		b.inside(script)
		_, err := b.tryCommit(version)
		b.refused(err, "no longer those that were previewed")
	}
	version := b.diff("f").Version
	b.inside("touch f other")
	_, err := b.tryCommit(version, "f")
	must(t, err)
	same(t, "the host", b.onHost("grep -r ''"), "f:2\n")
}

func TestAnUndoKeepsLaterWork(t *testing.T) {
	b := newBox(t, "echo 0 >f")
	b.inside("echo 1 >f; mkdir d; echo 1 >d/a")
	first := b.commit().Commit
	b.onHost("echo mine >f; echo mine >d/mine")
	_, err := b.tryUndo("")
	b.refused(err, "/w/f (changed on the host)")
	b.onHost("echo 1 >f")

	other := &box{T: t, host: b.host, dir: treetest.Dir(t), options: b.options}
	defer other.shutDown()
	_, err = other.tryUndo(first)
	b.refused(err, "has made no commit")

	undone := b.undo("")
	b.shows(undone, "deleted d/a, modified f, withheld d")
	same(t, "the sandbox", b.inside("grep -r '' | sort"), "d/mine:mine\nf:0\n")
	_, err = b.tryUndo("")
	b.refused(err, "no commit left")
	b.shows(b.undo(undone.Commit), "added d/a, modified f")
}

func TestRootKeepsOwners(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write another user's files")
	}
	b := newBox(t, "echo 0 >f; chown 1234:1235 .; chmod 2775 .")
	b.inside("echo 1 >t; mv t f; mkdir new; touch new/g")
	b.commit()
	same(t, "the owners", b.onHost("stat -c '%u:%g %a' . f new new/g"), "1234:1235 2775\n0:0 644\n1234:1235 2755\n1234:1235 644\n")
}

func TestGitWorksInsideAndItsHooksStayThere(t *testing.T) {
	b := newBox(t, "echo 0 >f", "git")
	b.inside("git init -q -b main; git add .; git commit -qm one; git config core.fsmonitor ./f; mkdir -p .git/hooks; touch .git/hooks/pre-commit")
	var withheld []string
	for _, reason := range b.commit().Withheld {
		withheld = append(withheld, strings.TrimPrefix(reason.Path, "/w/.git/"))
	}
	b.has(strings.Join(withheld, " "), "config hooks")
	same(t, "the host", b.onHost("git log --format=%s; git status -s; git fsck; ls .git | grep -c -e hooks -e config || true"), "one\n0\n")
	b.discard()

	// Each side refreshes the index, before and after the other has staged something.
	b.inside("touch f; GIT_OPTIONAL_LOCKS=1 git status")
	b.shows(b.diff(), "")
	b.inside("echo 1 >g; git add g; git commit -qm two")
	b.onHost("touch -d 2001-01-01 f; git status")
	version := b.diff().Version
	b.onHost("touch -d 2002-01-01 f; git status")
	_, err := b.tryCommit(version)
	must(t, err)
	same(t, "the host", b.onHost("git log --format=%s; git status -s"), "two\none\n")
	b.undo("")
	same(t, "the host, after the undo", b.onHost("git log --format=%s; git status -s; git fsck"), "one\n")

	b.inside("GIT_OPTIONAL_LOCKS=1 git status")
	b.onHost("echo 2 >h; git add h")
	b.shows(b.commit(), "")
	b.inside("echo 3 >i; git add i")
	b.onHost("git rm -q --cached h")
	b.refused(b.diff().Conflict(), "/w/.git/index (changed on the host)")
}
