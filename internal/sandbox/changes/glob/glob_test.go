package glob

import (
	"path"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// FuzzShortcutsLoseNoMatch holds the prefix, the suffix and Reaches to what doublestar says.
func FuzzShortcutsLoseNoMatch(f *testing.F) {
	for _, seed := range [][2]string{
		{"**/.env", "/a/.env"}, {"/a/**/b", "/a/b"}, {"/a/b*/c", "/a/bb/c/d"}, {"/a/{b,c/d}/**", "/a/c/d/e"},
		{`/a/\*`, "/a/*"}, {"/a/[bc]", "/a/b"}, {"/**", "/a"}, {"**/*.pem", "/a/\xff.pem"}, {"/a/b", "/a/b/c"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		list, err := Compile(pattern)
		if err != nil || len(pattern)+len(name) > 40 || path.Clean("/"+name) != name || name == "/" {
			t.Skip()
		}
		if !Literal(name).Match(name) && strings.ToValidUTF8(name, "") == name {
			t.Fatalf("%q does not match itself", name)
		}
		if !doublestar.MatchUnvalidated(list[0].pattern, name) {
			return
		}
		for folder := path.Dir(name); folder != "/"; folder = path.Dir(folder) {
			if !list[0].Reaches(folder) {
				t.Fatalf("%q does not reach %q", pattern, folder)
			}
		}
		if !list.Match(name) || !list.Covers(name+"/more") {
			t.Fatalf("%q misses %q", pattern, name)
		}
	})
}
