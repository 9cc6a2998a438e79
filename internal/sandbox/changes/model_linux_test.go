package changes

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"actionplane/internal/sandbox/changes/tree/treetest"
	"actionplane/internal/sandbox/jail"
)

var anyPath = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "a.b"}), 1, 3), func(parts []string) string { return strings.Join(parts, "/") })

// anyScript has commands that may fail, and that do the same on an overlay as on a plain folder.
// Its links lead nowhere, so that no command works through one.
var anyScript = rapid.Map(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
	command := rapid.SampledFrom([]string{
		"mkdir -p P", "mkdir -p P; echo N >P/a; echo N >P/b", "echo N >P", "echo N >>P", "rm -r P", "rm -r P; mkdir P", "rm -r P; echo N >P",
		"touch -c P", "chmod 750 P", "chmod 755 P", "ln -sfT /none/N P", "mv -T P Q", "cp -a -T P Q", "sed -i s/1/N/ P",
	}).Draw(t, "command")
	p, q := anyPath.Draw(t, "p"), anyPath.Draw(t, "q")
	if strings.HasPrefix(q, p+"/") || strings.HasPrefix(p, q+"/") {
		q = p // how far a copy into itself gets depends on the order of the inodes
	}
	return strings.NewReplacer("P", p, "Q", q, "N", fmt.Sprint(rapid.IntRange(1, 3).Draw(t, "n"))).Replace(command)
}), 4, 12), func(commands []string) string {
	return "set +e; exec 2>/dev/null; " + strings.Join(commands, "; ") + "; true"
})

func TestACommitMakesTheHostWhatTheSandboxSawAndAnUndoPutsItBack(t *testing.T) {
	needOverlay(t)
	t.Parallel()
	top := treetest.Dir(t)
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		must(t, err)
		defer jail.RemoveAll(dir) //nolint:errcheck // the test's folder goes too
		b := boxIn(t, dir, anyScript.Draw(t, "host"))
		defer b.shutDown()
		plain, before := dir+"/plain", treetest.List(t, b.host)
		b.onHost("cp -a . ../plain")
		commits := 0
		commit := func(names ...string) {
			if b.commit(names...).Commit != "" {
				commits++
			}
			b.shows(b.diff(names...), "")
		}
		for range rapid.IntRange(1, 2).Draw(t, "rounds") {
			script, host := anyScript.Draw(t, "work"), treetest.List(t, b.host)
			treetest.Run(t, plain, script)
			b.inside(script)
			same(t, "the host, before any commit", treetest.List(t, b.host), host)
			switch path := anyPath.Draw(t, "path"); rapid.IntRange(0, 2).Draw(t, "next") {
			case 0:
				commit(path)
			case 1:
				saved := b.discard(path)
				one := "cd " + path + " 2>/dev/null && { " + listing + "; } || cat " + path + " 2>/dev/null || true"
				same(t, "what was discarded", b.inside(one), b.onHost(one))
				if b.shows(b.diff(path), ""); saved != "" {
					b.restore(saved)
				}
			}
			same(t, "the sandbox", b.inside(listing), treetest.Run(t, plain, listing))
		}
		commit()
		same(t, "the host", treetest.List(t, b.host), treetest.List(t, plain))
		same(t, "the upper layer", treetest.List(t, b.set.upper(b.workspace.overlays[0])), "")
		for range commits {
			b.undo("")
		}
		same(t, "the host, after the undos", treetest.List(t, b.host), before)
	})
}
