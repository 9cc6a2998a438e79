package gitindex

import (
	"bytes"
	"os"
	"testing"

	. "actionplane/internal/sandbox/changes/tree/treetest"
)

func TestOnlyWhatIsStagedCounts(t *testing.T) {
	if _, err := os.Stat("/usr/bin/git"); err != nil {
		t.Skip("this needs git")
	}
	for _, setUp := range []string{"git init -q", "git init -q --object-format=sha256", "git init -q; git config index.version 4"} {
		dir := Dir(t)
		after := func(script string) (string, []byte) {
			Run(t, dir, script)
			data, err := os.ReadFile(dir + "/.git/index")
			Must(t, err)
			if x := Read(bytes.NewReader(data), int64(len(data))); x != nil {
				return x.Digest(), data
			}
			return "", data
		}
		first, raw := after(setUp + "; mkdir d; echo 1 >d/a; echo 2 >d/ab; touch later; git add d; git add -N later")
		if refreshed, now := after("touch -d 2001-01-01 d/a; git status; git write-tree"); first == "" || refreshed != first || bytes.Equal(raw, now) {
			t.Fatalf("%s: %q became %q", setUp, first, refreshed)
		}
		x := Read(bytes.NewReader(raw), int64(len(raw)))
		for _, step := range []struct {
			skip bool
			want string
		}{{true, "H d/a\nS d/ab\nH later\n"}, {false, "H d/a\nH d/ab\nH later\n"}} {
			x.Skip(step.skip, func(name string) bool { return name == "d/ab" })
			Must(t, os.WriteFile(dir+"/.git/index", x.Bytes(), 0o644))
			Same(t, setUp, Run(t, dir, "git fsck --no-dangling 2>/dev/null; git ls-files -t"), step.want)
		}
		seen := map[string]bool{first: true, "": true}
		for _, script := range []string{"echo 3 >d/a; git add d", "chmod +x d/a; git add d", "git mv d/a d/b", "git update-index --skip-worktree d/b"} {
			digest, _ := after(script)
			if seen[digest] {
				t.Fatalf("%s: %s gave %q", setUp, script, digest)
			}
			seen[digest] = true
		}
		if split, _ := after("git update-index --split-index"); split != "" {
			t.Fatalf("%s: a split index has a digest", setUp)
		}
	}
}

func FuzzDigest(f *testing.F) {
	for _, version := range []string{"\x02", "\x04"} {
		f.Add([]byte("DIRC\x00\x00\x00" + version + "\x00\x00\x00\x01" + string(make([]byte, 61)) + "\x01a\x00TREE\x00\x00\x00\x00" + string(make([]byte, 20))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x := Read(bytes.NewReader(data), int64(len(data)))
		if x == nil {
			return
		}
		x.Skip(true, func(string) bool { return true })
		if again := parse(x.Bytes(), x.idSize); again == nil || again.Digest() != x.Digest() {
			t.Fatal("it is not read as it was written")
		}
	})
}
