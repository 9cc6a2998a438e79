package console

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/door"
	"actionplane/internal/store"
)

// pageSize is how many things a list shows at once.
const pageSize = 50

type inboxView struct {
	Cards              []*card
	Unsettled, Stalled []summary
	// Older is the action below which the next page starts. Paged is set on such a page.
	Older string
	Paged bool
}

func (c *Console) inbox(v *visit) error {
	ctx, before := v.r.Context(), v.r.URL.Query().Get("before")
	waiting, err := c.chain.Approvals(ctx, v.by, store.Filter{Before: before, Limit: pageSize + 1})
	if err != nil {
		return err
	}
	unsettled, err := c.chain.Actions(ctx, v.by, store.Filter{Before: before, Limit: pageSize + 1, NeedsPerson: true})
	if err != nil {
		return err
	}
	stalled, err := c.chain.Actions(ctx, v.by, store.Filter{Before: before, Limit: pageSize + 1, State: action.Authorized})
	if err != nil {
		return err
	}
	// The page ends where the first of its lists does, so that the next leaves nothing out.
	view := inboxView{Paged: before != ""}
	if len(waiting) > pageSize {
		view.Older = waiting[pageSize-1].ActionID
	}
	for _, list := range [][]*action.Action{unsettled, stalled} {
		if len(list) > pageSize {
			view.Older = max(view.Older, list[pageSize-1].ID)
		}
	}
	onPage := func(list []*action.Action) []summary {
		for len(list) > 0 && list[len(list)-1].ID < view.Older {
			list = list[:len(list)-1]
		}
		return v.summarise(list)
	}
	view.Unsettled, view.Stalled = onPage(unsettled), onPage(stalled)
	for _, one := range waiting {
		if one.ActionID < view.Older {
			break
		}
		shown, err := v.card(one, false)
		if err != nil {
			return err
		}
		view.Cards = append(view.Cards, shown)
	}
	return v.show(http.StatusOK, "inbox", "Inbox", view)
}

type approvalView struct {
	*card
	// Replaced is set if the link was to an earlier request of the same action.
	Replaced bool
}

func (c *Console) approval(v *visit) error { return c.showApproval(v, nil) }

// showApproval shows a request and, if its form was refused, why.
func (c *Console) showApproval(v *visit, refusal error) error {
	found, err := c.chain.Approval(v.by, v.id())
	if err != nil {
		return cmp.Or(refusal, err)
	}
	shown, err := v.card(found, true)
	if err != nil {
		return err
	}
	view, status := approvalView{shown, found.ID != v.id() && found.ActionID != v.id()}, http.StatusOK
	if refusal != nil {
		shown.Problem, status = v.words(refusal), door.Status(refusal)
	}
	if view.Replaced {
		shown.Typed = nil // it was meant for another request
	}
	v.watch = "?action=" + found.ActionID
	return v.show(status, "approval", shown.Headline.Verb+" "+shown.Headline.Object, view)
}

func (c *Console) approve(v *visit) error {
	verdict, err := v.verdict()
	var after approval.Card
	if err == nil {
		after, err = c.chain.Approve(v.r.Context(), v.by, v.id(), verdict)
	}
	return c.decided(v, after, err)
}

func (c *Console) deny(v *visit) error {
	after, err := c.chain.Deny(v.r.Context(), v.by, v.id(), v.field("reason"))
	return c.decided(v, after, err)
}

func (c *Console) decided(v *visit, after approval.Card, err error) error {
	switch {
	case err != nil && v.scripted():
		return err
	case err != nil:
		return c.showApproval(v, err)
	case after.Status == action.ApprovalDenied:
		return v.done(link("actions", after.ActionID), "Denied. Nothing ran.")
	case after.Status != action.ApprovalPending:
		return v.done(link("actions", after.ActionID), "Approved.")
	case len(after.Votes) > 0:
		return v.done(link("approvals", after.ID), "Approved. It needs "+count(after.Decision.Quorum-len(after.Votes), "more approval")+".")
	default: // an edit raised something that nobody has seen yet
		return v.done(link("approvals", after.ID), "")
	}
}

// verdict reads a form that approves: as it is, edited, or to be remembered.
func (v *visit) verdict() (verdict chain.Verdict, err error) {
	verdict.Reason, verdict.Scope, verdict.When = v.field("reason"), v.field("scope"), v.field("when")
	if v.r.PostForm.Has("arguments") {
		verdict.Arguments = jsontext.Value(v.field("arguments"))
		if err := verdict.Arguments.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil || verdict.Arguments.Kind() != '{' {
			return verdict, invalid("the arguments must be one JSON object%s. Nothing was approved", where(v.field("arguments"), err))
		}
	}
	// A class with no condition is the card's offer, which a condition would replace.
	if own := verdict.Scope == "condition"; own && verdict.When == "" {
		return verdict, invalid("give the condition that later calls must meet")
	} else if own {
		verdict.Scope = action.ScopeClass
	} else if verdict.Scope == action.ScopeClass && verdict.When != "" {
		return verdict, invalid("choose either the calls on offer or a condition of your own")
	}
	if typed := v.field("ttl"); typed != "" {
		if verdict.TTLSeconds, err = strconv.ParseInt(typed, 10, 64); err != nil || verdict.TTLSeconds < 1 {
			return verdict, invalid("the time must be a whole number of seconds, from 1")
		}
	}
	if typed := v.field("uses"); typed != "" {
		if verdict.Uses, err = strconv.Atoi(typed); err != nil || verdict.Uses < 1 {
			return verdict, invalid("the number of calls must be a whole number, from 1")
		}
	}
	return verdict, nil
}
