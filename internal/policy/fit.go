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

// fit checks an expression against the schemas of its tools. What is wrong for
// all of them is a fault. What is wrong for only some is a doubt, and is left
// to fail when one of those is called.
func (c *compiler) fit(x *expression, tools []*Rules, pending bool) (doubts []string, fault error) {
	if !x.reads("args") || len(tools) == 0 {
		return nil, nil
	}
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

// checkPreview is fit for the variable preview, which a tool has only if it
// declares one.
func (c *compiler) checkPreview(x *expression, tools []*Rules, pending bool) (doubts []string, fault error) {
	if !x.reads("preview") || len(tools) == 0 {
		return nil, nil
	}
	var lacking misfits
	declared := pending
	for _, t := range tools {
		if t.tool.Config.Preview != nil {
			declared = true
		} else if !t.tool.Hidden && x.settle(t) == unsettled {
			lacking.add(t, "")
		}
	}
	switch {
	case !declared && len(tools) == 1:
		return nil, fmt.Errorf("it reads preview, but %s declares none", tools[0].tool.ID)
	case !declared:
		return nil, errors.New("it reads preview, but no matched tool declares one")
	case lacking.count > 0:
		doubts = append(doubts, fmt.Sprintf("it will fail on calls of %s, for lack of a preview; declare one, or narrow the match", lacking))
	}
	return doubts, nil
}

// checkNames refuses a literal that should name a kind, a stage or a tool, and
// does not: the test would quietly never hold.
func (c *compiler) checkNames(x *expression, _ []*Rules, _ bool) (doubts []string, fault error) {
	for _, kind := range x.program.Literals("task.kind") {
		if _, known := c.Kinds[kind]; !known && kind != "" {
			return nil, fmt.Errorf("task.kind is never %q, which is not under tasks.kinds%s", kind, expr.Hint(kind, slices.Sorted(maps.Keys(c.Kinds))))
		}
	}
	for _, stage := range x.program.Literals("task.stage") {
		if stages := append(sorted(c.Stages), config.ReadOnly); !slices.Contains(stages, stage) && stage != "" {
			return nil, fmt.Errorf("task.stage is never %q, which is not under tasks.stages%s", stage, expr.Hint(stage, stages))
		}
	}
	for _, id := range x.program.Literals(expr.Succeeded) {
		var problem string
		switch t := c.policy.tools[id]; {
		case t == nil:
			problem = fmt.Sprintf("succeeded() names %s, which is no known tool%s", id, c.toolHint(id))
		case t.tool.Config.Resource.ID.Text == "":
			problem = fmt.Sprintf("succeeded() names %s, which declares no resource.id to look for", id)
		default:
			continue
		}
		if !c.providerPending(id) {
			return nil, errors.New(problem)
		}
		doubts = append(doubts, problem)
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
