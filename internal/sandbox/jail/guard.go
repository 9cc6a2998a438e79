//go:build linux && (amd64 || arm64)

package jail

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"actionplane/internal/sandbox/jail/helper"
)

// protected lists what must be concealed or frozen, by paths with no link on the way.
// The jail's own folder is among them. Of a link, both it and its target are listed.
func (s *Spec) protected(dir string) map[string]helper.Hold {
	holds := map[string]helper.Hold{dir: helper.Conceal}
	folders := map[string]string{}
	add := func(paths []string, hold helper.Hold) {
		for _, path := range paths {
			parent, name := filepath.Split(filepath.Clean(path))
			if _, known := folders[parent]; !known {
				folders[parent], _ = filepath.EvalSymlinks(parent)
			}
			path = filepath.Join(cmp.Or(folders[parent], parent), name)
			if _, err := os.Readlink(path); err == nil {
				holds[path] = max(holds[path], helper.Freeze)
				if path, err = filepath.EvalSymlinks(path); err != nil {
					continue
				}
			}
			holds[path] = max(holds[path], hold)
		}
	}
	add(s.Freeze, helper.Freeze)
	add(s.Conceal, helper.Conceal)
	return holds
}

// shows says whether a node lets the host's files be seen with no mask over them.
func shows(n helper.Node) bool { return n.Kind <= helper.Overlay && n.Mask == "" }

// guard adds the mounts that conceal and freeze.
func (s *Spec) guard(plan *helper.Plan, dir string) error {
	guards := map[string]helper.Hold{}
	guards["/proc/keys"] = helper.Conceal
	for _, name := range procSecrets {
		if os.Geteuid() == 0 {
			guards["/proc/"+name] = helper.Conceal
		}
	}
	// If a folder above a guard or a mount could be renamed, the next jail would leave it bare.
	pinAbove := func(at string) {
		parent := innermost(plan.Nodes, filepath.Dir(at))
		for at = filepath.Dir(at); parent.Kind == helper.Writable && at != parent.At; at = filepath.Dir(at) {
			guards[at] = max(guards[at], helper.Pin)
		}
	}
	for _, m := range s.Mounts {
		pinAbove(m.At)
	}
	for path, hold := range s.protected(dir) {
		for _, n := range plan.Nodes {
			switch {
			case n.Kind > helper.Overlay || hold == helper.Freeze && n.Kind != helper.Writable:
			case within(n.Host, path) && n.Kind == helper.System:
				guards[n.At] = hold
			case within(n.Host, path) && hold == helper.Conceal:
				return fmt.Errorf("%s cannot be mounted, since %s must be hidden", n.Host, path)
			case within(n.Host, path):
				return fmt.Errorf("%s cannot be mounted for writing, since %s must not change", n.Host, path)
			case within(path, n.Host) && shows(n):
				at := filepath.Join(n.At, path[len(n.Host):])
				if innermost(plan.Nodes, at).At != n.At {
					continue
				}
				guards[at] = max(guards[at], hold)
				pinAbove(at)
			}
		}
	}
	for _, at := range slices.Sorted(maps.Keys(guards)) {
		plan.Guards = append(plan.Guards, helper.Guard{At: at, Hold: guards[at]})
	}
	return nil
}

// guardLandlock refuses what takes a mount to hold: a right given to a folder cannot be
// taken back from anything in it.
func (s *Spec) guardLandlock(plan *helper.Plan, dir string) error {
	holds := s.protected(dir)
	for _, m := range s.Mounts {
		if !m.Writable {
			holds[m.Host] = max(holds[m.Host], helper.Freeze)
		}
	}
	for path, hold := range holds {
		for _, n := range plan.Nodes {
			switch {
			case n.Kind > helper.Overlay || !within(path, n.Host) && (path == dir || !within(n.Host, path)):
			case hold == helper.Conceal:
				return notLandlock("hide " + path + ", which overlaps " + n.Host)
			case n.Kind == helper.Writable && (within(path, n.Host) || slices.Contains(s.Freeze, path)):
				return notLandlock("keep " + path + " read-only while " + n.Host + " is writable")
			}
		}
	}
	return nil
}
