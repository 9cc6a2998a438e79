package test

import (
	"fmt"
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestFreezeStopsAnAgentATenantOrEverybody(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		agents := []*h.Agent{s.bot, s.Agent(door, "colleague"), s.Agent(door, "stranger", "--tenant", "globex")}
		for last, target := range [][]string{{"--agent", "bot"}, {"--tenant", "default"}, {}} {
			s.Run(append([]string{"freeze", "--reason", "looping"}, target...)...)
			s.Restart()
			h.Contains(t, s.Run("freeze", "list"), "looping")
			for i, agent := range agents {
				// Each round reads something new: just after a crash, a repeat may be a replay.
				if read := agent.Call("ops.status", service(fmt.Sprint(last))); i <= last {
					read.Is(denied).Says("frozen", "looping", "Nothing ran")
				} else {
					read.Is(succeeded)
				}
			}
			h.Contains(t, s.Run(append([]string{"unfreeze"}, target...)...), "Nothing is frozen")
		}
		s.ops.Ran("", 3)
		s.bot.Call("ops.status", `{}`).Is(succeeded)
	})
}

func TestFreezeDeniesApprovedCallsGrantsAndUndosAndLetsWhatIsInFlightEnd(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	s.grant(s.bot.Call("ops.pay", payment("acme", 10)).Is(waiting), "--scope", "class")
	release := s.ops.Stall("edit")
	inFlight := s.bot.Go("ops.edit", service("cart"), h.Task(id))
	s.ops.Await("edit", 1)
	before, after := s.bot.Call("ops.deploy", service("cart")).Is(waiting), s.bot.Call("ops.deploy", service("search")).Is(waiting)
	s.Run("approve", before.ApprovalID) // it waits for the edit's object

	s.Run("freeze", "--agent", "bot")
	s.Run("approve", after.ApprovalID)
	release()
	edit := inFlight().Is(succeeded)
	for _, approved := range []h.Outcome{before, after} {
		h.Contains(t, s.Await(approved.ID, denied).Text("error.message"), "frozen")
	}
	s.bot.Call("ops.pay", payment("acme", 1)).Is(denied)
	s.propose(id, deployCart).Is(http.StatusForbidden)
	s.Run("tasks", "cancel", id, "--compensate")
	h.Contains(t, s.awaitTask(id, cancelled).Get("cancel.remaining"), edit.ID)
	s.ops.Ran("", 2)
}

func TestApproverFreezesTheirTenantAndOnlyAnAdminLiftsIt(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	approver, admin := s.Client("kim", "approver"), s.Client("boss", "admin")
	s.bot.Post("/v1/freezes", "").Is(http.StatusForbidden)
	approver.Post("/v1/freezes", "").Is(http.StatusOK)
	s.bot.Call("ops.status", `{}`).Is(denied)
	s.Agent(h.REST, "stranger", "--tenant", "globex").Call("ops.status", `{}`).Is(succeeded)
	s.bot.Post("/v1/freezes/lift", "").Is(http.StatusForbidden)
	approver.Post("/v1/freezes/lift", "").Is(http.StatusForbidden)
	admin.Post("/v1/freezes/lift", "").Is(http.StatusOK)
	s.bot.Call("ops.status", `{}`).Is(succeeded)

	// A tenant cannot lift the operator's freeze, even by having frozen itself first.
	approver.Post("/v1/freezes", "").Is(http.StatusOK)
	s.Run("freeze", "--tenant", "default")
	approver.Post("/v1/freezes", "").Is(http.StatusOK)
	admin.Post("/v1/freezes/lift", "").Is(http.StatusForbidden)
	s.bot.Call("ops.status", `{}`).Is(denied)
}
