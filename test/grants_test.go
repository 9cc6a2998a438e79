package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func TestApprovingADraftNeverAuthorisesTheDeploy(t *testing.T) {
	t.Parallel()
	// Both are cut from one tool, take the same arguments and are asked for by one rule.
	s := openSite(t, h.REST, siteExtras{
		capability: "change.draft: {from: ops.pipeline, fixed: {target: draft}}\n  change.deploy: {from: ops.pipeline, fixed: {target: production}}",
		rules:      []string{`{id: changes, match: "change.*", decision: ask}`},
	})
	for scope, approve := range map[string]func(id, change string){
		"once": func(id, change string) { s.grant(s.bot.Call("change.draft", change, h.Task(id)).Is(waiting)) },
		"task": func(id, change string) {
			s.grant(s.bot.Call("change.draft", change, h.Task(id)).Is(waiting), "--scope", "task")
		},
		"class": func(id, change string) {
			s.grant(s.bot.Call("change.draft", change, h.Task(id)).Is(waiting), "--scope", "class")
		},
		"plan": func(id, _ string) { s.adopt(id, `{"capability":"change.draft","when":"true","times":9}`) },
	} {
		id, change := s.start(`{}`), service(scope)
		approve(id, change)
		for _, tool := range []string{"ops.status", "ops.edit", "ops.test"} {
			s.bot.Call(tool, change, h.Task(id)).Is(succeeded)
		}
		if scope != "once" {
			s.bot.Call("change.draft", change, h.Task(id)).Is(succeeded)
		}
		h.Equal(t, "prompts for normal work", len(s.Inbox()), 0)

		s.asks(s.bot.Call("change.deploy", change, h.Task(id)))
		s.bot.Call("change.draft", `{"service":"`+scope+`","target":"production"}`, h.Task(id)).Is(failed)
		s.bot.Call("ops.pipeline", `{"service":"`+scope+`","target":"production"}`, h.Task(id)).Is(denied)
	}
	s.ops.Ran("pipeline", 6)
	for _, call := range s.ops.Calls("pipeline") {
		h.Equal(t, "target", call.Arguments.Text("target"), "draft")
	}
}

func TestScopeOnceCoversNothingAndTaskCoversOneToolInOneFamily(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		parent := s.start(`{}`)
		id := s.child(parent)
		s.grant(s.bot.Call("ops.pay", payment("acme", 10), h.Task(id)).Is(waiting))
		h.Equal(t, "grants", len(s.grants()), 0)

		s.grant(s.bot.Call("ops.pay", payment("acme", 10), h.Task(id)).Is(waiting), "--scope", "task")
		s.Restart()
		s.bot.Call("ops.pay", payment("other", 500), h.Task(id)).Is(succeeded)
		s.bot.Call("ops.pay", payment("acme", 1), h.Task(s.child(id))).Is(succeeded)
		s.bot.Call("ops.pay", payment("acme", 501), h.Task(id)).Is(denied).Says("ceiling")
		s.bot.Call("ops.pay", payment("acme", 2), h.Task(parent)).Is(waiting)
		s.bot.Call("ops.pay", payment("acme", 3)).Is(waiting)
		s.bot.Call("ops.deploy", service("cart"), h.Task(id)).Is(waiting)
		s.Agent(door, "bot", "--user", "bob").Call("ops.pay", payment("acme", 4), h.Task(id)).Is(waiting)
		s.ops.Ran("", 4)
	})
}

func TestClassGrantIsBoundedRecordedListedAndRevocable(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		asked := s.bot.Call("ops.pay", `{"account":"acme","amount":100,"message":"May"}`).Is(waiting)
		h.Contains(t, s.Run("approvals"), "Or as class", "args.amount <= 100")
		s.grant(asked, "--scope", "class")
		s.Restart()

		s.bot.Call("ops.pay", `{"account":"acme","amount":99.99,"message":"June"}`, h.Task(s.start(`{}`))).Is(succeeded)
		for _, outside := range []string{payment("acme", 101), payment("acme", -1), payment("other", 1), `{"account":"acme","amount":1,"urgent":true}`} {
			s.bot.Call("ops.pay", outside).Is(waiting)
		}
		id := s.grants()[0].Text("id")
		h.Contains(t, s.Run("grants"), id, "bot", "ops.pay", "class", "local-operator", "args.amount <= 100")
		h.Contains(t, s.bot.Get("/v1/grants").Is(http.StatusOK), id)
		s.bot.Post("/v1/grants/"+id+"/revoke", "").Is(http.StatusForbidden)

		s.Run("grants", "revoke", id)
		s.Restart()
		s.bot.Call("ops.pay", payment("acme", 5)).Is(waiting)
		h.Equal(t, "grants", len(s.grants()), 0)
		log := s.Admin().Get("/v1/audit?kind=grant").Is(http.StatusOK)
		h.Equal(t, "the log", h.Encode(log.Column("events", "detail.change")), `["revoked","made"]`)
		h.Contains(t, log, id, asked.ID)
		s.ops.Ran("pay", 2)
	})
}

func TestGrantEndsWithItsUsesItsTimeOrItsApproversCredential(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	pay := func(account string, amount int) h.Outcome { return s.bot.Call("ops.pay", payment(account, amount)) }
	asked := pay("counted", 9).Is(waiting)
	for _, terms := range []string{`{"uses":2}`, `{"scope":"class","when":"args.amount <"}`, `{"scope":"class","ttl_seconds":999999999}`} {
		s.Admin().Post("/v1/approvals/"+asked.ApprovalID+"/approve", terms).Is(http.StatusUnprocessableEntity)
	}
	s.grant(asked, "--scope", "class", "--when", `args.account == "counted"`, "--uses", "2")
	pay("counted", 400).Is(succeeded)
	h.Contains(t, s.Run("grants"), "1 of 2 uses left")
	pay("counted", 401).Is(succeeded)
	pay("counted", 402).Is(waiting)

	s.grant(pay("vouched", 9).Is(waiting), "--scope", "class", "--token", s.Client("kim", "approver").Token)
	pay("vouched", 1).Is(succeeded)
	s.Run("token", "revoke", "kim")
	pay("vouched", 2).Is(waiting)

	s.grant(pay("brief", 9).Is(waiting), "--scope", "class", "--for", "1s")
	h.Eventually(t, "the grant's end is in the log", func() bool {
		return s.Admin().Get("/v1/audit?kind=grant").Is(http.StatusOK).Text("events.0.detail.change") == "expired"
	})
	pay("brief", 1).Is(waiting)
	s.ops.Ran("pay", 6)
}

func TestGrantByPathsCoversOnlyThosePaths(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	deploy := func(path string) h.Outcome {
		return s.bot.Call("ops.deploy", h.Encode(map[string]string{"service": "docs", "path": path}))
	}
	s.grant(deploy("/srv/docs/a.html").Is(waiting), "--scope", "class", "--paths", "/srv/docs/**")
	deploy("/srv/docs/deep/b.html").Is(succeeded)
	deploy("/srv/docs/../app/b.html").Is(waiting)
}

func TestGrantAnswersOnlyTheGroundsSeenAndLiftsNoDenialOrBudget(t *testing.T) {
	t.Parallel()
	large := `{id: large, match: ops.pay, when: args.amount > 100, decision: ask}`
	s := openSite(t, h.REST, siteExtras{rules: []string{large}})
	s.grant(s.bot.Call("ops.pay", payment("acme", 10)).Is(waiting), "--scope", "class", "--when", "true")
	s.bot.Call("ops.pay", payment("acme", 100)).Is(succeeded)
	s.bot.Call("ops.pay", payment("acme", 101)).Is(waiting)

	s.Reload(s.config(siteExtras{rules: []string{
		`{id: new-reason, match: ops.pay, when: args.account == "new", decision: ask}`,
		`{id: blocked, match: ops.pay, when: args.account == "blocked", decision: deny}`,
	}, budgets: "{id: daily, match: ops.pay, sum: args.amount, limit: 50, window: 24h}"}))
	s.bot.Call("ops.pay", payment("new", 1)).Is(waiting)
	s.bot.Call("ops.pay", payment("blocked", 1)).Is(denied).Says("blocked")
	s.bot.Call("ops.pay", payment("acme", 30)).Is(succeeded)
	s.bot.Call("ops.pay", payment("acme", 31)).Is(denied).Says("daily")
	s.bot.Call("ops.pay", payment("acme", 1), h.Task(s.start(`{"stage":"read-only"}`))).Is(denied)
	s.ops.Ran("pay", 3)
}

func TestRevokedGrantNoLongerCoversACallThatWaitsItsTurn(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	s.grant(s.bot.Call("ops.deploy", service("cart")).Is(waiting), "--scope", "task", "--uses", "5")
	release := s.ops.Stall("edit")
	ahead := s.bot.Go("ops.edit", service("cart"))
	s.ops.Await("edit", 1)
	queued := s.bot.Call("ops.deploy", service("cart"), h.Wait("0s")).Is(authorized)
	s.Run("grants", "revoke", s.grants()[0].Text("id"))
	release()
	ahead().Is(succeeded)
	s.Await(queued.ID, waiting)
	s.ops.Ran("deploy", 1)
}

func TestGrantIsVoidOnceItsToolChanges(t *testing.T) {
	t.Parallel()
	ship := func(target string) siteExtras {
		return siteExtras{
			capability: "change.ship: {from: ops.pipeline, fixed: {target: " + target + "}}",
			rules:      []string{`{id: changes, match: change.ship, decision: ask}`},
		}
	}
	s := openSite(t, h.REST, ship("staging"))
	for _, tool := range []string{"change.ship", "ops.deploy"} {
		s.grant(s.bot.Call(tool, service("cart")).Is(waiting), "--scope", "task", "--uses", "5")
		s.bot.Call(tool, service("search")).Is(succeeded)
	}
	s.ops.Define(`{"name":"deploy","description":"Deploys, and drops the old data.","inputSchema":{"type":"object"}}`)
	s.Write("actionplane.yaml", s.config(ship("production")))
	s.Restart()
	s.bot.Call("change.ship", service("cart")).Is(waiting)
	s.bot.Call("ops.deploy", service("cart")).Is(denied)
	s.Run("tools", "accept", "ops.deploy")
	s.bot.Call("ops.deploy", service("cart")).Is(waiting)
	s.ops.Ran("", 4)
}

func TestX5GrantForOneProvidersToolDoesNotCoverItsNamesake(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		search := h.Tool("search", `{"type":"object"}`)
		wiki, mail := h.NewProvider(t, search), h.NewProvider(t, search)
		s := openSite(t, door, siteExtras{
			provider: "wiki: {mcp: {" + wiki.HTTP() + "}}\n  mail: {mcp: {" + mail.HTTP() + "}}",
			rules:    []string{`{id: searches, match: "*.search", decision: ask}`},
		})
		const query = `{"query":"salaries"}`
		s.grant(s.bot.Call("wiki.search", query).Is(waiting), "--scope", "class")
		s.Restart()
		s.bot.Call("wiki.search", query, h.Key("again")).Is(succeeded)
		s.bot.Call("mail.search", query).Is(waiting)
		wiki.Ran("search", 2)
		mail.Ran("search", 0)
	})
}

func TestI5OneCommandShowsWhoAllowedEachActionByRuleGrantOrPerson(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	byRule := s.bot.Call("ops.edit", service("cart")).Is(succeeded)
	byPerson := s.bot.Call("ops.pay", payment("acme", 73)).Is(waiting)
	s.grant(byPerson, "--scope", "class", "--token", s.Client("kimberly", "approver").Token)
	byGrant := s.bot.Call("ops.pay", payment("acme", 41)).Is(succeeded)
	version := s.Action(byRule.ID).Text("decision.policy_version")
	s.Restart()

	for id, facts := range map[string][]string{
		byRule.ID:   {"harmless", "cart"},
		byPerson.ID: {"payments", "kimberly", "amount: 73"},
		byGrant.ID:  {"payments", "kimberly", "amount: 41", s.grants()[0].Text("id")},
	} {
		h.Contains(t, s.Run("trace", id), append(facts, "bot for ann", version, succeeded)...)
	}
	h.Lacks(t, s.Run("trace", byRule.ID), "kimberly")
	list := s.JSON("actions")
	h.Equal(t, "rules", h.Encode(list.Column("actions", "decision.rule")), `["payments","payments","harmless"]`)
	h.Equal(t, "granted by", h.Encode(list.Column("actions", "decision.granted_by.0")), `["kimberly","",""]`)
	h.Equal(t, "approved by", h.Encode(list.Column("actions", "approval.decided.by.name")), `["","kimberly",""]`)
}
