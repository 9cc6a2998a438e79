package test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// openPreviewed starts a plane in which site.publish asks, and is previewed by site.look.
func openPreviewed(t *testing.T, look h.Answer) (*h.Provider, *h.Plane, *h.Agent) {
	site := h.NewProvider(t, h.Tool("look", `{"type":"object"}`), h.Tool("publish", `{"type":"object"}`))
	site.Reply("look", look)
	p := h.Start(t, `
version: 1
providers: {site: {mcp: {`+site.HTTP()+`}}}
capabilities:
  site.look: {effect: read}
  site.publish: {preview: {call: site.look}}
policy: {rules: [{id: ask, match: site.publish, decision: ask}]}
`)
	return site, p, p.Agent(h.REST, "bot")
}

// savedPictures returns the paths that a card in a terminal names.
func savedPictures(card string) (paths []string) {
	for _, match := range regexp.MustCompile(`(?m)^  Picture +(.*)$`).FindAllStringSubmatch(card, -1) {
		paths = append(paths, match[1])
	}
	return paths
}

func TestCardPointsToItsPicturesWhichOnlyItsReadersCanFetch(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	h.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 9, 9))))
	svg := []byte(`<svg xmlns="http://www.w3.org/2000/svg"><text>hello</text></svg>`)
	_, p, bot := openPreviewed(t, h.Answer{Result: fmt.Sprintf(`{"content":[{"type":"text","text":"the home page"},
		{"type":"image","mimeType":"image/jpeg","data":%s},{"type":"image","mimeType":"image/svg+xml","data":%s},{"type":"image","data":"!"}]}`,
		h.Encode(picture.Bytes()), h.Encode(svg))})
	asked := bot.Call("site.publish", `{}`).Is(waiting)

	card := awaitCard(t, p)
	h.Contains(t, card.Get("preview.object"), "the home page")
	h.Lacks(t, card, h.Encode(picture.Bytes()), `"text":"the home page\n`)
	h.Equal(t, "types", strings.Join(card.Column("preview.images", "type"), " "), "image/png application/octet-stream application/octet-stream")
	href := card.Text("preview.images.0.href")
	fetched := p.Client("kim", "viewer").Get(href)
	h.Equal(t, "the picture", string(fetched.Is(http.StatusOK)), picture.String())
	h.Equal(t, "its type", fetched.Header.Get("Content-Type"), "image/png")
	h.Equal(t, "the type of an SVG", p.Admin().Get(card.Text("preview.images.1.href")).Header.Get("Content-Type"), "application/octet-stream")
	p.Admin().Get(strings.TrimSuffix(href, "0") + "3").Is(http.StatusNotFound)
	p.Admin().Get("/v1/actions/" + asked.ID + "/images/0").Is(http.StatusNotFound)
	bot.Get(href).Is(http.StatusNotFound)
	p.Client("lee", "approver", "--tenant", "other").Get(href).Is(http.StatusNotFound)
	p.As("").Get(href).Is(http.StatusUnauthorized)

	check := func(shown string) {
		t.Helper()
		paths := savedPictures(shown)
		if len(paths) != 3 || !strings.HasSuffix(paths[0], ".png") || !strings.HasSuffix(paths[1], ".bin") {
			t.Fatalf("want three saved pictures in:\n%s", shown)
		}
		saved, err := os.ReadFile(paths[0])
		h.Must(t, err)
		h.Equal(t, "the saved picture", string(saved), picture.String())
		if info, _ := os.Stat(paths[0]); runtime.GOOS != "windows" {
			h.Equal(t, "its mode", info.Mode(), 0o600)
		}
		h.Must(t, os.Remove(paths[0]))
	}
	check(p.Run("approvals"))
	check(p.Exits(3, "call", "site.publish", "--dry-run"))
	p.Kill()
	check(p.Run("approvals", asked.ApprovalID))
}

func TestLargePreviewIsWholeOnItsCardAndDriftsByItsLines(t *testing.T) {
	t.Parallel()
	object := func(change func(line int) string) h.Answer {
		diff, files := "@@ -0,0 +1,3000 @@\n", []map[string]string{}
		for line := range 3000 {
			diff += fmt.Sprintf("+line %d of the page%s\n", line, change(line))
		}
		for line := range 20 {
			files = append(files, map[string]string{"path": fmt.Sprintf("page-%d%s", line, change(line))})
		}
		return h.Data(h.Encode(map[string]any{"diff": diff, "files": files}))
	}
	site, p, bot := openPreviewed(t, object(func(int) string { return "" }))
	asked := bot.Call("site.publish", `{}`).Is(waiting)
	if list := p.Admin().Get("/v1/approvals").Body; len(list) > 4<<10 || list.Text("approvals.0.preview.left_out") == "" {
		t.Errorf("want a small list that says what it leaves out, got %.5000s", list)
	}
	inbox := p.Run("approvals")
	h.Contains(t, inbox, "NOT SHOWN", "actionplane approvals "+asked.ApprovalID)
	h.Lacks(t, inbox, "actionplane approve ")
	h.Equal(t, "lines shown", strings.Count(p.Run("approvals", asked.ApprovalID), "│ +line "), 3000)

	site.Reply("look", object(func(line int) string { return map[int]string{10: "\u202e\x1b[2K", 2990: "!"}[line] }))
	p.Run("approve", asked.ApprovalID)
	card := awaitCard(t, p)
	inbox = p.Run("approvals")
	h.Contains(t, inbox, "was  │ +line 10 of the page\n", "now  │ +line 10 of the page⟨U+202E⟩⟨U+001B⟩[2K\n", "now  │ +line 2990 of the page!\n", `was  │ {"path":"page-10"}`)
	h.Lacks(t, inbox, "line 1500", "page-1\"", "\x1b", "\u202e")
	t.Log(inbox)

	site.Reply("look", object(func(int) string { return "?" }))
	p.Run("approve", card.Text("id"))
	h.Contains(t, awaitCard(t, p).Text("drift.0.diff"), "more lines, too many to repeat here")
}
