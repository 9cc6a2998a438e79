package test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

const pngStart = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"

// blocks returns the content of an answer, which over REST is in its evidence.
func (w *workshop) blocks(o h.Outcome) []h.JSON {
	w.t.Helper()
	if href := o.Body.Text("result.evidence.0.href"); href != "" {
		return w.bot.Get(href).Is(http.StatusOK).List("content")
	}
	return o.Body.List("result.content")
}

func TestFileToolsReadWhatTheShellSees(t *testing.T) {
	eachUserAndDoor(t, func(t *testing.T, door h.Door) {
		w := newWorkshop(t, "mounts: [{host: project, at: /workspace}, {host: library, at: /workspace/lib, mode: ro}]")
		for name, content := range map[string]string{
			"project/src/a.go": "package a\r\n// Needle\r\n", "project/.git/config": "needle", "project/.env": "needle",
			"project/dot.png": pngStart, "project/blob": "needle\x00", "project/lib/covered": "needle", "library/b.txt": "a needle\n",
			"project/wide.txt": "\xff\xfen\x00e\x00e\x00d\x00l\x00e\x00", "canary": "needle outside",
		} {
			w.Write(name, content)
		}
		h.Must(t, os.Symlink(filepath.Join(w.Dir, "canary"), filepath.Join(w.Dir, "project", "out")))
		h.Must(t, os.Symlink(".env", filepath.Join(w.Dir, "project", "alias")))
		w.open(door).sh("mkfifo pipe; ln -s /workspace/src ~/abs; ln -s loop loop")

		h.Equal(t, "a file", w.call("file_read", given{"path": "README"}).Is(succeeded).Text, "one\ntwo\nthree\n")
		part := w.call("file_read", given{"path": "~/abs/../README", "offset": 2, "limit": 1}).Is(succeeded).Says("go on with offset 3")
		h.Equal(t, "a line", part.Data.Normal(), `{"content":"two\n","next":{"column":1,"offset":3},"path":"/workspace/README","size":14}`)
		h.Equal(t, "the system's", w.does("file_read", given{"path": "/etc/passwd"}).Text("content"), w.sh("cat /etc/passwd"))
		image := w.blocks(w.call("file_read", given{"path": "dot.png"}).Is(succeeded))[1]
		h.Equal(t, "an image", image.Text("mimeType")+image.Text("data"), "image/png"+base64.StdEncoding.EncodeToString([]byte(pngStart)))
		w.call("file_read", given{"path": "blob"}).Is(succeeded).Says("7 bytes", "binary")
		for path, reason := range map[string]string{
			"pipe": "not a regular file", "src": "file_list", "absent": "/workspace/absent: no such file",
			"README/x": "not a directory", "pipe/x": "not a directory", "/proc/self/environ": "no such file", "/dev/zero": "no such file",
		} {
			w.refuses("file_read", given{"path": path}, reason)
		}
		w.call("file_read", given{"path": "out"}).Is(failed).Says("no such file")
		w.call("file_read", given{"path": "alias"}).Is(denied)

		listed := w.does("file_list", given{})
		h.Equal(t, "the list", fmt.Sprint(listed.Column("entries", "path")), "[.git README alias blob dot.png lib loop out pipe src wide.txt]")
		h.Equal(t, "its types", fmt.Sprint(listed.Column("entries", "type")), "[folder file link file file folder link link other folder file]")
		h.Equal(t, "by glob", w.call("file_list", given{"glob": "*.{go,txt}"}).Is(succeeded).Text, "lib/b.txt\t9 B\nsrc/a.go\t22 B\nwide.txt\t14 B\n")
		h.Equal(t, "at a limit", w.does("file_list", given{"limit": 2}).Text("truncated"), "true")
		w.refuses("file_list", given{"path": "pipe"}, "not a directory")

		found := w.call("file_search", given{"pattern": "needle$", "ignore_case": true}).Is(succeeded)
		h.Equal(t, "the search", found.Text, "lib/b.txt:1:a needle\nsrc/a.go:2:// Needle\nwide.txt:1:needle\n")
		h.Equal(t, "by glob", fmt.Sprint(w.does("file_search", given{"pattern": ".", "glob": "src/**"}).Column("matches", "line")), "[1 2]")
		h.Equal(t, "in one file", w.does("file_search", given{"pattern": "t", "path": "README", "limit": 1}).Normal(),
			`{"matches":[{"line":2,"path":"README","text":"two"}],"path":"/workspace","truncated":true}`)
		w.refuses("file_search", given{"pattern": "f("}, "RE2")
		w.refuses("file_search", given{"pattern": "x", "path": "pipe"}, "not a regular file")
	})
}

func TestFileToolsWrite(t *testing.T) {
	eachUserAndDoor(t, func(t *testing.T, door h.Door) {
		w := newWorkshop(t, "quota: {storage: 512KiB}, mounts: [{host: project, at: /workspace}, {host: library, at: /lib2, mode: ro}, {host: live, at: /live, mode: rw}]")
		w.Write("project/dos.txt", "\uFEFFa\r\nb \xe9\r\n")
		w.Write("library/b.txt", "b")
		w.Write("live/run.sh", "echo old")
		w.open(door).sh("mkfifo pipe; ln -s /workspace/made/by/link link; ln -s /lib2 lib; chmod 751 README; touch fixed; chmod 444 fixed")

		h.Equal(t, "created", w.does("file_write", given{"path": "link", "content": "new"}).Normal(), `{"created":true,"path":"/workspace/made/by/link","size":3}`)
		w.does("file_write", given{"path": "README", "content": ""})
		w.does("file_write", given{"path": "~/note", "content": "home"})
		w.call("file_edit", given{"path": "dos.txt", "old_text": "a\nb", "new_text": "a\nnew\nb"}).Is(succeeded).Says("line 1")
		h.Equal(t, "inside", w.sh(`echo ' more' >>link; cat link ~/note; stat -c ' %a %s' README; cmp dos.txt <(printf '\xef\xbb\xbfa\r\nnew\r\nb \xe9\r\n')`), "new more\nhome 751 0\n")
		h.Equal(t, "under the overlay", w.hostFile("project/README"), "one\ntwo\nthree\n")

		w.does("file_edit", given{"path": "/live/run.sh", "old_text": "old", "new_text": "new"})
		h.Equal(t, "in place", w.hostFile("live/run.sh")+w.sh("ls -A /live; /live/run.sh"), "echo new"+"run.sh\nnew\n")

		for path, reason := range map[string]string{
			"lib/b.txt": "/lib2 is read-only", "/usr/bin/new": "read-only", "pipe": "not a regular file", "made": "it is a folder", "new/": "cannot end in /",
			"README/x": "not a directory", "fixed": "chmod", "new/" + strings.Repeat("x", 300): "too long", "/elsewhere/x": "/elsewhere/x",
		} {
			w.refuses("file_write", given{"path": path, "content": "x"}, reason)
		}
		w.refuses("file_write", given{"path": "link", "content": strings.Repeat("lorem ipsum\n", 45_000)}, "storage")
		w.refuses("file_edit", given{"path": "link", "old_text": "new  more", "new_text": "x"}, `has "new more\n"`)
		w.refuses("file_edit", given{"path": "absent", "old_text": "a", "new_text": "b"}, "no such file")
		h.Equal(t, "after the refusals", w.sh("cat link; ls -A | xargs"), "new more\nREADME dos.txt fixed lib link made pipe\n")
	})
}

func TestEditsOfOneFileDoNotLoseEachOther(t *testing.T) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		w := newWorkshop(t, "mounts: [{host: project, at: /workspace, mode: rw}]")
		w.Write("project/list", "end\n")
		// Each has its own sandbox.
		bots := []*h.Agent{w.open(h.REST).bot, w.Agent(h.REST, "other")}
		var outcomes []func() h.Outcome
		for n := range 16 {
			outcomes = append(outcomes, bots[n%2].Go("ws.file_edit", h.Encode(given{"path": "list", "old_text": "end", "new_text": fmt.Sprintf("%d\nend", n)})))
		}
		for _, outcome := range outcomes {
			outcome().Is(succeeded)
		}
		h.Equal(t, "lines", strings.Count(w.hostFile("project/list"), "\n"), 17)
	})
}

func TestFileToolsHaveNoRightsOfRoot(t *testing.T) {
	t.Parallel()
	if h.NeedSandbox(t); os.Geteuid() != 0 {
		t.Skip("this needs root")
	}
	w := newWorkshop(t, "mounts: [{host: project, at: /workspace, mode: rw}]")
	for name, mode := range map[string]os.FileMode{"private": 0o600, "public": 0o644, "shared": 0o666} {
		path := w.Write("project/"+name, "another user's")
		h.Must(t, errors.Join(os.Chmod(path, mode), os.Chown(path, 1234, 1234)))
	}
	w.open(h.REST).sh("! cat private && ! echo >>public")
	w.refuses("file_read", given{"path": "private"}, "permission denied")
	w.refuses("file_write", given{"path": "public", "content": "x"}, "its mode")
	w.call("file_search", given{"pattern": "another", "glob": "p*"}).Is(succeeded).Says("public:1:", "skipped private: permission denied")
	w.does("file_write", given{"path": "shared", "content": "x"})
	h.Equal(t, "what it may write", w.OnHost("stat -c '%u:%g %a %s' project/shared"), "1234:1234 666 1\n")
}
