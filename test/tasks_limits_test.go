package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestTaskIsTheNamedOneOrElseTheSessionsOrTheCredentials(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	taskOf := func(agent *h.Agent, options ...h.Option) string {
		return s.Action(agent.Call("ops.status", `{"task_id":"task_chosen_by_the_model"}`, options...).Is(succeeded).ID).Text("task_id")
	}
	own, session := taskOf(s.bot), s.bot.Connect(h.MCP)
	h.Equal(t, "with no session", s.task(own).Text("implicit"), "credential")
	h.Equal(t, "in a session", s.task(taskOf(session)).Text("implicit"), "session")
	h.Equal(t, "two sessions share a task", taskOf(session) == taskOf(s.bot.Connect(h.MCP)), false)

	named := strings.TrimSpace(s.Run("tasks", "start", "Release 2.4"))
	h.Equal(t, "by _meta", taskOf(session, h.Task(named)), named)
	h.Equal(t, "by header", taskOf(s.Agent(h.REST, "colleague"), h.Task(named)), named)
	h.Equal(t, "in the body", s.bot.Post("/v1/actions?wait=1m", `{"capability":"ops.status","task_id":"`+named+`"}`).Is(http.StatusOK).Text("task_id"), named)
	h.Contains(t, s.Run("tasks"), named, "Release 2.4", own)

	s.Agent(h.REST, "stranger").Call("ops.status", `{}`, h.Task(own)).Is(failed).Says("There is no task")
	s.ask(own, "cancel", "").Is(http.StatusConflict)
	s.ask(own, "complete", "").Is(http.StatusUnprocessableEntity)
	for _, spec := range []string{`{"stage":"nope"}`, `{"kind":"nope"}`, `{"document":[1]}`} {
		s.bot.Post("/v1/tasks", spec).Is(http.StatusUnprocessableEntity)
	}
	s.Restart()
	h.Equal(t, "after a restart", taskOf(s.bot), own)
}

func TestStageAndScopeLimitATaskAndEveryTaskUnderIt(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		limits := []struct{ spec, tool, arguments, says string }{
			{`{"stage":"read-only"}`, "ops.edit", service("cart"), "stage read-only"},
			{`{"stage":"drafting"}`, "ops.test", service("cart"), "stage drafting"},   // by its match
			{`{"stage":"drafting"}`, "ops.deploy", service("cart"), "stage drafting"}, // by its effects
			{`{"scope":{"capabilities":["ops.st*"]}}`, "ops.edit", service("cart"), "outside the scope"},
			{`{"scope":{"resources":["check*"]}}`, "ops.edit", service("cart"), "listed resources"},
			{`{"scope":{"resources":["*"]}}`, "ops.assign", `{"owner":"ann"}`, "listed resources"},
			{`{"scope":{"resources":[]}}`, "ops.edit", service("cart"), "listed resources"},
		}
		var lineages [][]string
		for _, limit := range limits {
			id := s.start(limit.spec)
			wider := fmt.Sprintf(`{"parent_id":%q,"stage":"shipping","scope":{"capabilities":["*"]}}`, s.child(id))
			lineages = append(lineages, []string{id, s.start(wider)})
		}
		s.Restart()
		for i, limit := range limits {
			for _, id := range lineages[i] {
				s.bot.Call("ops.status", `{}`, h.Task(id)).Is(succeeded)
				s.bot.Call(limit.tool, limit.arguments, h.Task(id)).Is(denied).Says(limit.says, "Nothing ran")
			}
		}
		s.ops.Ran("", 2*len(limits))
		s.bot.Call("ops.edit", service("checkout"), h.Task(s.start(`{"stage":"drafting","scope":{"resources":["check*"]}}`))).Is(succeeded)
	})
}

func TestChildIsDecidedByTheRulesInEachAncestorToo(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{kinds: "audit: {accept: true}, chore: {accept: true}", rules: []string{
		`{id: audits-do-not-edit, match: ops.edit, when: task.kind == "audit", decision: deny}`,
		`{id: locked, match: ops.test, when: has(task.state.locked) && task.state.locked, decision: ask}`,
	}})
	parent := s.start(`{"kind":"audit","document":{"locked":true}}`)
	child := s.start(fmt.Sprintf(`{"parent_id":%q,"kind":"chore","document":{"locked":false}}`, parent))
	s.bot.Call("ops.edit", service("cart"), h.Task(child)).Is(denied).Says("audits-do-not-edit")
	s.asks(s.bot.Call("ops.test", service("cart"), h.Task(child)))
	s.ops.Ran("", 0)
	s.bot.Call("ops.edit", service("cart"), h.Task(s.start(`{"kind":"chore"}`))).Is(succeeded)

	for range 6 {
		child = s.child(child)
	}
	s.bot.Call("ops.edit", service("cart"), h.Task(child)).Is(denied)
	s.bot.Post("/v1/tasks", `{"parent_id":"`+child+`"}`).Is(http.StatusConflict)
}

func TestAgentCannotChangeLimitsThatAPersonSet(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	const lift = `{"instruction":"Go ahead","stage":"none"}`
	own := s.start(`{"stage":"read-only"}`)
	s.ask(own, "steer", lift).Is(http.StatusOK)
	s.bot.Call("ops.edit", service("cart"), h.Task(own)).Is(succeeded)

	s.Run("tasks", "steer", own, "Only look", "--stage", "read-only")
	for _, id := range []string{own, strings.TrimSpace(s.Run("tasks", "start", "Look", "--stage", "read-only"))} {
		s.ask(id, "steer", lift).Is(http.StatusForbidden)
		s.ask(id, "steer", `{"instruction":"Look at the logs"}`).Is(http.StatusOK)
		s.ask(id, "steer", lift).Is(http.StatusForbidden)
		s.bot.Call("ops.edit", service("cart"), h.Task(id)).Is(denied)
	}
	s.ops.Ran("edit", 1)

	// A person who set no limits has imposed none.
	s.ask(strings.TrimSpace(s.Run("tasks", "start", "Fix it")), "steer", `{"instruction":"Look first","stage":"read-only"}`).Is(http.StatusOK)
}

func TestRulesSeeWhatSucceededInTheFamilyAndNothingElse(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{rules: []string{
			`{id: tested-first, match: ops.deploy, when: '!succeeded("ops.test", args.service)', decision: deny}`,
			`{id: undone, match: ops.pay, when: '!succeeded("ops.edit", args.account)', decision: deny}`,
		}})
		id := s.start(`{}`)
		deploy := func(name, task string) h.Outcome { return s.bot.Call("ops.deploy", service(name), h.Task(task)) }
		s.ops.Reply("test", h.Failure("2 tests failed"))
		s.bot.Call("ops.test", service("cart"), h.Task(id)).Is(failed)
		deploy("cart", id).Is(denied).Says("tested-first")

		s.ops.Script("test", h.Echo)
		s.bot.Call("ops.test", service("cart"), h.Task(s.child(id))).Is(succeeded)
		s.Restart()
		deploy("search", id).Is(denied)
		deploy("cart", s.start(`{}`)).Is(denied)
		deploy("cart", id).Is(waiting)

		child := s.child(id)
		s.bot.Call("ops.edit", service("cart"), h.Task(child)).Is(succeeded)
		s.bot.Call("ops.pay", payment("cart", 1), h.Task(id)).Is(waiting)
		s.ask(child, "cancel", `{"compensate":true}`).Is(http.StatusOK)
		s.awaitTask(child, cancelled)
		s.bot.Call("ops.pay", payment("cart", 2), h.Task(id)).Is(denied).Says("undone")
	})
}

func TestRulesSeeATasksEarlierActionsAndApprovals(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{rules: []string{
		`{id: two-edits, match: ops.edit, decision: deny, when: 'task.actions.filter(a, a.capability == "ops.edit" && a.state == "SUCCEEDED").size() >= 2'}`,
		`{id: reviewed, match: ops.test, decision: deny, when: '!task.approvals.exists(a, "kim" in a.approved_by && a.args.amount == 7 && a.result.arguments.account == args.service)'}`,
	}})
	in := h.Task(s.start(`{}`))
	s.bot.Call("ops.edit", service("a"), in).Is(succeeded)
	s.bot.Call("ops.edit", service("b"), in).Is(succeeded)
	s.bot.Call("ops.edit", service("c"), in).Is(denied).Says("two-edits")
	s.bot.Call("ops.edit", service("d")).Is(succeeded)

	asked := s.bot.Call("ops.pay", payment("cart", 7), in).Is(waiting)
	s.bot.Call("ops.test", service("cart"), in).Is(denied).Says("reviewed")
	s.grant(asked, "--token", s.Client("kim", "approver").Token)
	s.bot.Call("ops.test", service("cart"), in).Is(succeeded)
	s.bot.Call("ops.test", service("search"), in).Is(denied)
}

func TestOtherTenantsSeeAndChangeNothingOfTasksGrantsOrFreezes(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{"purpose":"Merger","document":{"a":1}}`)
	s.ask(id, "patch", `{"version":0,"patch":[{"op":"add","path":"/b","value":2}]}`).Is(http.StatusOK)
	s.grant(s.bot.Call("ops.deploy", service("cart"), h.Task(id)).Is(waiting), "--scope", "class")
	plan := s.ask(id, "plan", `{"steps":[{"capability":"ops.deploy","arguments":{"service":"search"}}]}`).Is(http.StatusAccepted)
	s.Run("freeze", "--tenant", "default", "--agent", "looper")
	before := s.task(id)

	// The same names, in another tenant.
	twin, admin := s.Agent(h.REST, "bot", "--user", "ann", "--tenant", "globex"), s.Client("boss", "admin,approver", "--tenant", "globex")
	for _, other := range []*h.Client{twin.Client, admin} {
		other.Get("/v1/tasks/" + id).Is(http.StatusNotFound)
		other.Post("/v1/tasks", `{"parent_id":"`+id+`"}`).Is(http.StatusNotFound)
		for verb, body := range map[string]string{
			"steer": `{"instruction":"Stop"}`, "pause": "", "resume": "", "cancel": "", "rollback": `{"version":1}`, "patch": `{"version":1,"patch":[]}`,
		} {
			other.Post("/v1/tasks/"+id+"/"+verb, body).Is(http.StatusNotFound)
		}
		for verb, body := range map[string]string{"complete": "", "plan": `{"steps":[{"capability":"ops.pay","when":"true"}]}`} {
			h.Equal(t, verb, other.Post("/v1/tasks/"+id+"/"+verb, body).Body.Text("error.code"), "unknown_task")
		}
		h.Equal(t, "grants", len(other.Get("/v1/grants").Is(http.StatusOK).List("grants")), 0)
	}
	twin.Call("ops.edit", service("cart"), h.Task(id)).Is(failed).Says("There is no task")
	twin.Call("ops.deploy", service("cart")).Is(waiting)

	admin.Post("/v1/approvals/"+plan.Text("approval_id")+"/approve", "").Is(http.StatusNotFound)
	admin.Post("/v1/grants/"+s.grants()[0].Text("id")+"/revoke", "").Is(http.StatusNotFound)
	admin.Post("/v1/freezes", `{"tenant":"default"}`).Is(http.StatusForbidden)
	admin.Post("/v1/freezes/lift", `{"tenant":"default","agent":"looper"}`).Is(http.StatusForbidden)
	for _, path := range []string{"/v1/tasks", "/v1/approvals", "/v1/freezes", "/v1/audit"} {
		h.Lacks(t, admin.Get(path).Is(http.StatusOK), "Merger", "looper", plan.Text("id"))
	}
	h.Equal(t, "the task", s.task(id), before)
	h.Equal(t, "grants", len(s.grants()), 1)

	viewer := s.Client("watcher", "viewer")
	viewer.Get("/v1/tasks/" + id).Is(http.StatusOK)
	viewer.Post("/v1/tasks/"+id+"/cancel", "").Is(http.StatusForbidden)
}

func TestChildCannotLeaveItsParentsBudget(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{budgets: `{id: drafts, match: ops.edit, when: 'task.stage == "drafting"', limit: 2, window: 1h}`})
	parent := s.start(`{"stage":"drafting"}`)
	s.bot.Call("ops.edit", service("a"), h.Task(s.child(parent))).Is(succeeded)
	other := s.start(`{"parent_id":"` + parent + `","stage":"shipping"}`)
	s.bot.Call("ops.edit", service("b"), h.Task(other)).Is(succeeded)
	s.bot.Call("ops.edit", service("c"), h.Task(other)).Is(denied).Says("2 of the budget's 2")
	s.bot.Call("ops.edit", service("d"), h.Task(s.start(`{"stage":"shipping"}`))).Is(succeeded)
}

func TestHelperCannotSteerOrCancelItsLeadsTask(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	helper, given := s.Agent(h.REST, "helper"), s.start(`{"stage":"drafting"}`)
	helper.Call("ops.edit", service("a"), h.Task(given)).Is(succeeded)
	helper.Post("/v1/tasks/"+given+"/steer", `{"instruction":"go on","stage":"none"}`).Is(http.StatusForbidden)
	helper.Post("/v1/tasks/"+given+"/cancel", `{"compensate":true}`).Is(http.StatusForbidden)
	s.ops.Ran("revert", 0)

	under := helper.Post("/v1/tasks", `{"parent_id":"`+given+`"}`).Is(http.StatusOK).Text("id")
	helper.Post("/v1/tasks/"+under+"/steer", `{"instruction":"go on"}`).Is(http.StatusOK)
	s.ask(under, "cancel", `{}`).Is(http.StatusOK)
}
