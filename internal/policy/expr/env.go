// Package expr is CEL as policies need it: numbers are exact, a comparison of
// different kinds fails, and fields are checked against JSON Schemas.
//
// CEL's checker is told that every number is an int, so that all numbers mix.
// Once an expression is checked, its operators are replaced with exact ones.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	_ "time/tzdata" // a named time zone must mean the same on a host with no zone files

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/checker"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/stdlib"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
)

// Env is the language with a set of variables. It is safe for concurrent use.
type Env struct {
	cel         *cel.Env
	parser      *parser.Parser
	checker     *checker.Env
	variables   map[string]*Shape
	tokens      *regexp.Regexp
	comparisons map[string]func(a, b ref.Val) ref.Val
}

// NewEnv declares the variables. One with a nil shape may hold anything.
func NewEnv(variables map[string]*Shape) (*Env, error) {
	options := []cel.EnvOption{
		cel.CustomTypeAdapter(adapter{}),
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Lists(),
		cel.Constant("decimal", cel.DynType, decimalType),
		cel.Function("decimal",
			cel.Overload("decimal", []*cel.Type{cel.DynType}, cel.IntType, cel.UnaryBinding(toDecimal))),
		cel.Function("sum", cel.MemberOverload("sum", []*cel.Type{cel.ListType(cel.IntType)}, cel.IntType)),
	}
	options = append(options, digestFunction())
	options = append(options, historyFunctions()...)
	for name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	one, two := []*cel.Type{cel.DynType}, []*cel.Type{cel.DynType, cel.DynType}
	for name, t := range casts() {
		options = append(options, cel.Function(name, cel.Overload(name, one, t)))
	}
	for name, op := range unary() {
		options = append(options,
			cel.Function(exact+name, cel.Overload(exact+name+"/1", one, cel.DynType), cel.SingletonUnaryBinding(op)))
	}
	for name, op := range binary() {
		options = append(options,
			cel.Function(exact+name, cel.Overload(exact+name+"/2", two, cel.DynType), cel.SingletonBinaryBinding(op)))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	// The parser that cel.Env has takes about ten times as long.
	parse, err := parser.NewParser(parser.EnablePrattParser(true), parser.Macros(env.Macros()...), parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true))
	if err != nil {
		return nil, err
	}
	// A checker of our own can check a tree again without parsing it again.
	check, err := checker.NewEnv(env.Container, env.CELTypeProvider())
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		check.AddIdents(slices.Concat(stdlib.Types(), env.Variables())...),
		check.AddFunctions(slices.Collect(maps.Values(env.Functions()))...))
	return &Env{cel: env, parser: parse, checker: check, variables: variables, tokens: regexp.MustCompile(tokens), comparisons: comparisons()}, err
}

// tokens matches numbers, and whatever else can hold a digit.
const tokens = `(?s)(?:[bB]?[rR]|[rR][bB])(?:""".*?"""|'''.*?'''|"[^"\n]*"|'[^'\n]*')` +
	`|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'` +
	"|//[^\n]*|`[^`]*`" + `|[A-Za-z_]\w*|0[xX][0-9a-fA-F]+|\d*\.?\d+(?:[eE][+-]?\d+)?[uU]?`

// quoteNumbers writes each literal that is no int64 as decimal("..."), before
// the parser can round it to a float.
func (e *Env) quoteNumbers(text string) string {
	return e.tokens.ReplaceAllStringFunc(text, func(token string) string {
		if !strings.ContainsAny(token[:1], ".0123456789") || strings.ContainsAny(token, "xX") {
			return token
		}
		token = strings.TrimRight(token, "uU")
		if _, err := strconv.ParseInt(token, 10, 64); err == nil {
			return token
		}
		if token = strings.TrimLeft(token, "0"); strings.IndexAny(token, ".eE") == 0 {
			token = "0" + token
		}
		return ` decimal("` + token + `")`
	})
}

// parse reads an expression, and refuses what would bring a float back.
func (e *Env) parse(text string) (*ast.AST, error) {
	source := common.NewTextSource(e.quoteNumbers(text))
	parsed, faults := e.parser.Parse(source)
	if all := faults.GetErrors(); len(all) > 0 {
		return nil, errors.New(all[0].Message + place(source, all[0].Location))
	}
	var err error
	visit(parsed.Expr(), func(node ast.Expr) {
		switch node.Kind() {
		case ast.LiteralKind:
			if t := node.AsLiteral().Type(); t == types.DoubleType || t == types.UintType {
				err = errors.New("write numbers in plain decimal form")
			}
		case ast.IdentKind:
			if name := node.AsIdent(); name == "int" || name == "uint" || name == "double" {
				err = errors.New("every number has the type decimal, not " + name + "; x == int(x) tests for a whole one")
			}
		case ast.StructKind:
			err = errors.New("protocol buffer messages are not available")
		case ast.CallKind:
			switch node.AsCall().FunctionName() {
			case "double":
				rename(node, "decimal")
			case "uint":
				err = errors.New("uint() is not available; use int()")
			case "format":
				err = errors.New("format() is not available, because it rounds numbers; use string() and +")
			}
		}
	})
	return parsed, err
}

// quotedNumber is what quoteNumbers writes.
const quotedNumber = `decimal\("([^"]*)"\)`

// place quotes what starts where the parser stopped, which its messages leave out.
func place(source common.Source, at common.Location) string {
	line, _ := source.Snippet(at.Line())
	if runes := []rune(line); at.Column() >= 0 && at.Column() < len(runes) {
		return fmt.Sprintf(", at %.20q", regexp.MustCompile(quotedNumber).ReplaceAllString(string(runes[at.Column():]), "$1"))
	}
	return ""
}

// check type-checks a tree, which it takes over.
func (e *Env) check(tree *ast.AST) (*ast.AST, error) {
	checked, faults := checker.Check(tree, common.NewTextSource(""), e.checker)
	if all := faults.GetErrors(); len(all) > 0 {
		return nil, errors.New(e.reword(all[0].Message))
	}
	return checked, nil
}

// lower replaces a checked tree's operators with the exact ones, and reads its
// decimal literals once.
func (e *Env) lower(tree *ast.AST) (err error) {
	lastID := ast.MaxID(tree)
	visit(tree.Expr(), func(node ast.Expr) {
		if node.Kind() != ast.CallKind {
			return
		}
		call := node.AsCall()
		switch name := call.FunctionName(); {
		case name == "decimal" && call.Args()[0].Kind() == ast.LiteralKind:
			value := toDecimal(call.Args()[0].AsLiteral())
			if fault, ok := value.(*types.Err); ok {
				err = fault
			}
			node.SetKindCase(ast.NewExprFactory().NewLiteral(node.ID(), value))
		case name == operators.Add && isAccumulator(call.Args()[0]):
			// A macro's own append, which CEL does in place.
		case name == Succeeded || name == untrusted:
			lastID++
			passHistory(tree, node, lastID)
		case e.cel.HasFunction(exact + name):
			rename(node, exact+name)
			delete(tree.ReferenceMap(), node.ID())
		}
	})
	return err
}

func isAccumulator(node ast.Expr) bool { return strings.HasPrefix(node.AsIdent(), "@") }

// rename makes a call a plain call of another function.
func rename(node ast.Expr, function string) {
	node.SetKindCase(ast.NewExprFactory().NewCall(node.ID(), function, children(node)...))
}

// visit calls f on every node, children first.
func visit(node ast.Expr, f func(ast.Expr)) { ast.PostOrderVisit(node, ast.NewExprVisitor(f)) }

// children lists the operands of a node, a call's receiver first.
func children(node ast.Expr) (all []ast.Expr) {
	switch node.Kind() {
	case ast.SelectKind:
		return []ast.Expr{node.AsSelect().Operand()}
	case ast.CallKind:
		if node.AsCall().IsMemberFunction() {
			all = append(all, node.AsCall().Target())
		}
		return append(all, node.AsCall().Args()...)
	case ast.ListKind:
		return node.AsList().Elements()
	case ast.MapKind:
		for _, entry := range node.AsMap().Entries() {
			all = append(all, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		loop := node.AsComprehension()
		return []ast.Expr{loop.IterRange(), loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()}
	}
	return all
}
