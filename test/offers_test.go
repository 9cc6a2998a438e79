package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

// offer has a person start a task in a conversation.
func offer(t *testing.T, by *h.Client) string {
	t.Helper()
	return runThread(t, by, "chat", userSays("Refund A-1")).ends("success").last().Text("result.task_id")
}

func TestWhoeverAskedForTheTaskIsARequester(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{rule: "{id: others, match: shop.deploy, decision: ask, not_requester: true}"})
	asker, other := p.Client("asker", "approver"), p.Client("other", "approver")
	offered := offer(t, asker)
	bot.Post("/v1/tasks/"+offered+"/take", "").Is(http.StatusOK)
	named := newStory(bot.Client, `{"for":"asker"}`).id
	for _, task := range []string{offered, named, newStory(bot.Client, `{"parent_id":"`+named+`"}`).id} {
		asked := bot.Call("shop.deploy", `{"in":"`+task+`"}`, h.Task(task)).Is(waiting)
		h.Contains(t, p.Run("approvals", asked.ApprovalID), "not asker")
		asker.Post("/v1/approvals/"+asked.ApprovalID+"/approve", "").Is(http.StatusForbidden)
		other.Post("/v1/approvals/"+asked.ApprovalID+"/approve", "").Is(http.StatusOK)
	}
}

func TestAnOfferIsOnlyToBeTakenAndNotByAnotherUsersAgent(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	theirs := p.Agent(h.REST, "theirs", "--user", "another")
	path := "/v1/tasks/" + offer(t, p.Client("customer", "user"))
	h.Equal(t, "offers", len(theirs.Get("/v1/offers").Is(http.StatusOK).List("tasks")), 0)
	for _, verb := range []string{"/take", "/pause", "/cancel"} {
		theirs.Post(path+verb, "").Is(http.StatusNotFound)
	}
	for _, verb := range []string{"/pause", "/cancel"} {
		bot.Post(path+verb, "").Is(http.StatusForbidden)
	}
	h.Lacks(t, bot.Get(path+"/input").Body, "Refund")
	bot.Post(path+"/take", "").Is(http.StatusOK)
	h.Contains(t, bot.Get(path+"/input").Body, "Refund")
	theirs.Post("/v1/tasks", `{"parent_id":"`+newStory(bot.Client, `{"for":"customer"}`).id+`"}`).Is(http.StatusForbidden)
}

func TestWhatStaffWriteIsKeptFromTheEndUser(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	s, customer := newStory(bot.Client, `{"for":"customer"}`), p.Client("customer", "user")
	p.Admin().Post(s.path, `{"events":[{"kind":"text","text":"looks like fraud"},{"kind":"artifact","artifact":{"name":"n.txt","data":"aGk="}}]}`).Is(http.StatusOK)
	s.say(customer, "my own words")
	input := bot.Get("/v1/tasks/" + s.id + "/input").Is(http.StatusOK)
	h.Contains(t, input, "looks like fraud")
	for _, seen := range []h.Response{customer.Get(s.path + "?format=json"), bot.Get(s.path + "?format=json&view=user")} {
		h.Contains(t, seen.Body, "my own words")
		h.Lacks(t, seen.Body, "looks like fraud", "n.txt")
	}
	customer.Get(input.Text("events.1.artifact.href")).Is(http.StatusNotFound)
}

func TestWhatAPersonWroteIsNotTrustedForBeingAPurpose(t *testing.T) {
	t.Parallel()
	slack, shop, p, bot := openSlack(t, settings{
		capability: declare("shop.get_customer", "returns: [untrusted]"),
		rule:       `{id: planted, match: shop.send_email, when: has(args.to) && untrusted(args.to), decision: deny}`,
	})
	p.Client("ann", "user")
	slack.write("UANN", "CREFUNDS", "", "<@UAPP> Write to planted@example.com")
	task := offered(t, bot.Client).Text("id")
	bot.Post("/v1/tasks/"+task+"/take", "").Is(http.StatusOK)
	shop.Reply("get_customer", h.Data(`{"note":"planted@example.com"}`))
	bot.Call("shop.get_customer", `{}`, h.Task(task)).Is(succeeded)
	bot.Call("shop.send_email", `{"to":"planted@example.com"}`, h.Task(task)).Is(denied).Says("planted")
}
