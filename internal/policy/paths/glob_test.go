package paths

import (
	"testing"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
)

func FuzzTheShortcutNeverHidesAMatch(f *testing.F) {
	for _, pattern := range []string{"**/.env", "**/.ssh/**", "/a/**", "a/**/b", "**/id_{rsa,dsa}", `/a\[1\]/**`, "*.pe?", "a/[bc]/d"} {
		for _, name := range []string{".env", "/a/.env", ".ssh", "/a", "a/b", "/x/id_rsa", "/a[1]", "k.pem", "a/c/d"} {
			f.Add(pattern, name)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		want, err := doublestar.Match(pattern, name)
		if err != nil || !doublestar.ValidatePattern(pattern) || !utf8.ValidString(pattern+"/"+name) {
			t.Skip("not a valid glob and name")
		}
		if got := matches([]glob{newGlob(pattern)}, name); got != want {
			t.Errorf("%q on %q: got %t", pattern, name, got)
		}
	})
}
