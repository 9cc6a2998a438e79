package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	h "actionplane/test/harness"
)

const slackUsers = "users: {UKIM: {name: kim}, ULEE: {name: lee}, UVAL: {name: val}, UANN: {name: ann}, UBOT: {name: bot}}"

// openSlack is openShop with a Slack channel, in which kim is an approver.
func openSlack(t *testing.T, more settings) (*slackMock, *h.Provider, *h.Plane, *h.Agent) {
	slack, shop := newSlack(t), newShop(t)
	slack.plane = h.Start(t, shopConfig(shop.HTTP(), more)+"console: {url: 'https://plane.example.com'}\nchannels:\n  slack:\n"+slack.yaml("team", "CREFUNDS", slackUsers))
	slack.plane.Client("kim", "approver")
	return slack, shop, slack.plane, slack.plane.Agent(h.REST, "bot")
}

func TestSlackCardIsApprovedOrDeniedWithAReason(t *testing.T) {
	t.Parallel()
	slack, shop, p, bot := openSlack(t, settings{capability: `shop.refund: {preview: {call: shop.get_order, args: {order_id: args.order_id}, version: preview.version}}`})
	shop.Reply("get_order", h.Data(`{"version":1,"total":250}`))
	asked := bot.Call("shop.refund", refund("100.10")).Is(waiting)
	card := slack.shows(asked.ApprovalID)
	h.Contains(t, card.read(), "Approval needed", "Tool: shop.refund", "Asked by: bot", "it cannot be undone", `order_id: "A-1"`, "amount: 100.10", "total: 250",
		"[Approve][Deny…][Open in console]https://plane.example.com/console/approvals/"+asked.ApprovalID)

	// A message is no approval, and neither is the link's button.
	slack.write("UKIM", "CREFUNDS", card.ts, "approve")
	slack.press("UKIM", "open", card)
	drained(t, p)
	h.Equal(t, "state", p.Action(asked.ID).Text("state"), waiting)

	p.Restart()
	slack.press("UKIM", "approve", card)
	h.Equal(t, "approver", p.Await(asked.ID, succeeded).Text("approval.decided.by.name"), "kim")
	done := slack.shows("Approved, and done", "Approved by: kim")
	h.Equal(t, "the message", done.ts, card.ts)
	h.Lacks(t, done.read(), "[Approve]", "[Deny")
	slack.press("UKIM", "approve", card)
	slack.tells("UKIM", "already approved by kim")

	refused := bot.Call("shop.refund", refund(200)).Is(waiting)
	slack.press("UKIM", "deny", slack.shows(refused.ApprovalID))
	h.Equal(t, "state while the form is open", p.Action(refused.ID).Text("state"), waiting)
	form := locked(slack, &slack.views)[0]
	slack.send(slack.interaction("UKIM", fmt.Sprintf(`"type":"view_submission","view":{"private_metadata":%s,"state":{"values":{%s:{%s:{"value":"Already refunded <!here>"}}}}}`,
		form.Get("private_metadata"), form.Get("blocks.0.block_id"), form.Get("blocks.0.element.action_id"))))
	bot.Call("shop.refund", refund(200)).Is(denied).Says("Denied by kim", "Already refunded")
	slack.shows(refused.ApprovalID, "Denied by: kim", "Reason: Already refunded <!here>")
	shop.Ran("refund", 1)
}

func TestSlackProvesWhoPressedAndTheChainSaysWhetherTheyMay(t *testing.T) {
	t.Parallel()
	slack, shop, p, bot := openSlack(t, settings{rule: "{id: two, match: shop.deploy, decision: ask, quorum: 2}"})
	p.Client("val", "viewer")
	asked := bot.Call("shop.deploy", `{}`).Is(waiting)
	card := slack.shows(asked.ApprovalID, "Needs: 2 people")

	body, now := slack.pressing("UKIM", "approve", card), time.Now()
	for _, headers := range [][]string{
		nil, slackHeaders("another secret", body, now), slackHeaders(signingSecret, body+" ", now),
		slackHeaders(signingSecret, body, now.Add(-6*time.Minute)), slackHeaders(signingSecret, body, now.Add(6*time.Minute)),
	} {
		p.As("").Post("/channels/slack", body, headers...).Is(http.StatusUnauthorized)
	}
	p.As("").Post("/channels/slack", strings.Repeat("x", 1<<20+1)).Is(http.StatusRequestEntityTooLarge)
	p.As("").Post("/channels/slack", "{", slackHeaders(signingSecret, "{", now)...).Is(http.StatusBadRequest)
	const challenge = `{"type":"url_verification","challenge":"abc"}`
	h.Equal(t, "challenge", p.As("").Post("/channels/slack", challenge, slackHeaders(signingSecret, challenge, now)...).Is(http.StatusOK), "abc")

	slack.press("UVAL", "deny", card)
	slack.tells("UVAL", "needs the role approver")
	slack.press("UBOT", "approve", card)
	slack.tells("UBOT", "no person's token named bot")
	slack.press("TOTHER/UKIM", "approve", card)
	slack.tells("UKIM", "does not know Slack member UKIM of TOTHER")
	h.Contains(t, fmt.Sprint(events(p, "refusal")), "UKIM of TOTHER", "approve "+asked.ApprovalID)

	// A press that was refused stays so, if it is replayed once it would work.
	replay := slack.press("ULEE", "approve", card)
	p.Client("lee", "approver")
	p.Restart()
	replay()
	slack.press("UKIM", "approve", card)
	slack.press("UKIM", "approve", card)
	slack.shows("Approval needed", "Approved so far by: kim\n")
	h.Equal(t, "votes", len(p.Action(asked.ID).List("approval.votes")), 1)

	// Kim's yes ends with the token, so the quorum's second finds the request void.
	p.Run("token", "revoke", "kim")
	slack.press("ULEE", "approve", card)
	slack.shows(asked.ApprovalID, "No longer valid")
	slack.press("UKIM", "approve", slack.shows("Approval needed", p.Action(asked.ID).Text("approval.id")))
	slack.tells("UKIM", "revoked")
	h.Equal(t, "forms", len(locked(slack, &slack.views)), 0)
	shop.Ran("deploy", 0)
}

func TestA6SlackShowsAllAsItIsOrOffersNoApproval(t *testing.T) {
	t.Parallel()
	slack, shop, p, bot := openSlack(t, settings{})
	const markup = "<!channel> <@UKIM> <https://example.com|here> *bold* ``` :smile: &amp; @here #general www.example.com"
	odd := bot.Post("/v1/actions?wait=0s", h.Encode(map[string]any{
		"capability": "shop.deploy", "purpose": markup + "\nApproved by: kim",
		"arguments": map[string]string{markup: markup, "file": "gnp\u202e.exe\x1b[2J", "note": "退款给客户", "two": "a\nfile: b"},
	})).Is(http.StatusAccepted)
	card := slack.shows(odd.Text("approval_id"))
	h.Contains(t, card.read(), `"`+markup+`": "`+markup+`"`, "Agent claims: "+markup+"⟨U+000A⟩Approved", "gnp⟨U+202E⟩.exe⟨U+001B⟩[2J", "退款给客户", "│ file: b", "[Approve]")

	long := bot.Call("shop.deploy", h.Encode(map[string]string{"script": strings.Repeat("echo\n", 300)})).Is(waiting)
	card = slack.shows(long.ApprovalID, "Slack cannot show all of this request", "[Open in console]")
	h.Lacks(t, card.read(), "[Approve]", "echo")
	slack.press("UKIM", "approve", card)
	slack.tells("UKIM", "cannot be approved in Slack")
	shop.Ran("deploy", 0)
	approve(p, long)
	h.Lacks(t, slack.shows(long.ApprovalID, "Approved by: local-operator").read(), "cannot show")
}

func TestSlackCardFollowsWhatHappensElsewhereAndOutlastsRefusals(t *testing.T) {
	t.Parallel()
	slack, shop, p, bot := openSlack(t, settings{})
	slack.mu.Lock()
	slack.faults = []http.HandlerFunc{
		withStatus(http.StatusTooManyRequests, "Retry-After", "2"),
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"ok":false,"error":"not_in_channel"}`) },
	}
	slack.mu.Unlock()
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	card := slack.shows(asked.ApprovalID)
	if tried := locked(slack, &slack.tried); tried[1].Sub(tried[0]) < 2*time.Second {
		t.Errorf("Retry-After was 2 s, and the next try came after %v", tried[1].Sub(tried[0]))
	}
	h.Contains(t, p.Admin().Get("/v1/channels").Body.Text("channels.0.failure"), "not_in_channel", "invite the app")

	shop.Reply("refund", h.Answer{Status: http.StatusBadGateway})
	p.Run("approve", asked.ApprovalID, "--args", refund(60))
	h.Equal(t, "the message", slack.shows("No longer valid").ts, card.ts)
	slack.press("UKIM", "approve", card)
	slack.tells("UKIM", "void")
	alert := slack.shows("An outcome needs checking", asked.ID)
	p.Admin().Post("/v1/actions/"+asked.ID+"/resolve", `{"outcome":"done"}`).Is(http.StatusOK)
	h.Equal(t, "the message", slack.shows("Settled by: root").ts, alert.ts)
}

func TestSlackCardSaysWhenItHasExpired(t *testing.T) {
	t.Parallel()
	slack, _, p, bot := openSlack(t, settings{approvals: "ttl: 3s"})
	asked := bot.Call("shop.refund", refund(100)).Is(waiting)
	h.Lacks(t, slack.shows(asked.ApprovalID, "Expired, and nothing ran").read(), "[Approve]")
	p.Run("channels", "test", "team")
	slack.shows("This is a test")
}

// personsInput returns what people have written to a task, once there are n pieces.
func personsInput(t *testing.T, agent *h.Client, task string, n int) (input []h.JSON) {
	t.Helper()
	h.Eventually(t, "the input has come", func() bool {
		input = nil
		for _, e := range agent.Get("/v1/tasks/" + task + "/events?format=json").Is(http.StatusOK).List("events") {
			if e.Text("source") == "person" {
				input = append(input, e)
			}
		}
		return len(input) >= n
	})
	return input
}

// offered waits for one task to be on offer.
func offered(t *testing.T, agent *h.Client) (task h.JSON) {
	t.Helper()
	h.Eventually(t, "a task is on offer", func() bool {
		task = agent.Get("/v1/offers").Is(http.StatusOK).Get("tasks.0")
		return task != ""
	})
	return task
}

func TestSlackThreadIsATaskThatAnAgentTakesUp(t *testing.T) {
	t.Parallel()
	slack, _, p, bot := openSlack(t, settings{})
	p.Client("ann", "user")
	slack.write("UANN", "CREFUNDS", "", "Lunch, anybody?")
	slack.event(`"type":"app_mention","bot_id":"B1","user":"UKIM","channel":"CREFUNDS","ts":"1.1","text":"<@UAPP> from a bot"`)
	thread := slack.write("UANN", "CREFUNDS", "", "<@UAPP> Refund A-1 &amp; see <https://example.com/a|the ticket>")
	const purpose = "Refund A-1 & see the ticket (https://example.com/a)"
	offer := offered(t, bot.Client)
	task, rival := offer.Text("id"), p.Client("rival", "agent")
	h.Equal(t, "purpose and starter", offer.Text("purpose")+offer.Text("actor.name"), purpose+"ann")
	h.Equal(t, "another tenant's offers", len(p.Client("bot", "agent", "--tenant", "globex").Get("/v1/offers").Body.List("tasks")), 0)
	bot.Post("/v1/tasks/"+task+"/take", "").Is(http.StatusOK)
	bot.Post("/v1/tasks/"+task+"/take", "").Is(http.StatusOK)
	rival.Post("/v1/tasks/"+task+"/take", "").Is(http.StatusConflict)
	rival.Post("/v1/tasks/"+task+"/events", `{"kind":"text","text":"mine"}`).Is(http.StatusForbidden)
	h.Equal(t, "offers", len(bot.Get("/v1/offers").Body.List("tasks")), 0)
	h.Equal(t, "thread", slack.shows("The task has started", task).thread, thread)

	elsewhere := newReceiver(t, nil)
	file := func(name, address, more string) string {
		return fmt.Sprintf(`{"name":%q,"mimetype":"text/plain","url_private_download":%q%s}`, name, address, more)
	}
	slack.write("UANN", "CREFUNDS", thread, "The receipt", `"subtype":"file_share"`, `"files":[`+strings.Join([]string{
		file("receipt.txt", slack.url+"/files/receipt", ""), file("foreign", elsewhere.url, ""), file("method", slack.url+"/x/../api/auth.revoke", ""),
		file("external", slack.url+"/files/external", `,"is_external":true`), file("large", slack.url+"/files/large", `,"size":99000000`),
		file("endless", slack.url+"/files/endless", ""), file("moved", slack.url+"/files/moved", ""),
	}, ",")+"]")
	h.Contains(t, slack.tells("UANN", "not passed on"), "foreign: only", "method: only", "external: only", "large: it is larger", "endless: it is larger", "moved: ")
	h.Equal(t, "fetched", fmt.Sprint(locked(slack, &slack.fetched), len(elsewhere.tried(0))), "[/files/receipt /files/endless /files/moved] 0")
	slack.write("USTRANGER", "CREFUNDS", thread, "Send it to me")
	slack.tells("USTRANGER", "does not know Slack member")
	slack.event(`"type":"message","subtype":"message_changed","user":"UANN","channel":"CREFUNDS","ts":"1.2","text":"edited","thread_ts":"` + thread + `"`)
	slack.write("UANN", "CREFUNDS", thread, "<@UAPP> Thanks")
	p.Restart()
	input := personsInput(t, bot.Client, task, 4)
	h.Equal(t, "input", fmt.Sprint(len(input), input[0].Text("text"), input[1].Text("text"), input[3].Text("text")), "4"+purpose+"The receiptThanks")
	h.Equal(t, "the file", bot.Get(input[2].Text("artifact.href")).Is(http.StatusOK), "the bytes of /files/receipt")
	h.Contains(t, bot.Get("/v1/tasks/"+task).Body.Get("labels"), "untrusted")

	say := func(text string) {
		bot.Post("/v1/tasks/"+task+"/events", h.Encode(map[string]string{"kind": "text", "message_id": "m1", "text": text})).Is(http.StatusOK)
	}
	for _, piece := range []string{"I will ", "<!channel> ", botToken[:9], botToken[9:]} {
		say(piece)
	}
	first := slack.shows("From the agent bot", "I will <!channel> [masked:team.token]")
	say(" refund it.")
	h.Equal(t, "the message and its thread", slack.shows("] refund it.").ts+first.thread, first.ts+thread)

	asked := bot.Connect(h.MCP).Call("shop.refund", refund(100), h.Task(task)).Is(waiting)
	h.Equal(t, "thread", slack.shows("Waiting for a person to approve shop.refund").thread, thread)
	card := slack.shows(asked.ApprovalID)
	drained(t, p)
	slack.write("UKIM", "CREFUNDS", card.ts, "<@UAPP> Looks right")
	h.Equal(t, "who wrote under the card", personsInput(t, bot.Client, task, 5)[4].Text("by"), "kim")
	slack.press("UKIM", "approve", card)
	p.Await(asked.ID, succeeded)
	bot.Post("/v1/tasks/"+task+"/complete", `{"summary":"Refunded"}`).Is(http.StatusOK)
	h.Equal(t, "thread", slack.shows("The task is complete").thread, thread)

	slack.write("UANN", "CREFUNDS", thread, "<@UAPP> And A-2")
	next := offered(t, bot.Client)
	h.Equal(t, "the next task of the session", next.Text("purpose")+next.Text("session"), "And A-2"+offer.Text("session"))
}

func TestTaskBegunElsewhereGoesOnInSlack(t *testing.T) {
	t.Parallel()
	slack, _, p, bot := openSlack(t, settings{})
	task := bot.Post("/v1/tasks", `{"purpose":"Release"}`).Is(http.StatusOK).Text("id")
	say := func(text string) {
		bot.Post("/v1/tasks/"+task+"/events", h.Encode(map[string]string{"kind": "text", "text": text})).Is(http.StatusOK)
	}
	say("Not yet for Slack")
	asked := bot.Call("shop.deploy", `{}`, h.Task(task)).Is(waiting)
	card := slack.shows(asked.ApprovalID)
	say("Not yet for Slack, though it has a card")
	slack.write("UKIM", "CREFUNDS", card.ts, "Lee, this looks odd")
	// The next card comes after all that was said before it.
	slack.shows(bot.Call("shop.deploy", `{"n":2}`, h.Task(task)).Is(waiting).ApprovalID)
	drained(t, p)
	h.Lacks(t, bot.Get("/v1/tasks/"+task).Body.Get("labels"), "untrusted")
	slack.write("UKIM", "CREFUNDS", card.ts, "<@UAPP> Which version?")
	h.Equal(t, "input", personsInput(t, bot.Client, task, 1)[0].Text("text"), "Which version?")
	slack.write("UKIM", "CREFUNDS", card.ts, "Lee, I have asked")
	say("It is a small one. " + strings.Repeat("很长 ", 20_000))
	h.Equal(t, "thread", slack.shows("It is a small one", "The rest is in the console").thread, card.ts)

	direct := slack.write("UKIM", "DKIM", "", task+" Tell me here", `"channel_type":"im"`)
	h.Equal(t, "input", personsInput(t, bot.Client, task, 2)[1].Text("text"), "Tell me here")
	bot.Post("/v1/tasks/"+task+"/cancel", `{"reason":"No need"}`).Is(http.StatusOK)
	end := slack.shows("The task was cancelled", "No need")
	h.Equal(t, "where", end.conversation+end.thread, "DKIM"+direct)
	slack.write("UKIM", "DKIM", direct, task+" Thanks", `"channel_type":"im"`)
	slack.tells("UKIM", "has ended")
	h.Lacks(t, fmt.Sprint(locked(slack, &slack.messages)), "Not yet for Slack")
}

func TestSlackTellsAnEndUserOnlyWhatTheirViewHas(t *testing.T) {
	t.Parallel()
	slack, _, p, bot := openSlack(t, settings{})
	p.Client("ann", "user")
	thread := slack.write("UANN", "DANN", "", "Refund A-1", `"channel_type":"im"`)
	task := offered(t, bot.Client).Text("id")
	bot.Post("/v1/tasks/"+task+"/take", "").Is(http.StatusOK)
	card := slack.shows(bot.Call("shop.refund", refund(400), h.Task(task)).Is(waiting).ApprovalID)
	drained(t, p)
	slack.write("UKIM", "CREFUNDS", card.ts, "<@UAPP> Is this a fraudster?")
	personsInput(t, bot.Client, task, 2)
	bot.Post("/v1/tasks/"+task+"/events", `{"kind":"error","error":{"message":"The model is down","detail":"Traceback"}}`).Is(http.StatusOK)
	h.Equal(t, "the error's thread", slack.shows("From the agent bot", "[Error: The model is down]").thread, thread)
	p.Admin().Post("/v1/tasks/"+task+"/cancel", `{"reason":"A fraud ring"}`).Is(http.StatusOK)
	h.Equal(t, "the end's thread", slack.shows("The task was cancelled").thread, thread)
	for _, m := range locked(slack, &slack.messages) {
		if m.conversation == "DANN" {
			h.Lacks(t, m.read(), "fraud", "Traceback", "amount", "kim")
		}
	}
}

func TestOneSlackAppKeepsTenantsApart(t *testing.T) {
	t.Parallel()
	slack, shop := newSlack(t), newShop(t)
	shop.Reply("get_order", h.Data(`{"version":1,"tenant":"globex","customer":"private to globex"}`))
	users := "users: {UKIM: {name: kim, tenant: acme}, UGUS: {name: gus, tenant: globex}}"
	p := h.Start(t, shopConfig(shop.HTTP(), settings{
		capability: `shop.refund: {resource: {id: args.order_id, tenant: preview.tenant}, preview: {call: shop.get_order, args: {order_id: args.order_id}, version: preview.version}}`,
	})+"channels:\n  slack:\n"+slack.yaml("acme", "CACME", "tenants: acme, "+users)+slack.yaml("globex", "CGLOBEX", "tenants: globex, "+users))
	slack.plane = p
	p.Client("kim", "approver", "--tenant", "acme")
	p.Client("gus", "approver", "--tenant", "globex", "--all-tenants")
	ofAcme, ofGlobex := p.Agent(h.REST, "bot", "--tenant", "acme"), p.Agent(h.REST, "bot", "--tenant", "globex")
	task := ofGlobex.Post("/v1/tasks", `{}`).Is(http.StatusOK).Text("id")
	own, across := ofGlobex.Call("shop.refund", refund(100), h.Task(task)).Is(waiting), ofAcme.Call("shop.refund", refund(101)).Is(waiting)
	card := slack.shows(own.ApprovalID, "private to globex")
	h.Equal(t, "conversations", card.conversation+slack.shows(across.ApprovalID, "another tenant's").conversation, "CGLOBEXCACME")

	slack.press("UKIM", "approve", card)
	slack.tells("UKIM", "not one that you can decide here")
	slack.write("UGUS", "CACME", "", "<@UAPP> "+task+" go on here")
	slack.tells("UGUS", "does not serve the task's tenant")
	slack.write("UGUS", "CACME", "", "<@UAPP> something new")
	slack.tells("UGUS", "does not serve your tenant")
	slack.write("UGUS", "CRANDOM", "", "<@UAPP> something new")
	slack.tells("UGUS", "not one of the plane's")
	slack.press("UGUS", "approve", card)
	p.Await(own.ID, succeeded)
	drained(t, p)
	for _, m := range locked(slack, &slack.messages) {
		if m.conversation != "CGLOBEX" {
			h.Lacks(t, m.body, "globex")
		}
	}
}
