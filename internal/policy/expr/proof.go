package expr

import (
	"slices"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// test is a comparison of a field with a constant, and the answer that is sought.
type test struct {
	question
	names    []string // the variable, and those that lead to the field in it
	constant ref.Val
}

// question is all of a test but its constant.
type question struct {
	field    string // as a key
	function string // one of comparisons
	reversed bool   // the constant comes first
	sought   types.Bool
}

// presence is has(), as a comparison of an object with a name. itself is a field that stands alone.
const (
	presence = exact + "has"
	itself   = exact + "itself"
)

// comparisons are by their names in a lowered tree. But for those two, they are the very functions that CEL calls.
func comparisons() map[string]func(a, b ref.Val) ref.Val {
	all := map[string]func(a, b ref.Val) ref.Val{
		overloads.StartsWith: types.StringStartsWith, overloads.EndsWith: types.StringEndsWith, overloads.Contains: types.StringContains,
		exact + operators.In: in, presence: has, itself: func(field, _ ref.Val) ref.Val { return field },
	}
	standIns := binary()
	for _, name := range orderings {
		all[exact+name] = standIns[name]
	}
	return all
}

// orderings give an answer that depends only on which operand is the greater.
var orderings = []string{operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals}

// has gives no answer unless the object is a plain one, and the member is at hand or absent.
func has(object, name ref.Val) ref.Val {
	members, isObject := object.Value().(map[string]any)
	member, present := members[string(name.(types.String))]
	if !isObject || isPending(member) {
		return nil
	}
	return types.Bool(present)
}

// isPending reports whether a value has yet to be loaded, is not known, or is a failure.
func isPending(value any) bool {
	switch value.(type) {
	case Lazy, *types.Unknown, *types.Err:
		return true
	}
	return false
}

// maxProofs bounds those of one part of a condition, which can double with each operator.
const maxProofs = 16

// proofs lists ways to tell that a part of a lowered tree gives a value: it does if all the
// tests of any one pass. There may be other ways.
func (e *Env) proofs(node ast.Expr, sought types.Bool) (all [][]test) {
	operands := children(node)
	switch function := node.AsCall().FunctionName(); {
	case function == operators.LogicalNot:
		return e.proofs(operands[0], !sought)
	case function == operators.LogicalAnd || function == operators.LogicalOr:
		left, right := e.proofs(operands[0], sought), e.proofs(operands[1], sought)
		if sought == (function == operators.LogicalOr) { // one operand settles it, even if the other fails
			all = append(left, right...)
			break
		}
		for _, a := range left {
			for _, b := range right {
				all = append(all, slices.Concat(a, b))
			}
		}
	case node.AsSelect().IsTestOnly():
		return proof(question{function: presence, sought: sought}, operands[0], types.String(node.AsSelect().FieldName()))
	case e.comparisons[function] == nil:
		return proof(question{function: itself, sought: sought}, node, types.True)
	case constant(operands[1]) != nil:
		return proof(question{function: function, sought: sought}, operands[0], constant(operands[1]))
	case constant(operands[0]) != nil:
		return proof(question{function: function, sought: sought, reversed: true}, operands[1], constant(operands[0]))
	}
	return all[:min(len(all), maxProofs)]
}

// proof is that of one test. There is none unless the node is a field: a.b or a["b"], to any depth.
func proof(q question, node ast.Expr, constant ref.Val) [][]test {
	var names []string
	for node.Kind() != ast.IdentKind {
		operand, name, selects := selection(node)
		if !selects || node.AsSelect().IsTestOnly() || node.Kind() == ast.CallKind && node.AsCall().FunctionName() != operators.Index {
			return nil
		}
		node, names = operand, append(names, name)
	}
	names = append(names, node.AsIdent())
	slices.Reverse(names)
	for _, name := range names {
		q.field += strconv.Quote(name)
	}
	return [][]test{{{q, names, constant}}}
}

// constant is the value of a literal or of a list of them, or else nil.
func constant(node ast.Expr) ref.Val {
	if node.Kind() != ast.ListKind || len(node.AsList().OptionalIndices()) > 0 {
		return node.AsLiteral()
	}
	var items []ref.Val
	for _, item := range node.AsList().Elements() {
		items = append(items, item.AsLiteral())
	}
	if slices.Contains(items, nil) {
		return nil
	}
	return types.NewRefValList(adapter{}, items)
}
