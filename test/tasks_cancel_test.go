package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

const cancelling = "CANCELLING"

func TestCancelEndsWhatIsQueuedAndWaitsForWhatWasSent(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		id := s.start(`{}`)
		child := s.child(id)
		s.grant(s.bot.Call("ops.pay", payment("acme", 1), h.Task(id)).Is(waiting), "--scope", "task")
		queued := s.bot.Call("ops.deploy", service("cart"), h.Task(child)).Is(waiting)
		release := s.ops.Stall("edit")
		inFlight := s.bot.Go("ops.edit", service("cart"), h.Task(child), h.Wait("1m"))
		s.ops.Await("edit", 1)

		h.Equal(t, "state", s.JSON("tasks", "cancel", id, "--reason", "Wrong ticket").Text("state"), cancelling)
		h.Contains(t, s.Await(queued.ID, cancelled).Text("error.message"), "Wrong ticket")
		s.bot.Call("ops.status", `{}`, h.Task(child)).Is(denied).Says(cancelling)
		for _, parent := range []string{id, child} {
			s.bot.Post("/v1/tasks", `{"parent_id":"`+parent+`"}`).Is(http.StatusConflict)
		}
		h.Equal(t, "state", s.task(id).Text("state"), cancelling)

		release()
		edit := inFlight().Is(succeeded)
		h.Contains(t, s.awaitTask(id, cancelled).Get("cancel.remaining"), edit.ID)
		h.Equal(t, "the child", s.task(child).Text("state"), cancelled)
		h.Equal(t, "grants", len(s.grants()), 0)
		s.bot.Call("ops.status", `{}`, h.Task(id)).Is(denied).Says(cancelled)
		s.ask(id, "pause", "").Is(http.StatusConflict)
		s.ask(id, "steer", `{"instruction":"Go on"}`).Is(http.StatusConflict)
		s.ops.Ran("", 2)
	})
}

func TestCancelCompensatesTheLatestFirstOnceEveryOutcomeIsKnown(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	s.bot.Call("ops.edit", service("first"), h.Task(id)).Is(succeeded)
	noUndo := s.bot.Call("ops.test", service("first"), h.Task(id)).Is(succeeded)
	s.bot.Call("ops.edit", service("second"), h.Task(s.child(id))).Is(succeeded)
	s.bot.Call("ops.edit", service("another task's")).Is(succeeded)
	s.bot.Call("ops.revert", service("first"), h.Task(id)).Is(denied)
	s.ops.Stall("edit")
	lost := s.bot.Call("ops.edit", service("third"), h.Task(id), h.Wait("0s"))
	s.ops.Await("edit", 4)

	s.ask(id, "cancel", `{"compensate":true,"failed":true}`).Is(http.StatusOK)
	s.Restart()
	s.Await(lost.ID, unknown)
	h.Equal(t, "with an outcome unknown", s.task(id).Text("state"), cancelling)
	s.ops.Ran("revert", 0)

	s.Run("resolve", lost.ID, "--done")
	h.Equal(t, "not undone", s.awaitTask(id, failed).Get("cancel.remaining"), h.JSON(`["`+noUndo.ID+`"]`))
	h.Equal(t, "undone", s.touched("revert"), "third second first")
}

func TestCancelNeverRepeatsAnUndoAndListsOneThatFailed(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	first := s.bot.Call("ops.edit", service("first"), h.Task(id)).Is(succeeded)
	second := s.bot.Call("ops.edit", service("second"), h.Task(id)).Is(succeeded)
	s.ops.Stall("revert")
	s.Run("tasks", "cancel", id, "--compensate")
	s.ops.Await("revert", 1)
	s.Restart()

	h.Eventually(t, "the undo waits for a person", func() bool { return s.Action(second.ID).Text("compensation.status") == "waiting" })
	s.ops.Reply("revert", h.Failure("the branch is gone"))
	s.Run("resolve", s.Action(second.ID).Text("compensation.action_id"), "--done")
	h.Equal(t, "not undone", s.awaitTask(id, cancelled).Get("cancel.remaining"), h.JSON(`["`+first.ID+`"]`))
	h.Equal(t, "undos sent", s.touched("revert"), "second first")
	h.Contains(t, s.Run("approvals"), first.ID, "could not be undone")
}
