package approval

import (
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
)

// Card is all that a person needs to decide a request. Every surface shows the
// same card.
type Card struct {
	action.Approval
	ActionID    string       `json:"action_id"`
	ActionState action.State `json:"action_state"`
	TaskID      string       `json:"task_id"`

	Capability        string `json:"capability"`
	CapabilityVersion string `json:"capability_version"`
	// Description is the tool's own, as pinned.
	Description string `json:"description,omitzero"`
	// Purpose is the agent's own claim.
	Purpose string          `json:"purpose,omitzero"`
	Actor   action.Actor    `json:"actor"`
	Object  action.Resource `json:"object,omitzero"`
	Impact  action.Traits   `json:"impact"`
	// Arguments are whole, and exactly what the tool will receive.
	Arguments  jsontext.Value  `json:"arguments"`
	Reversible bool            `json:"reversible"`
	OnFailure  string          `json:"on_failure"`
	Decision   action.Decision `json:"decision"`
}

// NewCard describes the latest approval of an action.
func NewCard(a *action.Action, description string) Card {
	onFailure := "It is never sent twice. An error goes back to the agent; a lost answer makes it UNKNOWN, for a person to settle."
	if a.Effect == action.Read {
		onFailure = "The error goes back to the agent."
	}
	return Card{
		Approval: *a.Approval, ActionID: a.ID, ActionState: a.State, TaskID: a.TaskID,
		Capability: a.Capability, CapabilityVersion: a.CapabilityVersion, Description: description,
		Purpose: a.Purpose, Actor: a.Actor, Object: a.Resource, Impact: a.Traits, Arguments: a.Input.Data,
		Reversible: a.Effect != action.Irreversible, OnFailure: onFailure, Decision: a.Decision,
	}
}
