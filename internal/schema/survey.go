package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The library tries each alternative afresh, so under a recursive anyOf its work
// doubles with each level of the arguments. It may visit each pair of subschema
// and value this often on average, and this many times more in all.
const (
	visitsPerPair = 32
	spareVisits   = 500_000
)

// surveyor walks arguments once, holding at each value all the subschemas that
// could apply to it, so its own work does not grow with the routes to them.
type surveyor struct {
	shapes        shapes
	faults        []fault
	pairs, visits float64
}

// survey finds names that differ only in case from declared ones, and reports
// whether the library can validate args at a bearable cost.
func (all shapes) survey(root *jsonschema.Schema, args any) ([]fault, bool) {
	s := surveyor{shapes: all}
	switch args := args.(type) {
	case map[string]any:
		s.object(args, []route{{root, 1}})
	default:
		s.enter(args, []route{{root, 1}}, func() string { return "value" })
	}
	return s.faults, s.visits <= spareVisits+visitsPerPair*s.pairs
}

// enter walks one member or item, and puts its name before the faults in it.
func (s *surveyor) enter(value any, routes []route, name func() string) {
	if len(routes) == 0 {
		return
	}
	before := len(s.faults)
	switch value := value.(type) {
	case map[string]any:
		s.object(value, routes)
	case []any:
		s.array(value, routes)
	}
	for i := before; i < len(s.faults); i++ {
		s.faults[i].path = slices.Insert(s.faults[i].path, 0, name())
	}
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// parts returns every subschema that routes lead to without entering the value,
// and counts the library's work on a value with size members or items.
func (s *surveyor) parts(routes []route, size int) []route {
	parts := s.shapes[routes[0].Schema].parts
	if len(routes) > 1 || routes[0].ways > 1 {
		parts = nil
		for _, r := range routes {
			for _, part := range s.shapes[r.Schema].parts {
				parts = join(parts, part.Schema, r.ways*part.ways)
			}
		}
	}
	for _, part := range parts {
		s.pairs += float64(1 + size)
		s.visits += part.ways * float64(1+size)
	}
	return parts
}

func (s *surveyor) object(object map[string]any, routes []route) {
	parts := s.parts(routes, len(object))
	for name, value := range object {
		declared := slices.ContainsFunc(routes, func(r route) bool { return s.shapes[r.Schema].names[name] })
		if !declared {
			s.checkCase(name, routes)
		}
		if !isContainer(value) {
			continue
		}
		var next []route
		for _, part := range parts {
			next = memberRoutes(next, part, name)
		}
		s.enter(value, next, func() string { return name })
	}
}

func (s *surveyor) checkCase(name string, routes []route) {
	meant := ""
	for _, r := range routes {
		for declared := range s.shapes[r.Schema].names {
			// This is the folding that encoding/json matches field names by.
			if strings.EqualFold(name, declared) {
				meant = max(meant, declared)
			}
		}
	}
	if meant != "" && len(s.faults) < maxCollected {
		s.faults = append(s.faults, fault{path: []string{name}, text: "must be spelled " + quote(meant) + " (letter case matters)"})
	}
}

// memberRoutes adds the subschemas that part applies to one member.
func memberRoutes(next []route, part route, name string) []route {
	property, covered := part.Properties[name]
	next = join(next, property, part.ways)
	for pattern, s := range part.PatternProperties {
		if pattern.MatchString(name) {
			next, covered = join(next, s, part.ways), true
		}
	}
	if covered {
		return next
	}
	return join(next, cmp.Or(subschema(part.AdditionalProperties), part.UnevaluatedProperties), part.ways)
}

func (s *surveyor) array(array []any, routes []route) {
	parts := s.parts(routes, len(array))
	var next []route
	for i, value := range array {
		if !isContainer(value) {
			continue
		}
		next = next[:0]
		for _, part := range parts {
			next = join(join(next, itemSchema(part.Schema, i), part.ways), part.Contains, part.ways)
		}
		s.enter(value, next, func() string { return strconv.Itoa(i) })
	}
}

// itemSchema returns the subschema that s applies to item i, or nil.
func itemSchema(s *jsonschema.Schema, i int) *jsonschema.Schema {
	tuple, ok := s.Items.([]*jsonschema.Schema)
	if !ok {
		tuple = s.PrefixItems
	}
	if i < len(tuple) {
		return tuple[i]
	}
	return cmp.Or(s.Items2020, subschema(s.Items), subschema(s.AdditionalItems), s.UnevaluatedItems)
}
