package rest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"actionplane/internal/action"
	"actionplane/internal/index"
	"actionplane/internal/search"
)

// ActionList has actions, newest first, without their results.
type ActionList struct {
	Actions []action.View `json:"actions"`
	Next    string        `json:"next,omitzero" doc:"If there are more: what to give as before."`
}

// Span bounds when actions were made.
type Span struct {
	Since time.Time `query:"since"`
	Until time.Time `query:"until" doc:"Not included."`
}

type actionSearch struct {
	ActionFilter
	StateFilter
	Span
	User     string `query:"user" doc:"The person for whom the caller acts."`
	Approver string `query:"approver" doc:"Who approved or denied it, or gave the grant that allowed it."`
	Rule     string `query:"rule"`
	Resource string `query:"resource"`
	Text     string `query:"text" doc:"Words that stand side by side in one value of the arguments. Case and punctuation do not count."`
	Reads    bool   `query:"reads" doc:"Include the plane's own reads: previews, verifications and polls."`
}

func (a *api) searchRoutes(x *search.Index) {
	handle(a, "GET /v1/actions", "listActions", "List or search actions", func(ctx context.Context, by action.Actor, in *actionSearch) (ActionList, error) {
		page, err := x.Actions(ctx, by, search.Query{
			Tenant: in.Tenant, Actor: in.Actor, User: in.User, Approver: in.Approver, Capability: in.Capability, Rule: in.Rule,
			State: action.State(in.State), TaskID: in.TaskID, Resource: in.Resource, Text: in.Text, Since: in.Since, Until: in.Until,
			Reads: in.Reads, Before: in.Before, Limit: in.Limit,
		})
		return ActionList{withoutResults(page.Actions), page.Next}, retryIfBehind(err)
	})
	handle(a, "GET /v1/figures", "getFigures", "Count calls, denials, latency and approval load; by default, of the last day", func(ctx context.Context, by action.Actor, in *struct {
		Tenant string `query:"tenant" doc:"Only for a token that sees every tenant."`
		Span
	}) (search.Figures, error) {
		figures, err := x.Figures(ctx, by, search.Span{Tenant: in.Tenant, Since: in.Since, Until: in.Until})
		return figures, retryIfBehind(err)
	})
}

// retryIfBehind tells a client that the same request will do once the index is made.
func retryIfBehind(err error) error {
	if _, behind := errors.AsType[*index.Behind](err); behind {
		return huma.ErrorWithHeaders(huma.Error503ServiceUnavailable(err.Error()), http.Header{"Retry-After": {"1"}})
	}
	return err
}
