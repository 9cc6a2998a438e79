//go:build linux && (amd64 || arm64)

package helper

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// builder puts a root together in a tmpfs, which is its working folder. Every source
// and every target is opened with no link followed, and is then used by descriptor.
type builder struct {
	plan *Plan
	root int
	// open has all that must be closed: a command can name the helper's descriptors
	// as its working folder, so none on the host may be left.
	open     []int
	overlays []int
}

// part is a node on its way into the tree.
type part struct {
	Node
	host, upper, work, mask int
	folder                  bool
	// skeleton names a place in the tmpfs. For a folder it is a layer with the mount
	// points that the folder lacks, once layered is set; for a File, its content.
	skeleton string
	layered  bool
	// placed is set for a file or link that needs no mount.
	placed bool
}

// build makes the plan's tree the root of this mount namespace. It returns what refresh needs.
func build(plan *Plan) (overlays []int, err error) {
	b := &builder{plan: plan}
	defer func() { CloseAll(b.open) }()
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, failed("making mounts private", err)
	}
	parts, err := b.sources()
	if err != nil {
		return nil, err
	}
	if err := b.stage(parts[0]); err != nil {
		return nil, failed("mounting a tmpfs", err)
	}
	for i, p := range parts[1:] {
		if err := b.place(p, parts[:i+1]); err != nil {
			return nil, failed("making a place for "+p.At, err)
		}
	}
	for _, p := range parts {
		if err := b.mount(p); err != nil {
			return nil, failed("mounting "+p.At, err)
		}
	}
	for _, guard := range plan.Guards {
		if err := b.guard(guard); err != nil {
			return nil, failed("protecting "+guard.At, err)
		}
	}
	return b.overlays, failed("changing root", b.enter())
}

func (b *builder) keep(fd int, err error) (int, error) {
	if err == nil {
		b.open = append(b.open, fd)
	}
	return fd, err
}

// sources opens all that comes from the host. The first part is the root itself.
func (b *builder) sources() ([]*part, error) {
	var parts []*part
	for i, node := range append([]Node{{At: "/", Host: b.plan.Image}}, b.plan.Nodes...) {
		p := &part{Node: node, skeleton: strconv.Itoa(i)}
		paths := [...]string{p.Host, p.Upper, p.Work, p.Mask}
		for i, fd := range [...]*int{&p.host, &p.upper, &p.work, &p.mask} {
			if *fd = -1; paths[i] == "" {
				continue
			}
			var err error
			if *fd, err = b.keep(Open(unix.AT_FDCWD, paths[i])); err != nil {
				return nil, failed("opening "+paths[i], err)
			}
		}
		if p.folder = p.Kind != File && p.Kind != Link; p.Host != "" {
			mode := modeOf(p.host)
			if p.folder = isDir(mode); mode&unix.S_IFMT == unix.S_IFLNK {
				return nil, failed("opening "+p.Host, unix.ELOOP)
			}
		}
		parts = append(parts, p)
	}
	return parts, nil
}

// The names in the tmpfs, beside the skeletons.
const (
	rootName    = "root"
	blankFile   = "blank"
	blankFolder = "blanks"
)

func (b *builder) stage(root *part) error {
	if err := unix.Mount("tmpfs", b.plan.Stage, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0755"); err != nil {
		return err
	}
	if err := unix.Chdir(b.plan.Stage); err != nil {
		return err
	}
	return errors.Join(unix.Mkdir(rootName, 0o755), unix.Mkdir(blankFolder, 0), unix.Mknod(blankFile, unix.S_IFREG, 0), root.layer())
}

// place sees that a part has a mount point in the innermost part that holds it.
func (b *builder) place(p *part, earlier []*part) error {
	var parent *part
	for _, other := range earlier {
		if Within(p.At, other.At) {
			parent = other
		}
	}
	path := strings.TrimPrefix(p.At[len(parent.At):], "/")
	if parent.Kind == Own {
		return errors.Join(b.makeIn(parent.host, path, p.folder), p.content())
	}
	if parent.Host != "" && parent.Mask == "" && parent.At != "/" && p.Kind != Link {
		if mode := modeAt(parent.host, path); mode != 0 && isDir(mode) == p.folder && mode&unix.S_IFMT != unix.S_IFLNK {
			return p.content()
		}
	}
	if !parent.folder || parent.Kind == Writable || parent.Kind > Own {
		return errors.New("it is not there in " + parent.At + ", where nothing may be made for it: create it, or mount it elsewhere")
	}
	if err := parent.layer(); err != nil {
		return err
	}
	for i := range len(path) + 1 {
		if i < len(path) && path[i] == '/' || i == len(path) && p.folder {
			if err := parent.mirror(path[:i]); err != nil {
				return err
			}
		}
	}
	at := parent.skeleton + "/" + path
	switch p.placed = p.Kind == Link || p.Kind == File; {
	case p.Kind == Link:
		return unix.Symlink(p.Data, at)
	case p.Kind == File:
		return create(at, p.Data)
	case !p.folder:
		return unix.Mknod(at, unix.S_IFREG|0o644, 0)
	}
	return nil
}

// content writes a File where it can be mounted from.
func (p *part) content() error {
	if p.Kind != File {
		return nil
	}
	return create(p.skeleton, p.Data)
}

func create(path, content string) error {
	if err := unix.Mknod(path, unix.S_IFREG|0o644, 0); err != nil {
		return err
	}
	return Write(unix.AT_FDCWD, path, content)
}

// layer makes a part's skeleton.
func (p *part) layer() error {
	if p.layered {
		return nil
	}
	p.layered = true
	return p.mirror(".")
}

// mirror makes a folder in the skeleton. An overlay shows its mode, so that is the host's.
func (p *part) mirror(path string) error {
	at := strings.TrimSuffix(p.skeleton+"/"+path, "/.")
	if err := unix.Mkdir(at, 0o755); is(err, unix.EEXIST) {
		return nil
	} else if err != nil || p.Host == "" {
		return err
	}
	if mode := modeAt(p.host, path); isDir(mode) {
		return unix.Chmod(at, mode&0o7777)
	}
	return nil
}

// makeIn makes a mount point in home or tmp, in place of whatever else a command left there.
func (b *builder) makeIn(dir int, path string, folder bool) error {
	name, rest, more := strings.Cut(path, "/")
	mode := modeAt(dir, name)
	want := uint32(unix.S_IFREG)
	if more || folder {
		want = unix.S_IFDIR
	}
	if mode&unix.S_IFMT != want {
		var err error
		if mode != 0 {
			err = os.Rename(FDPath(dir)+"/"+name, FDPath(dir)+"/"+name+"~")
		}
		if err == nil && want == unix.S_IFDIR {
			err = unix.Mkdirat(dir, name, 0o755)
		} else if err == nil {
			err = unix.Mknodat(dir, name, want|0o644, 0)
		}
		if err != nil {
			return err
		}
	}
	if !more {
		return nil
	}
	next, err := b.keep(Open(dir, name))
	if err != nil {
		return err
	}
	return b.makeIn(next, rest, folder)
}

// enter leaves the host's tree behind.
func (b *builder) enter() error {
	if err := unix.Fchdir(b.root); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return err
	}
	return unix.Chdir("/")
}
