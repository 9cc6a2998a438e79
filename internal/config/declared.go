package config

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// defaultTimeout is not a default tag, which would make every entry declare it.
const defaultTimeout = 2 * time.Minute

// Declared merges, field by field, all the entries that match a capability id,
// and reports whether there were any. The more specific key wins: the exact id,
// then the glob with more literal characters, then the later one in the file.
// Timeout is always set.
func (c *Config) Declared(id string) (Capability, bool) {
	var entries []Capability
	for _, entry := range c.Capabilities {
		if Matches(entry.Match, id) {
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b Capability) int {
		return cmp.Compare(specificity(a.Match), specificity(b.Match))
	})
	merged := Capability{Timeout: defaultTimeout}
	overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(c.Builtin[id]))
	for _, entry := range entries {
		overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(entry))
	}
	return merged, len(entries) > 0
}

func specificity(pattern string) int {
	if stars := strings.Count(pattern, "*"); stars > 0 {
		return utf8.RuneCountInString(pattern) - stars
	}
	return math.MaxInt
}

// overlay copies every declared field of from onto to.
func overlay(to, from reflect.Value) {
	switch {
	case from.IsZero():
	case from.Kind() == reflect.Struct && len(fieldsOf(from.Type())) > 0:
		for i := range from.NumField() {
			overlay(to.Field(i), from.Field(i))
		}
	default:
		to.Set(from)
	}
}
