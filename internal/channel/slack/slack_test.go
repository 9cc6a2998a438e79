package slack

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/approval"
	"actionplane/internal/rawjson"
)

func TestTokenGoesOnlyToSlacksOwnFiles(t *testing.T) {
	for address, want := range map[string]bool{
		"https://files.slack.com/files-pri/T1-F1/download/a.png": true,
		"https://slack.com/files/a.png":                          true,
		"http://files.slack.com/a":                               false,
		"https://files.slack.com:8443/a":                         false,
		"https://files.slack.com.example.com/a":                  false,
		"https://files.slack.com@example.com/a":                  false,
		"https://me@files.slack.com/a":                           false,
		"https://example.com/files.slack.com":                    false,
		"https://files.slack-gov.com/a":                          false,
		"https://slack.com/api/auth.revoke":                      false,
		"https://slack.com//x/%2e%2e/API/auth.revoke":            false,
		"file:///a": false, "/a": false, "": false,
	} {
		if got := hosted(address, "https://slack.com/api"); got != want {
			t.Errorf("%q: got %v", address, got)
		}
	}
}

func TestCardOffersApprovalOnlyOfWhatItShows(t *testing.T) {
	text := func(s string) jsontext.Value { return rawjson.String(s) }
	amount := action.Preview{Changes: []action.Change{{Path: "/refunded", Before: []byte("0"), After: []byte("60")}}}
	large := text(strings.Repeat("x", maxDetail))
	for name, c := range map[string]struct {
		card         approval.Card
		lacks, shows string
	}{
		"fixed":            {approval.Card{Fixed: []byte(`{"target":"production"}`)}, "", `target: "production"`},
		"long fixed":       {approval.Card{Fixed: large}, "arguments", ""},
		"changes":          {approval.Card{Preview: &approval.Preview{Preview: amount, Object: large}}, "", "Will change\n  refunded: 0 → 60\nThe rest of the object"},
		"drift":            {approval.Card{Approval: action.Approval{Drift: amount.Changes}}, "", "Changed since"},
		"words":            {approval.Card{Preview: &approval.Preview{Text: "Click Pay"}}, "", "│ Click Pay"},
		"long object":      {approval.Card{Preview: &approval.Preview{Object: large}}, "preview", "Arguments"},
		"huge object":      {approval.Card{Preview: &approval.Preview{Text: strings.Repeat("x", 1<<20)}}, "preview", ""},
		"picture":          {approval.Card{Preview: &approval.Preview{Images: []approval.Image{{}}}}, "picture", ""},
		"diff":             {approval.Card{Preview: &approval.Preview{Text: "@@ -1 +1 @@\n-a\n+b"}}, "diff", ""},
		"change of a text": {approval.Card{Approval: action.Approval{Drift: []action.Change{{Before: text("a\nb"), After: text("a\nc")}}}}, "diff", ""},
	} {
		c.card.Status, c.card.Arguments = action.ApprovalPending, []byte(`{}`)
		r := newRequest(c.card)
		blocks, _ := json.Marshal(r.render("ticket", "").blocks)
		offered := strings.Contains(string(blocks), `"`+pressApprove+`"`)
		if offered != (c.lacks == "") || !strings.Contains(r.lacks, c.lacks) || !strings.Contains(r.detail, c.shows) {
			t.Errorf("%s: Approve %v, lacks %q, shows:\n%s", name, offered, r.lacks, r.detail)
		}
	}
}

func TestTyped(t *testing.T) {
	for text, want := range map[string]string{
		"a &lt;b&gt; &amp;lt; <@U1> <#C1|ops>":              "a <b> &lt; @U1 ops (#C1)",
		"<http://a.example|a.example> <https://b.example>":  "a.example https://b.example",
		"<mailto:a@b.example|a@b.example> 1 < 2":            "a@b.example 1 < 2",
		"<https://evil.example/?://b.example|b.example>":    "b.example (https://evil.example/?://b.example)",
		"<https://a.example/?x=1&amp;y=2|the &lt;page&gt;>": "the <page> (https://a.example/?x=1&y=2)",
	} {
		if got := typed(text); got != want {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"type":"message","user":"U1","channel":"C1","ts":"1.1","text":"<@UAPP> a <b|c> &amp; <","files":[{"size":1}]}`)
	f.Add(`{"type":"app_mention","user":"UAPP","channel":"C1","ts":"1.1"}`)
	f.Add(`{"type":"channel_created","channel":{"id":"C1"}}`)
	f.Fuzz(func(t *testing.T, event string) {
		j, _, ok := envelope{Type: "event_callback", Event: []byte(event), Authorizations: []authorization{{"UAPP", true}}}.job()
		if ok && (j.From.ID == "" || j.From.ID == "UAPP" || j.root().TS == "" || j.Tell != "" || !utf8.ValidString(j.Text)) {
			t.Errorf("%+v", j)
		}
	})
}

func FuzzLiteral(f *testing.F) {
	f.Add("a <!here>\r\n\u202e", uint8(1))
	f.Add("很长的一句话，没有空格，也没有换行", uint8(200))
	f.Fuzz(func(t *testing.T, text string, times uint8) {
		text = strings.Repeat(action.Cut(text, 100), int(times))
		var whole strings.Builder
		for _, block := range literal("", text).blocks {
			part := block["elements"].([]object)[0]["elements"].([]object)[0]["text"].(string)
			if whole.WriteString(part); part == "" || len(part) > maxBlock || !utf8.ValidString(part) {
				t.Fatalf("a part is %q", part)
			}
		}
		if whole.String() != legible(text) {
			t.Error("the parts are not the whole")
		}
	})
}
