//go:build linux && (amd64 || arm64)

package jail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// tree is the owner's way into a jail's files.
type tree struct {
	plan *helper.Plan
	mu   sync.Mutex
	// root is -1 once the jail has ended.
	root    int
	folders map[string]*folder
}

type folder struct {
	Folder
	fd int
}

// newTree opens each mount before any command runs, since one could move a folder above it.
func newTree(fds []int, plan *helper.Plan) (*tree, error) {
	if len(fds) != 1 {
		return nil, unix.EMFILE
	}
	t := &tree{plan: plan, root: fds[0], folders: map[string]*folder{}}
	for _, n := range plan.Nodes {
		if n.Kind == helper.System || n.Kind > helper.Own {
			continue
		}
		if _, err := t.open(n); err != nil {
			t.close()
			return nil, err
		}
	}
	return t, nil
}

func (t *tree) open(n helper.Node) (*folder, error) {
	path := n.At
	if t.plan.Landlock {
		path = n.Host
	}
	fd, err := helper.Open(t.root, path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: n.At, Err: err}
	}
	f := &folder{Folder{At: n.At, Writable: n.Kind >= helper.Writable}, fd}
	t.folders[n.At] = f
	return f, nil
}

func (t *tree) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.folders {
		if unix.Close(f.fd); f.Root != nil {
			f.Root.Close()
		}
	}
	unix.Close(t.root)
	t.root = -1
}

// with calls f with a handle on a path inside. It follows the links on the way as a
// command would, but not one at the end.
func (t *tree) with(path string, f func(fd int) error) error {
	t.mu.Lock()
	if t.root < 0 {
		t.mu.Unlock()
		return ErrClosed
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	fd, err := unix.Openat2(t.root, path, &how)
	for try := 0; errors.Is(err, unix.EAGAIN) && try < 100; try++ { // something was renamed meanwhile
		fd, err = unix.Openat2(t.root, path, &how)
	}
	t.mu.Unlock()
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	return f(fd)
}

// holder finds the node that Folder answers with.
func (t *tree) holder(path string) (helper.Node, bool) {
	var found helper.Node
	for _, n := range t.plan.Nodes {
		if within(path, n.At) && n.Kind <= helper.Own && (n.Kind != helper.System || t.plan.Landlock && found.At == "") {
			found = n
		}
	}
	if found.At != "" {
		return found, !kernelFolder(found.At) || found.Kind != helper.System
	}
	// With namespaces, a system folder is one at the top.
	name, _, _ := strings.Cut(path[1:], "/")
	top := "/" + name
	system := t.plan.Image != "" || slices.ContainsFunc(t.plan.Nodes, func(n helper.Node) bool {
		return within(n.At, top) && (n.Kind == helper.System || n.Kind == helper.File)
	})
	return helper.Node{At: top}, system && name != "" && !t.plan.Landlock && !kernelFolder(top)
}

// Folder returns the innermost mount, home, tmp or system folder that holds a clean,
// absolute path; never /proc, /dev or /sys. Any other path gives fs.ErrNotExist.
func (j *Jail) Folder(path string) (Folder, error) {
	t := j.tree
	missing := &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	if !filepath.IsAbs(path) || path != filepath.Clean(path) {
		return Folder{}, missing
	}
	node, ok := t.holder(path)
	if !ok {
		return Folder{}, missing
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.root < 0 {
		return Folder{}, ErrClosed
	}
	f, err := t.folders[node.At], error(nil)
	if f == nil {
		f, err = t.open(node)
	}
	if err == nil && f.Root == nil {
		// The slash makes sure of a folder.
		f.Root, err = os.OpenRoot(helper.FDPath(f.fd) + "/")
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return Folder{}, missing
	} else if err != nil {
		return Folder{}, err
	}
	return f.Folder, nil
}

// Readlink gives "" for a path that is no link, or is not there.
func (j *Jail) Readlink(path string) (string, error) {
	if path = filepath.Clean(path); within(path, "/proc") {
		return "", nil // its links are true only for whoever reads them
	}
	// Without namespaces, only the links that lead to the jail's folders are its own.
	if j.spec.Tier == Landlock && !slices.ContainsFunc(j.tree.plan.Nodes, func(n helper.Node) bool { return within(path, n.At) }) {
		return "", nil
	}
	var target string
	err := j.tree.with(path, func(fd int) error {
		var buffer [unix.PathMax]byte
		n, err := unix.Readlinkat(fd, "", buffer[:])
		target = string(buffer[:max(n, 0)])
		return err
	})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return "", nil
	}
	return target, err
}

// Terminal opens a pseudo-terminal of the jail's own.
func (j *Jail) Terminal() (master, slave *os.File, err error) {
	const path, flags = "/dev/ptmx", unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	var fd int
	if j.spec.Tier == Landlock {
		fd, err = unix.Open(path, flags|unix.O_NONBLOCK, 0)
	} else {
		err = j.tree.with("/dev/pts/ptmx", func(handle int) (err error) {
			fd, err = unix.Open(helper.FDPath(handle), flags|unix.O_NONBLOCK, 0)
			return err
		})
	}
	if err != nil {
		return nil, nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err == nil {
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
		if err = errno; errno == 0 {
			return os.NewFile(uintptr(fd), path), os.NewFile(peer, "terminal"), nil
		}
	}
	unix.Close(fd)
	return nil, nil, os.NewSyscallError("ioctl", err)
}
