package mcp

import (
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/rawjson"
	"actionplane/internal/wire"
)

// actionMeta is _meta["actionplane/action"].
type actionMeta struct {
	ID         string       `json:"id"`
	State      action.State `json:"state"`
	ApprovalID string       `json:"approval_id,omitzero"`
	Replayed   bool         `json:"replayed"`
	// RanAt says how old a replayed result is.
	RanAt  time.Time `json:"ran_at,omitzero"`
	Masked bool      `json:"masked,omitzero"`
	// The rest is set for all but a success.
	SideEffect action.SideEffect `json:"side_effect,omitzero"`
	Decision   action.Decision   `json:"decision,omitzero"`
	Error      *action.Error     `json:"error,omitzero"`
}

func metaOf(answer chain.Answer) jsontext.Value {
	meta := actionMeta{ID: answer.ID, State: answer.State, ApprovalID: answer.ApprovalID(), Replayed: answer.Replayed, Masked: answer.Output.Masked}
	if answer.Replayed {
		meta.RanAt = answer.StartedAt
	}
	if answer.State != action.Succeeded {
		meta.SideEffect, meta.Decision, meta.Error = answer.SideEffect, answer.Decision, answer.Error
	}
	return encode(&meta)
}

// deliver sends the provider's own answer wherever there is one, changed only in
// the plane's key of _meta.
func (d *Door) deliver(e *exchange, answer chain.Answer) error {
	own := metaOf(answer)
	var result rawjson.Object
	switch {
	case answer.Error != nil && answer.Error.Code == action.CodeUnknownCapability:
		data := rawjson.Object{}.With(metaAction, own).Append(nil)
		return e.send(http.StatusOK, wire.AppendError(nil, e.message.ID, wire.ErrorObject(wire.CodeInvalidParams, answer.Error.Message, data)))
	case !answer.Answered() || answer.Error != nil && answer.Error.Code == action.CodeNotDone:
		result = d.ownResult(answer)
	case answer.Output.Exceeds(answer.MaxResult):
		result = textResult(excerpt(answer, 0), answer.State != action.Succeeded)
	case answer.Output.Fault:
		return e.send(http.StatusOK, wire.AppendError(nil, e.message.ID, answer.Output.Data))
	default:
		result, _ = rawjson.Split(answer.Output.Data) // checked before it was recorded
	}
	meta, _ := rawjson.Split(result.Get("_meta"))
	return e.answer(result.With("_meta", meta.With(metaAction, own).Append(nil)))
}

// ownResult tells a model how things stand where the tool has not spoken.
func (d *Door) ownResult(answer chain.Answer) rawjson.Object {
	goOn := fmt.Sprintf("To go on, repeat the same call, which joins this one and never runs twice, or call %s with action_id %q.", waitTool, answer.ID)
	switch answer.State {
	case action.WaitingApproval:
		return textResult(fmt.Sprintf("Approval is pending, not run: %s Tell the user; a person decides with `actionplane approve %s`. %s",
			answer.Decision.Reason, answer.Approval.ID, goOn), true)
	case action.Authorized:
		return textResult("The call is authorised and pending, not run: it waits for its provider, or for an earlier write to the same object. "+goOn, true)
	case action.Running:
		return textResult("The call is still running. "+goOn, true)
	case action.Succeeded:
		text := fmt.Sprintf("The call succeeded. Its answer was lost, but %s checked and confirmed that it took effect. Do not repeat it.", answer.Settlement.By.Name)
		if answer.Settlement.Reason != "" {
			text += " They noted: " + answer.Settlement.Reason
		}
		// Clients refuse a success that lacks the structured result that its tool promises.
		var definition rawjson.Object
		if c := d.chain.Registry.Catalog().Find(answer.Capability); c != nil && answer.MaxResult == 0 {
			definition, _ = rawjson.Split(c.Definition)
		}
		return textResult(text, definition.Get("outputSchema") != nil)
	default:
		return textResult(answer.Error.Message, true)
	}
}

func textResult(text string, isError bool) rawjson.Object {
	result := rawjson.Object{}.With("content", encode([]map[string]string{{"type": "text", "text": text}}))
	if isError {
		result = result.With("isError", jsontext.Value("true"))
	}
	return result
}
