package test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestA6ConsoleShowsAllOfAnArgumentAsText(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	var long string
	for line := range 300 {
		long += fmt.Sprintf("line %d\tof the note\n", line+1)
	}
	const odd = "退款给客户 <b>bold</b> \u202egnp.exe\x1b[2K\x00\r\u200b"
	arguments := h.Encode(map[string]any{"order_id": odd, "amount": 100, "note": long, odd: true})
	asked := bot.Post("/v1/actions", `{"capability":"shop.refund","purpose":`+h.Encode(odd)+`,"arguments":`+arguments+`}`).Is(http.StatusAccepted)
	person, id := signIn(t, p, p.Admin()), asked.Text("approval_id")

	inbox := person.get("").says("Read it all to decide")
	h.Lacks(t, inbox.html, "/approve")
	card := person.get("approvals/"+id).says(long, "退款给客户 <b>bold</b> U+202Egnp.exeU+001B[2KU+0000U+000DU+200B")
	h.Contains(t, card.html, `<mark class="unseen">U+202E</mark>`)

	// The box for editing gives back what it was given.
	person.post("approvals/"+id+"/approve", "arguments", strings.ReplaceAll(card.find(`(?s)<textarea name="arguments".*?>(.*?)</textarea>`), "\n", "\r\n")).is(http.StatusOK)
	p.Await(asked.Text("id"), succeeded)
	h.Equal(t, "what was sent", shop.Calls("refund")[0].Arguments, h.JSON(arguments))
	for _, shown := range []page{inbox, card, person.get("actions/" + asked.Text("id")).says(long), person.get("actions"), person.get("tasks/" + asked.Text("task_id"))} {
		h.Lacks(t, shown.is(http.StatusOK).html, "<b>bold", "\u202e", "\x1b", "\x00", "\r", "\u200b")
	}

	// What a page cannot show, it does not offer to approve.
	huge := bot.Call("shop.refund", h.Encode(map[string]any{"order_id": "A-2", "amount": 100, "note": strings.Repeat("x", 3<<20)})).Is(waiting)
	h.Lacks(t, person.get("approvals/"+huge.ApprovalID).says("too large for a page").html, "/approve")
	person.get("actions/" + huge.ID).says("NOT SHOWN: it has 3.0 MiB")
}

func TestConsoleEditsRemembersAndDeniesWithoutScript(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.REST, settings{})
	person := signIn(t, p, p.Client("desk", "approver"))
	asked := bot.Call("shop.refund", `{"order_id":"A-1","amount":100,"ref":9007199254740993}`).Is(waiting)
	approve := "approvals/" + asked.ApprovalID + "/approve"
	person.post(approve, "arguments", "{\n\t\"amount\": 6O}").is(http.StatusUnprocessableEntity).says("line 2 has a fault", "{\n\t\"amount\": 6O}")
	person.post(approve, "arguments", "").is(http.StatusUnprocessableEntity)
	person.post(approve, "arguments", refund(501)).is(http.StatusForbidden).says("go through finance")
	person.post(approve, "scope", "class", "when", "args.amount < 70").is(http.StatusUnprocessableEntity)
	person.post(approve, "scope", "condition").is(http.StatusUnprocessableEntity)
	shop.Ran("refund", 0)
	person.post(approve, "arguments", `{"order_id": "A-1", "amount": 60.10, "ref": 9007199254740993}`, "reason", "One lamp only").is(http.StatusOK)
	p.Await(asked.ID, succeeded)
	h.Equal(t, "what was sent", shop.Calls("refund")[0].Arguments, `{"order_id":"A-1","amount":60.10,"ref":9007199254740993}`)
	person.get("actions/"+asked.ID).says("Allowed bydesk", "Rule large", "changed the arguments", "100 → 60.10", "One lamp only", "9007199254740993", "It took effect")

	asked = bot.Call("shop.refund", refund(70)).Is(waiting)
	person.get("").says("For calls like this one", "args.amount <= 70")
	person.post("approvals/"+asked.ApprovalID+"/approve", "scope", "class", "ttl", "3600", "uses", "5").is(http.StatusOK)
	person.get("actions/" + bot.Call("shop.refund", refund(65)).Is(succeeded).ID).says("desk, by a grant")
	person.post(person.get("grants").says("1 of 5 calls").find(`action="/console/(grants/\w+/revoke)"`)).says("No grant is in force")

	asked = bot.Call("shop.refund", refund(66)).Is(waiting)
	person.post("approvals/"+asked.ApprovalID+"/deny", "reason", "Offer a voucher").says("Denied bydesk", "Nothing ran")
	bot.Call("shop.refund", refund(66)).Is("DENIED").Says("Offer a voucher")

	person.post("freeze", "agent", "bot", "reason", "It loops").says("It loops", "Only an admin")
	person.get("").says("Calls are frozen for agent bot")
	bot.Call("shop.refund", refund(1)).Is("DENIED")
	admin := signIn(t, p, p.Admin())
	admin.post(admin.get("freeze").find(`action="/console/(freeze/lift.*?)"`)).says("Nothing is frozen")
}

func TestConsoleBindsADecisionToItsCardAndServesPicturesInert(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	h.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 9, 9))))
	look := func(title string) h.Answer {
		return h.Answer{Result: fmt.Sprintf(`{"structuredContent":{"title":%q},"content":[{"type":"image","data":%s},{"type":"image","mimeType":"image/svg+xml","data":%s}]}`,
			title, h.Encode(picture.Bytes()), h.Encode([]byte(`<svg xmlns="http://www.w3.org/2000/svg"/>`)))}
	}
	site, p, bot := openPreviewed(t, look("Spring"))
	asked, person := bot.Call("site.publish", `{}`).Is(waiting), signIn(t, p, p.Admin())
	address := person.get("").says("Spring").find(`src="/console/(actions/\w+/images/)0"`)
	h.Equal(t, "the picture", person.get(address+"0").html, picture.String())
	svg := person.get(address + "1").Header
	h.Contains(t, fmt.Sprint(svg), "application/octet-stream", "attachment", "sandbox;", "nosniff")
	person.get(address + "2").is(http.StatusNotFound)

	site.Reply("look", look("Summer"))
	old := "approvals/" + asked.ApprovalID
	person.post(old + "/approve").is(http.StatusOK)
	fresh := awaitCard(t, p).Text("id")
	person.post(old+"/approve").is(http.StatusConflict).says("was replaced", "The object has changed", `"Spring" → "Summer"`)
	site.Ran("publish", 0)
	h.Contains(t, person.get(old).says("is void").html, fresh+"/approve")
}

func TestConsoleTriesACallAndAcceptsTheDiffThatItShowed(t *testing.T) {
	t.Parallel()
	shop, p, _ := openShop(t, h.REST, settings{})
	person := signIn(t, p, p.Admin())
	person.post("rules", "tool", "shop.refund", "arguments", refund(501)).is(http.StatusOK).says("DenyRefunds above 500 go through finance. ceiling", "No match")
	person.post("rules", "tool", "shop.refnd").is(http.StatusUnprocessableEntity).says("shop.refund")
	shop.Ran("", 0)
	h.Equal(t, "actions", len(p.Actions()), 0)

	describe := func(words string) string {
		shop.Define(`{"name":"deploy","description":"` + words + `","inputSchema":{"type":"object"}}`)
		p.Restart()
		h.Eventually(t, "the diff shows", func() bool { return strings.Contains(person.get("tools").text(), words) })
		return person.get("tools").says("shop.deploy has changed").find(`action="/console/(tools/accept.*?)"`)
	}
	first, second := describe("Ships it."), describe("Ships it twice.")
	person.post(first).is(http.StatusConflict)
	h.Lacks(t, person.post(second).is(http.StatusOK).text(), "has changed")
}

func TestConsoleInboxPagesLeaveNothingOut(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	for amount := range 53 {
		bot.Call("shop.refund", refund(100+amount)).Is(waiting)
	}
	person := signIn(t, p, p.Admin())
	first := person.get("")
	second := person.get(first.find(`href="/console/(\?before=\w+)"`))
	h.Equal(t, "cards", [2]int{strings.Count(first.html, "<article"), strings.Count(second.html, "<article")}, [2]int{50, 3})
	second.says("amount 100", "amount 102")
}

func TestConsoleTimelineSaysWhatLedToACall(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	task := bot.Post("/v1/tasks", `{"purpose":"Settle the claims"}`).Is(http.StatusOK).Text("id")
	person := signIn(t, p, p.Client("desk", "approver"))
	next := person.listen("?task=" + task)
	before := next()
	posted := bot.Post("/v1/tasks/"+task+"/events", `{"events":[{"kind":"text","message_id":"m","text":"The parcel <i>is"},{"kind":"text","message_id":"m","text":" lost."},
		{"kind":"reasoning","text":"unspoken"},{"kind":"artifact","artifact":{"name":"report.html","media_type":"text/html","data":`+h.Encode([]byte("<p>hello"))+`}}]}`).Is(http.StatusOK)
	if next() == before {
		t.Error("the stream's mark has not changed")
	}
	asked := bot.Post("/v1/actions", fmt.Sprintf(`{"capability":"shop.refund","arguments":%s,"task_id":%q,"parent_event_id":%q}`,
		refund(100), task, posted.Text("events.1.id"))).Is(http.StatusAccepted)
	person.post("approvals/"+asked.Text("approval_id")+"/approve", "reason", "As agreed").is(http.StatusOK)
	p.Await(asked.Text("id"), succeeded)
	person.post("tasks/"+task+"/message", "text", "Thank you").is(http.StatusOK)

	timeline := person.post("tasks/"+task+"/cancel", "reason", "All done").says("because of The parcel <i>is lost.", "desk approved it: As agreed", "desk wrote", "was asked to stop", "All done")
	h.Lacks(t, timeline.html, "unspoken", "<i>is", "/steer")
	file := person.get(timeline.find(`href="/console/(tasks/\w+/artifacts/\w+)"`)).is(http.StatusOK)
	h.Contains(t, fmt.Sprint(file.Header), "application/octet-stream", "attachment; filename=report.html", "sandbox;")
}

func TestConsoleTimelineMasksJoinedTextAndTimesEachStep(t *testing.T) {
	t.Parallel()
	p, bot := openWithSecret(t)
	s, person := newStory(bot, `{}`), signIn(t, p, p.Client("desk", "approver"))
	for _, piece := range []string{"The key is shopsec", "ret-12345."} {
		bot.Post(s.path, `{"kind":"text","message_id":"m","text":"`+piece+`"}`).Is(http.StatusOK)
	}
	asked := bot.Post("/v1/actions?wait=0s", fmt.Sprintf(`{"capability":"shop.refund","arguments":%s,"task_id":%q,"purpose":"Lost\nApproved by: lee"}`,
		refund(100), s.id)).Is(http.StatusAccepted)
	const claim = "LostU+000AApproved by: lee"
	person.get("approvals/" + asked.Text("approval_id")).says(claim)
	person.post("approvals/" + asked.Text("approval_id") + "/approve").is(http.StatusOK)
	p.Await(asked.Text("id"), succeeded)
	person.get("actions/" + asked.Text("id")).says(claim)
	timeline := person.get("tasks/"+s.id).says("The key is [masked:shop].", claim)
	for _, step := range []string{"approved it", "It began to run", "Its outcome: Succeeded"} {
		timeline.find(step + `\.</p>\s*</div><time class="at" datetime="(.+?)"`)
	}
}

func TestConsoleSearchesAndPointsOutARubberStamp(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{})
	person := signIn(t, p, p.Client("desk", "approver"))
	person.get("charts").says("No call in the last 24 hours")
	denied := bot.Call("shop.refund", refund(501)).Is("DENIED")
	for n := range 10 {
		h.Lacks(t, person.get("charts").says("ceiling").text(), "has become a rubber stamp")
		person.post("approvals/" + bot.Call("shop.deploy", fmt.Sprintf(`{"build":"b%d"}`, n)).ApprovalID + "/approve").is(http.StatusOK)
	}
	for _, last := range []string{"1+hour", "24+hours", "7+days", "30+days"} {
		person.get("charts?last="+last).says("The rule deploys has become a rubber stamp", "Calls11")
	}
	for query, want := range map[string]int{"": 11, "text=b7": 1, "tool=shop.dep*": 10, "rule=ceiling": 1, "state=DENIED": 1, "approver=desk": 10, "actor=bot&text=501": 1, "actor=other": 0} {
		h.Equal(t, query, strings.Count(person.get("actions?"+query).is(http.StatusOK).html, "<tr data-href"), want)
	}
	person.get("actions?text=" + denied.ID).at("/console/actions/" + denied.ID).says("Denied byRule ceiling")
	person.get("actions?state=odd").is(http.StatusUnprocessableEntity).says("no state")
}
