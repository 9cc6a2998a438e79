package egress

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

var errOddPath = errors.New(`paths cannot be checked for a path with a dot segment, a doubled slash, or an encoded %, ?, #, \ or control character`)

// permitsPath checks a path as it will be sent. Servers differ in how they read one, so it
// is never tidied: each likely reading must fit a glob, and a path with too many is refused.
func permitsPath(globs []string, escaped string) error {
	decoded, err := url.PathUnescape(escaped)
	if err != nil || !utf8.ValidString(decoded) {
		return errOddPath
	}
	folded := norm.NFKC.String(decoded)
	readings := []string{decoded, withoutParameters(decoded), folded, withoutParameters(folded)}
	if slices.ContainsFunc(readings, isOdd) {
		return errOddPath
	}
	// To some servers, npm registries among them, %2F is part of a segment.
	whole, _ := url.PathUnescape(strings.NewReplacer("%2F", "%252F", "%2f", "%252F").Replace(escaped))
	unsplit := []string{whole, withoutParameters(whole)}
	for _, glob := range globs {
		// A glob that has %2F says that its server is one of those.
		glob = strings.ReplaceAll(glob, "%2f", "%2F")
		if fitsAll(glob, unsplit) && (strings.Contains(glob, "%2F") || fitsAll(glob, readings)) {
			return nil
		}
	}
	return errors.New("paths allows only " + strings.Join(globs, ", "))
}

func fitsAll(glob string, paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool { return !doublestar.MatchUnvalidated(glob, path) })
}

// withoutParameters reads /a;x=1/b as /a/b, as Java's servers do.
func withoutParameters(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i], _, _ = strings.Cut(segment, ";")
	}
	return strings.Join(segments, "/")
}

func isOdd(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		if segment != "" && strings.Trim(segment, ". ") == "" {
			return true
		}
	}
	return strings.Contains(path, "//") || strings.ContainsAny(path, `%?#\`) || strings.ContainsFunc(path, unicode.IsControl)
}
