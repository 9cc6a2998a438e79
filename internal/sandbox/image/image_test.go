//go:build linux

package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	mock "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/zstd"
)

var built = time.Date(2020, 2, 2, 0, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// archive makes a layer from entries: "folder/", "file=content", "link->target", "link=>target" or "device!".
func archive(entries ...string) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		header, content := &tar.Header{Name: entry, Mode: 0o6777, ModTime: built, Typeflag: tar.TypeReg}, ""
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeSymlink
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header.Name, header.Linkname, header.Typeflag = name, target, tar.TypeLink
		} else if name, ok := strings.CutSuffix(entry, "!"); ok {
			header.Name, header.Typeflag, header.Devmajor, header.Devminor = name, tar.TypeChar, 1, 3
		} else if strings.HasSuffix(entry, "/") {
			header.Typeflag, header.Mode = tar.TypeDir, 0o555
		} else {
			header.Name, content, _ = strings.Cut(entry, "=")
			header.Size = int64(len(content))
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		must(io.WriteString(w, content))
	}
	err := w.Close()
	return out.Bytes(), err
}

func tarOf(entries string) []byte { return must(archive(strings.Fields(entries)...)) }

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(content))
	w.Close()
	return out.Bytes()
}

// put adds a blob to a layout, and returns its digest.
func put(folder string, content []byte) digest {
	d := digest(fmt.Sprintf("sha256:%x", sha256.Sum256(content)))
	must(0, os.MkdirAll(filepath.Join(folder, "blobs/sha256"), 0o700))
	must(0, os.WriteFile(filepath.Join(folder, "blobs/sha256", d.hex()), content, 0o600))
	return d
}

const settings = `{"os": "linux", "architecture": "amd64", "config": {"Env": ["PATH=/app", "broken"]}}`

// layOut writes an image to a folder, and returns its reference.
func layOut(folder string, layers ...[]byte) string {
	var list []string
	for _, layer := range layers {
		list = append(list, fmt.Sprintf(`{"digest": %q, "size": %d}`, put(folder, layer), len(layer)))
	}
	manifest := fmt.Appendf(nil, `{"config": {"digest": %q}, "layers": [%s]}`, put(folder, []byte(settings)), strings.Join(list, ","))
	return "oci:" + folder + "@" + string(put(folder, manifest))
}

// listing has all but the folders of a tree, as archive takes them.
func listing(root string) string {
	var entries []string
	must(0, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if name := strings.TrimPrefix(path, root+"/"); err == nil && entry.Type() == fs.ModeSymlink {
			entries = append(entries, name+"->"+must(os.Readlink(path)))
		} else if err == nil && !entry.IsDir() {
			entries = append(entries, name+"="+string(must(os.ReadFile(path))))
		}
		return err
	}))
	return strings.Join(entries, " ")
}

func TestLayersAreLaidOverEachOther(t *testing.T) {
	reference := layOut(t.TempDir(),
		gzipped(tarOf("./ etc/ etc/a=1 etc/b=1 /gone/deep/c=1 opaque/old=1 opaque/sub/old=1 file=1 folder/d=1 usr/lib/ lib->/usr/lib same=1 twin=>same")),
		must(zstd.NewWriter(nil)).EncodeAll(tarOf("etc/ etc/a=2 etc/.wh.b .wh.gone opaque/sub/new=2 opaque/.wh..wh..opq file/ file/e=2 folder=2 same=2"), nil),
		tarOf("lib/f=3 hard=>lib/f own=3 .wh.own dev/null!"))
	image := must(Unpack(t.Context(), reference, t.TempDir()))
	want := "etc/a=2 file/e=2 folder=2 hard=3 lib->/usr/lib opaque/sub/new=2 own=3 same=2 twin=1 usr/lib/f=3"
	if got := listing(image.Root); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if image.OS != "linux" || image.Arch != "amd64" || !slices.Equal(image.Env, []string{"PATH=/app"}) {
		t.Errorf("the image is %+v", image)
	}
	file, folder := must(os.Stat(image.Root+"/own")), must(os.Stat(image.Root+"/etc"))
	if file.Mode() != 0o755 || !file.ModTime().Equal(built) || folder.Mode() != fs.ModeDir|0o755 {
		t.Errorf("a file has %v and %v, and a folder %v", file.Mode(), file.ModTime(), folder.Mode())
	}
}

// Whatever a layer holds, the folder around the root stays as it was. OUT stands for that folder.
func FuzzNothingLeavesTheRoot(f *testing.F) {
	for _, entries := range []string{
		"../canary=x", "up->.. up/canary=x", "up->OUT up/canary=x", "up->OUT up/.wh.canary", "up->../ up/.wh..wh..opq", ".wh...", "a/.wh..",
		"link->OUT/canary link=x", "link->../canary link/", "hard=>../canary hard=x", "hard=>OUT/canary", "up->.. hard=>up/canary",
		"link->../canary hard=>link", "a->b b->a a/c=x", "a/b/ a/b/up->../../.. a/b/up/canary=x", "OUT/canary=x", "a=x a/b=x",
	} {
		f.Add(entries)
	}
	f.Fuzz(func(t *testing.T, entries string) {
		outside := t.TempDir()
		canary := filepath.Join(outside, "canary")
		must(0, os.WriteFile(canary, []byte("safe"), 0o600))
		layer, err := archive(strings.Fields(strings.ReplaceAll(entries, "OUT", outside))...)
		if err != nil {
			return
		}
		tree := must(newTree(filepath.Join(outside, rootName), allowance{bytes: 1 << 20, files: 100}))
		defer tree.root.Close()
		_ = tree.apply(t.Context(), bytes.NewReader(layer))
		info := must(os.Stat(canary))
		if string(must(os.ReadFile(canary))) != "safe" || info.Mode() != 0o600 || len(must(os.ReadDir(outside))) != 2 {
			t.Fatal("the layer changed what is outside")
		}
		if hard, err := tree.root.Lstat("hard"); err == nil && os.SameFile(hard, info) {
			t.Fatal("the layer linked to what is outside")
		}
	})
}

func TestABadImageIsRefusedAndLeavesNothing(t *testing.T) {
	folder, layer := t.TempDir(), tarOf("a=tampered")
	tampered := layOut(folder, layer)
	must(0, os.WriteFile(filepath.Join(folder, "blobs/sha256", put(folder, layer).hex()), tarOf("a=otherwise"), 0o600))
	document := func(text string) string { return "oci:" + folder + "@" + string(put(folder, []byte(text))) }
	for reference, want := range map[string]string{
		"registry.test/app:1":          "add @sha256:DIGEST",
		"registry.test/app@sha256:abc": "add @sha256:DIGEST",
		"oci:" + folder:                "index.json",
		"oci:" + folder + "@sha256:" + strings.Repeat("0", 64): "the layout has no file",
		"Not A Name@sha256:" + strings.Repeat("0", 64):         "not the name of an image",
		tampered:           "does not match its digest",
		document(settings): "image ID",
		document(`{"config": {"digest": "sha256:../../../../x"}}`):                         "not a sha256 digest",
		document(`{"manifests": [{"platform": {"os": "linux", "architecture": "mips"}}]}`): "linux/mips",
		layOut(folder, tarOf("../a=1")):                                                    "may not hold ..",
		layOut(folder, []byte("no tar file")):                                              "unexpected EOF",
		layOut(folder, gzipped(tarOf("a="+strings.Repeat("0", 1<<16)))):                    "over the limit of 16 KiB",
		layOut(folder, tarOf("a/b/c/d/e/f/g/h/i/j/k=1")):                                   "or 10 files",
	} {
		cache := t.TempDir()
		if _, err := unpack(t.Context(), reference, cache, allowance{bytes: 16 << 10, files: 10}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", reference, err, want)
		}
		if slices.ContainsFunc(must(os.ReadDir(cache)), fs.DirEntry.IsDir) {
			t.Errorf("%s left a folder in the cache", reference)
		}
	}
}

func TestAnInterruptedUnpackingStartsAfresh(t *testing.T) {
	reference, cache := layOut(t.TempDir(), tarOf("a=1")), t.TempDir()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Unpack(cancelled, reference, cache); err == nil {
		t.Error("a cancelled call unpacked the image")
	}
	dir := filepath.Dir(must(Unpack(t.Context(), reference, cache)).Root)
	must(0, os.WriteFile(filepath.Join(dir, rootName, "stale"), nil, 0o600))
	must(0, os.Rename(dir, dir+".partial"))
	if got := listing(must(Unpack(t.Context(), reference, cache)).Root); got != "a=1" {
		t.Errorf("got %s", got)
	}
}

func TestAPrivateRegistryIsAskedOnceForThisPlatform(t *testing.T) {
	var fetched atomic.Int32
	images := mock.New(mock.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "letmein" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/") {
			fetched.Add(1)
		}
		images.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()

	var index v1.ImageIndex = empty.Index
	for _, arch := range []string{"mips", runtime.GOARCH} {
		image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch}))
		image = must(mutate.AppendLayers(image, static.NewLayer(gzipped(tarOf("arch="+arch)), types.OCILayer)))
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	must(0, remote.WriteIndex(must(name.NewTag(host+"/app:1")), index, remote.WithAuth(&authn.Basic{Username: "ada", Password: "letmein"})))
	reference, cache, docker := host+"/app:1@"+must(index.Digest()).String(), t.TempDir(), t.TempDir()

	t.Setenv("DOCKER_CONFIG", docker)
	login := func(text string) { must(0, os.WriteFile(filepath.Join(docker, "config.json"), []byte(text), 0o600)) }
	login("{}")
	if _, err := Unpack(t.Context(), reference, cache); err == nil || !strings.Contains(err.Error(), "docker login "+host) {
		t.Errorf("with no login: %v", err)
	}
	login(fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ada:letmein"))))

	check := func() {
		if image, err := Unpack(t.Context(), reference, cache); err != nil || listing(image.Root) != "arch="+runtime.GOARCH {
			t.Errorf("got %+v and %v", image, err)
		}
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(check)
	}
	group.Wait()
	if fetched.Load() != 2 {
		t.Errorf("%d blobs were fetched, for one layer and its settings", fetched.Load())
	}
	server.Close()
	check()
}
