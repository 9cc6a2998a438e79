package schema

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Bounds that keep an error short, whatever the schema and the arguments hold.
const (
	maxFaults  = 5
	maxChoices = 3   // alternatives spelled out for one value
	maxListed  = 12  // allowed values
	maxQuoted  = 60  // bytes of one name or allowed value
	maxPattern = 200 // bytes
	maxPath    = 120 // bytes
	maxFault   = 400 // bytes
)

// report writes faults in value as one line. whole is the name of value itself.
func report(faults []fault, value any, whole string) string {
	slices.SortFunc(faults, func(a, b fault) int {
		return cmp.Or(slices.CompareFunc(a.path, b.path, compareSteps), strings.Compare(a.text, b.text))
	})
	var lines []string
	for _, f := range faults {
		line := clip(f.line(value, whole), maxFault)
		if slices.Contains(lines, line) {
			continue
		}
		if len(lines) == maxFaults {
			lines = append(lines, "and more")
			break
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

// compareSteps puts item 2 before item 10, and names in alphabetical order.
func compareSteps(a, b string) int {
	i, _ := strconv.Atoi(a)
	j, _ := strconv.Atoi(b)
	return cmp.Or(cmp.Compare(i, j), strings.Compare(a, b))
}

func (f fault) line(value any, whole string) string {
	text := f.text
	switch {
	case f.choices != nil:
		var forms []string
		for _, faults := range f.choices[:min(len(f.choices), maxChoices)] {
			forms = append(forms, "("+report(faults, value, whole)+")")
		}
		text = "fits none of the allowed forms; fix " + strings.Join(slices.Compact(forms), " or ")
	case len(f.wanted) > maxListed:
		text = "must be " + strings.Join(f.wanted[:maxListed], ", ") + " or another value that the schema lists"
	case len(f.wanted) > 1:
		last := len(f.wanted) - 1
		text = "must be " + strings.Join(f.wanted[:last], ", ") + " or " + f.wanted[last]
	case len(f.wanted) == 1:
		text = "must be " + f.wanted[0]
	}
	if f.got != "" {
		text += ", got " + f.got
	}
	if len(f.path) == 0 {
		return whole + ": " + text
	}
	return locate(f.path, value) + ": " + text
}

// locate writes a path as items[2].sku. Only the value can tell an index from a
// name that is made of digits.
func locate(path []string, value any) string {
	var text string
	for _, step := range path {
		if items, ok := value.([]any); ok {
			i, _ := strconv.Atoi(step)
			text, value = fmt.Sprintf("%s[%d]", text, i), items[i]
			continue
		}
		members, _ := value.(map[string]any)
		value = members[step]
		if step == "" || len(step) > maxQuoted || strings.ContainsFunc(step, needsQuotes) {
			step = quote(step)
		}
		text += "." + step
	}
	text = strings.TrimPrefix(text, ".")
	if len(text) > maxPath { // the end names the field
		return "…" + strings.ToValidUTF8(text[len(text)-maxPath:], "")
	}
	return text
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-$@", r)
}

func quote(text string) string { return strconv.Quote(clip(text, maxQuoted)) }

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
