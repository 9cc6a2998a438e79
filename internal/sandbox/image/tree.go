package image

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/dustin/go-humanize"
)

const maxLinks = 40

// allowance is what an image may take up, over all its layers.
type allowance struct {
	bytes, files         int64
	usedBytes, usedFiles int64
}

// take counts one file.
func (a *allowance) take(size int64) error {
	if size < 0 || size > a.bytes-a.usedBytes || a.usedFiles == a.files {
		return fmt.Errorf("the image is over the limit of %s or %d files", humanize.IBytes(uint64(a.bytes)), a.files)
	}
	a.usedBytes, a.usedFiles = a.usedBytes+size, a.usedFiles+1
	return nil
}

// tree is a root that is being unpacked. Every access goes through os.Root, which nothing leads out of.
type tree struct {
	root   *os.Root
	room   allowance
	buffer []byte
	// fresh has what the current layer has made or entered, which its own whiteouts spare.
	fresh map[string]bool
	// last is the latest answer of enter: most entries are in the folder of the one before.
	last struct{ written, real string }
}

func newTree(dir string, most allowance) (*tree, error) {
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	return &tree{root: root, room: most, buffer: make([]byte, 64<<10)}, err
}

// enter returns where a folder really is, after making it if need be.
func (t *tree) enter(folder string) (string, error) {
	if folder != t.last.written {
		found, err := t.follow(folder, true)
		if err != nil {
			return "", err
		}
		t.last.written, t.last.real = folder, found
	}
	for above := t.last.real; !t.fresh[above]; above = path.Dir(above) {
		t.fresh[above] = true
	}
	return t.last.real, nil
}

// follow resolves a folder's links as a program inside would: / and .. lead no higher than the top.
func (t *tree) follow(folder string, create bool) (string, error) {
	at, links := ".", 0
	for rest := folder; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(".", path.Join("/", at, part))
		info, err := t.root.Lstat(next)
		switch {
		case len(next) > maxPath || links > maxLinks:
			return "", errors.New("its links form a loop, or lead too deep")
		case errors.Is(err, fs.ErrNotExist) && create:
			if err = t.room.take(0); err == nil {
				err = t.mkdir(next, 0o755)
			}
		case err == nil && info.Mode()&fs.ModeSymlink != 0:
			var target string
			if target, err = t.root.Readlink(next); path.IsAbs(target) {
				at = "."
			}
			next, rest, links = at, target+"/"+rest, links+1
		}
		if at = next; err != nil {
			return "", err
		}
	}
	return at, nil
}

// mkdir gives a folder its mode whatever the umask.
func (t *tree) mkdir(name string, mode fs.FileMode) error {
	if err := t.root.Mkdir(name, mode); err != nil {
		return err
	}
	return t.root.Chmod(name, mode)
}

func (t *tree) remove(name string) error {
	t.last.written = ""
	return t.root.RemoveAll(name)
}

// prune removes what the lower layers have at a name, or under it.
func (t *tree) prune(name string) error {
	if !t.fresh[name] {
		return t.remove(name)
	}
	if info, err := t.root.Lstat(name); err != nil || !info.IsDir() {
		return nil
	}
	folder, err := t.root.Open(name)
	if err != nil {
		return err
	}
	children, err := folder.Readdirnames(0)
	_ = folder.Close()
	for _, child := range children {
		err = errors.Join(err, t.prune(path.Join(name, child)))
	}
	return err
}
