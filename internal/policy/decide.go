package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/policy/paths"
)

// Decide answers for one call. The caller owns the Decision's slices.
func (r *Rules) Decide(f *Facts) action.Decision { return r.decide(f, nil) }

// verdicts is how the rules of a tool came out, each list in the rules' order.
type verdicts struct {
	allows, asks []*rule
	deny, failed *rule // the first of each
	failure      error
}

// decide evaluates every rule, since any one can deny. It fills in the
// explanation if there is one.
func (r *Rules) decide(f *Facts, explanation *Explanation) action.Decision {
	var allows, asks [4]*rule
	v := verdicts{allows: allows[:0], asks: asks[:0]}
	c := call{rules: r, facts: f}
	for _, b := range r.rules {
		matched, err := c.matches(b)
		switch {
		case err != nil && v.failed == nil:
			v.failed, v.failure = b.rule, err
		case !matched:
		case b.Decision == action.Allow:
			v.allows = append(v.allows, b.rule)
		case b.Decision == action.Ask:
			v.asks = append(v.asks, b.rule)
		case v.deny == nil:
			v.deny = b.rule
		}
		explanation.addRule(b.rule, matched, err)
	}

	var raised []action.Floor
	var waiver *rule
	for _, floor := range r.policy.floors {
		applies := r.applies(floor, f)
		var by *rule
		if i := slices.IndexFunc(v.allows, func(a *rule) bool { return slices.Contains(a.Waive, floor) }); applies && i >= 0 {
			by = v.allows[i]
			waiver = cmp.Or(waiver, by)
		} else if applies {
			raised = append(raised, floor)
		}
		explanation.addFloor(floor, applies, by)
	}

	d := r.conclude(v, raised, waiver)
	d.PolicyVersion = r.policy.version
	return d
}

// conclude applies the order of precedence. Raised has the floors that apply
// and are not waived; waiver is an allow rule that lifted another.
func (r *Rules) conclude(v verdicts, raised []action.Floor, waiver *rule) action.Decision {
	id := r.tool.ID
	switch {
	case v.deny != nil:
		return v.deny.decision(action.Deny, v.deny.reason("denies", id))
	case v.failed != nil && v.failed.fault != nil:
		return denial(v.failed.ID, fmt.Sprintf("Rule %q is broken, so %s is denied until its operator mends the config: %s", v.failed.ID, id, sentence(v.failure)))
	case v.failed != nil:
		return denial(v.failed.ID, fmt.Sprintf("Rule %q could not be evaluated, so this call of %s is denied: %s", v.failed.ID, id, sentence(v.failure)))
	case len(v.asks) == 0 && len(v.allows) == 0:
		return denial(RuleDefaultDeny, "No rule allows this call of "+id+".")
	case len(v.asks) == 0 && len(raised) == 0:
		allow := cmp.Or(waiver, v.allows[0])
		return allow.decision(action.Allow, allow.reason("allows", id))
	}

	var d action.Decision
	if len(v.asks) > 0 {
		d = v.asks[0].decision(action.Ask, v.asks[0].reason("asks a person to approve", id))
	} else {
		d = cmp.Or(waiver, v.allows[0]).decision(action.Ask, "A person must approve this call of "+id+", because "+grounds(raised)+".")
	}
	addGrounds(&d, raised, v.asks)
	return d
}

// addGrounds says why a decision asks, and who must answer.
func addGrounds(d *action.Decision, floors []action.Floor, asks []*rule) {
	for _, floor := range floors {
		d.AskedFor = append(d.AskedFor, string(floor))
	}
	for _, ask := range asks {
		d.AskedFor = append(d.AskedFor, "rule:"+ask.ID)
		if len(ask.Approvers) > 0 {
			d.Approvers = append(d.Approvers, slices.Clone(ask.Approvers))
		}
		if ask.Quorum > 1 {
			d.Quorum = max(d.Quorum, ask.Quorum)
		}
		d.NotRequester = d.NotRequester || ask.NotRequester
	}
}

func denial(rule, reason string) action.Decision {
	return action.Decision{Outcome: action.Deny, Rule: rule, Reason: reason, Alternatives: []string{}}
}

func (r *rule) decision(outcome action.Outcome, reason string) action.Decision {
	return action.Decision{Outcome: outcome, Rule: r.ID, Reason: reason, Alternatives: append([]string{}, r.Alternatives...)}
}

// reason is the rule's own, or else says what the rule does.
func (r *rule) reason(does, tool string) string {
	switch {
	case r.Reason != "":
		return r.Reason
	case r.globs != nil:
		return `Rule "` + r.ID + `" ` + does + " this call of " + tool + " for the path that it names."
	}
	return `Rule "` + r.ID + `" ` + does + " this call of " + tool + "."
}

func sentence(err error) string {
	if strings.HasSuffix(err.Error(), "?") {
		return err.Error()
	}
	return err.Error() + "."
}

// call holds what the rules of one call share. Each part is made when a rule
// first needs it.
type call struct {
	rules    *Rules
	facts    *Facts
	scope    *scope
	found    paths.Found
	searched bool
}

// matches joins a rule's condition and paths as && does: if either is false,
// a failure of the other does not matter.
func (c *call) matches(b bound) (bool, error) {
	if b.fault != nil || b.fixed == never {
		return false, b.fault
	}
	var err error
	if b.fixed == unsettled {
		if c.scope == nil {
			c.scope = c.rules.scope(c.facts)
		}
		var holds bool
		if holds, err = b.when.program.Bool(c.scope); !holds && err == nil {
			return false, nil
		}
	}
	if b.globs != nil {
		if holds, pathErr := c.matchesPaths(b.rule); pathErr != nil {
			return false, cmp.Or(err, pathErr)
		} else if !holds {
			return false, nil
		}
	}
	return err == nil, err
}

func (c *call) matchesPaths(r *rule) (bool, error) {
	if !c.searched {
		c.found, c.searched = c.rules.finder.Find(c.facts.Args), true
	}
	switch {
	case c.found.Err != nil:
		return false, c.found.Err
	case r.Decision == action.Allow:
		return r.globs.All(&c.found), nil
	}
	return r.globs.Any(&c.found), nil
}
