package expr

import (
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json/jsontext"
)

// Conjunct is one of the conditions that && joins at the top of an expression.
type Conjunct struct {
	// Text is as it was written.
	Text string
	*Program
	// Want is set if the condition says what one field of a variable must be:
	// v.a.b == EXPR either way round, v.a or !v.a. Field is then that field.
	Want  *Program
	Field jsontext.Pointer
}

// Conjuncts takes a Condition apart. Each Field is one of the named variable.
func (p *Program) Conjuncts(variable string) (all []Conjunct) {
	if parts := p.operands(operators.LogicalAnd, "&&", Condition); parts != nil {
		for _, part := range parts {
			all = append(all, part.Conjuncts(variable)...)
		}
		return all
	}
	c := Conjunct{Text: strings.TrimSpace(p.text), Program: p}
	node, want := p.parsed.Expr(), "true"
	if node.AsCall().FunctionName() == operators.LogicalNot {
		node, want = node.AsCall().Args()[0], "false"
	}
	if field, ok := pointer(node, variable); ok {
		c.Field = field
		c.Want, _ = p.env.Compile(want, Value)
	} else if sides := p.operands(operators.Equals, "==", Value); len(sides) == 2 {
		for i, side := range sides {
			if field, ok := pointer(side.parsed.Expr(), variable); ok {
				c.Field, c.Want = field, sides[1-i]
				break
			}
		}
	}
	return []Conjunct{c}
}

// operands compiles each operand of the outermost operator, if that is the one
// given. It cuts the text, since the tree no longer has it as it was written.
func (p *Program) operands(operator, symbol string, result Result) (parts []*Program) {
	if p.parsed.Expr().AsCall().FunctionName() != operator {
		return nil
	}
	for _, text := range cut(p.text, p.env.mask(p.text), symbol) {
		part, err := p.env.Compile(text, result)
		if err != nil {
			return nil
		}
		part.Discreet = p.Discreet
		parts = append(parts, part)
	}
	return parts
}

// mask blanks comments and fills strings in, keeping every offset.
func (e *Env) mask(text string) string {
	return e.tokens.ReplaceAllStringFunc(text, func(token string) string {
		if strings.HasPrefix(token, "//") {
			return strings.Repeat(" ", len(token))
		}
		return strings.Repeat("_", len(token))
	})
}

// cut parts text at each symbol outside brackets, looking inside parentheses
// that enclose it all. It gives nil if there is none.
func cut(text, masked, symbol string) (parts []string) {
	text, masked = trim(text, masked)
	depth, start := 0, 0
	add := func(end int) {
		part, _ := trim(text[start:end], masked[start:end])
		parts, start = append(parts, part), end+len(symbol)
	}
	for i := range len(masked) {
		switch masked[i] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		if depth == 0 && strings.HasPrefix(masked[i:], symbol) {
			add(i)
		}
	}
	if parts != nil {
		add(len(text))
	} else if last := len(masked) - 1; last > 0 && masked[0] == '(' && masked[last] == ')' {
		return cut(text[1:last], masked[1:last], symbol)
	}
	return parts
}

// trim drops the space and comments around text.
func trim(text, masked string) (_, _ string) {
	inner := strings.TrimSpace(masked)
	start := strings.Index(masked, inner)
	return text[start : start+len(inner)], inner
}

// pointer reads a chain of fixed names and indexes on a variable.
func pointer(node ast.Expr, variable string) (jsontext.Pointer, bool) {
	var operand ast.Expr
	var token string
	switch call := node.AsCall(); {
	case node.Kind() == ast.SelectKind && !node.AsSelect().IsTestOnly():
		operand, token = node.AsSelect().Operand(), node.AsSelect().FieldName()
	case call.FunctionName() == operators.Index:
		operand = call.Args()[0]
		switch index := call.Args()[1].AsLiteral().(type) {
		case types.String:
			token = string(index)
		case types.Int:
			token = strconv.FormatInt(int64(index), 10)
		default:
			return "", false
		}
	default:
		return "", node.AsIdent() == variable
	}
	parent, ok := pointer(operand, variable)
	return parent.AppendToken(token), ok
}
