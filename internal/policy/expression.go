package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
)

// expression is CEL from one place in the config: a program, or a fault.
type expression struct {
	program *expr.Program
	fault   error
}

// source is what a program is compiled from. Equal sources share one.
type source struct {
	text   string
	result expr.Result
}

// compile compiles an expression and checks it against the tools that use it.
// Pending is set if more tools may come. Name starts each problem's message.
func (c *compiler) compile(name string, e config.Expr, result expr.Result, tools []*Rules, pending bool) *expression {
	x := new(expression)
	x.program, x.fault = c.program(source{e.Text, result})
	if x.fault == nil && x.program.Reads("args") && len(tools) > 0 {
		var doubts []string
		doubts, x.fault = c.fit(x, tools, pending)
		for _, doubt := range doubts {
			c.warn(e.Pos, "%s: %s", name, doubt)
		}
	}
	if x.fault != nil {
		c.fail(e.Pos, "%s: %v", name, x.fault)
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
	c.programs[s], err = env.Compile(s.text, s.result)
	return c.programs[s], err
}

// settle evaluates a condition on what a tool alone fixes.
func (x *expression) settle(t *Rules) truth {
	switch holds, err := x.program.Bool(&scope{rules: t, stage: toolKnown}); {
	case err != nil:
		return unsettled
	case holds:
		return always
	}
	return never
}

// fit checks an expression against the schemas of its tools. What is wrong for
// all of them is a fault. What is wrong for only some is a doubt, and is left
// to fail when one of those is called.
func (c *compiler) fit(x *expression, tools []*Rules, pending bool) (doubts []string, fault error) {
	var (
		fields              []evidence
		mismatch, unguarded misfits
		suited              = pending // some tool has every field, with the right type
		described           bool      // some schema lists fields at all
	)
	for _, t := range tools {
		fit := x.program.Fit("args", c.shape(t), &scope{rules: t, stage: toolKnown})
		if fields == nil {
			fields = make([]evidence, len(fit.Fields))
		}
		complete := true
		for i, field := range fit.Fields {
			fields[i].add(field)
			complete = complete && field.Status >= expr.Possible
			described = described || field.Status == expr.Declared || field.Status == expr.Undeclared
		}
		if x.settle(t) != unsettled {
			continue // args is never read for this tool
		}
		if fit.Mismatch != nil {
			mismatch.add(t, fit.Mismatch.Error())
		} else if fit.Unguarded != "" {
			unguarded.add(t, fit.Unguarded)
		}
		suited = suited || complete && fit.Mismatch == nil
	}

	subject := tools[0].tool.ID + " has no"
	if len(tools) > 1 {
		subject = "no matched tool has"
	}
	for _, f := range fields {
		if f.best == expr.Declared || f.siblings == nil {
			continue
		}
		message := fmt.Sprintf("%s %s%s", subject, f.path, f.hint())
		if f.best < expr.Possible && !pending {
			return nil, errors.New(message)
		}
		doubts = append(doubts, "as far as schemas tell, "+message)
	}
	if mismatch.count > 0 && !suited {
		return nil, fmt.Errorf("%s, by the schema of %s", mismatch.detail, mismatch.first)
	}
	if mismatch.count > 0 {
		doubts = append(doubts, fmt.Sprintf("calls of %s will be denied: %s", mismatch, mismatch.detail))
	}
	if unguarded.count > 0 && described {
		doubts = append(doubts, fmt.Sprintf("calls of %s will be denied for lack of %s; test it with has(), or narrow the match",
			unguarded, unguarded.detail))
	}
	return doubts, nil
}

func (c *compiler) shape(t *Rules) *expr.Shape {
	shape, ok := c.shapes[t]
	if !ok {
		shape = expr.ParseShape(t.tool.Schema)
		c.shapes[t] = shape
	}
	return shape
}

// evidence is what several schemas know of one field.
type evidence struct {
	path, name string
	best       expr.Status
	siblings   map[string]int // counted in the schemas that rule the field out
}

func (e *evidence) add(field expr.Field) {
	e.path, e.name, e.best = field.Path, field.Name, max(e.best, field.Status)
	for _, name := range field.Siblings {
		if e.siblings == nil {
			e.siblings = map[string]int{}
		}
		e.siblings[name]++
	}
}

// hint suggests the nearest name, and of equally near ones the commonest.
func (e *evidence) hint() string {
	return expr.Hint(e.name, slices.SortedFunc(maps.Keys(e.siblings), func(a, b string) int {
		return cmp.Or(e.siblings[b]-e.siblings[a], cmp.Compare(a, b))
	}))
}

// misfits counts the tools that an expression does not suit, and describes the first.
type misfits struct {
	count         int
	first, detail string
}

func (m *misfits) add(t *Rules, detail string) {
	m.count++
	m.first, m.detail = cmp.Or(m.first, t.tool.ID), cmp.Or(m.detail, detail)
}

func (m misfits) String() string {
	if m.count == 1 {
		return m.first
	}
	return fmt.Sprintf("%s (and %d more)", m.first, m.count-1)
}
