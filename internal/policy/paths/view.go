package paths

import (
	"path"
	"slices"
	"strings"
)

// View says which of the host's files a sandbox's paths name.
type View struct {
	// Environment and Image are the contract's.
	Environment, Image string
	Mounts             []Mount
	// Workdir and Home are paths inside.
	Workdir, Home string
}

// Mount is a folder of the host, with its links resolved, and where it is inside.
type Mount struct{ Host, At string }

// under gives what follows a folder in a clean path that is in it.
func under(name, folder string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	return rest, ok && (rest == "" || rest[0] == '/')
}

// host gives the host's name for a clean path inside, or "" if it is in no mount.
func (v *View) host(name string) (host string) {
	longest := -1
	for _, m := range v.Mounts {
		if rest, ok := under(name, m.At); ok && len(m.At) > longest {
			host, longest = path.Join(m.Host, rest), len(m.At)
		}
	}
	return host
}

// inside gives every name that a file of the host has inside.
func (v *View) inside(host string) (names []string) {
	if v == nil {
		return nil
	}
	for _, m := range v.Mounts {
		if rest, ok := under(host, m.Host); ok {
			names = v.withHome(names, path.Join(m.At, rest))
		}
	}
	return names
}

// withHome adds a name, and the same from ~ if it is in the sandbox's home folder.
func (v *View) withHome(names []string, name string) []string {
	if rest, ok := under(name, v.Home); ok && v.Home != "" {
		names = append(names, "~"+rest)
	}
	return append(names, name)
}

// target gives all the names of a clean absolute path, which without a view is the host's.
func (v *View) target(name string) target {
	if v == nil {
		return target{host: name}
	}
	if host := v.host(name); host != "" {
		return target{host, v.inside(host)}
	}
	names := v.withHome(nil, name)
	// An absolute glob for this name was written for the host's file, and this is another.
	if slices.ContainsFunc(v.Mounts, func(m Mount) bool { _, ok := under(name, m.Host); return ok && m.Host != "/" }) {
		names[len(names)-1] = name[1:]
	}
	return target{inside: names}
}
