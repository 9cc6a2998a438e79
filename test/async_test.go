package test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"
	"time"

	h "actionplane/test/harness"
)

const (
	waitingResult = "WAITING_RESULT"
	jobEnds       = `done: observed.state == "passed", failed: observed.state == "failed"`
	jobPolled     = "poll: {call: shop.get_customer, args: {job: result.number}}, every: 50ms"
	hookSecret    = "a-secret-for-callbacks"
	jobPassed     = `{"state":"passed"}`
)

func TestAcceptedWorkIsPolledAcrossARestartAndNeverResent(t *testing.T) {
	t.Parallel()
	b, p, bot := openBooks(t, h.MCP, settings{capability: checkedRefund("outbound: false", "async: {"+jobPolled+", "+jobEnds+"}")})
	b.Reply("get_customer", h.Data(`{"state":"queued"}`))
	b.on("refund", "A-1", h.Echo)
	accepted := bot.Call("shop.refund", refund(10)).Is(waitingResult).Says("still running")
	b.Await("get_customer", 2)
	p.Kill()
	b.Reply("get_customer", h.Failure("try later"))
	polls := len(b.Calls("get_customer"))
	p.Start()
	b.Await("get_customer", polls+2)
	bot.Call("shop.refund", refund(10)).Is(waitingResult).Replays(accepted)

	sent := b.Calls("refund")[0]
	h.Equal(t, "the job that is polled", b.Calls("get_customer")[polls].Arguments.Text("job"), fmt.Sprint(sent.Number))
	b.book(sent)
	b.Reply("get_customer", h.Data(jobPassed))
	h.Equal(t, "verdict", verdictOf(p.Await(accepted.ID, succeeded)), "SUCCEEDED applied passed")
	h.Equal(t, "result", bot.Call("shop.refund", refund(10)).Is(succeeded).Replays(accepted).Data, jobPassed)
	b.Ran("refund", 1)

	// A job's own word is no more proof than a tool's.
	hollow := bot.Call("shop.refund", refund(20))
	h.Equal(t, "verdict", verdictOf(p.Await(hollow.ID, failed)), "FAILED none failed")
}

func TestAcceptedWorkThatFailsOrNeverEndsIsNoSuccess(t *testing.T) {
	t.Parallel()
	shop, p, bot := openShop(t, h.MCP, settings{capability: declare("shop.refund", "outbound: false", "async: {"+jobPolled+", "+jobEnds+", within: 200ms}")})
	shop.Reply("get_customer", h.Data(`{"state":"failed"}`))
	broken := bot.Call("shop.refund", refund(10), h.Key("k"))
	h.Equal(t, "verdict", verdictOf(p.Await(broken.ID, failed)), "FAILED unknown none")
	h.Equal(t, "result", bot.Call("shop.refund", refund(10), h.Key("k")).Is(failed).Data, `{"state":"failed"}`)

	shop.Reply("get_customer", h.Data(`{"state":"queued"}`))
	stuck := bot.Call("shop.refund", refund(20))
	p.Await(stuck.ID, unknown)
	bot.Call("shop.refund", refund(20)).Is(unknown).Replays(stuck).Says("has not ended")
	h.Equal(t, "the inbox", unsettledIDs(p), stuck.ID)
	shop.Ran("refund", 2)
}

func openWithCallbacks(t *testing.T) (*h.Provider, *h.Plane, *h.Agent) {
	shop := newShop(t)
	p := h.New(t, shopConfig(shop.HTTP(), settings{
		secrets: "hook: {env: HOOK}", capability: declare("shop.refund", "async: {callback_secret: hook, "+jobEnds+"}"),
	}))
	p.Env = append(p.Env, "HOOK="+hookSecret)
	p.Start()
	return shop, p, p.Agent(h.REST, "bot")
}

// signed returns the headers of a Standard Webhook.
func signed(secret, id, body string, at time.Time) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%s.%d.%s", id, at.Unix(), body)
	return []string{"webhook-id", id, "webhook-timestamp", fmt.Sprint(at.Unix()), "webhook-signature", "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))}
}

func callBack(p *h.Plane, id, body string) h.Response {
	return p.As("").Post("/v1/actions/"+id+"/callback", body, signed(hookSecret, id+"-1", body, time.Now())...)
}

func TestCallbackCountsOnlyIfSignedForItsActionAndOnlyOnce(t *testing.T) {
	t.Parallel()
	shop, p, bot := openWithCallbacks(t)
	job, other := begin(bot, "shop.refund", refund(10)), begin(bot, "shop.refund", refund(20))
	p.Await(job.ID, waitingResult)
	p.Await(other.ID, waitingResult)
	h.Contains(t, shop.Calls("")[0].Key+shop.Calls("")[1].Key, job.ID, other.ID)
	p.Restart()

	for name, headers := range map[string][]string{
		"unsigned":       nil,
		"another secret": signed("guess", job.ID, jobPassed, time.Now()),
		"another body":   signed(hookSecret, job.ID, `{"state":"queued"}`, time.Now()),
		"another action": signed(hookSecret, other.ID, jobPassed, time.Now()),
		"stale":          signed(hookSecret, job.ID, jobPassed, time.Now().Add(-time.Hour)),
	} {
		h.Equal(t, name, bot.Post("/v1/actions/"+job.ID+"/callback", jobPassed, headers...).Status, http.StatusUnauthorized)
	}
	callBack(p, "act_none", jobPassed).Is(http.StatusUnauthorized)
	callBack(p, job.ID, `{"state":"queued","state":"passed"}`).Is(http.StatusUnprocessableEntity)
	h.Equal(t, "after a report of progress", callBack(p, job.ID, `{"state":"queued"}`).Is(http.StatusOK).Text("state"), waitingResult)

	for _, body := range []string{jobPassed, jobPassed, `{"state":"failed"}`} {
		h.Equal(t, "after "+body, callBack(p, job.ID, body).Is(http.StatusOK).Text("state"), succeeded)
	}
	h.Equal(t, "result", bot.Call("shop.refund", refund(10)).Is(succeeded).Replays(job).Data, jobPassed)
	h.Equal(t, "the other", callBack(p, other.ID, `{"state":"failed"}`).Is(http.StatusOK).Text("state"), failed)
	shop.Ran("refund", 2)
}

func TestCallbackMayOvertakeTheAnswerOrStandForALostOne(t *testing.T) {
	t.Parallel()
	shop, p, bot := openWithCallbacks(t)
	release := shop.Stall("refund")
	job := begin(bot, "shop.refund", refund(10)).Is(running)
	time.AfterFunc(200*time.Millisecond, release)
	h.Eventually(t, "the callback is taken", func() bool { return callBack(p, job.ID, jobPassed).Status != http.StatusConflict })
	h.Equal(t, "result", p.Await(job.ID, succeeded).Get("result.data"), jobPassed)

	shop.Reply("refund", answerLost)
	lost := bot.Call("shop.refund", refund(20)).Is(unknown)
	h.Equal(t, "a lost answer", callBack(p, lost.ID, jobPassed).Is(http.StatusOK).Text("state"), succeeded)

	// A person's word stands, but an effect is never hidden.
	misjudged := bot.Call("shop.refund", refund(30)).Is(unknown)
	p.Run("resolve", misjudged.ID, "--not-done")
	callBack(p, misjudged.ID, jobPassed).Is(http.StatusOK)
	h.Equal(t, "verdict", verdictOf(p.Action(misjudged.ID)), "FAILED applied none")
	h.Equal(t, "the inbox", unsettledIDs(p), misjudged.ID)
	p.Run("resolve", misjudged.ID)
	callBack(p, misjudged.ID, jobPassed).Is(http.StatusOK)
	h.Equal(t, "the inbox after the same report", unsettledIDs(p), "")
}
