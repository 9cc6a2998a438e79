package expr

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"actionplane/internal/config"
)

// Result is what an expression must give.
type Result string

// The results.
const (
	Condition Result = "true or false"
	Text      Result = "a string or a number"
	Number    Result = "a number"
	Value     Result = "a JSON value"
)

// Vars gives the values of variables: rawjson trees, []string or time.Time.
type Vars = interpreter.Activation

// Lazy is a part of a variable that is loaded each time that it is read, and
// only then.
type Lazy interface{ Load() any }

// Failure is a value that fails whatever reads it. The error must quote no
// value that a Discreet program would keep back.
func Failure(err error) ref.Val { return types.WrapErr(harmless{err}) }

func failure(format string, args ...any) ref.Val { return Failure(fmt.Errorf(format, args...)) }

// harmless marks an error that quotes no value.
type harmless struct{ error }

// Unknown is the value of a variable that is not known yet.
func Unknown() any { return unknown }

var unknown = types.NewUnknown(0, nil)

// ErrUnknown means that the answer depends on an Unknown variable.
var ErrUnknown = errors.New("the answer depends on what is not known yet")

// ErrCost means that evaluation was stopped at the cost limit.
var ErrCost = errors.New("it went past the cost limit")

// Program is a compiled expression. All methods but Fit are safe for
// concurrent use.
type Program struct {
	// Discreet keeps every value out of the errors of evaluation.
	Discreet bool

	env     *Env
	text    string
	result  Result
	parsed  *ast.AST // as written, for checks against schemas
	lowered *ast.AST // as run; a node has the same id in both
	program cel.Program
	usage
	// Fit's work, shared between schemas.
	mismatches map[string]error
	parts      map[int64]cel.Program
}

// Compile checks all that does not depend on a tool's schema.
func (e *Env) Compile(text string, result Result) (*Program, error) {
	parsed, err := e.parse(text)
	if err != nil {
		return nil, err
	}
	p := &Program{env: e, text: text, result: result, parsed: parsed, mismatches: map[string]error{}, parts: map[int64]cel.Program{}}
	w := p.walk(e.variables)
	p.usage = w.usage
	if w.fault != nil {
		return nil, w.fault
	}
	for _, field := range w.fields {
		if field.Status == Undeclared {
			return nil, fmt.Errorf("there is no %s%s", field.Path, Hint(field.Name, field.Siblings))
		}
	}
	if err := p.mismatch(w); err != nil {
		return nil, err
	}
	if p.lowered, err = e.check(ast.Copy(parsed)); err != nil {
		return nil, err
	}
	if err := e.lower(p.lowered); err != nil {
		return nil, err
	}
	if p.program, err = e.plan(p.lowered); err != nil {
		return nil, err
	}
	return p, nil
}

func (e *Env) plan(tree *ast.AST) (cel.Program, error) {
	return e.cel.PlanProgram(tree, cel.EvalOptions(cel.OptOptimize), cel.CostTracking(costs{}), cel.CostLimit(costLimit))
}

// Bool evaluates a Condition.
func (p *Program) Bool(vars Vars) (bool, error) {
	value, err := p.eval(vars)
	if err != nil {
		return false, err
	}
	truth, ok := value.(types.Bool)
	if !ok {
		return false, p.wrongResult(kindOf(value))
	}
	return bool(truth), nil
}

// Text evaluates a Text expression. Equal numbers give the same text.
func (p *Program) Text(vars Vars) (string, error) {
	value, err := p.eval(vars)
	if err != nil {
		return "", err
	}
	return textOf(value)
}

func textOf(value ref.Val) (string, error) {
	if isNumber(value) {
		return numberText(value)
	}
	text, ok := value.(types.String)
	if !ok {
		return "", fmt.Errorf("it gives %s, not %s", kindOf(value), Text)
	}
	return string(text), nil
}

// Number evaluates a Number expression. The caller owns the result.
func (p *Program) Number(vars Vars) (*big.Rat, error) {
	value, err := p.eval(vars)
	if err != nil {
		return nil, err
	}
	if !isNumber(value) {
		return nil, p.wrongResult(kindOf(value))
	}
	return new(big.Rat).Set(rat(value)), nil
}

func (p *Program) wrongResult(kind string) error {
	return fmt.Errorf("it gives %s, not %s", kind, p.result)
}

func (p *Program) eval(vars Vars) (ref.Val, error) {
	value, _, err := p.program.Eval(vars)
	if err != nil {
		return nil, p.explain(err)
	}
	if err := Lacking(value); err != nil {
		return nil, err
	}
	return value, nil
}

// explain words an error of evaluation. The text may quote an argument, so its
// length is bounded.
func (p *Program) explain(err error) error {
	if _, stopped := errors.AsType[interpreter.EvalCancelledError](err); stopped {
		return ErrCost
	}
	name, missing := strings.CutPrefix(err.Error(), "no such key: ")
	if !missing {
		_, safe := errors.AsType[harmless](err)
		switch {
		case safe || !p.Discreet:
		case strings.HasPrefix(err.Error(), "no such overload"):
			return errors.New("a value has the wrong type")
		case strings.HasPrefix(err.Error(), "index out of bounds"):
			return errors.New("a list is too short for an index")
		default:
			return errors.New("a value does not have the form that a function needs")
		}
		return fmt.Errorf("%.200s", strings.Replace(err.Error(), "no such overload", "a value has the wrong type", 1))
	}
	paths := map[string]bool{}
	visit(p.parsed.Expr(), func(node ast.Expr) {
		if _, field, ok := selection(node); ok && field == name {
			paths[describe(node)] = true
		}
	})
	if len(paths) == 0 && p.Discreet {
		return errors.New("a field that it looks up is missing")
	}
	if len(paths) == 0 {
		return fmt.Errorf("the field %.80q is missing", name)
	}
	return fmt.Errorf("%s is missing", strings.Join(slices.Sorted(maps.Keys(paths)), " or "))
}

// reword puts a message of CEL's checker in the terms of the docs.
func (e *Env) reword(message string) string {
	if rest, ok := strings.CutPrefix(message, "undeclared reference to '"); ok {
		name, _, _ := strings.Cut(rest, "'")
		known := slices.Concat(slices.Sorted(maps.Keys(e.variables)), slices.Sorted(maps.Keys(e.cel.Functions())))
		return fmt.Sprintf("unknown name %q%s", name, Hint(name, known))
	}
	if rest, ok := strings.CutPrefix(message, "found no matching overload for '"); ok {
		function, operands, _ := strings.Cut(rest, "' applied to ")
		if symbol, _ := operators.FindReverse(function); symbol != "" {
			function = symbol
		}
		message = fmt.Sprintf("cannot apply %s to %s", function, strings.Trim(operands, "'"))
	}
	return typeWords(message)
}

func typeWords(text string) string {
	return strings.NewReplacer("'int'", "'number'", "(int", "(number", " int)", " number)", " int,", " number,",
		"google.protobuf.Timestamp", "timestamp").Replace(text)
}

// Hint is the end of a message about an unknown name: the nearest known one,
// if any is near.
func Hint(name string, known []string) string {
	if near := config.Suggest(name, known); near != "" {
		return fmt.Sprintf("; did you mean %q?", near)
	}
	return ""
}
