package policy

import (
	"cmp"
	"errors"
	"fmt"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
)

// addCapabilityExpressions compiles each tool's resource and idempotency_key.
func (c *compiler) addCapabilityExpressions() {
	c.addExpressions("resource.id", func(t *Rules) (config.Expr, **expression) { return t.tool.Resource.ID, &t.resourceID })
	c.addExpressions("resource.tenant", func(t *Rules) (config.Expr, **expression) { return t.tool.Resource.Tenant, &t.resourceTenant })
	c.addExpressions(keyName, func(t *Rules) (config.Expr, **expression) { return t.tool.IdempotencyKey, &t.key })
}

const keyName = "idempotency_key"

// addExpressions compiles one key of every tool. Slot gives its source and the
// place for the result. Tools that share an entry are checked together, like
// the tools of one rule.
func (c *compiler) addExpressions(name string, slot func(*Rules) (config.Expr, **expression)) {
	users := map[config.Expr][]*Rules{}
	for _, t := range c.tools {
		if e, _ := slot(t); e.Text != "" {
			users[e] = append(users[e], t)
		}
	}
	for e, tools := range users {
		x := c.compile(name, e, expr.Text, tools, false)
		if x.fault == nil && name != keyName && x.program.Reads("resource") {
			x.fault = errors.New("it cannot read resource, which it defines")
			c.fail(e.Pos, "%s: %v", name, x.fault)
		}
		for _, t := range tools {
			_, compiled := slot(t)
			*compiled = x
			if x.fault != nil {
				broken := config.Rule{Pos: e.Pos, ID: RuleBrokenCapability, Decision: action.Deny}
				t.rules = append(t.rules, bound{rule: &rule{Rule: broken, fault: fmt.Errorf("%s: %w", name, x.fault)}})
			}
		}
	}
}

// Resource evaluates resource.id and resource.tenant. What is undeclared is
// empty. A number becomes its plain decimal text.
func (r *Rules) Resource(f *Facts) (action.Resource, error) {
	id, idErr := r.text("resource.id", r.resourceID, f)
	tenant, tenantErr := r.text("resource.tenant", r.resourceTenant, f)
	if err := cmp.Or(idErr, tenantErr); err != nil {
		return action.Resource{}, err
	}
	return action.Resource{ID: id, Tenant: tenant}, nil
}

// Key evaluates the business idempotency_key. It is empty only if undeclared.
func (r *Rules) Key(f *Facts) (string, error) {
	key, err := r.text(keyName, r.key, f)
	if err == nil && key == "" && r.key != nil {
		return "", fmt.Errorf("the %s of %s is empty", keyName, r.tool.ID)
	}
	return key, err
}

func (r *Rules) text(name string, x *expression, f *Facts) (text string, err error) {
	if x == nil {
		return "", nil
	}
	if err = x.fault; err == nil {
		text, err = x.program.Text(&scope{rules: r, facts: f, stage: callKnown})
	}
	if err != nil {
		return "", fmt.Errorf("the %s of %s could not be evaluated: %w", name, r.tool.ID, err)
	}
	return text, nil
}
