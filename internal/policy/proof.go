package policy

import (
	"bytes"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/policy/expr"
)

// proof is a condition that can say which of its parts do not hold.
type proof struct {
	*expression
	once  sync.Once
	parts []expr.Conjunct
}

// conjuncts are compiled on first use, since most proofs are simply met.
func (p *proof) conjuncts() []expr.Conjunct {
	p.once.Do(func() {
		if p.fault == nil {
			p.parts = p.program.Conjuncts("observed")
		}
	})
	return p.parts
}

func (p *proof) check(s *scope) (met bool, findings []action.Finding, err error) {
	if met, err = evaluate(p.expression, s, (*expr.Program).Bool); met {
		return true, nil, nil
	}
	for _, part := range p.conjuncts() {
		if holds, _ := part.Bool(s); holds {
			continue
		}
		finding := action.Finding{Check: part.Text}
		if part.Want != nil {
			finding.Expected, _ = part.Want.JSON(s) // the finding stands without it
			finding.Observed = lookUp(s.facts.Observed, part.Field)
		}
		findings = append(findings, finding)
	}
	return false, findings, err
}

// Expect judges f.Observed by verify.expect. The findings are its top-level
// conjuncts that are false or fail. It gives an error only if the whole is
// neither true nor false.
func (r *Rules) Expect(f *Facts) (met bool, findings []action.Finding, err error) {
	if r.expect == nil {
		return false, nil, r.undeclared("verify")
	}
	return r.expect.check(r.scope(f))
}

// NoEffect judges f.Observed by verify.no_effect.
func (r *Rules) NoEffect(f *Facts) (holds, declared bool, err error) {
	if r.noEffect == nil {
		return false, false, nil
	}
	holds, err = evaluate(r.noEffect, r.scope(f), (*expr.Program).Bool)
	return holds, true, err
}

// Expected is how the call should change the previewed object, for an approver
// to read: by preview.after, or else by what verify.expect says of single
// fields. What cannot be evaluated before the call is left out.
func (r *Rules) Expected(f *Facts) (changes []action.Change) {
	s := r.scope(f)
	add := func(field jsontext.Pointer, want *expr.Program) {
		known := slices.ContainsFunc(changes, func(c action.Change) bool { return c.Path == string(field) })
		if after, err := want.JSON(s); err == nil && after != nil && !known {
			changes = append(changes, action.Change{Path: string(field), Before: lookUp(f.Preview, field), After: after})
		}
	}
	for _, m := range r.after {
		if m.fault == nil {
			add(jsontext.Pointer(m.name), m.program)
		}
	}
	if r.after == nil && r.expect != nil {
		for _, part := range r.expect.conjuncts() {
			if part.Want != nil && !part.Want.Reads("observed") && !part.Want.Reads("result") {
				add(part.Field, part.Want)
			}
		}
	}
	return slices.DeleteFunc(changes, func(c action.Change) bool { return bytes.Equal(c.Before, c.After) })
}

// lookUp gives the JSON of a field of a rawjson tree, or nil if it is not there.
func lookUp(tree any, field jsontext.Pointer) jsontext.Value {
	found := tree != nil
	for token := range field.Tokens() {
		object, _ := tree.(map[string]any)
		list, _ := tree.([]any)
		if i, err := strconv.Atoi(token); err == nil && 0 <= i && i < len(list) {
			tree = list[i]
		} else if tree, found = object[token]; !found {
			break
		}
	}
	if !found {
		return nil
	}
	value, _ := expr.JSON(tree) // any such tree has a JSON form
	return value
}
