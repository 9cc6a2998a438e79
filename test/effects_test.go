package test

import (
	"context"
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestE1ReplaysAreMarkedAndRunNothing(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		mail := bot.Call("shop.send_email", email, h.Key("mail-1")).Is(succeeded)
		asked := bot.Call("shop.refund", refund(100), h.Key("refund-1")).Is(waiting)
		h.Equal(t, "a first call is marked as a replay", mail.Replayed || asked.Replayed, false)
		hasStatus(t, door, asked, http.StatusAccepted)
		shop.Ran("refund", 0)
		paid := approve(p, asked).Get("result.data")
		for range 3 {
			h.Equal(t, "the mail's result", bot.Call("shop.send_email", email, h.Key("mail-1")).Is(succeeded).Replays(mail).Data, mail.Data)
			h.Equal(t, "the refund's result", bot.Call("shop.refund", refund(100), h.Key("refund-1")).Is(succeeded).Replays(asked).Data, paid)
		}
		shop.Ran("send_email", 1)
		shop.Ran("refund", 1)
		h.Equal(t, "replays in the log", len(events(p, "replay")), 6)
	})
}

func TestE2CrashAfterTheEffectIsUnknownUntilSettled(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{approvals: "hold: 1m"})
		shop.Stall("refund")
		bot.Go("shop.refund", refund(10))
		bot.Go("shop.refund", refund(20), h.Key("k"))
		shop.Await("refund", 2)
		p.Restart()
		shop.Script("refund", h.Echo)

		for _, call := range []func() h.Outcome{
			func() h.Outcome { return bot.Call("shop.refund", refund(10)) },
			func() h.Outcome { return bot.Call("shop.refund", refund(20), h.Key("k")) },
		} {
			lost := call().Is(unknown).Says("UNKNOWN", "will not be done again")
			hasStatus(t, door, lost, http.StatusFailedDependency)
			call().Is(unknown).Replays(lost)
			h.Equal(t, "side effect", p.Action(lost.ID).Text("side_effect"), "unknown")
			h.Contains(t, p.Run("approvals"), "actionplane resolve "+lost.ID)
			p.Run("resolve", lost.ID, "--done")
			call().Is(succeeded).Replays(lost)
		}
		shop.Ran("refund", 2)
	})
}

func TestE3ConcurrentCallsWithOneKeyRunOnce(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{approvals: "hold: 1m"})
		release := shop.Stall("refund")
		var calls []func() h.Outcome
		for range 20 {
			calls = append(calls, bot.Go("shop.refund", refund(10), h.Key("k")))
		}
		h.Eventually(t, "19 calls have joined the first", func() bool { return len(events(p, "replay")) == 19 })
		release()
		first := calls[0]().Is(succeeded)
		h.Equal(t, "the result", first.Data.Get("arguments"), h.JSON(refund(10)))
		replays := map[bool]int{first.Replayed: 1}
		for _, call := range calls[1:] {
			o := call().Is(succeeded)
			h.Equal(t, "action", o.ID, first.ID)
			h.Equal(t, "result", o.Data, first.Data)
			replays[o.Replayed]++
		}
		h.Equal(t, "answers marked as replays", replays[true], 19)

		conflict := bot.Call("shop.refund", refund(11), h.Key("k")).Is(failed).Says("other arguments", first.ID)
		hasStatus(t, door, conflict, http.StatusConflict)
		shop.Ran("refund", 1)

		p.Agent(door, "bot", "--tenant", "other").Call("shop.refund", refund(10), h.Key("k")).Is(succeeded).Follows(first)
		shop.Ran("refund", 2)
	})
}

func TestE6CancelledActionCannotBeApprovedButDisconnectedOneCan(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{approvals: "hold: 1m"})
		held := bot.Go("shop.refund", refund(100), h.Wait("1m"))
		card := awaitCard(t, p)
		bot.Post("/v1/actions/"+card.Text("action_id")+"/cancel", "").Is(http.StatusOK)
		held().Is(cancelled).Says("Nothing ran")
		h.Contains(t, p.Exits(1, "approve", card.Text("id")), "cancelled")
		p.Admin().Post("/v1/approvals/"+card.Text("id")+"/approve", "").Is(http.StatusConflict)

		card = askAndHangUp(t, p, bot, refund(200))
		h.Equal(t, "state after a disconnect", p.JSON("actions", card.Text("action_id")).Text("state"), waiting)
		shop.Ran("refund", 0)
		p.Run("approve", card.Text("id"))
		p.Await(card.Text("action_id"), succeeded)
		h.Equal(t, "the result waits for its caller", bot.Call("shop.refund", refund(200)).Is(succeeded).ID, card.Text("action_id"))
		shop.Ran("refund", 1)
	})
}

// awaitCard returns the one request in the inbox, once it is there.
func awaitCard(t *testing.T, p *h.Plane) h.JSON {
	t.Helper()
	h.Eventually(t, "one request waits for a person", func() bool { return len(p.Inbox()) == 1 })
	return p.Inbox()[0]
}

// askAndHangUp breaks the connection of a refund that is held for a person.
func askAndHangUp(t *testing.T, p *h.Plane, bot *h.Agent, arguments string) (card h.JSON) {
	t.Helper()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	ended := make(chan error, 1)
	go func() {
		_, err := bot.Try(ctx, "shop.refund", arguments, h.Wait("1m"))
		ended <- err
	}()
	card = awaitCard(t, p)
	hangUp()
	if <-ended == nil {
		t.Fatal("the call was not held")
	}
	return card
}

func TestE7RepeatOfASettledWriteGetsTheSettledResult(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{})
		shop.Reply("send_email", h.Answer{Status: http.StatusGatewayTimeout})
		lost := bot.Call("shop.send_email", email).Is(unknown)
		shop.Script("send_email", h.Echo)
		p.Run("resolve", lost.ID, "--done", "--reason", "It is in the outbox.")

		settled := bot.Call("shop.send_email", email).Is(succeeded).Replays(lost)
		h.Contains(t, settled.Body, "It is in the outbox.")
		h.Equal(t, "side effect", p.Action(lost.ID).Text("side_effect"), "applied")
		shop.Ran("send_email", 1)

		// Now that the caller has its result, the same call means another mail.
		bot.Call("shop.send_email", email).Is(succeeded).Follows(lost)
		shop.Ran("send_email", 2)
	})
}

func TestE8LateApprovalOfASlowToolIsStillRunningAndTheRepeatJoins(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		shop, p, bot := openShop(t, door, settings{approvals: "hold: 2s"})
		release := shop.Stall("refund")
		p.Admin()
		answers := make(chan h.Outcome, 1)
		try := func() {
			o, _ := bot.Try(t.Context(), "shop.refund", refund(100), h.Wait("2s"))
			answers <- o
		}
		go try()
		card := awaitCard(t, p)
		p.Admin().Post("/v1/approvals/"+card.Text("id")+"/approve", "").Is(http.StatusOK)
		// The tool is still stalled, so only the hold can end this wait.
		told := <-answers
		for told.State == waiting || told.State == authorized { // the machine was too busy to make this hold
			try()
			told = <-answers
		}
		told.Is(running)
		hasStatus(t, door, told, http.StatusAccepted)
		if door != h.REST {
			told.Says("still running", "repeat the same call", "actionplane_wait")
		}

		joined := len(events(p, "replay"))
		repeat := bot.Go("shop.refund", refund(100))
		h.Eventually(t, "the repeat has joined", func() bool { return len(events(p, "replay")) > joined })
		release()
		repeat().Is(succeeded).Replays(told)
		shop.Ran("refund", 1)
	})
}
