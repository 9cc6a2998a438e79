//go:build linux && (amd64 || arm64)

package helper

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

// The attributes of mounts.
const (
	plain    = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnly = plain | unix.MOUNT_ATTR_RDONLY
	// A device can be written on a read-only mount, but its mode cannot be changed.
	device = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

func (b *builder) mount(p *part) error {
	if p.placed {
		return nil
	}
	tree, err := b.tree(p)
	if err != nil {
		return err
	}
	if p.At == "/" {
		b.root = tree
		return unix.MoveMount(tree, "", unix.AT_FDCWD, rootName, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	defer unix.Close(tree)
	target, err := Open(b.root, p.At)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return attach(tree, target)
}

// tree makes a part's mount, as yet attached nowhere.
func (b *builder) tree(p *part) (int, error) {
	switch {
	case p.At == "/" && p.Host == "":
		return b.keep(clone(unix.AT_FDCWD, p.skeleton, readOnly))
	case p.At == "/":
		return b.keep(b.overlay(p))
	case p.Kind == File:
		return clone(unix.AT_FDCWD, p.skeleton, readOnly)
	case p.Kind == Proc:
		tree, err := proc()
		return tree, failed(StepProc, err)
	case p.Kind == Terminals:
		return fresh("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode", "0666", "mode", "0620", "max", "256")
	case p.Kind == Shared && b.plan.Shared > 0:
		return fresh("tmpfs", plain, "size", strconv.Itoa(b.plan.Shared), "nr_inodes", "16384")
	case p.Kind == Shared:
		return fresh("tmpfs", plain)
	case p.Kind == Device:
		return clone(p.host, "", device)
	case p.Kind == Own:
		// Not with what is mounted on it, which may be the stage.
		return cloneWith(p.host, "", plain, 0)
	case p.Kind == Writable:
		return clone(p.host, "", plain)
	case p.Kind == Overlay || p.layered || p.Mask != "":
		return b.overlay(p)
	case p.Kind == ReadOnly && p.folder:
		// Seen through an overlay, the host's sockets and FIFOs lead nowhere.
		if tree, err := b.overlay(p); err == nil {
			return tree, nil
		}
	}
	return clone(p.host, "", readOnly)
}

func clone(dir int, path string, attributes uint64) (int, error) {
	return cloneWith(dir, path, attributes, unix.AT_RECURSIVE)
}

func cloneWith(dir int, path string, attributes uint64, flags uint) (int, error) {
	flags |= unix.AT_EMPTY_PATH
	tree, err := unix.OpenTree(dir, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|flags)
	if err != nil {
		return -1, err
	}
	return tree, unix.MountSetattr(tree, "", flags, &unix.MountAttr{Attr_set: attributes})
}

func attach(tree, target int) error {
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// fresh makes a file system. Its options are pairs, with "" as the value of a flag.
func fresh(kind string, attributes int, options ...string) (int, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	err = unix.FsconfigSetString(context, "source", kind)
	for ; err == nil && len(options) > 0; options = options[2:] {
		if options[1] == "" {
			err = unix.FsconfigSetFlag(context, options[0])
		} else {
			err = unix.FsconfigSetString(context, options[0], options[1])
		}
	}
	if err == nil {
		err = unix.FsconfigCreate(context)
	}
	if err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
}

// proc makes /proc. It is read-only, because the host's root owns the kernel's settings
// even with no capability. The two that are set here belong to the jail's own namespaces.
func proc() (int, error) {
	tree, err := fresh("proc", plain|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return -1, err
	}
	return tree, errors.Join(
		Write(tree, "sys/user/max_user_namespaces", "0"),
		Write(tree, "sys/net/ipv4/ip_unprivileged_port_start", "0"),
		unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: readOnly}))
}

// overlay lays the skeleton and the mask over the host's folder, and the upper layer over
// those. Layers go by descriptor, so their paths may hold anything, and do not show inside.
func (b *builder) overlay(p *part) (int, error) {
	lower := FDPath(p.host)
	var err error
	switch {
	case p.Mask != "" && Within(p.Mask, p.Host):
		// The kernel refuses one lower layer inside another.
		if err = p.layer(); err == nil {
			err = p.copyMask(".")
		}
	case p.Mask != "":
		lower = FDPath(p.mask) + ":" + lower
	case p.Upper == "":
		err = p.layer() // it takes two layers to make an overlay
	}
	if err != nil {
		return -1, err
	}
	if p.layered {
		lower = p.skeleton + ":" + lower
	}
	attributes, options := readOnly, []string{"userxattr", "", "lowerdir", lower}
	if p.Upper != "" {
		// Unless it is volatile, the end of a jail waits for the whole disk to be synced.
		attributes, options = plain, append(options, "upperdir", FDPath(p.upper), "workdir", FDPath(p.work), "volatile", "")
	}
	tree, err := fresh("overlay", attributes, options...)
	if is(err, unix.EINVAL) {
		return -1, failed(StepOverlay+" on "+p.Host+" (if another file system is mounted beneath it, mount the parts one by one, or use mode rw)", err)
	} else if err != nil {
		return -1, failed(StepOverlay+" on "+p.Host, err)
	}
	if p.At != "/" {
		handle, err := unix.FcntlInt(uintptr(tree), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return -1, err
		}
		b.overlays = append(b.overlays, handle)
	}
	return tree, nil
}

// copyMask copies a folder of the mask into the skeleton.
func (p *part) copyMask(path string) error {
	names, err := Names(p.mask, path)
	for _, name := range names {
		if name = path + "/" + name; err != nil {
			break
		}
		if !isDir(modeAt(p.mask, name)) {
			err = unix.Mknod(p.skeleton+"/"+name, unix.S_IFCHR, 0)
		} else if err = p.mirror(name); err == nil {
			err = p.copyMask(name)
		}
	}
	return err
}

// refresh has each overlay forget the names that it has looked up, as a remount does.
func refresh(overlays []int) error {
	for _, tree := range overlays {
		context, err := unix.Fspick(tree, "", unix.FSPICK_CLOEXEC|unix.FSPICK_EMPTY_PATH)
		if err == nil {
			var state unix.Statfs_t
			// Unless told otherwise, it would ask for a read-only one to be made writable.
			if err = unix.Fstatfs(tree, &state); err == nil && state.Flags&unix.ST_RDONLY != 0 {
				err = unix.FsconfigSetFlag(context, "ro")
			}
			if err == nil {
				err = unix.FsconfigReconfigure(context)
			}
			unix.Close(context)
		}
		if err != nil {
			return failed("refreshing an overlay", err)
		}
	}
	return nil
}

// guard mounts over a path, which then cannot be removed or renamed.
func (b *builder) guard(g Guard) error {
	target, err := Open(b.root, g.At)
	if is(err, unix.ENOENT, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(target)
	var tree int
	switch {
	case g.Hold == Pin:
		tree, err = clone(target, "", plain)
	case g.Hold == Freeze:
		tree, err = clone(target, "", readOnly)
	case isDir(modeOf(target)):
		tree, err = clone(unix.AT_FDCWD, blankFolder, readOnly)
	default:
		tree, err = clone(unix.AT_FDCWD, blankFile, readOnly)
	}
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return attach(tree, target)
}
