package file

import (
	"errors"
	"syscall"
	"testing"
)

func TestPathsResolveAsInside(t *testing.T) {
	links := map[string]string{"/w/abs": "/home/a/b", "/w/up": "../../../etc", "/w/next": "abs/c", "/w/loop": "./loop"}
	readlink := func(path string) (string, error) { return links[path], nil }
	for path, want := range map[string]string{
		"/": "/", "/w//./x/": "/w/x", "/w/abs/../x": "/home/a/x", "/w/up/x": "/etc/x", "/w/next/d": "/home/a/b/c/d", "/w/absent/../abs": "/home/a/b",
	} {
		if got, err := resolve(path, readlink); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
	if _, err := resolve("/w/loop", readlink); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop: got %v", err)
	}
}
