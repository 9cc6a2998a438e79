package changes

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"actionplane/internal/sandbox/changes/tree/treetest"
)

func TestEveryKindOfChange(t *testing.T) {
	b := newBox(t, `mkdir -p gone again dir-file; for f in edited touched run gone/f again/kept again/lost dir-file/f file-dir piped; do echo old >$f; done; ln -s edited link`)
	b.inside(`echo new >>edited; touch touched; chmod +x run; rm -r gone again dir-file file-dir piped; mkdir again file-dir empty; echo old >again/kept
		echo f >dir-file; ln -sf run link; printf 'a\0b' >binary; mkfifo piped; echo s >setuid; chmod 6755 setuid; truncate -s 100G holes
		printf 'x\033[2J\377\n' >"$(printf 'odd\377')"; touch "$(printf 'two\nlines')"; mkdir shut; echo s >shut/f; chmod 0 shut/f shut`)
	report := b.diff()
	b.shows(report, `deleted again/lost, added binary, type dir-file, deleted dir-file/f, modified edited, added empty, type file-dir, deleted gone, deleted gone/f, `+
		`modified link, added "odd\xff", mode run, added setuid, added shut, added shut/f, added two, lines, withheld holes, withheld piped`)
	b.has(report.Text(), "NOT SHOWN, but part of the change: the content of some files (1 binary)", "/w/binary (3 B, not shown: binary)", `"/w/two\nlines"`,
		"/w/run (mode 755, was 644)", "--- a/w/edited\n+++ b/w/edited\n@@ -1 +1,2 @@\n old\n+new\n", "+link to run", "+x⟨U+001B⟩[2J⟨0xFF⟩\n")
	same(t, "the modes inside", b.inside("stat -c %a shut"), "0\n")
	same(t, "the version", b.diff().Version, report.Version)

	before := treetest.List(t, b.host)
	b.commit()
	same(t, "the host", b.onHost("stat -c '%n %a %F' setuid shut shut/f piped empty"),
		"setuid 755 regular file\nshut 500 directory\nshut/f 400 regular file\npiped 644 regular file\nempty 755 directory\n")
	b.shows(b.diff(), "withheld holes, withheld piped")
	b.undo("")
	same(t, "the host, after the undo", treetest.List(t, b.host), before)
}

func TestACutDiffSaysWhatItLacks(t *testing.T) {
	b := newBox(t, "true")
	b.inside(`mkdir -p node_modules/p; for i in $(seq 60); do seq 300 >node_modules/p/$i; done; seq 40000 >big; seq 500000 >huge; echo source >z.go`)
	report := b.diff()
	b.has(report.Text(), "1 too large", "/w/big (224 KiB, not shown: no room)", "NOT LISTED, in /w/node_modules: 62 added")
	shown := 0
	for _, f := range report.Files {
		if strings.Contains(*report.Diff, "+++ b"+f.Path+"\n") {
			shown++
		} else if f.NotShown == "" && f.Size > 0 {
			t.Errorf("%s is left out in silence", f.Path)
		}
	}
	if !strings.HasPrefix(*report.Diff, "# INCOMPLETE") || strings.Index(*report.Diff, "+source") > strings.Index(*report.Diff, "node_modules") || shown < 2 || len(report.Files) != 65 {
		t.Errorf("%d of %d files are shown, in:\n%.300s", shown, len(report.Files), *report.Diff)
	}
	b.has(*b.diff("big").Diff, "+40000\n")
	_, err := b.enter().Diff(t.Context(), Paths{"/etc"})
	b.refused(err, "/etc is in no mount")
}

func TestADiffStaysInItsLayerWhileLinksAreSwapped(t *testing.T) {
	b := newBox(t, "mkdir ../outside; echo canary >../outside/f")
	b.inside(`(while :; do mkdir d; echo 1 >d/f; rm -r d; ln -s ` + b.top + `/outside d; rm d; mkfifo d; rm d; done) >/dev/null 2>&1 &`)
	for range 200 {
		if text := b.diff().Text(); strings.Contains(text, "canary") {
			t.Fatal(text)
		}
	}
}

func TestSnapshots(t *testing.T) {
	b := newBox(t, "mkdir d; echo 0 >d/f; echo 0 >gone")
	const look = listing + "; cat ~/h"
	b.inside("rm -r d gone; mkdir d; echo 1 >d/g; chmod 500 d; echo 1 >~/h")
	first := b.inside(look)
	must(t, b.enter().Snapshot(t.Context(), b, "one"))
	b.inside("echo 2 >>d/g; echo 2 >>~/h; echo 2 >gone")
	second := b.inside(look)
	must(t, b.enter().Snapshot(t.Context(), b, "two"))
	b.refused(b.enter().Snapshot(t.Context(), b, "three"), "delete or replace one: one, two")
	must(t, b.enter().DeleteSnapshot("two"))

	saved := b.restore("one")
	same(t, "the snapshot", b.inside(look), first)
	b.restore(saved)
	same(t, "what the restore replaced", b.inside(look), second)
	saved = b.discard()
	b.shows(b.diff(), "")
	b.restore(saved)
	same(t, "what was discarded", b.inside(look), second)
	named, auto := b.set.Snapshots()
	same(t, "the snapshots", strings.Join(append(named, auto...), " "), "one auto-3 auto-4")
	_, err := b.enter().Restore(t.Context(), b, "../..")
	b.refused(err, "there is no snapshot")
	b.shows(b.commit(), "mode d, deleted d/f, added d/g, modified gone")
}

func TestEvidence(t *testing.T) {
	b := newBox(t, "touch gone")
	var archive bytes.Buffer
	b.enter()
	if files, err := Evidence(b.dir, &archive); files != 0 || err != nil || archive.Len() > 0 {
		t.Fatalf("with no changes: %d files, %v", files, err)
	}
	b.inside(`rm gone; mkdir d; echo 1 >d/a; ln d/a d/b; ln -s /etc/passwd "$(printf 'l\377')"; truncate -s 100G holes; chmod 0 d/a d`)
	b.shutDown()
	must(t, os.RemoveAll(b.host))
	files, err := Evidence(b.dir, &archive)
	must(t, err)
	zip, err := gzip.NewReader(&archive)
	must(t, err)
	var text strings.Builder
	for entries := tar.NewReader(zip); ; {
		header, err := entries.Next()
		if err == io.EOF {
			break
		}
		must(t, err)
		content, _ := io.ReadAll(entries)
		text.WriteString(header.Name + ":" + header.Linkname + string(content) + "|")
	}
	b.has(text.String(), "files/w/d:|files/w/d/a:1\n|files/w/d/b:files/w/d/a|files/w/l\xff:/etc/passwd|manifest.json:", `"kind": "deleted"`, `"left_out": "sparse"`)
	if files != 5 {
		t.Errorf("it counts %d files", files)
	}
}

func TestFoldersNestedPastAnyPathAreWithheldAndCanBeDiscarded(t *testing.T) {
	b := newBox(t, "true")
	b.options.Snapshots = 0
	b.inside(`deep=$(printf 'abcdefghi/%.0s' $(seq 300)); mkdir -p a/$deep b/$deep; touch b/$deep/f; mv b a/$deep`)
	if report := b.diff(); len(report.Withheld) != 1 || report.Withheld[0].Why != whyLong {
		t.Errorf("withheld: %.200v", report.Withheld)
	}
	b.discard()
	same(t, "the sandbox", b.inside("ls -A"), "")
}
