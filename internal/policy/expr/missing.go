package expr

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// Missing is an ErrUnknown that names the facts which are not known.
type Missing []string

func (m Missing) Error() string { return "not recorded: " + strings.Join(m, "; ") }

func (Missing) Unwrap() error { return ErrUnknown }

// Value stands for a value that rests on these facts, anywhere in a variable.
func (m Missing) Value() ref.Val {
	var all *types.Unknown
	for _, fact := range m {
		all = types.MergeUnknowns(all, types.NewUnknown(0, types.NewAttributeTrail(fact)))
	}
	return all
}

// UnknownFor is the value of what could not be evaluated for an ErrUnknown.
func UnknownFor(err error) ref.Val {
	if missing, named := errors.AsType[Missing](err); named {
		return missing.Value()
	}
	return unknown
}

// Lacking returns the ErrUnknown of a value that is not known, or else nil.
func Lacking(value any) error {
	if unknown, ok := value.(*types.Unknown); ok {
		return unknownError(unknown)
	}
	return nil
}

// unknownError is the opposite of UnknownFor.
func unknownError(value *types.Unknown) error {
	var missing Missing
	for _, id := range value.IDs() {
		trails, _ := value.GetAttributeTrails(id)
		for _, trail := range trails {
			if fact := trail.Variable(); fact != "" && !slices.Contains(missing, fact) {
				missing = append(missing, fact)
			}
		}
	}
	if missing == nil {
		return ErrUnknown
	}
	return missing
}
