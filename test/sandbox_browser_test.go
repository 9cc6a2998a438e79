package test

import (
	"bytes"
	"image/jpeg"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

func TestPromise4BrowserSendsWhatWasApprovedOnce(t *testing.T) {
	t.Parallel()
	h.EachUser(t, func(t *testing.T) {
		s := openWebSite(t)
		page := s.visit("/order").Says("# Order", `password "Password" filled`)
		h.Contains(t, s.Action(page.ID), `"untrusted"`)
		s.do("type", `%s,"options":["Large"]`, s.ref("Size"))
		s.do("type", `%s,"checked":true`, s.ref("Gift"))
		holding := s.do("type", `%s,"text":"Zoë & \"co\"","keys":["Enter"]`, s.ref("Name")).Says("browser_submit")
		asked := s.submit(holding).Is(waiting)
		s.got()

		card := awaitCard(t, s.Plane)
		shown := card.Get("preview.object")
		late := shown.Text("fields.late")
		h.Equal(t, "the request", shown.Text("method")+" "+shown.Text("url"), "POST "+s.url+"/buy")
		h.Equal(t, "the fields", shown.Get("fields"),
			h.JSON(`{"token":"t0","name":"Zoë & \"co\"","password":"(a password of 8 characters)","size":"l","gift":"on","late":"`+late+`"}`))
		h.Contains(t, s.Run("approvals"), s.url+"/buy", `token: "t0"`, "Picture")
		picture, err := jpeg.DecodeConfig(bytes.NewReader([]byte(s.Admin().Get(card.Text("preview.images.0.href")).Is(http.StatusOK))))
		h.Must(t, err)
		h.Equal(t, "the picture's size", [2]int{picture.Width, picture.Height}, [2]int{1280, 800})
		s.do("screenshot", "") // looking changes nothing
		h.Lacks(t, s.seen+string(card), "hunter22")

		approve(s.Plane, asked)
		s.submit(holding).Is(succeeded).Replays(asked).Says("Cookies: (customer=c1)")
		s.submit(holding).Is(failed).Says("not held")
		s.got("POST /buy token=t0&name=" + url.QueryEscape(`Zoë & "co"`) + "&password=hunter22&size=l&gift=on&late=" + late)

		// Another task shares the sandbox, but not the profile.
		s.task = []h.Option{h.Task(s.bot.Post("/v1/tasks", "{}").Is(http.StatusOK).Text("id"))}
		s.visit("/who").Says("Cookies: ()")
		s.task = nil
		s.visit("/who").Says("Cookies: (customer=c1)")
	})
}

func TestPromise4BrowserSendsNothingOnceItsPageHasChanged(t *testing.T) {
	t.Parallel()
	s := openWebSite(t)
	s.visit("/order")
	for _, change := range []func(){
		func() { s.do("type", `%s,"text":"Someone else"`, s.ref("Name")) },
		s.Restart,
	} {
		asked := s.submit(s.click("Buy")).Is(waiting)
		change()
		s.Run("approve", asked.ApprovalID)
		action := s.Await(asked.ID, failed)
		h.Equal(t, "the effect", action.Text("side_effect"), "none")
		h.Contains(t, action.Text("error.message"), "not held")
	}
	s.got()
}

func TestBrowserSubmitsForAScriptAndClaimsNoMoreThanItKnows(t *testing.T) {
	t.Parallel()
	const body = ` {"note":"","amount":12.5}`
	s := openWebSite(t)
	s.visit("/app")
	s.submit(s.click("Save")).Is(succeeded).Says("Saved.")

	refused := s.submit(s.click("Closed")).Is(failed)
	h.Equal(t, "the effect of what the egress refused", refused.Body.Text("side_effect"), "none")

	lost := s.submit(s.click("Drop")).Is("UNKNOWN")
	h.Equal(t, "the effect of what was not answered", lost.Body.Text("side_effect"), "unknown")

	// The page changes the form by itself, once it may load again.
	holding := s.click("Wait")
	s.later.Store(true)
	h.Eventually(t, "the field changes", func() bool { return strings.Contains(s.do("navigate", "").Text, `"later"`) })
	s.submit(holding).Is(failed).Says("has changed since")
	s.got("PUT /save"+body, "PUT /drop"+body)
}

func TestBrowserHoldsEveryWriteOfAPage(t *testing.T) {
	t.Parallel()
	s := openWebSite(t)
	s.visit("/restless").Says("beacon", "WebSocket")
	want := []string{"/fetch", "/form", "/framed", "/kept", "/override", "/worker?plain", "/worker?service", "/worker?shared", "/xhr"}
	var held []string
	h.Eventually(t, "every write is held", func() bool {
		held = s.do("navigate", "").Data.Column("held", "url")
		return len(held) >= len(want)
	})
	slices.Sort(held)
	h.Equal(t, "held", strings.ReplaceAll(strings.Join(held, " "), s.url, ""), strings.Join(want, " "))

	// Nor do they go when the page is left, or when the browser closes with requests paused.
	s.visit("/restless").Says("dropped")
	s.Stop()
	s.got()
}

func TestBrowserKeepsToItsDomainsAndCopesWithPages(t *testing.T) {
	t.Parallel()
	const outside = "not among the browser's domains"
	s := openWebSite(t)
	for address, says := range map[string]string{
		s.other + "/who": outside, s.url + "/away": outside, "https://127.0.0.1:1/": "could not be loaded",
		"file:///etc/passwd": "only http", "chrome://version": "only http", "javascript:1": "only http", "https://x@127.0.0.1/": "plainly",
	} {
		s.try("navigate", `"url":%q`, address).Is(failed).Says(says)
	}
	s.try("navigate", `"url":%q`, s.url+"/admin").Is(denied)

	h.Lacks(t, s.visit("/parts").Says(outside, "Online: true").Text, "Unseen")
	s.click("Shadow").Says("Shadow1")
	s.click("Framed").Says("Framed2")
	s.click("Ask").Says("Sure?", "Askfalse")
	s.do("click", `%s,"dialog":""`, s.ref("Ask")).Says("Askfalsetrue")
	s.click("Download").Says("download")
	s.click("Stray").Says(outside)
	s.click("Open").Says("pop-up opened")
	s.click("Close").Says("Shadow1")
	s.try("type", `%s,"text":"x"`, s.ref("Ask")).Is(failed).Says("does not take text")
	s.do("type", `%s,"text":"hats","keys":["Enter"]`, s.ref("Search")).Says("Query: (q=hats)")
	s.try("click", "%s", s.ref("Ask")).Is(failed).Says("no element")

	first := s.visit("/long")
	rest := s.do("read", `"offset":%s`, first.Data.Get("next_offset"))
	h.Equal(t, "the text", first.Data.Text("untrusted_text")+rest.Data.Text("untrusted_text"), strings.Repeat("A line of a long page, in Zoë's words.\n", 500)+"The end.\n")
	s.got()
}

func TestBrowserReachesAServerThatTheShellStarted(t *testing.T) {
	t.Parallel()
	h.NeedSandbox(t, "python3")
	s := openWebSite(t)
	s.bot.Call("web.shell_run", h.Encode(map[string]string{"command": `cd; echo '<form method=post><button>Go</button></form>' > index.html
		python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &
		until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.05; done`})).Is(succeeded)
	s.do("navigate", `"url":"http://127.0.0.1:8000/"`)
	asked := s.submit(s.click("Go")).Is(waiting)
	s.Run("approve", asked.ApprovalID)
	action := s.Await(asked.ID, failed) // that server takes no POST
	h.Equal(t, "the effect", action.Text("side_effect"), "unknown")
	h.Contains(t, action.Text("result"), "HTTP 501", "Unsupported method")
}
