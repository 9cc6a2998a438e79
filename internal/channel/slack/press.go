package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/channel"
	"actionplane/internal/store"
)

// answerWait leaves time to answer within Slack's three seconds.
const answerWait = 2 * time.Second

// interaction is a press of a button, or the form that Deny opens.
type interaction struct {
	Type      string `json:"type"`
	User      member `json:"user"`
	TriggerID string `json:"trigger_id"`
	Container struct {
		ChannelID string `json:"channel_id"`
	} `json:"container"`
	Actions []struct {
		ActionID string `json:"action_id"`
		Value    string `json:"value"`
	} `json:"actions"`
	View struct {
		Ticket string `json:"private_metadata"`
		State  struct {
			Values map[string]map[string]struct {
				Value string `json:"value"`
			} `json:"values"`
		} `json:"state"`
	} `json:"view"`
}

// ticket says which request a button is for. It proves nothing, and need not be secret.
func (s *adapter) ticket(approvalID string) string { return s.Name + " " + approvalID }

// submitDenial is what the form does, and reasonField its one input.
const (
	submitDenial = "submit"
	reasonField  = "reason"
)

func interact(ctx context.Context, channels []*adapter, signature string, payload []byte) error {
	var in interaction
	if json.Unmarshal(payload, &in) != nil {
		return errMalformed
	}
	var verb, ticket string
	switch {
	case in.Type == "view_submission":
		verb, ticket = submitDenial, in.View.Ticket
	case in.Type == "block_actions" && len(in.Actions) == 1 && (in.Actions[0].ActionID == pressApprove || in.Actions[0].ActionID == pressDeny):
		verb, ticket = in.Actions[0].ActionID, in.Actions[0].Value
	default:
		return nil // a link's button is reported too
	}
	name, id, _ := strings.Cut(ticket, " ")
	s := pick(channels, func(s *adapter) bool { return s.Name == name })
	if s == nil {
		return fmt.Errorf("%w: it is for a channel that the config does not have", errMalformed)
	}
	// A press that was refused must not succeed when it is sent again.
	if first, err := s.port.Outbox.Once(store.Note{Name: "signed/" + signature, For: 2*window + time.Minute}); !first {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	if err := s.decide(ctx, in, verb, id); err != nil {
		return s.accept(signature, job{From: in.User, Thread: place{Conversation: cmp.Or(in.Container.ChannelID, s.Conversation)}, Tell: "Nothing was decided: " + err.Error()})
	}
	return nil
}

func (s *adapter) decide(ctx context.Context, in interaction, verb, id string) error {
	what := "deny " + id
	if verb == pressApprove {
		what = "approve " + id
	}
	by, err := s.identify(in.User, what)
	if err != nil {
		return err
	}
	// The chain would take an action's id for whichever request it has now.
	a, err := s.port.Store.ActionOfApproval(id)
	if errors.Is(err, store.ErrNotFound) || err == nil && (!s.port.Serves(a.Actor.Tenant) || !by.Sees(a.Actor.Tenant)) {
		return s.port.Forbid(by, what, errors.New("this request is not one that you can decide here"))
	} else if err != nil {
		return err
	}
	switch verb {
	case pressDeny:
		if err := approval.MayDeny(by); err != nil {
			return s.port.Forbid(by, what, err)
		}
		_, err = s.call(ctx, "views.open", object{"trigger_id": in.TriggerID, "view": denialForm(s.ticket(id), a.Capability)})
		if err != nil {
			err = fmt.Errorf("the form for a reason did not open (%w); press Deny again, or use the console", err)
		}
	case submitDenial:
		_, err = s.port.Deny(ctx, by, id, in.View.State.Values[reasonField][reasonField].Value)
	default:
		err = s.approve(ctx, by, a, id)
	}
	return err
}

// approve holds to what a card can show, whatever button was pressed.
func (s *adapter) approve(ctx context.Context, by action.Actor, a *action.Action, id string) error {
	r, err := s.requestOf(a)
	if err != nil {
		return err
	}
	if r.ID == id && r.lacks != "" {
		return s.port.Forbid(by, "approve "+id, errors.New("this request cannot be approved in Slack: "+r.lacks))
	}
	_, err = s.port.Approve(ctx, by, id, chain.Verdict{Reason: "In Slack."})
	return err
}

func denialForm(ticket, capability string) object {
	return object{
		"type": "modal", "private_metadata": ticket, "title": plain("Deny this request"), "submit": plain("Deny"), "close": plain("Cancel"),
		"blocks": []object{{
			"type": "input", "block_id": reasonField, "label": plain("Why deny " + channel.Words(capability) + "?"), "hint": plain("The agent is given this reason."),
			"element": object{"type": "plain_text_input", "action_id": reasonField, "multiline": true, "max_length": 1000, "focus_on_load": true},
		}},
	}
}
