package expr

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// Sieve is an index of many conditions, by their comparisons of a field with a constant. It finds
// those that are sure to be false, as most are, and reads each field once for them all. Whether
// one holds, fails or is not known is always left to CEL. It is safe for concurrent use.
type Sieve struct {
	conditions int
	columns    []*column // by field
	// For each proof: how many tests it has, and the condition that it shows to be false.
	tests, condition []int32
}

// column has the tests that differ only in their constants.
type column struct {
	question
	names   []string
	compare func(a, b ref.Val) ref.Val
	// sortedAs is the kind of all the constants, if they are sorted.
	sortedAs string
	entries  []entry
}

type entry struct {
	constant ref.Val
	proof    int32
}

// NewSieve indexes some Conditions.
func NewSieve(conditions []*Program) *Sieve {
	type key struct {
		question
		sortedAs string
	}
	s, columns := &Sieve{conditions: len(conditions)}, map[key]*column{}
	for i, p := range conditions {
		for _, proof := range p.env.proofs(p.lowered.Expr(), types.False) {
			for _, t := range proof {
				k := key{question: t.question}
				if kind := kindOf(t.constant); (kind == "number" || kind == "string") && slices.Contains(orderings, strings.TrimPrefix(t.function, exact)) {
					k.sortedAs = kind
				}
				if columns[k] == nil {
					columns[k] = &column{question: t.question, names: t.names, compare: p.env.comparisons[t.function], sortedAs: k.sortedAs}
					s.columns = append(s.columns, columns[k])
				}
				columns[k].entries = append(columns[k].entries, entry{t.constant, int32(len(s.tests))})
			}
			s.tests, s.condition = append(s.tests, int32(len(proof))), append(s.condition, int32(i))
		}
	}
	slices.SortFunc(s.columns, func(a, b *column) int { return cmp.Compare(a.field, b.field) })
	for _, c := range s.columns {
		if c.sortedAs != "" {
			slices.SortFunc(c.entries, func(a, b entry) int { return order(a, b.constant) })
		}
	}
	return s
}

func order(e entry, value ref.Val) int { return int(compare(e.constant, value).(types.Int)) }

// False reports for each condition whether it is sure to be.
func (s *Sieve) False(vars Vars) []bool {
	found, unpassed := make([]bool, s.conditions), slices.Clone(s.tests)
	var value ref.Val
	for i, c := range s.columns {
		if i == 0 || c.field != s.columns[i-1].field {
			value = read(vars, c.names)
		}
		if value == nil || c.searches() && weigh(value) > maxSearched {
			continue
		}
		for rest := c.entries; len(rest) > 0; {
			alike := c.alike(rest, value)
			if c.passes(value, rest[0].constant) {
				for _, e := range rest[:alike] {
					if unpassed[e.proof]--; unpassed[e.proof] == 0 {
						found[s.condition[e.proof]] = true
					}
				}
			}
			rest = rest[alike:]
		}
	}
	return found
}

// maxSearched is the weight of the largest value that a sieve looks through. CEL has a cost limit
// for a larger one, and skips it if an earlier operand has settled the answer.
const maxSearched = 32

func (c *column) searches() bool {
	return c.function == overloads.Contains && !c.reversed || c.function == exact+operators.In && c.reversed
}

// alike counts the entries that give the answer which the first does: those on its side of the value.
func (c *column) alike(entries []entry, value ref.Val) int {
	if len(entries) == 1 || c.sortedAs == "" {
		return 1
	}
	if kindOf(value) != c.sortedAs {
		return len(entries)
	}
	count, _ := slices.BinarySearchFunc(entries, order(entries[0], value)+1, func(e entry, side int) int { return order(e, value) - side })
	return count
}

func (c *column) passes(value, constant ref.Val) bool {
	if c.reversed {
		value, constant = constant, value
	}
	return c.compare(value, constant) == c.sought
}

// read gives nil for a field that is not there, is pending, or is not in plain objects.
func read(vars Vars, names []string) ref.Val {
	value, found := vars.ResolveName(names[0])
	for i := 1; found && i < len(names); i++ {
		object, _ := value.(map[string]any)
		value, found = object[names[i]]
	}
	if !found || isPending(value) {
		return nil
	}
	return adapter{}.NativeToValue(value)
}
