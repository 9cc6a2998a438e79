package policy

import (
	"errors"
	"fmt"
	"slices"

	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
)

// expression is CEL from one place in the config: a program, or a fault.
type expression struct {
	name    string // of that place
	program *expr.Program
	fault   error
	// forAnyTool is set for a condition that reads nothing of a tool. It is its value before any call.
	forAnyTool *condition
}

// source is what a program is compiled from. Equal sources share one.
type source struct {
	text   string
	result expr.Result
}

// site is a place in the config that holds an expression.
type site struct {
	name   string // starts each problem's message
	result expr.Result
	moment moment
}

// compile compiles an expression and checks it against the tools that use it.
// Pending is set if more tools may come. It gives nil if the key was left out.
func (c *compiler) compile(at site, e config.Expr, tools []*Rules, pending bool) *expression {
	if e.Text == "" {
		return nil
	}
	x := &expression{name: at.name}
	var defined map[string]config.Expr
	if at.moment.defines {
		defined = c.Policy.Define
	}
	if x.program, x.fault = c.ruling(e.Text, at.result, defined); x.fault == nil {
		x.fault = at.moment.check(x.program)
	}
	if x.fault == nil && at.result == expr.Condition && !slices.ContainsFunc(variables[:], func(v variable) bool { return v.stage == toolKnown && x.reads(v.name) }) {
		x.forAnyTool = new(x.test(&scope{stage: toolKnown}))
	}
	for _, check := range []func(*expression, []*Rules, bool) ([]string, error){c.fit, c.checkPreview, c.checkLookups, c.checkNames} {
		if x.fault != nil {
			break
		}
		var doubts []string
		doubts, x.fault = check(x, tools, pending)
		for _, doubt := range doubts {
			c.warn(e.Pos, "%s: %s", at.name, doubt)
		}
	}
	if x.fault != nil {
		c.fail(e.Pos, "%s: %v", at.name, x.fault)
	}
	return x
}

func (c *compiler) program(s source) (*expr.Program, error) {
	if program := c.programs[s]; program != nil {
		return program, nil
	}
	env, err := language()
	if err != nil {
		return nil, err
	}
	p, err := env.Compile(s.text, s.result)
	if err != nil {
		return nil, err
	}
	// An agent reads the errors, and need not have the right to read any of these.
	past := p.ReadsField("task", "actions") || p.ReadsField("task", "approvals")
	p.Discreet = past || slices.ContainsFunc([]string{"preview", "lookups", "item", "observed", "result", "resource"}, p.Reads)
	c.history = c.history || past || p.Reads(expr.HistoryVar)
	c.programs[s] = p
	return p, nil
}

// evaluate runs an expression by one of Program's methods. An error names it.
func evaluate[T any](x *expression, s *scope, as func(*expr.Program, expr.Vars) (T, error)) (value T, err error) {
	if err = x.fault; err == nil {
		value, err = as(x.program, s)
	}
	switch {
	case err == nil:
		return value, nil
	case s.rules == nil:
		return value, fmt.Errorf("%s could not be evaluated: %w", x.name, err)
	}
	return value, fmt.Errorf("the %s of %s could not be evaluated: %w", x.name, s.rules.tool.ID, err)
}

// unsure reports whether an evaluation that lacked some facts may yet come out
// well. A real one may stop early where this one ran out of cost.
func unsure(err error) bool { return errors.Is(err, expr.ErrUnknown) || errors.Is(err, expr.ErrCost) }

// reads reports whether a sound expression names a variable.
func (x *expression) reads(variable string) bool {
	return x != nil && x.fault == nil && x.program.Reads(variable)
}

// test evaluates a sound condition.
func (x *expression) test(s *scope) (c condition) {
	if s.stage == toolKnown && x.forAnyTool != nil {
		return *x.forAnyTool
	}
	c.holds, c.err = x.program.Bool(s)
	return c
}

// settle evaluates a condition on what a tool alone fixes.
func (x *expression) settle(t *Rules) truth {
	switch c := x.test(&scope{rules: t, stage: toolKnown}); {
	case c.err != nil:
		return unsettled
	case c.holds:
		return always
	}
	return never
}
