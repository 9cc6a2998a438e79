package test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestSearchFindsAndCountsRealCallsWithAndWithoutAServer(t *testing.T) {
	t.Parallel()
	_, p, bot := openShop(t, h.REST, settings{capability: "shop.refund: {resource: {id: args.order_id}, preview: {call: shop.get_order, args: {order_id: args.order_id}, version: '1'}}"})
	maria := p.Client("maria", "approver")
	small := bot.Call("shop.refund", `{"order_id":"B-2","amount":12.50}`).Is(succeeded)
	ticket := bot.Call("shop.open_ticket", `{"from":"Kim@Example.com","text":"包裹已损坏 `+strings.Repeat("lorem ", 20000)+`Please call"}`).Is(succeeded)
	denied := bot.Call("shop.refund", refund(501))
	edited := bot.Call("shop.refund", refund(300)).Is(waiting)
	maria.Post("/v1/approvals/"+edited.ApprovalID+"/approve", `{"arguments":`+refund(200)+`}`).Is(http.StatusOK)
	p.Await(edited.ID, succeeded)
	refused := bot.Call("shop.deploy", `{}`).Is(waiting)
	maria.Post("/v1/approvals/"+refused.ApprovalID+"/deny", "").Is(http.StatusOK)

	indexes := filepath.Join(p.Data(), "indexes")
	_, err := os.Stat(filepath.Join(indexes, "search.db"))
	h.Equal(t, "there is no index until somebody asks", os.IsNotExist(err), true)
	ids := func(list h.JSON) string { return strings.Join(list.Column("actions", "id"), " ") }
	check := func() {
		t.Helper()
		for query, want := range map[string]string{
			"text=12.5": small.ID, "text=kim@example.com": ticket.ID, "text=" + url.QueryEscape("损坏"): ticket.ID, "text=please+call": ticket.ID,
			"text=300": edited.ID, "text=200.0&approver=maria&rule=large": edited.ID, "resource=B-2": small.ID, "rule=ceiling": denied.ID,
			"approver=maria": refused.ID + " " + edited.ID, "capability=*.open_*&actor=bot": ticket.ID, "state=DENIED&limit=1": refused.ID,
			"state=DENIED&before=" + refused.ID: denied.ID, "until=2020-01-01T00:00:00Z": "", "user=nobody": "", "text=a+OR+b": "",
		} {
			h.Equal(t, query, ids(maria.Get("/v1/actions?"+query).Is(http.StatusOK)), want)
		}
		figures := maria.Get("/v1/figures").Is(http.StatusOK)
		h.Contains(t, figures.Get("total"), `"calls":5,"succeeded":3,"failed":0,"denied":2`, `"requests":2,"approved":0,"edited":1,"denied":1`)
		h.Equal(t, "denials", string(figures.Get("denials")), `[{"rule":"ceiling","count":1,"by_people":0},{"rule":"deploys","count":1,"by_people":1}]`)
		h.Equal(t, "tools", h.Encode(figures.Column("latencies", "capability")), `["shop.refund","shop.open_ticket"]`)
	}
	check()
	h.Equal(t, "next", maria.Get("/v1/actions?limit=1").Is(http.StatusOK).Text("next"), refused.ID)
	h.Contains(t, maria.Get("/v1/actions?text=*").Is(http.StatusUnprocessableEntity), "needs a letter or a digit")
	h.Equal(t, "of another tenant", p.Client("eve", "viewer", "--tenant", "other").Get("/v1/figures?tenant=default").Is(http.StatusOK).Text("total.calls"), "0")
	p.Client("ann", "user").Get("/v1/actions").Is(http.StatusForbidden)
	bot.Get("/v1/figures").Is(http.StatusForbidden)
	p.Kill()
	p.Start()
	check()

	p.Stop()
	h.Must(t, os.RemoveAll(indexes))
	h.Equal(t, "with no server", ids(p.JSON("actions", "--text", "a-1", "--approver", "maria", "--since", "1h")), edited.ID)
	h.Contains(t, p.Run("figures", "--since", "7d"), "5 calls", "shop.refund", "ceiling", "deploys")
	h.Contains(t, p.Exits(2, "actions", "A-1"), "use --text")
}
