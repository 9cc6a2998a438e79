//go:build linux && (amd64 || arm64)

package jail

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"actionplane/internal/sandbox/jail/helper"
)

// hierarchy is the plane's own cgroup in one hierarchy. Jails go beneath it, so that
// whatever limits the plane limits them too.
type hierarchy struct {
	dir         string
	version     int
	controllers []string
}

var controllers = []string{"cpu", "memory", "pids"}

// hierarchies finds those that the plane may use, and clears out what was left in them.
var hierarchies = sync.OnceValue(func() []hierarchy {
	var usable []hierarchy
	for _, h := range findHierarchies(helper.Read(unix.AT_FDCWD, "/proc/self/cgroup"), helper.Read(unix.AT_FDCWD, "/proc/self/mountinfo")) {
		if unix.Access(h.dir, unix.W_OK) != nil {
			continue
		}
		if h.version == 2 {
			h = delegate(h, controllers)
		}
		h.sweep()
		usable = append(usable, h)
	}
	return usable
})

func (h hierarchy) sweep() {
	names, _ := helper.Names(unix.AT_FDCWD, h.dir)
	for _, name := range names {
		if !strings.HasPrefix(name, cgroupPrefix) {
			continue
		}
		if fd, err := lock(filepath.Join(h.dir, name)); err == nil {
			_ = unix.Rmdir(filepath.Join(h.dir, name))
			unix.Close(fd)
		}
	}
}

// findHierarchies reads /proc/self/cgroup and /proc/self/mountinfo.
func findHierarchies(memberships, mounts string) (found []hierarchy) {
	for membership := range strings.Lines(memberships) {
		parts := strings.SplitN(strings.TrimSpace(membership), ":", 3)
		if len(parts) < 3 || parts[2] != filepath.Clean(parts[2]) {
			continue
		}
		h, kind := hierarchy{version: 2}, "cgroup2"
		if parts[1] != "" {
			h.version, kind = 1, "cgroup"
			h.controllers = slices.DeleteFunc(strings.Split(parts[1], ","), func(c string) bool { return !slices.Contains(controllers, c) })
			if len(h.controllers) == 0 {
				continue
			}
		}
		for mount := range strings.Lines(mounts) {
			before, after, _ := strings.Cut(mount, " - ")
			place, system := strings.Fields(before), strings.Fields(after)
			if len(place) < 5 || len(system) < 3 || system[0] != kind || !within(parts[2], place[3]) {
				continue
			}
			if h.version == 2 || slices.Contains(strings.Split(system[2], ","), h.controllers[0]) {
				h.dir = filepath.Join(place[4], parts[2][len(place[3]):])
				found = append(found, h)
				break
			}
		}
	}
	return found
}

// planeLeaf is where the plane moves to: a cgroup 2 with processes in it cannot pass
// its controllers on.
const planeLeaf = "actionplane"

// delegate has a cgroup 2 pass on those of some controllers that it has. It moves only the
// plane and what that has started, so a cgroup that is shared with others is left alone.
func delegate(h hierarchy, wanted []string) hierarchy {
	if filepath.Base(h.dir) == planeLeaf && unix.Access(filepath.Dir(h.dir), unix.W_OK) == nil {
		h.dir = filepath.Dir(h.dir) // a plane started this one
	}
	read := func(name string) []string {
		return strings.Fields(helper.Read(unix.AT_FDCWD, filepath.Join(h.dir, name)))
	}
	write := func(name, text string) error { return helper.Write(unix.AT_FDCWD, filepath.Join(h.dir, name), text) }
	passed := func() []string {
		return slices.DeleteFunc(read("cgroup.subtree_control"), func(c string) bool { return !slices.Contains(wanted, c) })
	}
	available := slices.DeleteFunc(read("cgroup.controllers"), func(c string) bool { return !slices.Contains(wanted, c) })
	if h.controllers = passed(); len(h.controllers) == len(available) {
		return h
	}
	ours, _ := descendants(os.Getpid(), mostScanned)
	members := read("cgroup.procs")
	for _, member := range members {
		if pid, _ := strconv.Atoi(member); pid != os.Getpid() && !slices.Contains(ours, pid) {
			return h
		}
	}
	if !delegated(h.dir) {
		return h
	}
	_ = unix.Mkdir(filepath.Join(h.dir, planeLeaf), 0o755)
	for _, member := range members {
		_ = write(planeLeaf+"/cgroup.procs", member)
	}
	for _, controller := range available {
		_ = write("cgroup.subtree_control", "+"+controller)
	}
	h.controllers = passed()
	return h
}

// delegated says whether a cgroup was handed over. Root can write to any, but systemd
// takes back the controllers of one that it has not marked.
func delegated(dir string) bool {
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		if _, err := unix.Getxattr(dir, mark, nil); err == nil {
			return true
		}
	}
	return os.Geteuid() != 0 || unix.Access("/run/systemd/system", unix.F_OK) != nil
}
