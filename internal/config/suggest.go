package config

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the known name that word most likely misspells, or "" if
// none is close. Letter case is ignored, and the earlier name wins a tie.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	length := utf8.RuneCountInString(word)
	// Two swapped letters count as two edits, so even short words get two.
	best, limit := "", min(max(2, length/3), length-1)
	for _, name := range known {
		if gap := utf8.RuneCountInString(name) - length; gap > limit || -gap > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(name)); distance <= limit {
			best, limit = name, distance-1
		}
	}
	return best
}
