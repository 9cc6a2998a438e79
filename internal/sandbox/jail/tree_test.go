//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAnOverlayKeepsTheHostAsItWas(t *testing.T) {
	t.Parallel()
	const odd = `a, b:c\d=e`
	host, dir := newFolder(t, odd+"/edit", "old", odd+"/gone", "", odd+"/hidden", "secret")+"/"+odd, newFolder(t, odd+"/mask/", "")+"/"+odd
	m := overlay(dir, host, "/w")
	m.Mask = dir + "/mask"
	must(t, unix.Mknod(m.Mask+"/hidden", unix.S_IFCHR, 0))
	spec := Spec{Dir: dir, Mounts: []Mount{m, {Host: host, At: "/ro"}}}
	b := open(t, spec)
	b.says("cd /w; echo new >edit; rm gone; mkdir made; ls | xargs", "edit made")

	b.refuses("cat /w/late", "cat /ro/late")
	must(t, os.WriteFile(host+"/late", []byte("seen"), 0o644))
	must(t, b.Refresh())
	b.says("cat /w/late /ro/late", "seenseen")

	must(t, b.helper.Kill())
	<-b.Done()
	open(t, spec).says("cd /w; cat edit; ls | xargs", "new\nedit late made")
	if got := listing(host) + "," + content(host+"/edit"); got != "edit gone hidden late,old" {
		t.Errorf("the host has %s", got)
	}
}

func TestTheJailsFolderMayBeInAMount(t *testing.T) {
	t.Parallel()
	host := newFolder(t, "file", "", "sub/hidden", "", "sub/shown", "", "data/mask/sub/", "")
	dir := host + "/data"
	masked := overlay(dir, host, "/masked")
	masked.Mask = dir + "/mask"
	must(t, errors.Join(unix.Mknod(masked.Mask+"/data", unix.S_IFCHR, 0), unix.Mknod(masked.Mask+"/sub/hidden", unix.S_IFCHR, 0)))
	b := open(t, Spec{Dir: dir, Mounts: []Mount{masked, {Host: host, At: "/ro"}, {Host: host, At: "/rw", Writable: true}}})
	b.says("cd /masked; find . -type f | sort | xargs", "./file ./sub/shown")
	b.refuses("ls /masked/data", "ls /ro/data/home", "ls /rw/data/home", "mv /rw/data /rw/moved")
}

func TestMountPointsMayBeAnywhere(t *testing.T) {
	t.Parallel()
	guest, outer, dir := newFolder(t, "file", "x"), newFolder(t, "there/", "", "kept", "k"), newFolder(t)
	mounts := []Mount{overlay(dir, outer, "/overlay"), {Host: outer, At: "/ro"}, {Host: outer, At: "/rw", Writable: true}}
	places := []string{
		"/a b/c", "/tmp/a/b", "/home/agent/a/b", "/home/other", "/usr/share", "/usr/new/place", "/etc/new", "/srv",
		"/overlay/there", "/overlay/new/place", "/ro/there", "/ro/new/place", "/rw/there",
	}
	script := "cat /overlay/kept /ro/kept"
	for _, at := range places {
		mounts = append(mounts, Mount{Host: guest, At: at})
		script += " '" + at + "/file'"
	}
	files := map[string][]byte{"/etc/ssl/certs/ca-certificates.crt": []byte("1"), "/etc/ssl/certs/new": []byte("2"), "/etc/hosts": []byte("3"), "/tmp/f": []byte("4")}
	b := open(t, Spec{Dir: dir, Mounts: mounts, Files: files})
	b.says(script, "kk"+strings.Repeat("x", len(places)))
	b.says("cat /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/new /etc/hosts /tmp/f", "1234")
	b.refuses("echo >/tmp/f")
	if got := listing(outer) + "," + listing(mounts[0].Upper); got != "kept there," {
		t.Errorf("something was made: %s", got)
	}
}

func TestMountsThatCannotBeAreRefused(t *testing.T) {
	t.Parallel()
	need(t, Namespaces)
	host := newFolder(t, "sub/", "", "link", "-> sub")
	rw := Mount{Host: host, At: "/rw", Writable: true}
	for want, spec := range map[string]Spec{
		"nothing may be made for it": {Mounts: []Mount{rw, {Host: host, At: "/rw/missing"}}},
		"a place for /rw/link":       {Mounts: []Mount{rw, {Host: host, At: "/rw/link"}}},
		"symbolic links":             {Mounts: []Mount{{Host: host + "/link", At: "/w"}}},
		"no such file":               {Mounts: []Mount{{Host: host + "/missing", At: "/w"}}},
		"two things":                 {Mounts: []Mount{rw, rw}},
		"mounted at /proc/x":         {Mounts: []Mount{{Host: host, At: "/proc/x"}}},
		"not a clean":                {Mounts: []Mount{{Host: host, At: "/a/../b"}}},
		"must be hidden":             {Mounts: []Mount{{Host: host + "/sub", At: "/w"}}, Conceal: []string{host}},
		"must not change":            {Mounts: []Mount{rw}, Freeze: []string{host}},
	} {
		spec.Tier, spec.Dir = Namespaces, newFolder(t)
		if j, err := New(spec); err == nil {
			j.Close()
			t.Errorf("%s: built", want)
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
	if got := listing(host); got != "link sub" {
		t.Errorf("the host has %s", got)
	}
}

func TestAMountBeneathAMount(t *testing.T) {
	t.Parallel()
	out := elsewhere(t, "nested", newFolder(t, "sub/", ""), newFolder(t))
	if !strings.HasPrefix(out, "seen\nrefused\n") || !strings.Contains(out, "mounted beneath it") {
		t.Error(out)
	}
}

func TestALinkInHomeCannotRedirectAMount(t *testing.T) {
	t.Parallel()
	guest, outside := newFolder(t, "file", "x"), newFolder(t)
	dir := newFolder(t, "home/a", "-> "+outside)
	open(t, Spec{Dir: dir, Mounts: []Mount{{Host: guest, At: "/home/agent/a/b"}}}).says("cat a/b/file", "x")
	if got := listing(outside); got != "" {
		t.Errorf("made %s", got)
	}
}

func TestAnImageIsTheRootAndItsLinksRedirectNothing(t *testing.T) {
	t.Parallel()
	outside, guest := newFolder(t, "canary", ""), newFolder(t, "file", "x")
	image := newFolder(t, "etc/own", "image", "w", "-> "+outside, "tmp", "-> "+outside, "proc", "-> "+outside, "out", "-> "+outside,
		"bin", "-> usr/bin", "lib", "-> usr/lib", "lib64", "-> usr/lib64")
	if target, _ := os.Readlink("/lib"); target != "usr/lib" {
		t.Skip("this borrows the host's /usr, which must hold /lib")
	}
	before := listing(image)
	spec := Spec{Tier: Namespaces, Image: image, Mounts: []Mount{{Host: "/usr", At: "/usr"}, {Host: guest, At: "/w/sub"}}}
	b := open(t, spec)
	b.says("cat /etc/own /w/sub/file; echo >/tmp/t; id -un", "imagexagent")
	b.refuses("ls /etc/alternatives", "ls /out/", "echo >/etc/own")
	if _, err := b.Folder("/out/canary"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Folder through the image's link: %v", err)
	}
	if listing(image) != before || listing(outside) != "canary" {
		t.Errorf("something was made: %s; %s", listing(image), listing(outside))
	}
	spec.Dir, spec.Mounts = newFolder(t), []Mount{{Host: guest, At: "/lib/x"}}
	if _, err := New(spec); err == nil {
		t.Error("a mount took the place of /lib")
	}
}

func TestConcealAndFreeze(t *testing.T) {
	t.Parallel()
	host := newFolder(t, "a/b/key", "secret", "vault/key", "secret", "c/config", "fixed", "real", "secret", "alias", "-> real", "d/target", "fixed", "pointer", "-> d/target")
	before := listing(host)
	b := open(t, Spec{
		Mounts:  []Mount{{Host: host, At: "/w", Writable: true}},
		Conceal: []string{host + "/a/b/key", host + "/vault", host + "/alias", host + "/absent", "/usr/bin/tac"},
		Freeze:  []string{host + "/c/config", host + "/pointer", host + "/absent/too"},
	})
	b.says("cd /w; cat c/config pointer; echo >a/b/new; rm a/b/new; ! grep -rs secret .", "fixedfixed")
	b.refuses("cat /usr/bin/tac")
	for _, script := range []string{
		"cat a/b/key", "chmod 600 a/b/key", "rm a/b/key", "ln a/b/key copy", "mv a/b a/moved", "mv a moved", "ls vault/key", "mv vault moved", "cat real",
		"echo >c/config", "chmod 777 c/config", "rm c/config", "mv c moved", "ln c/config copy", "rm pointer", "echo >pointer",
	} {
		b.refuses("cd /w && " + script)
	}
	if got := listing(host); got != before {
		t.Errorf("the host has %s", got)
	}
}

func TestAMountInAnRWMountCannotBeMovedAway(t *testing.T) {
	t.Parallel()
	host := newFolder(t, "a/kept/file", "x")
	b := open(t, Spec{Mounts: []Mount{{Host: host, At: "/w", Writable: true}, {Host: host + "/a/kept", At: "/w/a/kept"}}})
	b.says("cat /w/a/kept/file; echo >/w/a/new", "x")
	b.refuses("echo >/w/a/kept/file", "mv /w/a /w/moved", "mv /w/a/kept /w/a/moved")
	if got := listing(host); got != "a a/kept a/kept/file a/new" {
		t.Errorf("the host has %s", got)
	}
}

func TestFolderAndReadlink(t *testing.T) {
	eachTier(t, func(t *testing.T, tier Tier) {
		ro, rw, outside := newFolder(t, "file", "x", "link", "-> /some/where"), newFolder(t), newFolder(t, "canary", "", "link", "-> secret")
		b := open(t, Spec{Tier: tier, Mounts: []Mount{{Host: ro, At: ro}, {Host: rw, At: rw, Writable: true}}})
		home := Home(tier, b.spec.Dir)
		for path, want := range map[string]Folder{ro + "/file": {At: ro}, rw: {At: rw, Writable: true}, home + "/a/b": {At: home, Writable: true}, "/usr/bin/env": {At: "/usr"}} {
			if got, err := b.Folder(path); err != nil || got.At != want.At || got.Writable != want.Writable {
				t.Errorf("%s: %+v, %v", path, got, err)
			}
		}
		for _, path := range []string{"/", "", "/proc/1", "/dev/null", "/sys/devices/system/cpu", "/root", ro + "/../x"} {
			if _, err := b.Folder(path); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: %v", path, err)
			}
		}
		must(t, sure(b.Folder(home)).Root.WriteFile("note", []byte("written"), 0o644))
		b.says("cat note", "written")
		for path, want := range map[string]string{ro + "/link": "/some/where", ro + "/file": "", ro + "/file/x": "", "/nowhere": "", "/proc/self": "", outside + "/link": ""} {
			if got, err := b.Readlink(path); got != want || err != nil {
				t.Errorf("%s: %q, %v", path, got, err)
			}
		}
	})
}

func TestRemoveAllAndSizeTakeAnyTree(t *testing.T) {
	t.Parallel()
	outside := newFolder(t, "canary", strings.Repeat("x", 1<<20))
	dir := newFolder(t, "shut/in/big", strings.Repeat("x", 1<<20), "out", "-> "+outside)
	must(t, errors.Join(os.Link(dir+"/shut/in/big", dir+"/shut/again"), os.Chmod(dir+"/shut/in", 0), os.Chmod(dir+"/shut", 0o100)))
	if got, _ := size(dir); got < 1<<20 || got > 1<<20+100<<10 || sure(os.Stat(dir+"/shut")).Mode().Perm() != 0o100 {
		t.Errorf("size %d, mode %v", got, sure(os.Stat(dir+"/shut")).Mode())
	}
	must(t, os.MkdirAll(dir+strings.Repeat("/d", 2*deepest+10), 0o700))
	if got, _ := size(dir); got < unmeasurable {
		t.Errorf("a tree that is too deep has size %d", got)
	}
	must(t, RemoveAll(dir))
	if _, err := os.Lstat(dir); err == nil || listing(outside) != "canary" {
		t.Errorf("left %v; outside has %s", err, listing(outside))
	}
}
