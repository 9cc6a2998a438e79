package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/policy/bash"
)

// Decide answers for one call. The caller owns the Decision's slices.
func (r *Rules) Decide(f *Facts) action.Decision { return r.decide(f, nil) }

// verdicts is how the rules of a tool came out on a call, or on a part of its command.
// Each list is in the rules' order.
type verdicts struct {
	part         *part
	allows, asks []*rule
	deny, failed *rule // the first of each
	failure      error
	// hit is that of deny, or else of the first of asks.
	hit hit
	// open is set if a rule that cannot be evaluated yet may allow or ask.
	open bool
	// raised has the floors that apply and are not waived; waiver is an allow rule
	// that lifted another.
	raised []action.Floor
	waiver *rule
}

// severity orders the verdicts on the parts of a command.
type severity int

const (
	allowed severity = iota
	raised
	asked
	unmatched
	failed
	denied
)

func (v *verdicts) severity() severity {
	switch {
	case v.deny != nil:
		return denied
	case v.failed != nil:
		return failed
	case len(v.asks) > 0:
		return asked
	case len(v.allows) == 0 && !v.open:
		return unmatched
	case len(v.raised) > 0:
		return raised
	}
	return allowed
}

// decide takes the verdict on the strictest part, with the grounds of all that ask.
// It fills in the explanation if there is one.
func (r *Rules) decide(f *Facts, explanation *Explanation) action.Decision {
	c := call{rules: r, facts: f}
	var strictest verdicts
	var asks []*rule
	var floors []action.Floor
	for i, p := range c.splitFor(r.rules) {
		v := c.weigh(r.rules, p, explanation)
		c.raise(&v, explanation)
		explanation.addPart(&c, v)
		if asks, floors = addNew(asks, v.asks), addNew(floors, v.raised); i == 0 || v.severity() > strictest.severity() {
			strictest = v
		}
	}
	d := c.conclude(strictest)
	if d.Outcome == action.Ask {
		addGrounds(&d, floors, asks)
	}
	return d
}

// addNew may return more itself, and changes neither list.
func addNew[T comparable](list, more []T) []T {
	if list == nil {
		return more
	}
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(slices.Clip(list), item)
		}
	}
	return list
}

// weigh evaluates every rule on a part, since any one can deny.
func (c *call) weigh(rules []bound, p *part, explanation *Explanation) verdicts {
	v := verdicts{part: p}
	var perhaps []*rule
	for _, b := range rules {
		if c.rulesOut(b) {
			explanation.addRule(b.rule, bash.No, nil)
			continue
		}
		h, err := c.fits(b, p)
		if h.Answer == bash.Perhaps && b.ID == RuleOperator {
			h.Answer = bash.No // or no config could allow a command with a variable
		}
		switch {
		case c.early && unsure(err):
			v.open = v.open || b.Decision != action.Deny
		case err != nil && v.failed == nil:
			v.failed, v.failure = b.rule, err
		case h.Answer == bash.No:
		case h.Answer == bash.Perhaps:
			perhaps = append(perhaps, b.rule)
		case b.Decision == action.Allow:
			v.allows = append(v.allows, b.rule)
		case b.Decision == action.Ask:
			if v.asks = append(v.asks, b.rule); v.deny == nil && len(v.asks) == 1 {
				v.hit = h
			}
		case v.deny == nil:
			v.deny, v.hit = b.rule, h
		}
		if p != nil || b.ID != RuleOperator {
			explanation.addRule(b.rule, h.Answer, err)
		}
	}
	// What may be a command that is denied or asked about is left to a person, unless
	// nothing would let it run.
	if len(v.allows)+len(v.asks) > 0 {
		v.asks = append(v.asks, perhaps...)
		if i := slices.IndexFunc(v.asks, isAgentSettings); i > 0 { // which is what a person must be told
			v.asks[0], v.asks[i] = v.asks[i], v.asks[0]
		}
	}
	return v
}

// raise applies the floors that the allow rules do not waive.
func (c *call) raise(v *verdicts, explanation *Explanation) {
	for _, floor := range c.rules.policy.floors {
		applies := c.rules.applies(floor, c.facts)
		var by *rule
		if i := slices.IndexFunc(v.allows, func(a *rule) bool { return slices.Contains(a.Waive, floor) }); applies && i >= 0 {
			by = v.allows[i]
			v.waiver = cmp.Or(v.waiver, by)
		} else if applies {
			v.raised = append(v.raised, floor)
		}
		explanation.addFloor(floor, applies, by)
	}
}

// conclude words a verdict.
func (c *call) conclude(v verdicts) (d action.Decision) {
	switch id := c.rules.tool.ID; v.severity() {
	case denied:
		d = v.deny.decision(action.Deny, v.deny.reason("denies", id))
	case failed:
		if c.facts.Gaps != nil {
			c.facts.Gaps.Failed = true
		}
		d = denial(v.failed.ID, fmt.Sprintf("Rule %q could not be evaluated, so this call of %s is denied: %s", v.failed.ID, id, sentence(v.failure)))
		if v.failed.fault != nil {
			d.Reason = fmt.Sprintf("Rule %q is broken, so %s is denied until its operator mends the config: %s", v.failed.ID, id, sentence(v.failure))
		}
	case unmatched:
		d = denial(RuleDefaultDeny, "No rule allows this call of "+id+".")
	case asked:
		switch d = v.asks[0].decision(action.Ask, v.asks[0].reason("asks a person to approve", id)); {
		case v.hit.Answer == bash.Yes || d.Rule == RuleAgentSettings:
		case v.part == nil:
			d.Reason = fmt.Sprintf("A person must approve this call of %s, because its folder may hold a file that rule %q guards.", id, d.Rule)
		default:
			d.Reason = fmt.Sprintf("A person must approve this call of %s, because only running it would tell whether it has a command of rule %q.", id, d.Rule)
		}
	case raised:
		d = cmp.Or(v.waiver, v.allows[0]).decision(action.Ask, "A person must approve this call of "+id+", because "+c.rules.grounds(v.raised)+".")
	case allowed:
		allow := cmp.Or(v.waiver, v.allows[0])
		d = allow.decision(action.Allow, allow.reason("allows", id))
	}
	if detail := c.detail(v); detail != "" {
		d.Reason = sentence(errors.New(strings.TrimRight(d.Reason, ". \n"))) + " " + detail
	}
	d.PolicyVersion = c.rules.policy.version
	return d
}

// detail names the part and the path that a verdict is about.
func (c *call) detail(v verdicts) string {
	severity, by := v.severity(), v.deny
	if severity == asked {
		by = v.asks[0]
	}
	if severity == allowed || severity == failed || by != nil && !by.readsCommand() {
		return ""
	}
	var clauses []string
	if v.part != nil {
		clauses = append(clauses, "The part is "+quote(v.part.Text))
	}
	switch {
	case v.hit.path != "" && v.part == nil:
		clauses = append(clauses, "It would write "+quote(v.hit.path))
	case v.hit.path != "":
		clauses = append(clauses, "it names "+quote(v.hit.path))
	case v.part != nil && severity != denied:
		if doubt := cmp.Or(v.part.doubt, v.part.Doubt()); doubt != "" {
			clauses = append(clauses, action.Shorten(doubt, maxQuote))
		}
	}
	if clauses == nil {
		return ""
	}
	return strings.Join(clauses, "; ") + "."
}

// maxQuote is how much of a command a reason repeats.
const maxQuote = 200

func quote(text string) string { return strconv.Quote(action.Shorten(text, maxQuote)) }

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
