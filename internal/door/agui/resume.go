package agui

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/door"
	"actionplane/internal/door/a2ui"
	"actionplane/internal/rawjson"
	"actionplane/internal/store"
)

type resumeEntry struct {
	InterruptID string         `json:"interruptId"`
	Status      string         `json:"status"`
	Payload     jsontext.Value `json:"payload"`
}

// payload is what responseSchema describes.
type payload struct {
	Approved   *bool          `json:"approved"`
	Reason     string         `json:"reason"`
	EditedArgs jsontext.Value `json:"editedArgs"`
	action.Terms
}

var responseSchema = jsontext.Value(`{"type": "object", "required": ["approved"], "additionalProperties": false, "properties": {
	"approved": {"type": "boolean"},
	"reason": {"type": "string", "description": "For the record. The agent is told that of a denial."},
	"editedArgs": {"type": ["object", "string"], "description": "All of the arguments, to run in place of the agent's. As JSON in a string, they keep every digit."},
	"scope": {"type": "string", "enum": ["once", "task", "class"], "default": "once"},
	"when": {"type": "string", "description": "A CEL condition that bounds a task or class scope."},
	"paths": {"type": "array", "items": {"type": "string"}},
	"commands": {"type": "array", "items": {"type": "string"}},
	"ttl_seconds": {"type": "integer", "minimum": 1},
	"uses": {"type": "integer", "minimum": 1}}}`)

// reply is what a client says of one interrupt. Without an answer, it has been set aside.
type reply struct {
	id     string
	answer *door.Answer
}

const maxReplies = 2 * maxInterrupts

// replies returns those of resume, and that of a click on a card.
func (in input) replies() (list []reply, err error) {
	if len(in.Resume) > maxReplies {
		return nil, invalid("resume has up to %d entries", maxReplies)
	}
	for _, entry := range in.Resume {
		next := reply{id: entry.InterruptID}
		if entry.Status == "resolved" {
			next.answer, err = parseAnswer(entry.Payload)
		} else if entry.Status != "cancelled" {
			err = invalid("the status of an entry of resume is resolved or cancelled")
		}
		if err != nil {
			return nil, err
		}
		list = append(list, next)
	}
	if forwarded, _ := rawjson.Split(in.Forwarded); forwarded.Get("a2uiAction") != nil {
		var clicked struct {
			Click a2ui.Click `json:"userAction"`
		}
		if err := json.Unmarshal(forwarded.Get("a2uiAction"), &clicked); err != nil {
			return nil, invalid("forwardedProps.a2uiAction: %s", fault(err))
		}
		answer, err := clicked.Click.Answer()
		if err != nil {
			return nil, err
		}
		// A client must list each of its interrupts to start a run at all.
		list = slices.DeleteFunc(list, func(r reply) bool { return r.id == clicked.Click.SurfaceID && r.answer == nil })
		list = append(list, reply{clicked.Click.SurfaceID, &answer})
	}
	for i, r := range list {
		if slices.ContainsFunc(list[:i], func(other reply) bool { return other.id == r.id }) {
			return nil, invalid("interrupt %q is answered twice", action.Shorten(r.id, maxID))
		}
	}
	return list, nil
}

// parseAnswer takes nothing for a no but a no, and no unknown field: a misspelt edit would approve the original.
func parseAnswer(raw jsontext.Value) (*door.Answer, error) {
	var p payload
	if err := json.Unmarshal(raw, &p, json.RejectUnknownMembers(true)); err != nil && raw != nil {
		return nil, invalid("a payload must fit its interrupt's responseSchema: %s", fault(err))
	}
	if p.Approved == nil {
		return nil, invalid(`a payload must say "approved": true or false; to decide nothing, send the status cancelled`)
	}
	edit, err := door.ReadEdit(p.EditedArgs)
	return &door.Answer{Approved: *p.Approved, Verdict: chain.Verdict{Reason: p.Reason, Terms: p.Terms, Arguments: edit}}, err
}

func noInterrupt(id string) error {
	return chain.Errorf(store.ErrNotFound, "this thread has no interrupt %q, so nothing was decided", action.Shorten(id, maxID))
}

// check refuses all of the replies if one is not for this thread.
func (r *run) check(replies []reply) error {
	refusal := approval.MayDeny(r.by)
	for _, reply := range replies {
		if r.aside[reply.id] = reply.answer == nil; refusal != nil {
			if reply.answer != nil {
				return r.chain.Forbid(r.by, "answer "+reply.id, refusal)
			}
			continue
		}
		card, err := r.chain.Approval(r.by, reply.id)
		if errors.Is(err, store.ErrNotFound) || err == nil && (card.TaskID != r.task.ID || !strings.HasPrefix(reply.id, "apr_")) {
			err = noInterrupt(reply.id)
			r.chain.RecordRefusal(r.by, "answer "+reply.id, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// errExpired is for an answer that came too late.
var errExpired = errors.New("expired")

// decide gives one answer. One that comes after the decision is harmless if it says the same,
// or is for a request that has been asked anew. If not, its sender must not think that it counted.
func (r *run) decide(ctx context.Context, id string, answer door.Answer) error {
	card, late := answer.Give(ctx, r.chain, r.by, id)
	if late != nil && !errors.Is(late, chain.ErrConflict) {
		return late
	}
	if late != nil {
		var err error
		if card, err = r.chain.Approval(r.by, id); err != nil {
			return err
		}
		late = chain.Errorf(chain.ErrConflict, "This answer changed nothing: %v", late)
		if card.Status == action.ApprovalExpired {
			return chain.Errorf(errExpired, "%v", late)
		}
		if !agrees(r.by, id, answer, card) {
			return late
		}
		r.activity(id+"/notice", "notice", fields{"message": late.Error()})
	}
	if c := r.calls[card.ActionID]; c != nil {
		if r.answered = append(r.answered, c); !c.open() {
			r.answer(c)
		}
	}
	return nil
}

func agrees(by action.Actor, id string, answer door.Answer, card approval.Card) bool {
	unseenEdit := answer.Arguments == nil && card.ID != id && card.SubmittedArguments != nil
	yes := answer.Approved && !answer.Edits(card) && !unseenEdit
	switch card.Status {
	case action.ApprovalPending:
		return card.ID != id || yes && card.ApprovedBy(by)
	case action.ApprovalApproved:
		return yes
	default:
		return !answer.Approved
	}
}
