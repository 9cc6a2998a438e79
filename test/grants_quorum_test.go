package test

import (
	"net/http"
	"testing"

	h "actionplane/test/harness"
)

func votes(by *h.Client, asked h.Outcome, body string) h.Response {
	return by.Post("/v1/approvals/"+asked.ApprovalID+"/approve", body)
}

func TestOnlyNamedApproversOtherThanTheRequesterApproveAndAnyDenies(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{rules: []string{
		`{id: finance, match: ops.pay, decision: ask, approvers: ["role:finance", "user:kim"], not_requester: true}`,
		`{id: large, match: ops.pay, when: args.amount > 100, decision: ask, approvers: ["role:director"]}`,
	}})
	kim, outsider := s.Client("kim", "approver"), s.Client("lee", "approver")
	asked := s.bot.Call("ops.pay", payment("acme", 10)).Is(waiting)
	h.Contains(t, s.Run("approvals"), "role:finance or user:kim", "not ann")
	for _, unfit := range []*h.Client{
		outsider, s.Admin(), s.Client("ann-laptop", "approver,finance", "--user", "ann"),
		s.Client("clerk", "viewer,finance"), s.Client("helper", "agent,finance", "--user", "kim"),
	} {
		votes(unfit, asked, "").Is(http.StatusForbidden)
	}
	s.ops.Ran("pay", 0)
	votes(kim, asked, "").Is(http.StatusOK)
	s.collect(asked.ID)

	// Nor does an edit, or a grant, take an approver past their own rules.
	raised := s.bot.Call("ops.pay", payment("acme", 11)).Is(waiting)
	card := votes(kim, raised, `{"arguments":`+payment("acme", 200)+`}`).Is(http.StatusOK)
	h.Equal(t, "the edit", card.Text("status"), "pending")
	kim.Post("/v1/approvals/"+card.Text("id")+"/approve", "").Is(http.StatusForbidden)
	outsider.Post("/v1/approvals/"+card.Text("id")+"/deny", `{"reason":"No"}`).Is(http.StatusOK)
	s.grant(s.bot.Call("ops.pay", payment("acme", 12)).Is(waiting), "--token", kim.Token, "--scope", "class", "--when", "true")
	s.bot.Call("ops.pay", payment("acme", 201)).Is(waiting)
	s.ops.Ran("pay", 2)
}

func quorumSite(t *testing.T) (s *site, kim, lee *h.Client) {
	s = openSite(t, h.REST, siteExtras{rules: []string{`{id: four-eyes, match: ops.pay, decision: ask, quorum: 2}`}})
	return s, s.Client("kim", "approver"), s.Client("lee", "approver")
}

func TestQuorumCountsDifferentPeopleAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	s, kim, lee := quorumSite(t)
	asked := s.bot.Call("ops.pay", payment("acme", 10)).Is(waiting)
	h.Contains(t, s.Exits(3, "approve", asked.ApprovalID, "--token", kim.Token), "1 of the 2")
	s.Restart()
	votes(kim, asked, "").Is(http.StatusConflict)
	votes(s.Client("kim-phone", "approver", "--user", "kim"), asked, "").Is(http.StatusConflict)
	s.ops.Ran("pay", 0)
	votes(lee, asked, "").Is(http.StatusOK)
	s.collect(asked.ID)

	vetoed := s.bot.Call("ops.pay", payment("acme", 11)).Is(waiting)
	votes(kim, vetoed, "").Is(http.StatusOK)
	s.Run("deny", vetoed.ApprovalID, "--reason", "No")
	votes(lee, vetoed, "").Is(http.StatusConflict)
	s.ops.Ran("pay", 1)
}

func TestVotesDoNotOutliveAnEditOrTheVotersCredential(t *testing.T) {
	t.Parallel()
	s, kim, lee := quorumSite(t)
	asked := s.bot.Call("ops.pay", payment("acme", 10)).Is(waiting)
	votes(kim, asked, "").Is(http.StatusOK)
	card := votes(lee, asked, `{"arguments":`+payment("acme", 400)+`}`).Is(http.StatusOK)
	h.Equal(t, "votes for the edit", card.Text("status")+h.Encode(card.Column("votes", "by.name")), `pending["lee"]`)
	votes(kim, asked, "").Is(http.StatusConflict)

	s.Run("token", "revoke", "lee")
	kim.Post("/v1/approvals/"+card.Text("id")+"/approve", "").Is(http.StatusOK)
	h.Eventually(t, "it asks anew", func() bool { return s.Action(asked.ID).Text("approval.replaces") == card.Text("id") })
	s.ops.Ran("pay", 0)
}

func TestQuorumMakesAGrantOnlyIfAllGiveTheSameTerms(t *testing.T) {
	t.Parallel()
	s, kim, lee := quorumSite(t)
	const class = `{"scope":"class"}`
	for grants, first := range []string{`{"scope":"class","uses":1}`, class} {
		asked := s.bot.Call("ops.pay", payment("acme", 10)).Is(waiting)
		votes(kim, asked, first).Is(http.StatusOK)
		h.Equal(t, "grants after one vote", len(s.grants()), 0)
		votes(lee, asked, class).Is(http.StatusOK)
		s.collect(asked.ID)
		h.Equal(t, "grants", len(s.grants()), grants)
	}
	s.bot.Call("ops.pay", payment("acme", 9)).Is(succeeded)
}
