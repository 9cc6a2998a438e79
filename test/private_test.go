//go:build unix

package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "actionplane/test/harness"
)

// openToOthers lists what is under a path and lets in anybody but its owner.
func openToOthers(t *testing.T, root string) (open []string, all string) {
	t.Helper()
	h.Must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if os.IsNotExist(err) {
			return nil
		} else if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return nil // it has just gone
		}
		if all += path + "\n"; info.Mode()&0o077 != 0 && info.Mode()&fs.ModeSymlink == 0 {
			open = append(open, path+" "+info.Mode().String())
		}
		if filepath.Base(filepath.Dir(path)) == "sandboxes" && entry.IsDir() {
			return filepath.SkipDir // its files have the modes that they will be committed with
		}
		return nil
	}))
	return open, all
}

func TestADataFolderThatIsOpenToOthersIsClosedOrRefused(t *testing.T) {
	t.Parallel()
	p := h.New(t, "version: 1\n")
	folder := func(name string, mode fs.FileMode) string {
		path := filepath.Join(p.Dir, name)
		h.Must(t, os.Mkdir(path, 0o700))
		h.Must(t, os.Chmod(path, mode))
		return path
	}
	use := func(data string) []string {
		return []string{"token", "create", "--name", "bot", "--role", "agent", "--data", data}
	}
	isPrivate := func(data string) {
		t.Helper()
		p.Run(use(data)...)
		open, _ := openToOthers(t, data)
		h.Equal(t, "what others can reach", strings.Join(open, "\n"), "")
	}
	data := folder("data", 0o777)
	isPrivate(data)
	p.OnHost("chmod -R go+rwX data") // as an archive or a careless copy leaves it
	isPrivate(data)

	// Closing one of these would lock others out of their own things.
	for _, shared := range []string{folder("tmp", 0o777|fs.ModeSticky), folder("var", 0o755)} {
		folder(filepath.Base(shared)+"/lib", 0o755)
		h.Contains(t, p.Exits(2, use(shared)...), "open to other users", filepath.Join(shared, "actionplane"))
		open, all := openToOthers(t, shared)
		h.Equal(t, "folders left as they were", len(open), 2)
		h.Lacks(t, all, "lock", ".db")
	}
}

func TestAnotherUsersDataFolderIsRefused(t *testing.T) {
	t.Parallel()
	h.NeedSQLite(t)
	if os.Geteuid() != 0 {
		t.Skip("only root can act as two users")
	}
	root := h.New(t, "version: 1\n")
	h.AsUser(t)
	p := h.Start(t, "version: 1\n")
	root.Run("token", "create", "--name", "bot", "--role", "agent", "--data", p.Data()) // as a client of its server
	p.Stop()
	h.Contains(t, root.Exits(2, "freeze", "--data", p.Data()), "belongs to the user", "run the command as that user")
	h.Contains(t, root.Exits(2, "serve", "--data", p.Data()), "belongs to the user")
	h.Contains(t, root.Run("audit", "verify", "--data", p.Data()), "OK")
	root.Run("store", "backup", "--out", "copy", "--data", p.Data())
	h.Equal(t, "what root has left there", p.OnHost("find "+p.Data()+" -user 0"), "")

	// In a folder that anybody could write to, a file may have been planted.
	planted := root.Write("open/audit.key", "")
	h.Must(t, os.Chmod(filepath.Dir(planted), 0o777))
	h.Must(t, os.Chown(planted, 65534, 65534))
	h.Contains(t, root.Exits(2, "serve", "--data", "open"), planted+" belongs to the user")
}

func TestDataFilesArePrivateWhateverTheUmask(t *testing.T) {
	h.OwnMounts(t, func(t *testing.T) { // a process of its own, since a umask is the whole process's
		defer syscall.Umask(syscall.Umask(0))
		h.NeedSandbox(t, "bash")
		is := newIssuer(t)
		crm := newGuarded(t, is)
		config := strings.Replace(yardConfig(", keep: 2s"), "providers:\n", "providers:\n  crm: {"+crm.mcp()+"}}\n  host: {hooks: true}\n", 1)
		y := newYard(t, config)
		y.Window().Close() // which starts a server by itself
		y.Kill()
		y.open()
		logIn(t, y.Plane, "ann")
		y.sh("echo kept >kept.txt; head -c 100000 /dev/zero | tr '\\0' x")
		commit := y.bot.Call("ws.changes_commit", `{}`).Is(waiting)
		y.Run("approve", commit.ApprovalID)
		y.Await(commit.ID, succeeded)
		y.sh("echo left >left.txt")
		seen := ""
		isPrivate := func(root string) {
			t.Helper()
			open, all := openToOthers(t, root)
			seen += all
			h.Equal(t, "what others can reach", strings.Join(open, "\n"), "")
		}
		isPrivate(filepath.Join(y.Home, "state"))
		signIn(t, y.Plane, y.Admin()).get("")
		y.Actions()
		y.Admin().Get("/v1/tasks/" + y.Actions()[0].Text("task_id") + "/events?format=json")
		h.Eventually(t, "the sandbox has left its evidence", func() bool { return len(events(y.Plane, "sandbox")) > 0 })

		out := filepath.Join(y.Home, "out")
		h.Must(t, os.Mkdir(out, 0o700))
		for _, command := range [][]string{{"audit", "export"}, {"audit", "checkpoint"}, {"store", "backup"}} {
			file := filepath.Join(out, command[1])
			h.Must(t, os.WriteFile(file, nil, 0o666)) // an older one
			y.Run(append(command, "--out", file)...)
		}
		y.Run("store", "restore", filepath.Join(out, "backup"), "--data", filepath.Join(out, "restored", "data"))
		isPrivate(out)
		isPrivate(filepath.Join(y.Home, "state"))
		h.Contains(t, seen, "actionplane.db-wal", "audit.key", "login.key", "server.log", "server.json", "loaded.json",
			"artifacts/", "indexes/search.db", "sandboxes/", "commits", "restored/data/evidence/evidence_")
	})
}
