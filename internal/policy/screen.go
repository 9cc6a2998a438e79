package policy

import "actionplane/internal/action"

// Screen judges a call before its preview. It reports true only if the rules or
// a budget will deny the call whatever the preview says. It works out what it can
// of the resource itself, and takes a nil History for one that is not known.
func (r *Rules) Screen(f *Facts) (action.Decision, bool) {
	s := r.earlyScope(f)
	if f.History == nil {
		s.stage = callKnown
	}
	if d, denied := r.denies(&call{rules: r, facts: f, scope: s}, r.rules, false); denied {
		return d, true
	}
	for _, b := range r.budgets {
		if _, err := b.charge(s); err != nil && !unsure(err) {
			return r.refusal(b, err), true
		}
	}
	return action.Decision{}, false
}

// Builtin judges a call by the plane's own path rules alone, and reports whether
// they deny it. It is for the reads that the plane makes on the config's authority.
func (r *Rules) Builtin(f *Facts) (action.Decision, bool) {
	var builtin []bound
	for _, b := range r.rules {
		if b.ID == RuleDataFolder || b.ID == RuleConfig {
			builtin = append(builtin, b)
		}
	}
	return r.denies(&call{rules: r, facts: f}, builtin, true)
}

// denies reports whether some rules are sure to deny a call. Unless the call is
// allowed already, one of them must be able to allow it or ask for it.
func (r *Rules) denies(c *call, rules []bound, allowed bool) (action.Decision, bool) {
	var v verdicts
	for _, b := range rules {
		switch matched, err := c.matches(b); {
		case err != nil && !unsure(err):
			if v.failed == nil {
				v.failed, v.failure = b.rule, err
			}
		case b.Decision != action.Deny:
			allowed = allowed || matched || err != nil
		case matched && v.deny == nil:
			v.deny = b.rule
		}
	}
	if allowed && v.deny == nil && v.failed == nil {
		return action.Decision{}, false
	}
	d := r.conclude(v, nil, nil)
	d.PolicyVersion = r.policy.version
	return d, true
}
