package chain

import (
	"fmt"
	"strings"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/policy"
	"actionplane/internal/registry"
	"actionplane/internal/task"
)

func facts(a *action.Action, arguments map[string]any, t *task.Task, now time.Time) *policy.Facts {
	return &policy.Facts{
		Args: arguments, Actor: a.Actor, Resource: a.Resource, Now: now,
		Task: policy.Task{ID: t.ID, Purpose: t.Purpose, Labels: t.Labels},
	}
}

// decide names the call's object and business key, and asks the policy.
func (c *Chain) decide(call *call) {
	if call.capability == nil || call.arguments == nil {
		return
	}
	a, rules := call.action, call.capability.Rules
	known := facts(a, call.arguments, call.task, a.CreatedAt)
	var err error
	if known.Resource, err = rules.Resource(known); err == nil {
		a.Resource = known.Resource
		a.BusinessKey, err = rules.Key(known)
	}
	if err != nil {
		call.deny("declaration", action.Refused, action.CodeDenied, sentence(err.Error()))
	}
	if call.refusal != nil {
		return
	}
	if a.Decision = rules.Decide(known); a.Decision.Outcome == action.Deny {
		call.refusal = &refusal{action.Denied, denial(a.Decision, action.Refused, action.CodeDenied)}
	}
}

// denyHidden refuses a tool that the caller could never be allowed, by the rule
// that says so if there is one.
func (c *Chain) denyHidden(call *call) {
	if call.refusal != nil {
		return
	}
	a := call.action
	decision := call.capability.Rules.Decide(facts(a, call.arguments, call.task, a.CreatedAt))
	if decision.Outcome != action.Deny {
		decision = ownDenial(call.catalog, "hidden", "The tool belongs to another caller.")
	}
	a.Decision = decision
	call.refusal = &refusal{action.Denied, denial(decision, action.Refused, action.CodeDenied)}
}

func ownDenial(catalog *registry.Catalog, rule, reason string) action.Decision {
	return action.Decision{Outcome: action.Deny, Rule: "actionplane/" + rule, PolicyVersion: catalog.Policy.Version(), Reason: reason}
}

// denial words a refusal for a model: why, that nothing ran, whether trying
// again can help, and what to use instead.
func denial(decision action.Decision, class action.Class, code action.Code) action.Error {
	again := "Trying the same call again will not help."
	switch class {
	case action.Retryable:
		again = "Trying again later can help."
	case action.NeedsHuman:
		again = "Trying again will not help until a person has acted."
	}
	message := fmt.Sprintf("Denied by rule %s: %s Nothing ran. %s", decision.Rule, sentence(decision.Reason), again)
	if len(decision.Alternatives) > 0 {
		message += " Alternatives: " + strings.Join(decision.Alternatives, ", ") + "."
	}
	return action.Error{Class: class, Code: code, Message: message}
}

// sentence ends text with a full stop, unless it has an ending.
func sentence(text string) string {
	text = strings.TrimSpace(text)
	if strings.TrimRight(text, ".!?。！？") == text {
		return text + "."
	}
	return text
}
