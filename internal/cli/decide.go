package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/chain"
	"actionplane/internal/display"
	"actionplane/internal/door/rest"
)

func (a *app) approvalsCommand() *cobra.Command {
	query := filters{}
	c := a.remote("approvals [ID]", "Show what waits for a person: requests to approve, and outcomes to settle", 0, 1, needStore, func(ctx context.Context, c *client, args []string) error {
		if len(args) == 1 {
			card, err := get[approval.Card](ctx, c, route("/v1/approvals/%s", args[0]), nil)
			if err != nil {
				return err
			}
			return a.print(card, func() { display.Card(a.out, card) })
		}
		inbox, err := get[rest.Inbox](ctx, c, "/v1/approvals", query)
		if err != nil {
			return err
		}
		return a.print(inbox, func() { a.showInbox(inbox) })
	})
	query.common(c)
	query.flag(c, "before", "before", "go on below this action `id`")
	return c
}

func (a *app) showInbox(inbox rest.Inbox) {
	for _, card := range inbox.Approvals {
		display.Card(a.out, card)
		a.say("  Decide: actionplane approve %s, or deny it with --reason", card.ID)
		a.say("")
	}
	for _, view := range inbox.Unsettled {
		display.Action(a.out, view)
		a.say("  Check the real system, then: actionplane resolve %s --done, or --not-done", view.ID)
		a.say("")
	}
	if len(inbox.Approvals)+len(inbox.Unsettled) == 0 {
		a.say("Nothing waits for a person.")
	} else if inbox.More {
		a.say("More are waiting: raise --limit.")
	}
}

func (a *app) verdictCommand(verb, short string, said func(*client, approval.Card)) *cobra.Command {
	var verdict rest.Verdict
	c := a.remote(verb+" ID", short, 1, 1, needStore, func(ctx context.Context, c *client, args []string) error {
		card, err := post[approval.Card](ctx, c, route("/v1/approvals/%s/"+verb, args[0]), verdict)
		if err != nil {
			return err
		}
		return a.print(card, func() { said(c, card) })
	})
	c.Flags().StringVar(&verdict.Reason, "reason", "", "why, for the record")
	return c
}

func (a *app) approveCommand() *cobra.Command {
	return a.verdictCommand("approve", "Let a waiting action run, once", func(c *client, card approval.Card) {
		a.say("Approved %s: %s, action %s.", card.ID, card.Capability, card.ActionID)
		if c.offline {
			a.say("No server is running. It will run when one starts, if that is before %s.", display.Time(card.ExpiresAt))
		}
	})
}

func (a *app) denyCommand() *cobra.Command {
	return a.verdictCommand("deny", "Refuse a waiting action; the agent is given the reason", func(_ *client, card approval.Card) {
		a.say("Denied %s: %s did not run.", card.ID, card.Capability)
	})
}

func (a *app) resolveCommand() *cobra.Command {
	var resolution chain.Resolution
	var done, notDone bool
	c := a.remote("resolve ID", "Say what became of an action whose outcome is not known", 1, 1, needStore, func(ctx context.Context, c *client, args []string) error {
		switch {
		case done:
			resolution.Outcome = chain.Done
		case notDone:
			resolution.Outcome = chain.NotDone
		case !resolution.Release:
			return errors.New("check the real system, then say --done or --not-done")
		}
		return a.change(ctx, c, route("/v1/actions/%s/resolve", args[0]), resolution)
	})
	c.Flags().BoolVar(&done, "done", false, "it took effect: a repeat gets this outcome")
	c.Flags().BoolVar(&notDone, "not-done", false, "it had no effect: it may be tried again")
	c.Flags().BoolVar(&resolution.Release, "release", false, "free its business key, so that the same work can be done again")
	c.Flags().StringVar(&resolution.Reason, "reason", "", "what you saw, for the record and the agent")
	c.MarkFlagsMutuallyExclusive("done", "not-done")
	return c
}

func (a *app) cancelCommand() *cobra.Command {
	var reason rest.Reason
	c := a.remote("cancel ID", "Cancel an action that has not been sent", 1, 1, needStore, func(ctx context.Context, c *client, args []string) error {
		return a.change(ctx, c, route("/v1/actions/%s/cancel", args[0]), reason)
	})
	c.Flags().StringVar(&reason.Reason, "reason", "", "why, for the record")
	return c
}

// change posts a change to an action, and shows the action.
func (a *app) change(ctx context.Context, c *client, path string, body any) error {
	view, err := post[action.View](ctx, c, path, body)
	if err == nil {
		err = a.showAction(view)
	}
	if err == nil && view.State.Open() {
		a.warn("It was sent already, and cannot be called back. It will end with its true outcome.")
		return exitUndecided
	}
	return err
}
