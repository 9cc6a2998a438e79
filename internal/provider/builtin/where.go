package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"actionplane/internal/config"
)

// Where tells a model, for a tool's description, which files there are and what becomes of writes.
func (s Setting) Where() string {
	fates := map[string]string{
		config.MountRO:      "read-only",
		config.MountRW:      "the user's files, written in place",
		config.MountOverlay: "writes go to a change set, and reach the user's files only through changes_commit; move a folder with mv, since git mv and rename cannot",
	}
	text := "The working folder is " + cmp.Or(s.Contract.Workdir, "~") + "."
	for _, mount := range s.Contract.Mounts {
		text += fmt.Sprintf(" %s: %s.", mount.At, fates[mount.Mode])
	}
	if s.Contract.Isolation == config.PerAction {
		return text + " Each call has a new sandbox."
	}
	return text + " ~ is the sandbox's own."
}

// Reach tells a model, for a tool's description, what network there is.
func (s Setting) Reach() string {
	var hosts []string
	for _, rule := range s.Contract.Egress {
		if !slices.Contains(hosts, rule.Host) {
			hosts = append(hosts, rule.Host)
		}
	}
	if len(hosts) == 0 {
		return "There is no network."
	}
	return "The network reaches only " + strings.Join(hosts, ", ") + "."
}

// Path makes a tool's path argument absolute. It does not clean it: what .. means
// depends on the links before it.
func (c Call) Path(name string) string {
	switch {
	case name == "":
		return c.Sandbox.Workdir
	case name == "~" || strings.HasPrefix(name, "~/"):
		return c.Sandbox.Home + name[1:]
	case name[0] == '/':
		return name
	default:
		return c.Sandbox.Workdir + "/" + name
	}
}
