package replay

import (
	"cmp"
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/config"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
	"actionplane/internal/store"
)

// RuleSchema denies arguments that never reach the rules.
const RuleSchema = "actionplane/schema"

// missingFiles is the fact that a path rule needs where links are about.
const missingFiles = "the files and links as they were"

// verdict is how a call came out under one supposition.
type verdict struct {
	*action.Action
	charges []store.Charge
	gaps    policy.Gaps
}

// decide fills in what would become of a call, and charges it. unknown is as in
// policy.Gaps. It returns the call's resource, for the history of later ones.
func (r *replay) decide(c *Call, h *chain.Hearing, unknown []string) action.Resource {
	a := h.Action
	h.Catalog = r.Catalog()
	h.Afford = func(charges []store.Charge, gaps *policy.Gaps) *store.Overrun {
		return r.ledger.afford(charges, a.CreatedAt, gaps)
	}
	if err := readArguments(c, h, &unknown); err != nil {
		c.Failed, c.Would = true, action.Decision{Outcome: action.Deny, Rule: RuleSchema, PolicyVersion: h.Catalog.Policy.Version(),
			Reason: "The arguments do not fit the tool's schema: " + action.Shorten(err.Error(), 500)}
		return action.Resource{}
	}
	verdicts := []verdict{hear(h, unknown, 0)}
	first := &verdicts[0]
	c.Facts = h.Facts
	c.Would, c.Failed = first.Decision, first.gaps.Failed || first.Decision.Rule == "actionplane/declaration"
	// One supposition can bring another test into play, as an ask does a grant.
	open, needed := first.gaps.Open, first.gaps.Needed
	if open&policy.Denies != 0 && c.Would.Outcome != action.Deny && c.Would.Grant == "" {
		open, c.Missing = 0, needed // a denial beats all else, so there is no need to try it
	}
	for tried := uint16(1); ; {
		suppose := policy.Supposition(1)
		for ; suppose <= open && (suppose&^open != 0 || tried&(1<<suppose) != 0); suppose++ {
		}
		if suppose > open {
			break
		}
		next := hear(h, unknown, suppose)
		tried, open, verdicts = tried|1<<suppose, open|next.gaps.Open, append(verdicts, next)
		if needed = append(needed, next.gaps.Needed...); differ(&next.Decision, &c.Would) {
			c.Missing = needed
		}
	}
	if c.Missing == nil && restsOnFiles(c, h, unknown, &verdicts[0].gaps) {
		c.Missing = []string{missingFiles}
	}
	if c.Missing != nil {
		c.Would, c.Failed, c.Missing = action.Decision{}, false, slices.Compact(slices.Sorted(slices.Values(c.Missing)))
	}
	r.charge(c, verdicts, unknown)
	if first = &verdicts[0]; first.Resource.ID == "" && h.Capability.Declared.Resource.ID.Text != "" && first.gaps.Resource != nil {
		return action.Resource{ID: chain.UnknownResource}
	}
	return first.Resource
}

func hear(h *chain.Hearing, unknown []string, suppose policy.Supposition) verdict {
	gaps := &policy.Gaps{Unknown: unknown, Suppose: suppose}
	a, charges := h.Decide(gaps)
	return verdict{a, charges, *gaps}
}

// readArguments checks those that no plane has found to fit this version of the tool, unless the hearing has them.
func readArguments(c *Call, h *chain.Hearing, unknown *[]string) (err error) {
	if h.Arguments != nil {
		return nil
	}
	if h.Action.Input.Data != nil {
		if h.Arguments, err = rawjson.ParseObject(h.Action.Input.Data); err != nil {
			return err
		}
	}
	if h.Arguments == nil || h.Arguments["actionplane/excerpt"] != nil && c.Was.Outcome == action.Deny {
		h.Arguments, *unknown = map[string]any{}, append(slices.Clip(*unknown), "args")
		return nil
	}
	if h.Arguments, err = h.Capability.Complete(h.Arguments); err != nil {
		return err
	}
	unchecked := c.Was.Outcome == action.Deny || h.Action.CapabilityVersion != h.Capability.Version
	if c.Was.Rule == "" || unchecked && h.Capability.Rules.Reach(h.Action.Actor).Visible {
		return h.Capability.Schema.Validate(h.Arguments)
	}
	return nil
}

// restsOnFiles reports whether an outcome may be owed to the files being other than they were.
// No record has the links on a path, so the only evidence is the recorded decision, and
// the links that are there now.
func restsOnFiles(c *Call, h *chain.Hearing, unknown []string, gaps *policy.Gaps) bool {
	if !gaps.Looked || c.Was.Rule == c.Would.Rule && c.Was.Outcome == c.Would.Outcome {
		return false
	}
	own := func(rule string) bool {
		return rule == policy.RuleDataFolder || rule == policy.RuleConfig || rule == policy.RuleAgentSettings
	}
	if c.Was.Rule != "" && c.Changed() && h.Capability.Traits.Effect == h.Action.Effect {
		byPath := func(rule config.Rule) bool {
			return rule.Paths != nil && (rule.ID == c.Was.Rule || rule.ID == c.Would.Rule)
		}
		if own(c.Was.Rule) || own(c.Would.Rule) || c.Was.PolicyVersion == c.Would.PolicyVersion && slices.ContainsFunc(h.Catalog.Config.Policy.Rules, byPath) {
			return true
		}
	}
	if !gaps.Linked {
		return false
	}
	unlinked := *h
	unlinked.Readlink = func(string) (string, error) { return "", nil }
	return hear(&unlinked, unknown, 0).Decision.Outcome != c.Would.Outcome
}

// charge counts a call against its budgets and its grant: surely, or else perhaps.
func (r *replay) charge(c *Call, verdicts []verdict, unknown []string) {
	at := slices.IndexFunc(verdicts, func(v verdict) bool { return v.Decision.Outcome != action.Deny })
	if at < 0 {
		return
	}
	v := &verdicts[at]
	for _, budget := range v.gaps.Unpriced {
		r.ledger.unpriced(budget, v.CreatedAt)
	}
	for _, charge := range v.charges {
		var doubt policy.Missing
		if slices.ContainsFunc(verdicts, func(other verdict) bool {
			return !slices.ContainsFunc(other.charges, func(made store.Charge) bool { return made.Name == charge.Name })
		}) || c.Undecidable() && len(verdicts) == 1 {
			doubt = policy.Missing{"whether earlier calls counted against " + charge.Name}
		}
		for _, fact := range r.countedBy(charge.Name) {
			if slices.Contains(unknown, fact) {
				doubt = append(doubt, fact)
			}
		}
		r.ledger.charge(v.ID, charge, v.CreatedAt, doubt)
	}
}

// countedBy lists the facts that say in which count, and for how long, a charge stands.
func (r *replay) countedBy(budget string) []string {
	per := ""
	if at := slices.IndexFunc(r.config.Policy.Budgets, func(b config.Budget) bool { return b.ID == budget }); at >= 0 {
		per = cmp.Or(r.config.Policy.Budgets[at].Per, "tenant")
	}
	switch per {
	case "tenant":
		return []string{"now", "actor.tenant"}
	case "agent", "user":
		return []string{"now", "actor.tenant", "actor." + per}
	}
	return []string{"now"}
}
