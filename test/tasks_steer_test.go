package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestSteeringWaitsForWritesInFlightAndVoidsWhatIsQueued(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		id := s.start(`{}`)
		child := s.child(id)
		s.grant(s.bot.Call("ops.pay", payment("acme", 10), h.Task(child)).Is(waiting), "--scope", "task")
		queued := s.bot.Call("ops.deploy", service("cart"), h.Task(child)).Is(waiting)
		elsewhere := s.bot.Call("ops.deploy", service("search")).Is(waiting)
		release := s.ops.Stall("edit")
		inFlight := s.bot.Go("ops.edit", service("cart"), h.Task(child), h.Wait("1m"))
		s.ops.Await("edit", 1)

		h.Contains(t, s.Run("tasks", "steer", id, "Hold the deploy; only investigate", "--stage", "read-only"), "Will steer")
		h.Equal(t, "the stage before the safe point", s.task(id).Text("stage"), "")
		s.bot.Call("ops.test", service("search"), h.Task(id)).Is(denied).Says("about to change course", "later can help")
		s.bot.Call("ops.status", `{}`, h.Task(id)).Is(succeeded)
		s.Run("approve", queued.ApprovalID)

		release()
		inFlight().Is(succeeded)
		s.Await(queued.ID, cancelled)
		s.bot.Call("ops.deploy", service("cart"), h.Task(child)).Is(cancelled).Replays(queued).Says("Hold the deploy; only investigate", "Nothing ran")
		h.Eventually(t, "the stage applies", func() bool { return s.task(id).Text("stage") == "read-only" })
		s.bot.Call("ops.test", service("search"), h.Task(child)).Is(denied).Says("read-only")
		h.Equal(t, "grants", len(s.grants()), 0)
		h.Equal(t, "another task's request", s.Action(elsewhere.ID).Text("state"), waiting)
		s.ops.Ran("deploy", 0)
		s.ops.Ran("test", 0)
	})
}

func TestSteeringCanVoidOnlySomeTools(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	deploy := s.bot.Call("ops.deploy", service("cart"), h.Task(id)).Is(waiting)
	pay := s.bot.Call("ops.pay", payment("acme", 10), h.Task(id)).Is(waiting)
	planToDeploy := s.ask(id, "plan", `{"steps":[{"capability":"ops.deploy","arguments":{"service":"search"}}]}`).Is(http.StatusAccepted)
	planToPay := s.ask(id, "plan", `{"steps":[{"capability":"ops.pay","when":"args.amount <= 5"}]}`).Is(http.StatusAccepted)
	s.adopt(id, `{"capability":"ops.deploy","arguments":{"service":"mail"}}`, `{"capability":"ops.pay","when":"args.amount == 99"}`)

	s.Run("tasks", "steer", id, "No deploys today", "--voids", "ops.dep*")
	h.Equal(t, "the deploy", s.Action(deploy.ID).Text("state"), cancelled)
	h.Equal(t, "the plan to deploy", s.Action(planToDeploy.Text("id")).Text("state"), cancelled)
	h.Equal(t, "the plan to pay", s.Action(planToPay.Text("id")).Text("state"), waiting)
	s.Exits(1, "approve", deploy.ApprovalID)
	s.bot.Call("ops.deploy", service("mail"), h.Task(id)).Is(waiting)
	s.bot.Call("ops.pay", payment("acme", 99), h.Task(id)).Is(succeeded)
	s.grant(pay)
	s.ops.Ran("deploy", 0)
}

func TestSteeringThatWaitsSurvivesACrash(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	queued := s.bot.Call("ops.deploy", service("cart"), h.Task(id)).Is(waiting)
	s.ops.Stall("edit")
	s.bot.Call("ops.edit", service("search"), h.Task(id), h.Wait("0s"))
	s.ops.Await("edit", 1)
	s.Run("tasks", "steer", id, "Stop", "--stage", "read-only")
	s.Run("approve", queued.ApprovalID)
	s.Restart()
	s.Await(queued.ID, cancelled)
	h.Eventually(t, "the stage applies", func() bool { return s.task(id).Text("stage") == "read-only" })
	s.ops.Ran("deploy", 0)
}

func TestPauseDeniesNewCallsAndKeepsApprovedOnesWaiting(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		id := s.start(`{}`)
		child := s.child(id)
		asked := s.bot.Call("ops.deploy", service("cart"), h.Task(child)).Is(waiting)
		s.ask(id, "pause", "").Is(http.StatusOK)
		s.ask(id, "resume", "").Is(http.StatusOK)
		s.ask(id, "resume", "").Is(http.StatusConflict)

		// The person's pause replaces the agent's, and the agent's cannot replace it.
		s.ask(id, "pause", "").Is(http.StatusOK)
		s.Run("tasks", "pause", id, "--reason", "Incident 7")
		s.ask(id, "pause", "").Is(http.StatusOK)
		s.Run("approve", asked.ApprovalID)
		s.Restart()
		s.ask(id, "resume", "").Is(http.StatusForbidden)
		for _, task := range []string{id, child} {
			refused := s.bot.Call("ops.edit", service("search"), h.Task(task), h.Key("edit")).Is(denied).Says("paused", "Incident 7")
			h.Equal(t, "class", s.Action(refused.ID).Text("error.class"), "retryable")
		}
		h.Equal(t, "the approved call", s.Action(asked.ID).Text("state"), authorized)
		s.ops.Ran("", 0)

		s.Run("tasks", "resume", id)
		s.Await(asked.ID, succeeded)
		s.bot.Call("ops.edit", service("search"), h.Task(child), h.Key("edit")).Is(succeeded)
		s.ops.Ran("", 2)
	})
}

func TestAgentCannotGetRoundAPersonsPauseByAskingForUndos(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	root := s.start(`{}`)
	middle := s.child(root)
	leaf := s.child(middle)
	s.bot.Call("ops.edit", service("cart"), h.Task(leaf)).Is(succeeded)
	s.Run("tasks", "pause", middle)
	for _, id := range []string{leaf, middle, root} {
		s.ask(id, "cancel", `{"compensate":true}`).Is(http.StatusForbidden)
	}
	s.ops.Ran("revert", 0)
	s.Run("tasks", "cancel", root, "--compensate")
	s.awaitTask(root, cancelled)
	s.ops.Ran("revert", 1)
}

func TestSteeredChildLosesItsParentsGrantsAndTheParentKeepsThem(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	parent := s.start(`{}`)
	child := s.child(parent)
	const step = `{"capability":"ops.deploy","when":"true","times":9}`
	s.adopt(parent, step)
	s.Run("tasks", "steer", child, "Hold the deploy")
	s.asks(s.bot.Call("ops.deploy", service("cart"), h.Task(child)))
	s.bot.Call("ops.deploy", service("search"), h.Task(parent)).Is(succeeded)
	s.adopt(child, step)
	s.bot.Call("ops.deploy", service("mail"), h.Task(child)).Is(succeeded)
}
