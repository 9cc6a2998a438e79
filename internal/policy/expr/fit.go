package expr

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// Fit is how an expression suits one schema.
type Fit struct {
	// Fields has the same places, in the same order, for every schema.
	Fields []Field
	// Unguarded is the path of an undeclared field that evaluation can reach.
	Unguarded string
	// Mismatch is a fault of types.
	Mismatch error
}

// Fit checks the expression with a shape for one variable. Known holds what is
// fixed along with that shape, so that a test of it can guard a field.
func (p *Program) Fit(variable string, shape *Shape, known Vars) Fit {
	variables := maps.Clone(p.env.variables)
	variables[variable] = shape
	w := p.walk(variables)
	g := guards{program: p, known: known, absent: map[int64]Field{}}
	for _, field := range w.fields {
		if field.Status <= Unlisted {
			g.absent[field.node] = field
		}
	}
	fit := Fit{Fields: w.fields, Mismatch: p.mismatch(w)}
	if len(g.absent) > 0 {
		fit.Unguarded = g.unguarded(p.lowered.Expr())
	}
	return fit
}

// mismatch runs CEL's checker with each field cast to its type. Schemas that
// agree on those types share the answer.
func (p *Program) mismatch(w *walker) error {
	signature := fmt.Sprint(w.casts)
	err, done := p.mismatches[signature]
	if !done {
		err = p.checkWith(w.casts)
		p.mismatches[signature] = err
	}
	return err
}

func (p *Program) checkWith(casts map[int64]string) error {
	tree, factory := ast.Copy(p.parsed), ast.NewExprFactory()
	id := ast.MaxID(tree)
	visit(tree.Expr(), func(node ast.Expr) {
		if cast, ok := casts[node.ID()]; ok {
			id++
			inner := factory.NewUnspecifiedExpr(id)
			inner.SetKindCase(node)
			node.SetKindCase(factory.NewCall(node.ID(), cast, inner))
		}
	})
	tree, err := p.env.check(tree)
	if err != nil {
		return err
	}
	switch t := tree.GetType(tree.Expr().ID()); {
	case t.Kind() == types.DynKind, p.result == Value,
		p.result == Number && t.Kind() == types.IntKind,
		p.result == Condition && t.Kind() == types.BoolKind,
		p.result == Text && (t.Kind() == types.StringKind || t.Kind() == types.IntKind):
		return nil
	case t.Kind() == types.IntKind:
		return p.wrongResult("number")
	default:
		return p.wrongResult(t.TypeName())
	}
}

// guards finds out whether evaluation can reach a field that a schema lacks.
type guards struct {
	program *Program
	known   Vars
	absent  map[int64]Field
}

func (g guards) unguarded(node ast.Expr) string {
	operands := children(node)
	switch node.AsCall().FunctionName() {
	case operators.LogicalAnd, operators.LogicalOr:
		if g.truth(node) != nil {
			return ""
		}
	case operators.Conditional:
		switch g.truth(operands[0]) {
		case types.True:
			operands = operands[1:2]
		case types.False:
			operands = operands[2:]
		}
	}
	for _, operand := range operands {
		if path := g.unguarded(operand); path != "" {
			return path
		}
	}
	if field, ok := g.absent[node.ID()]; ok && !field.optional {
		return field.Path
	}
	return ""
}

// truth is the value of a test that is settled for this schema, or nil.
func (g guards) truth(node ast.Expr) ref.Val {
	function := node.AsCall().FunctionName()
	if _, ok := g.absent[node.ID()]; ok && (node.AsSelect().IsTestOnly() || function == exact+operators.In) {
		return types.False
	}
	var operands []ref.Val
	switch function {
	case operators.LogicalNot, operators.LogicalAnd, operators.LogicalOr:
		for _, operand := range children(node) {
			operands = append(operands, g.truth(operand))
		}
	default:
		return g.evaluate(node)
	}
	settles := types.Bool(function == operators.LogicalOr)
	switch {
	case function != operators.LogicalNot && slices.Contains(operands, ref.Val(settles)):
		return settles
	case slices.Contains(operands, nil):
		return nil
	case function == operators.LogicalNot:
		return !operands[0].(types.Bool)
	}
	return !settles
}

// evaluate runs a part of the expression on what is known.
func (g guards) evaluate(node ast.Expr) ref.Val {
	p := g.program
	part, planned := p.parts[node.ID()]
	if !planned {
		var err error
		if part, err = p.env.plan(ast.NewAST(node, p.lowered.SourceInfo())); err != nil {
			return nil
		}
		p.parts[node.ID()] = part
	}
	if value, _, _ := part.Eval(g.known); value == types.True || value == types.False {
		return value
	}
	return nil
}
