package rest

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/door/a2ui"
)

// Surfaces has messages for an A2UI renderer, in order.
type Surfaces struct {
	Messages []a2ui.Message `json:"messages"`
}

// Clicked is the message in which an A2UI renderer reports an action.
type Clicked struct {
	Version string         `json:"version" enum:"1.0,v0.9"`
	Action  jsontext.Value `json:"action"`
}

func (a *api) a2uiRoutes() {
	handle(a, "GET /v1/approvals/{id}/a2ui", "getApprovalCard", "Get a request as an A2UI surface", func(_ context.Context, by action.Actor, in *struct {
		ID
		Version string `query:"version" enum:"1.0,0.9" doc:"Left out: 1.0."`
		Update  bool   `query:"update" doc:"For a renderer that has the surface with this id already."`
	}) (Surfaces, error) {
		version, _ := a2ui.ParseVersion(in.Version) // it is one of the enum
		card, err := a.chain.Approval(by, in.ID.ID)
		switch {
		case err != nil:
			return Surfaces{}, err
		case in.Update:
			return updated(by, in.ID.ID, card, version), nil
		default:
			return Surfaces{a2ui.New(by, card.ID, card).Create(version)}, nil
		}
	})
	click := operation("POST /v1/approvals/{id}/a2ui", "clickApprovalCard", "Decide by a click on the A2UI surface, and get its update")
	click.MaxBodyBytes = maxEdit
	register(a, click, a.click)
}

func (a *api) click(ctx context.Context, by action.Actor, in *struct {
	ID
	Body Clicked
}) (Surfaces, error) {
	version, _ := a2ui.ParseVersion(in.Body.Version) // it is one of the enum
	var click a2ui.Click
	if json.Unmarshal(in.Body.Action, &click) != nil || click.SurfaceID != in.ID.ID {
		return Surfaces{}, chain.Errorf(chain.ErrInvalid, "action must be what a renderer reports of a click on the surface whose id is in the path")
	}
	answer, err := click.Answer()
	if err != nil {
		return Surfaces{}, err
	}
	card, err := answer.Give(ctx, a.chain, by, click.SurfaceID)
	if err != nil {
		return Surfaces{}, err
	}
	return updated(by, click.SurfaceID, card, version), nil
}

// updated brings a surface up to date, and makes that of a request which has replaced it.
func updated(by action.Actor, id string, card approval.Card, version a2ui.Version) Surfaces {
	if id == card.ActionID {
		id = card.ID
	}
	messages := []a2ui.Message{a2ui.New(by, id, card).Update(version)}
	if id != card.ID {
		messages = append(messages, a2ui.New(by, card.ID, card).Create(version)...)
	}
	return Surfaces{messages}
}
