package policy

import (
	"encoding/binary"
	"slices"
	"sync"

	"actionplane/internal/action"
)

// Reach is what an actor could ever get from a tool.
type Reach struct {
	// Visible is false only if every call would be denied, whatever its
	// arguments, task and time.
	Visible bool
	// MayAsk is true if some call could wait for a person.
	MayAsk bool
}

// Reach evaluates the rules with only the tool and the actor known.
func (r *Rules) Reach(actor action.Actor) Reach {
	if !r.readsActor {
		return r.reach
	}
	identity := appendIdentity(make([]byte, 0, 256), &actor)
	reach, ok := r.policy.reaches.get(identity, r.index)
	if !ok {
		reach = r.reachIn(&scope{rules: r, facts: &Facts{Actor: actor}, stage: actorKnown})
		r.policy.reaches.put(identity, r.index, reach)
	}
	return reach
}

// Reachable is false only if every call would be denied, whoever makes it.
func (r *Rules) Reachable() bool { return r.reach.Visible }

func (r *Rules) reachIn(s *scope) Reach {
	var mayAllow, surelyAllow []*rule
	var mayAsk, mayDoubt bool
	c := call{rules: r, scope: s}
	for _, b := range r.rules {
		if s.stage > toolKnown && c.rulesOut(b) {
			continue
		}
		if b.fault != nil {
			return Reach{}
		}
		holds, err := b.holds(s)
		if !holds && err == nil || b.ID == RuleAgentSettings || b.commands != nil && (b.ID == RuleOperator || !r.takesCommand()) {
			continue
		}
		sure := !b.readsCommand() && !unsure(err)
		mayDoubt = mayDoubt || b.commands != nil && b.Decision == action.Deny
		switch {
		case sure && (err != nil || b.Decision == action.Deny):
			return Reach{}
		case b.Decision == action.Ask:
			mayAsk = true
		case b.Decision == action.Allow:
			mayAllow = append(mayAllow, b.rule)
			if sure {
				surelyAllow = append(surelyAllow, b.rule)
			}
		}
	}
	visible := mayAsk || len(mayAllow) > 0
	mayAsk = mayAsk || mayDoubt && slices.ContainsFunc(mayAllow, func(a *rule) bool { return a.commands == nil })
	for _, floor := range r.policy.floors {
		waives := func(a *rule) bool { return slices.Contains(a.Waive, floor) }
		keeps := func(a *rule) bool { return !waives(a) }
		if r.mayApply(floor) && slices.ContainsFunc(mayAllow, keeps) && !slices.ContainsFunc(surelyAllow, waives) {
			mayAsk = true
		}
	}
	return Reach{Visible: visible, MayAsk: mayAsk}
}

// holds evaluates the condition of a rule that has no fault.
func (b bound) holds(s *scope) (bool, error) {
	if b.fixed == unsettled {
		c := b.when.test(s)
		return c.holds, c.err
	}
	return b.fixed == always, nil
}

// Grounds is what a person must see to approve calls that do not exist yet, as
// the steps of a plan: an ask for every ground that the tool and the actor do
// not rule out. It never has cross_tenant or exfiltration, which depend on a
// call that the person cannot see.
func (r *Rules) Grounds(actor action.Actor) action.Decision {
	floors := slices.DeleteFunc(slices.Clone(r.policy.floors), func(floor action.Floor) bool {
		return floor == action.FloorCrossTenant || floor == action.FloorExfiltration || !r.mayApply(floor)
	})
	s := &scope{rules: r, facts: &Facts{Actor: actor}, stage: actorKnown}
	var asks []*rule
	for _, b := range r.rules {
		if b.Decision != action.Ask || b.fault != nil || b.ID == RuleAgentSettings {
			continue
		}
		if holds, err := b.holds(s); holds || unsure(err) {
			asks = append(asks, b.rule)
		}
	}
	reason := "The plan would call " + r.tool.ID + " without asking again."
	if len(floors) > 0 {
		reason += " A person must approve that, because " + r.grounds(floors) + "."
	}
	d := action.Decision{Outcome: action.Ask, Rule: RulePlan, PolicyVersion: r.policy.version, Reason: reason, Alternatives: []string{}}
	addGrounds(&d, floors, asks)
	return d
}

// appendIdentity writes all that conditions can see of an actor. Each part has
// its length, so no two actors read the same.
func appendIdentity(dst []byte, a *action.Actor) []byte {
	for _, parts := range [][]string{{a.Name, a.User, a.Agent, a.Version, a.Tenant}, a.Roles} {
		for _, part := range parts {
			dst = append(binary.AppendUvarint(dst, uint64(len(part))), part...)
		}
	}
	return dst
}

// maxCachedActors bounds the cache, which takes three bytes a tool for each.
const maxCachedActors = 1024

// reachCache remembers the reach of each actor over each tool.
type reachCache struct {
	tools  int
	mu     sync.RWMutex
	actors map[string][]cachedReach
}

type cachedReach struct {
	Reach
	known bool
}

func (c *reachCache) get(identity []byte, tool int) (Reach, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if row := c.actors[string(identity)]; row != nil {
		return row[tool].Reach, row[tool].known
	}
	return Reach{}, false
}

func (c *reachCache) put(identity []byte, tool int, reach Reach) {
	c.mu.Lock()
	defer c.mu.Unlock()
	row := c.actors[string(identity)]
	if row == nil {
		// A miss costs microseconds, so starting afresh is eviction enough.
		if c.actors == nil || len(c.actors) == maxCachedActors {
			c.actors = map[string][]cachedReach{}
		}
		row = make([]cachedReach, c.tools)
		c.actors[string(identity)] = row
	}
	row[tool] = cachedReach{reach, true}
}
