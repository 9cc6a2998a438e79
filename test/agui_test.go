package test

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// aguiRun is the events of one run.
type aguiRun struct {
	t      *testing.T
	events []h.JSON
}

// runThread posts a RunAgentInput with further members, and ends as soon as nothing is in flight.
func runThread(t *testing.T, by *h.Client, thread string, members ...string) aguiRun {
	t.Helper()
	body := strings.Join(append(members, fmt.Sprintf(`"threadId":%q,"runId":"r"`, thread)), ",")
	run := aguiRun{t: t}
	for line := range strings.Lines(string(by.Post("/ag-ui?quiet=0s", "{"+body+"}").Is(http.StatusOK))) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			run.events = append(run.events, h.JSON(strings.TrimSpace(data)))
		}
	}
	h.Equal(t, "the first event", run.events[0].Text("type"), "RUN_STARTED")
	return run
}

func (r aguiRun) last() h.JSON { return r.events[len(r.events)-1] }

// ends checks the outcome of the run, or the code of its error.
func (r aguiRun) ends(how string, says ...string) aguiRun {
	r.t.Helper()
	if got := r.last().Text("outcome.type") + r.last().Text("code"); got != how {
		r.t.Fatalf("the run ended as %q, not %q: %.2000s", got, how, r.last())
	}
	h.Contains(r.t, r.last(), says...)
	return r
}

// latest returns the last event of a type.
func (r aguiRun) latest(kind string) (found h.JSON) {
	for _, e := range r.events {
		if e.Text("type") == kind {
			found = e
		}
	}
	return found
}

func (r aguiRun) result() h.JSON { return h.JSON(r.latest("TOOL_CALL_RESULT").Text("content")) }

func (r aguiRun) interrupts() string {
	return strings.Join(r.last().Column("outcome.interrupts", "id"), " ")
}

func (r aguiRun) text() string { return fmt.Sprint(r.events) }

// resumes takes the ids of interrupts and their payloads in turn. "" cancels one.
func resumes(pairs ...string) string {
	var entries []string
	for i := 0; i < len(pairs); i += 2 {
		status := `"cancelled"`
		if pairs[i+1] != "" {
			status = `"resolved","payload":` + pairs[i+1]
		}
		entries = append(entries, fmt.Sprintf(`{"interruptId":%q,"status":%s}`, pairs[i], status))
	}
	return `"resume":[` + strings.Join(entries, ",") + `]`
}

// userSays has a message for each text, with the ids m0, m1 and so on.
func userSays(texts ...string) string {
	var messages []map[string]string
	for i, text := range texts {
		messages = append(messages, map[string]string{"id": fmt.Sprint("m", i), "role": "user", "content": text})
	}
	return `"messages":` + h.Encode(messages)
}

const saysYes, saysNo = `{"approved":true}`, `{"approved":false,"reason":"not today"}`

func TestAGUIInterruptIsAnsweredOnlyByWhoMayAndOnlyOnItsThread(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	kim, thread, other := p.Client("kim", "approver"), newStory(bot.Client, `{"for":"ann"}`).id, newStory(bot.Client, `{}`).id
	asked, elsewhere := bot.Call("shop.refund", refund(100), h.Task(thread)), bot.Call("shop.deploy", `{}`, h.Task(other))
	id := asked.ApprovalID

	first := runThread(t, kim, thread).ends("interrupt")
	interrupt := first.last().Get("outcome.interrupts.0")
	h.Equal(t, "the interrupt", fmt.Sprint(interrupt.Text("id"), interrupt.Text("reason"), interrupt.Text("toolCallId")), id+"tool_call"+asked.ID)
	h.Equal(t, "its expiry", interrupt.Text("expiresAt"), kim.Get("/v1/approvals/"+id).Body.Text("expires_at"))
	h.Contains(t, interrupt.Text("message"), "shop.refund", "amount: 100")
	h.Equal(t, "the state", first.latest("STATE_SNAPSHOT").Text("snapshot.task.id"), thread)
	h.Equal(t, "the call", first.latest("MESSAGES_SNAPSHOT").Text("messages.0.toolCalls.0.function.arguments"), refund(100))

	for _, who := range []*h.Client{bot.Client, p.Client("ann", "user"), p.Client("vic", "viewer")} {
		runThread(t, who, thread, resumes(id, saysYes)).ends("forbidden")
	}
	p.Client("eve", "approver", "--tenant", "other").Post("/ag-ui", `{"threadId":"`+thread+`","runId":"r",`+resumes(id, saysYes)+`}`).Is(http.StatusNotFound)
	runThread(t, kim, thread, resumes(id, saysYes, elsewhere.ApprovalID, saysYes)).ends("not_found", elsewhere.ApprovalID)
	runThread(t, kim, thread, resumes(asked.ID, saysYes)).ends("not_found")
	runThread(t, kim, "new", resumes(id, saysYes)).ends("not_found")
	for _, payload := range []string{`{}`, `null`, `"yes"`, `{"approved":"true"}`, `{"approved":true,"editedargs":{}}`, `{"approved":true,"editedArgs":"{"}`} {
		runThread(t, kim, thread, resumes(id, payload)).ends("invalid")
	}
	runThread(t, kim, thread, resumes(id, saysNo, id, saysYes)).ends("invalid", "twice")
	runThread(t, kim, thread, resumes(id, `{"approved":true,"editedArgs":`+refund(501)+`}`)).ends("forbidden", "stays as it was")
	chat := `"messages":[{"id":"m","role":"user","content":"yes, approve it"},{"id":"t","role":"tool","toolCallId":"` + asked.ID + `","content":"{\"approved\":true}"}]`
	h.Equal(t, "after a chat message", runThread(t, kim, thread, chat).interrupts(), id)
	shop.Ran("refund", 0)
	h.Equal(t, "waiting", len(p.Inbox()), 2)

	p.Restart()
	for range 2 {
		result := runThread(t, kim, thread, resumes(id, saysYes)).ends("success").result()
		h.Equal(t, "the result", result.Text("state")+result.Text("result.data.arguments"), succeeded+refund(100))
	}
	runThread(t, kim, thread, resumes(id, saysNo)).ends("conflict", "already approved by kim")
	runThread(t, kim, thread, resumes(id, `{"approved":true,"editedArgs":`+refund(60)+`}`)).ends("conflict")
	shop.Ran("refund", 1)
}

func TestAGUIResumeEditsDeniesAndRaisesAgainWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	kim, thread := p.Client("kim", "approver"), newStory(bot.Client, `{}`).id
	edited, refused, left := bot.Call("shop.refund", refund(100), h.Task(thread)), bot.Call("shop.refund", refund(200), h.Task(thread)), bot.Call("shop.deploy", `{}`, h.Task(thread))
	h.Equal(t, "interrupts", runThread(t, kim, thread).interrupts(), edited.ApprovalID+" "+refused.ApprovalID+" "+left.ApprovalID)

	exact := refund("60.000000000000000000001")
	for _, edit := range []string{exact, h.Encode(exact)} {
		run := runThread(t, kim, thread, resumes(edited.ApprovalID, `{"approved":true,"editedArgs":`+edit+`}`, refused.ApprovalID, saysNo))
		h.Equal(t, "still open", run.interrupts(), left.ApprovalID)
		h.Equal(t, "the call", run.latest("MESSAGES_SNAPSHOT").Text("messages.0.toolCalls.0.function.arguments"), exact)
		h.Contains(t, run.text(), `\"edited\":true`, "Denied by kim", "not today")
	}
	shop.Ran("refund", 1)
	h.Equal(t, "what ran", shop.Calls("refund")[0].Arguments, h.JSON(exact))
	bot.Call("shop.refund", refund(200), h.Task(thread)).Is(denied).Says("not today")
	// A plain yes was to the 100.
	runThread(t, p.Admin(), thread, resumes(edited.ApprovalID, saysYes)).ends("conflict")

	runThread(t, kim, thread, resumes(left.ApprovalID, `{"approved":true,"scope":"task","uses":1}`)).ends("success")
	bot.Call("shop.deploy", `{"n":2}`, h.Task(thread)).Is(succeeded)
	bot.Call("shop.deploy", `{"n":3}`, h.Task(thread)).Is(waiting)
}

func TestA4AGUICancelledInterruptIsNobodysDenial(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	thread := newStory(bot.Client, `{}`).id
	asked := bot.Call("shop.refund", refund(100), h.Task(thread))
	runThread(t, p.Admin(), thread, resumes(asked.ApprovalID, "")).ends("success")
	h.Equal(t, "the next run", runThread(t, p.Admin(), thread).interrupts(), asked.ApprovalID)
	shop.Ran("refund", 0)

	approve(p, asked)
	late := runThread(t, p.Client("kim", "approver"), thread, resumes(asked.ApprovalID, saysYes)).ends("success")
	h.Contains(t, late.text(), "This answer changed nothing")
	h.Equal(t, "the result", late.result().Text("state"), succeeded)
	shop.Ran("refund", 1)
}

func TestA3AGUIExpiredInterruptIsAnError(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{approvals: "hold: 100ms, ttl: 500ms"})
	thread := newStory(bot.Client, `{}`).id
	asked := bot.Call("shop.refund", refund(100), h.Task(thread))
	p.Await(asked.ID, "EXPIRED")
	for _, payload := range []string{saysYes, saysNo} {
		runThread(t, p.Admin(), thread, resumes(asked.ApprovalID, payload)).ends("expired", "Nothing ran")
	}
	h.Contains(t, runThread(t, p.Admin(), thread, resumes(asked.ApprovalID, "")).ends("success").text(), "EXPIRED")
	h.Equal(t, "the request", p.Admin().Get("/v1/approvals/"+asked.ApprovalID).Body.Text("status"), "expired")
	shop.Ran("refund", 0)
}

func TestAGUIDriftInterruptsAgainAndAReplayDoesNotAnswerThat(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.REST, settings{capability: checkedRefund()})
	thread := newStory(bot.Client, `{}`).id
	asked := bot.Call("shop.refund", refund(100), h.Task(thread))
	b.change("A-1", func(o *bookedOrder) { o.Refunded, o.Version = 30, 7 })
	var again string
	for range 2 {
		run := runThread(t, p.Admin(), thread, resumes(asked.ApprovalID, saysYes)).ends("interrupt", "which is void", "refunded: 0 → 30")
		again = run.interrupts()
		h.Equal(t, "the new request", again, p.Inbox()[0].Text("id"))
		b.Ran("refund", 0)
	}
	h.Equal(t, "verified", runThread(t, p.Admin(), thread, resumes(again, saysYes)).result().Text("verification"), "passed")
	b.Ran("refund", 1)
}

func TestAGUIRunWaitsForTheRestOfAQuorum(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{rule: "{id: two, match: shop.deploy, decision: ask, quorum: 2}"})
	kim, thread := p.Client("kim", "approver"), newStory(bot.Client, `{}`).id
	id := bot.Call("shop.deploy", `{}`, h.Task(thread)).ApprovalID
	runs := make(chan aguiRun)
	for range 2 {
		go func() { runs <- runThread(t, kim, thread, resumes(id, saysYes)) }()
	}
	h.Eventually(t, "kim's vote", func() bool { return len(p.Inbox()[0].List("votes")) == 1 })
	runThread(t, p.Admin(), thread).ends("interrupt", "1 of 2 people")
	shop.Ran("deploy", 0)
	runThread(t, p.Admin(), thread, resumes(id, saysYes)).ends("success")
	for range 2 {
		h.Equal(t, "kim's result", (<-runs).ends("success").result().Text("state"), succeeded)
	}
	shop.Ran("deploy", 1)
}

func TestAGUINewThreadIsOfferedToAgentsAndEachMessageIsInputOnce(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	ann, bob := p.Client("ann", "user"), p.Client("bob", "user")
	offers := func() h.JSON { return bot.Get("/v1/offers").Is(http.StatusOK) }
	runThread(t, ann, "chat").ends("success", "no_task")
	h.Equal(t, "offers before a message", len(offers().List("tasks")), 0)

	id := runThread(t, ann, "chat", userSays("Refund A-1")).ends("success").last().Text("result.task_id")
	h.Equal(t, "the offer", offers().Text("tasks.0.id")+" "+offers().Text("tasks.0.session"), id+" ag-ui:chat")
	h.Lacks(t, offers(), "Refund A-1")
	bot.Post("/v1/tasks/"+id+"/take", "").Is(http.StatusOK)
	s := story{id, "/v1/tasks/" + id + "/events"}
	bot.Post(s.path, `{"events":[{"kind":"reasoning","text":"private"},{"kind":"text","text":"One "},{"kind":"text","text":"moment."}]}`).Is(http.StatusOK)
	bot.Call("shop.refund", `{"order_id":"internal","amount":5}`, h.Task(id)).Is(succeeded)
	s.say(p.Admin(), "I am watching")

	p.Restart()
	second := runThread(t, ann, "chat", userSays("Refund A-1", "Thanks")).ends("success", id)
	snapshot := second.latest("MESSAGES_SNAPSHOT")
	h.Equal(t, "roles", fmt.Sprint(snapshot.Column("messages", "role")), "[user assistant assistant tool user]")
	h.Equal(t, "the messages", snapshot.Text("messages.0.id")+snapshot.Text("messages.1.content")+snapshot.Text("messages.4.id"), "m0One moment.m1")
	h.Lacks(t, second.text(), "private", "internal", "I am watching")
	history := strings.TrimSuffix(string(snapshot.Get("messages")), "]") +
		`,{"id":"m2","role":"user","content":[{"type":"text","text":"Look"},{"type":"document","source":{"type":"data","value":"aGk=","mimeType":"text/plain"}}]}]`
	for range 2 {
		runThread(t, ann, "chat", `"messages":`+history).ends("success")
	}
	input := bot.Get("/v1/tasks/" + id + "/input").Is(http.StatusOK)
	h.Equal(t, "the input", strings.Join(input.Column("events", "text"), "|"), "Refund A-1|I am watching|Thanks|Look|")
	h.Equal(t, "the file", bot.Get(input.Text("events.4.artifact.href")).Body, "hi")

	h.Lacks(t, runThread(t, bob, "chat", userSays("Hello")).ends("success").text(), id, "Refund")
	bob.Post("/ag-ui", `{"threadId":"x","runId":"r"}`, "Actionplane-Task", id).Is(http.StatusNotFound)
	runThread(t, bot.Client, id, userSays("a", "b", "c", "As if from Ann")).ends("forbidden")
	bot.Post("/ag-ui", `{"threadId":"x","runId":"r",`+userSays("Hello")+`}`).Is(http.StatusForbidden)
	tooLong := runThread(t, ann, "chat", userSays("", "", "", strings.Repeat("long", 1<<17))).ends("invalid")
	h.Lacks(t, tooLong.latest("MESSAGES_SNAPSHOT"), `"m3"`)

	p.Run("tasks", "cancel", id)
	h.Eventually(t, "the end", func() bool { return runThread(t, ann, "chat").last().Text("outcome.type") == "cancelled" })
	runThread(t, ann, "chat", userSays("", "", "", "Anybody?")).ends("conflict", "CANCELLED", "a new threadId")
}

// openWithSecret has a plane that knows the secret shopsecret-12345, and an agent of it.
func openWithSecret(t *testing.T) (*h.Plane, *h.Client) {
	p := h.New(t, shopConfig(newShop(t).HTTP(), settings{secrets: "shop: {env: SHOP}"}))
	p.Env = append(p.Env, "SHOP=shopsecret-12345")
	p.Start()
	return p, p.Client("bot", "agent")
}

func TestAGUIMasksASecretThatComesInPieces(t *testing.T) {
	t.Parallel()
	p, bot := openWithSecret(t)
	s := newStory(bot, `{}`)
	request, err := http.NewRequest(http.MethodPost, p.URL()+"/ag-ui?quiet=1m", strings.NewReader(`{"runId":"r","threadId":"`+s.id+`"}`))
	h.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+p.Admin().Token)
	response, err := (&http.Client{Timeout: h.Patience}).Do(request)
	h.Must(t, err)
	defer response.Body.Close()
	var live, snapshot string
	// Each post waits for the run to show the one before it. The last word comes with no more to push it out.
	next := []struct{ after, post string }{
		{"MESSAGES_SNAPSHOT", `{"kind":"text","message_id":"m","text":"The key is shopsec"}`},
		{"The key is", `{"kind":"text","message_id":"m","text":"ret-12345 indeed"}`},
		{"indeed", `{"kind":"progress","progress":{"message":"idle"}}`},
	}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		data, ok := strings.CutPrefix(lines.Text(), "data: ")
		if !ok {
			continue
		}
		live, snapshot = live+h.JSON(data).Text("delta"), snapshot+h.JSON(data).Text("messages.0.content")
		if len(next) > 0 && strings.Contains(data, next[0].after) {
			bot.Post(s.path, next[0].post).Is(http.StatusOK)
			next = next[1:]
		}
	}
	h.Contains(t, live, "The key is ", "[masked:shop] indeed")
	h.Lacks(t, live, "12345")
	h.Equal(t, "the snapshot", snapshot, "The key is [masked:shop] indeed")
}

func TestAGUIRunSaysThatARequestWaitsInAChildTask(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	parent := newStory(bot.Client, `{}`).id
	child := newStory(bot.Client, `{"parent_id":"`+parent+`"}`).id
	asked := bot.Call("shop.deploy", `{}`, h.Task(child)).Is(waiting)
	run := runThread(t, p.Admin(), parent).ends("success", "child_approval", child)
	h.Contains(t, run.latest("ACTIVITY_SNAPSHOT"), "actionplane.notice", "waits for approval", child)
	approve(p, asked)
	h.Equal(t, "why it ended", runThread(t, p.Admin(), parent).last().Text("result.ended"), "quiet")
}

func TestAGUIRefusesWhatIsNoRun(t *testing.T) {
	t.Parallel()
	_, p, _ := openShop(t, h.REST, settings{})
	const good = `{"threadId":"t","runId":"r"}`
	p.As("").Post("/ag-ui", good).Is(http.StatusUnauthorized)
	p.Admin().Get("/ag-ui").Is(http.StatusMethodNotAllowed)
	p.Admin().Post("/ag-ui", `{"threadId":"task_none","runId":"r"}`).Is(http.StatusNotFound)
	for _, query := range []string{"a2ui=2", "quiet=2h", "wait=1s"} {
		p.Admin().Post("/ag-ui?"+query, good).Is(http.StatusUnprocessableEntity)
	}
	for _, body := range []string{``, `[]`, `{"runId":"r"}`, `{"threadId":"a","threadId":"b","runId":"r"}`, `{"threadId":"t","runId":"r","messages":[{"role":"user"}]}`} {
		p.Admin().Post("/ag-ui", body).Is(http.StatusUnprocessableEntity)
	}
}

func TestAGUISnapshotOfALongTaskIsBoundedAndKeepsWhatWaits(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	s := newStory(bot.Client, `{}`)
	asked := bot.Call("shop.deploy", `{"note":"`+strings.Repeat("n", 9000)+`"}`, h.Task(s.id))
	for batch := range 12 {
		texts := make([]map[string]string, 100)
		for i := range texts {
			id := fmt.Sprint(batch*100 + i)
			texts[i] = map[string]string{"kind": "text", "message_id": id, "text": "line " + id}
		}
		bot.Post(s.path, `{"events":`+h.Encode(texts)+`}`).Is(http.StatusOK)
	}
	run := runThread(t, p.Admin(), s.id).ends("interrupt", asked.ApprovalID)
	messages := run.latest("MESSAGES_SNAPSHOT").List("messages")
	h.Equal(t, "messages", len(messages), 1001)
	h.Contains(t, messages[0], asked.ID, strings.Repeat("n", 9000))
	h.Equal(t, "the newest", messages[1000].Text("content"), "line 1199")
	h.Equal(t, "the card", run.latest("ACTIVITY_SNAPSHOT").Text("messageId"), asked.ApprovalID)
	h.Equal(t, "the result", runThread(t, p.Admin(), s.id, resumes(asked.ApprovalID, saysYes)).result().Text("state"), succeeded)
}
