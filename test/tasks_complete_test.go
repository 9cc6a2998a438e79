package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

const (
	completed = "COMPLETED"
	// proofOfRelease is what a release's kind has, less its braces.
	proofOfRelease = `require: 'succeeded("ops.test", task.state.service)', ` +
		`verify: {call: ops.status, args: {service: task.state.service}, expect: observed.healthy == true, within: 0s}`
	releaseOfCart = `{"kind":"release","document":{"service":"cart"}}`
)

func (s *site) complete(id string, evidence ...string) h.Response {
	s.t.Helper()
	return s.ask(id, "complete?wait=0s", fmt.Sprintf(`{"summary":"Done","evidence":%s}`, h.Encode(evidence)))
}

func (s *site) refusesToComplete(id, why string, evidence ...string) {
	s.t.Helper()
	h.Contains(s.t, s.complete(id, evidence...).Is(http.StatusFailedDependency).Text("error.message"), why, "stays open")
	h.Equal(s.t, "the task", s.task(id).Text("state"), running)
}

func (s *site) healthy(is bool) { s.ops.Reply("status", h.Data(fmt.Sprintf(`{"healthy":%t}`, is))) }

func TestCompletionIsRefusedWhileTheRecordHasLooseEnds(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	child := s.child(id)
	done := s.bot.Call("ops.edit", service("cart"), h.Task(child)).Is(succeeded)
	s.refusesToComplete(id, child)
	s.collect(s.complete(child).Body.Text("id"))

	asked := s.bot.Call("ops.deploy", service("cart"), h.Task(id)).Is(waiting)
	s.refusesToComplete(id, asked.ID)
	s.ops.Reply("deploy", h.Answer{Status: http.StatusBadGateway})
	s.Run("approve", asked.ApprovalID, "--scope", "task")
	s.Await(asked.ID, unknown)
	s.refusesToComplete(id, unknown)
	s.Run("resolve", asked.ID, "--not-done")

	elsewhere := s.bot.Call("ops.edit", service("cart")).Is(succeeded)
	for _, evidence := range []string{asked.ID, elsewhere.ID, "act_invented"} {
		s.refusesToComplete(id, "the evidence "+evidence, done.ID, evidence)
	}
	claim := s.collect(s.complete(id, done.ID).Body.Text("id"))
	h.Equal(t, "capability", claim.Text("capability"), "actionplane.complete")
	s.Restart()
	task := s.task(id)
	h.Equal(t, "the task", task.Text("state")+" "+task.Text("verification")+" "+task.Text("completion"), completed+" none "+claim.Text("id"))
	h.Equal(t, "grants", len(s.grants()), 0)
	s.bot.Call("ops.status", `{}`, h.Task(id)).Is(denied).Says(completed)
	s.ask(id, "cancel", "").Is(http.StatusConflict)
}

func TestTaskCompletesByItsVerifierAndNotByItsClaim(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{kinds: "release: {" + proofOfRelease + "}"})
	id := s.start(releaseOfCart)
	s.healthy(true)
	s.bot.Call("ops.test", service("search"), h.Task(id)).Is(succeeded)
	s.refusesToComplete(id, `succeeded("ops.test", task.state.service)`)

	s.bot.Call("ops.test", service("cart"), h.Task(id)).Is(succeeded)
	s.healthy(false)
	s.refusesToComplete(id, "expected true, found false")
	s.ops.Reply("status", h.Failure("monitoring is down"))
	h.Contains(t, s.complete(id).Is(http.StatusFailedDependency).Text("error.message"), "monitoring is down")

	s.healthy(true)
	h.Equal(t, "the action", s.collect(s.complete(id).Body.Text("id")).Text("verification.status"), "passed")
	h.Equal(t, "the task", s.task(id).Text("state")+" "+s.task(id).Text("verification"), completed+" passed")
	h.Equal(t, "read", s.touched("status"), "cart cart cart")
	s.bot.Call("actionplane.complete", `{}`, h.Task(s.start(`{}`))).Is(failed).Says("There is no tool")
}

func TestAcceptedResultIsCheckedAgainBeforeTheTaskCompletes(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{kinds: "release: {" + proofOfRelease + `, accept: true, approvers: ["role:manager"]}`})
	manager := s.Client("kim", "approver,manager")
	id := s.start(releaseOfCart)
	s.bot.Call("ops.test", service("cart"), h.Task(id)).Is(succeeded)
	request := func() h.JSON {
		s.healthy(true)
		claim := s.complete(id).Is(http.StatusAccepted)
		h.Equal(t, "the task", s.task(id).Text("state"), "WAITING")
		return claim
	}
	accept := func(claim h.JSON) { s.Run("approve", claim.Text("approval_id"), "--token", manager.Token) }
	failsAfterAll := func(claim h.JSON, why string) {
		accept(claim)
		s.Await(claim.Text("id"), failed)
		h.Contains(t, s.bot.Get("/v1/actions/"+claim.Text("id")+"?wait=1s").Body.Text("error.message"), why)
		s.awaitTask(id, running)
	}

	claim := request()
	s.Admin().Post("/v1/approvals/"+claim.Text("approval_id")+"/approve", "").Is(http.StatusForbidden)
	manager.Post("/v1/approvals/"+claim.Text("approval_id")+"/approve", `{"scope":"task"}`).Is(http.StatusUnprocessableEntity)
	s.healthy(false)
	failsAfterAll(claim, "found false")

	claim = request()
	s.ask(id, "patch", setField(0, "service", `"search"`)).Is(http.StatusOK)
	failsAfterAll(claim, "succeeded(")
	s.ask(id, "rollback", `{"version":1}`).Is(http.StatusOK)

	claim = request()
	later := s.bot.Call("ops.deploy", service("cart"), h.Task(id)).Is(waiting)
	failsAfterAll(claim, later.ID)
	s.asks(later)

	rejected := s.ask(id, "complete", `{"summary":"Nearly"}`).Is(http.StatusAccepted)
	s.Run("deny", rejected.Text("approval_id"), "--reason", "No changelog")
	s.awaitTask(id, running)

	claim = request()
	s.ask(id, "complete", `{"summary":"Done, I said"}`).Is(http.StatusAccepted)
	s.Restart()
	h.Equal(t, "after a restart", s.task(id).Text("state"), "WAITING")
	accept(claim)
	s.Await(claim.Text("id"), succeeded)
	h.Equal(t, "the task", s.task(id).Text("state")+" "+s.task(id).Text("verification"), completed+" passed")
	h.Equal(t, "requests left in the inbox", len(s.Inbox()), 0)
}

func TestTaskNeverCompletesWithAWriteInFlight(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	s.ops.Stall("edit")
	for round := range 30 {
		id, claimed := s.start(`{}`), make(chan struct{})
		go func() {
			defer close(claimed)
			if _, err := s.bot.Do(t.Context(), http.MethodPost, "/v1/tasks/"+id+"/complete?wait=1m", ""); err != nil {
				t.Error(err)
			}
		}()
		for range round % 6 { // so that the write meets each step of the completion
			s.task(id)
		}
		edit := s.bot.Call("ops.edit", service(id), h.Task(id), h.Wait("0s"))
		<-claimed
		h.Eventually(t, "the write is sent or refused", func() bool {
			return strings.Contains(s.touched("edit"), id) || s.Action(edit.ID).Get("finished_at") != ""
		})
		if s.task(id).Text("state") == completed {
			h.Lacks(t, s.touched("edit"), id)
		}
	}
}
