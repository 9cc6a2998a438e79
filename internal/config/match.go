package config

import "strings"

// Matches reports whether a capability id fits a pattern, in which * stands
// for any run of characters, dots included. Nothing else is special, because
// tool names may hold any character.
func Matches(pattern, id string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == id
	}
	id, ok := strings.CutPrefix(id, head)
	for ok {
		var part string
		if part, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(id, part)
		}
		_, id, ok = strings.Cut(id, part)
	}
	return false
}
