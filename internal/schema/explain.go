package schema

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"actionplane/internal/rawjson"
)

// maxCollected bounds the faults that are worded, of which only a few are shown.
const maxCollected = 100

// fault is one thing wrong with the value at path.
type fault struct {
	path []string
	text string
	// wanted lists what would have been right, if the value is of the wrong type
	// (got is then its type) or not among the allowed values.
	wanted []string
	got    string
	// choices has the faults under each alternative, if the value fits none.
	choices [][]fault
}

// explain turns the library's tree of errors into a list of faults.
func explain(e *jsonschema.ValidationError) []fault {
	path := e.InstanceLocation
	each := func(names []string, text string) []fault {
		var faults []fault
		for _, name := range names[:min(len(names), maxCollected)] {
			faults = append(faults, fault{path: append(slices.Clip(path), name), text: text})
		}
		return faults
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var faults []fault
		for _, cause := range e.Causes {
			if faults = append(faults, explain(cause)...); len(faults) >= maxCollected {
				break
			}
		}
		return faults
	case *kind.AnyOf, *kind.OneOf:
		if len(e.Causes) == 0 {
			return []fault{{path: path, text: "fits more than one of the allowed forms, and must fit exactly one"}}
		}
		return explainChoice(e)
	case *kind.Required:
		return each(k.Missing, "is required")
	case *kind.Dependency:
		return each(k.Missing, "is required along with "+quote(k.Prop))
	case *kind.DependentRequired:
		return each(k.Missing, "is required along with "+quote(k.Prop))
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
		return each(k.Properties, "is not a known field")
	case *kind.PropertyNames: // the library's location is not reliable here
		return []fault{{text: "may not hold a field named " + quote(k.Property)}}
	case *kind.Type:
		return []fault{{path: path, wanted: withArticles(k.Want), got: k.Got}}
	case *kind.Enum:
		return []fault{{path: path, wanted: literals(k.Want...), text: "is not allowed"}}
	case *kind.Const:
		return []fault{{path: path, wanted: literals(k.Want)}}
	default:
		return []fault{{path: path, text: requirement(k)}}
	}
}

// explainChoice explains a value that fits no alternative by those that it was
// evidently meant to fit: not one for another type of value, nor one whose
// constant, such as "kind": "card", it does not have.
func explainChoice(e *jsonschema.ValidationError) []fault {
	depth := len(e.InstanceLocation)
	var meant, tagged [][]fault
	var mistyped, tags []fault
	for _, cause := range e.Causes {
		faults := explain(cause)
		tag := slices.IndexFunc(faults, func(f fault) bool { return len(f.path) == depth+1 && len(f.wanted) == 1 && f.got == "" })
		switch {
		case len(faults) == 1 && len(faults[0].path) == depth && faults[0].wanted != nil:
			mistyped = append(mistyped, faults[0])
		case tag >= 0:
			tagged, tags = append(tagged, faults), append(tags, faults[tag])
		default:
			meant = append(meant, faults)
		}
	}
	switch {
	case len(meant) > 0:
	case len(tags) == 0:
		return []fault{merge(mistyped)}
	case !slices.ContainsFunc(tags, func(f fault) bool { return !slices.Equal(f.path, tags[0].path) }):
		return []fault{merge(tags)}
	default:
		meant = tagged
	}
	if len(meant) == 1 {
		return meant[0]
	}
	return []fault{{path: e.InstanceLocation, choices: meant}}
}

// merge joins faults of one value into one that lists all that it could be.
func merge(faults []fault) fault {
	merged := fault{path: faults[0].path, text: faults[0].text, got: faults[0].got}
	for _, f := range faults {
		if f.got == "" {
			merged.got = "" // its type may well be right
		}
		for _, wanted := range f.wanted {
			if len(merged.wanted) <= maxListed && !slices.Contains(merged.wanted, wanted) {
				merged.wanted = append(merged.wanted, wanted)
			}
		}
	}
	return merged
}

func withArticles(types []string) []string {
	named := make([]string, len(types))
	for i, name := range types {
		switch name {
		case "null":
			named[i] = name
		case "array", "integer", "object":
			named[i] = "an " + name
		default:
			named[i] = "a " + name
		}
	}
	return named
}

func literals(values ...any) []string {
	var texts []string
	for _, value := range values[:min(len(values), maxListed+1)] {
		text, _ := json.Marshal(value, json.Deterministic(true), json.WithMarshalers(json.MarshalFunc(asWritten)))
		texts = append(texts, clip(string(text), maxQuoted))
	}
	return texts
}

func asWritten(number rawjson.Number) ([]byte, error) { return []byte(number), nil }

// requirement words the faults that concern one keyword and one value.
func requirement(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return count("at least", k.Want, "character", k.Got)
	case *kind.MaxLength:
		return count("at most", k.Want, "character", k.Got)
	case *kind.MinItems:
		return count("at least", k.Want, "item", k.Got)
	case *kind.MaxItems:
		return count("at most", k.Want, "item", k.Got)
	case *kind.MinProperties:
		return count("at least", k.Want, "field", k.Got)
	case *kind.MaxProperties:
		return count("at most", k.Want, "field", k.Got)
	case *kind.Contains:
		return count("at least", 1, "matching item", 0)
	case *kind.MinContains:
		return count("at least", k.Want, "matching item", len(k.Got))
	case *kind.MaxContains:
		return count("at most", k.Want, "matching item", len(k.Got))
	case *kind.AdditionalItems:
		return fmt.Sprintf("has too many items; remove the last %d", k.Count)
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, but items %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.Pattern:
		return "must match the pattern " + slashed(k.Want)
	case *kind.Format: // only a schema itself is checked for formats
		return "must be a valid " + k.Want
	case *kind.Not:
		return "has a form that the schema forbids"
	default:
		return "is not allowed"
	}
}

func count(bound string, want int, noun string, got int) string {
	if want != 1 {
		noun += "s"
	}
	return fmt.Sprintf("must have %s %d %s, got %d", bound, want, noun, got)
}

func decimal(number *big.Rat) string {
	places, _ := number.FloatPrec()
	return clip(number.FloatString(places), maxQuoted)
}
