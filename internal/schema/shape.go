package schema

import (
	"errors"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// shape is all that a subschema says about one value, through every $ref and
// every branch, whether or not that branch would be taken.
type shape struct {
	// parts are the subschemas that apply to the value, itself among them, and
	// ways is the number of routes to all of them together.
	parts []route
	ways  float64
	// names has every property name that a part mentions.
	names map[string]bool
}

// route is a subschema, and the number of ways in which validation can reach it.
type route struct {
	*jsonschema.Schema
	ways float64
}

// join adds ways of reaching a subschema, which stays in the list only once.
func join(routes []route, s *jsonschema.Schema, ways float64) []route {
	if s == nil {
		return routes
	}
	for i := range routes {
		if routes[i].Schema == s {
			routes[i].ways += ways
			return routes
		}
	}
	return append(routes, route{s, ways})
}

// shapes has the shape of every subschema that the root can reach.
type shapes map[*jsonschema.Schema]*shape

func (all shapes) addAll(root *jsonschema.Schema) error {
	seen := map[*jsonschema.Schema]bool{root: true}
	for queue := []*jsonschema.Schema{root}; len(queue) > 0; queue = queue[1:] {
		if _, err := all.add(queue[0]); err != nil {
			return err
		}
		for _, next := range slices.Concat(beside(queue[0]), below(queue[0])) {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return nil
}

func (all shapes) add(s *jsonschema.Schema) (*shape, error) {
	if known, started := all[s]; started {
		if known == nil {
			return nil, errors.New("a $ref leads back to itself without entering a property or an item")
		}
		return known, nil
	}
	all[s] = nil
	own := &shape{parts: []route{{s, 1}}, ways: 1, names: mentioned(s)}
	for _, next := range beside(s) {
		other, err := all.add(next)
		if err != nil {
			return nil, err
		}
		for _, part := range other.parts {
			own.parts = join(own.parts, part.Schema, part.ways)
		}
		own.ways += other.ways
		maps.Copy(own.names, other.names)
	}
	if own.ways > spareVisits {
		return nil, errors.New("its alternatives multiply beyond what can be checked")
	}
	all[s] = own
	return own, nil
}

// beside returns the subschemas that apply to the same value as s.
func beside(s *jsonschema.Schema) []*jsonschema.Schema {
	found := subschemas(s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.AllOf, s.AnyOf, s.OneOf)
	if s.DynamicRef != nil {
		found = append(found, s.DynamicRef.Ref)
	}
	for _, dependency := range s.Dependencies {
		found = append(found, subschemas(dependency)...)
	}
	return slices.AppendSeq(found, maps.Values(s.DependentSchemas))
}

// below returns the subschemas that apply to what is inside the value.
func below(s *jsonschema.Schema) []*jsonschema.Schema {
	found := subschemas(s.AdditionalProperties, s.UnevaluatedProperties, s.PropertyNames,
		s.Items, s.AdditionalItems, s.PrefixItems, s.Items2020, s.UnevaluatedItems, s.Contains)
	return slices.AppendSeq(slices.AppendSeq(found, maps.Values(s.Properties)), maps.Values(s.PatternProperties))
}

// subschemas gathers the schemas among the values of keywords.
func subschemas(values ...any) []*jsonschema.Schema {
	var found []*jsonschema.Schema
	for _, value := range values {
		if list, ok := value.([]*jsonschema.Schema); ok {
			found = append(found, list...)
		} else if one := subschema(value); one != nil {
			found = append(found, one)
		}
	}
	return found
}

// subschema returns the value of a keyword if it is a schema, or else nil.
func subschema(value any) *jsonschema.Schema {
	s, _ := value.(*jsonschema.Schema)
	return s
}

// mentioned returns the property names that s itself declares or tests for.
func mentioned(s *jsonschema.Schema) map[string]bool {
	list := slices.AppendSeq(slices.Clone(s.Required), maps.Keys(s.Properties))
	list = slices.AppendSeq(list, maps.Keys(s.DependentSchemas))
	for name, others := range s.DependentRequired {
		list = append(append(list, name), others...)
	}
	for name, dependency := range s.Dependencies {
		others, _ := dependency.([]string)
		list = append(append(list, name), others...)
	}
	names := make(map[string]bool, len(list))
	for _, name := range list {
		names[name] = true
	}
	return names
}
