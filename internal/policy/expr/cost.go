package expr

import (
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// costLimit bounds one evaluation. A unit is about one step of the evaluator.
const costLimit = 1_000_000

// lookupCost is the price of asking the history, which may read a database.
const lookupCost = 100

// costs prices the stand-in functions, which CEL would count as one step each
// however large their operands.
type costs struct{}

func (costs) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if function == "digest" {
		return new(1 + weigh(args[0])/64) // so that the largest arguments still have one
	}
	if !strings.HasPrefix(function, exact) {
		return nil
	}
	var total uint64
	if function == exact+Succeeded || function == exact+untrusted {
		total = lookupCost
	}
	for _, arg := range args {
		total += weigh(arg)
	}
	if total == 0 {
		return nil // one step, without an allocation
	}
	return new(total + 1)
}

// weigh estimates the steps needed to read all of a value.
func weigh(value any) (steps uint64) {
	switch value := value.(type) {
	case string:
		return uint64(len(value) / 64)
	case types.String:
		return uint64(len(value) / 64)
	case types.Bytes:
		return uint64(len(value) / 64)
	case decimal:
		return uint64(value.Num().BitLen()+value.Denom().BitLen()) / 16
	case []any:
		for _, item := range value {
			steps += 1 + weigh(item)
		}
	case map[string]any:
		for _, item := range value {
			steps += 1 + weigh(item)
		}
	case traits.Lister:
		for it := value.Iterator(); it.HasNext() == types.True; {
			steps += 1 + weigh(it.Next())
		}
	case traits.Mapper:
		return max(uint64(value.Size().(types.Int)), weigh(value.Value()))
	}
	return steps
}
