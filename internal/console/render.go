package console

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/display"
	"actionplane/internal/door"
)

//go:embed templates assets
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": text, "own": own, "value": value, "diff": diff, "changes": changes, "icon": icon, "asset": asset, "link": link,
		"ago": ago, "at": at, "span": span, "count": count, "state": state, "sentence": sentence,
		"actor": display.Actor, "bound": display.Bound, "deciders": display.Deciders, "join": strings.Join, "shorten": action.Shorten,
		"bytes": func(size int) string { return humanize.IBytes(uint64(size)) },
		"lower": func(word any) string { return strings.ToLower(fmt.Sprint(word)) },
	}).ParseFS(files, "templates/*.html"))
})

// frame is what every page is given.
type frame struct {
	Title, Tab, CSRF string
	By               action.Actor
	// Decides and Rules say which controls and tabs are shown.
	Decides, Rules bool
	Waiting        int64
	Freezes        []chain.Freeze
	// Live is the address of the page's stream, less what the page adds.
	Live string
	Page any
}

// tabs has the tab of each page that is not one.
var tabs = map[string]string{"approval": "inbox", "action": "actions", "task": "tasks"}

// show answers with a page. What the templates have not marked of the characters
// that cannot be seen is named here, so that none gets through.
func (v *visit) show(status int, name, title string, page any) error {
	f := frame{Title: title, Tab: cmp.Or(tabs[name], name), By: v.by, Page: page}
	if c := v.console; v.by.Name != "" {
		f.CSRF, f.Decides, f.Rules, f.Freezes = v.csrf(), decides(v.by), seesRules(v.by), c.chain.Freezes(v.by)
		backlogs, _ := c.chain.Store.Backlogs(v.r.Context()) // the page will do without its count
		f.Waiting, f.Live = backlogOf(v.by, backlogs).People, Root+"live"
		if name == "action" || name == "task" {
			f.Live += "?" + name + "=" + template.URLQueryEscaper(v.id())
		}
	}
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, name, f); err != nil {
		return err
	}
	_ = door.Send(v.w, status, "text/html; charset=utf-8", []byte(display.Lines(html.String())))
	return nil
}

// words is an error as a person reads it.
func (v *visit) words(err error) string {
	return display.Lines(sentence(v.console.chain.Vault.MaskText(err.Error())))
}

// sentence gives a phrase its capital and its stop.
func sentence(phrase string) string {
	first, size := utf8.DecodeRuneInString(phrase)
	if word, _, _ := strings.Cut(phrase, " "); size > 0 && !strings.ContainsAny(word, "._/") {
		phrase = string(unicode.ToUpper(first)) + phrase[size:]
	}
	if phrase != "" && !strings.ContainsAny(phrase[len(phrase)-1:], ".?!") {
		phrase += "."
	}
	return phrase
}

// assetVersion names the assets of this build, which browsers then keep.
var assetVersion = sync.OnceValue(func() string {
	var parts []string
	names, _ := fs.Glob(files, "assets/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		parts = append(parts, string(content))
	}
	return fmt.Sprintf("%x", action.Digest(parts...)[:6])
})

func asset(name string) string { return Root + "assets/" + name + "?v=" + assetVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		door.Problem(w, http.StatusNotFound, "there is no such file")
		return
	}
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	// Not the system's table of types, which can be wrong about scripts.
	_, extension, _ := strings.Cut(name, ".")
	kind := map[string]string{"css": "text/css; charset=utf-8", "js": "text/javascript; charset=utf-8", "svg": "image/svg+xml"}[extension]
	_ = door.Send(w, http.StatusOK, kind, content)
}

func icon(name string) template.HTML {
	return template.HTML(`<svg class="icon" aria-hidden="true"><use href="` + asset("icons.svg") + `#` + template.HTMLEscapeString(name) + `"/></svg>`)
}

// The page's script puts times in the reader's zone, and keeps those that are relative true.
func moment(class string, t time.Time, words string) template.HTML {
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s</time>`, class, t.UTC().Format(time.RFC3339), words))
}

func at(t time.Time) template.HTML {
	return moment("at", t, t.UTC().Format("2 Jan 2006, 15:04:05 UTC"))
}

func ago(t time.Time) template.HTML {
	words := span(time.Since(t).Abs().Round(time.Minute))
	switch since := time.Since(t); {
	case since.Abs() < time.Minute:
		words = "just now"
	case since > 0:
		words += " ago"
	default:
		words = "in " + words
	}
	return moment("ago", t, words)
}

// span is a length of time, in its largest unit.
func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < 10*time.Second:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d < time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// state is the badge of a state, an outcome or a status. Its colour only adds to its word.
func state(name any) template.HTML {
	word, tone := strings.ToLower(fmt.Sprint(name)), "plain"
	switch word {
	case "succeeded", "completed", "allow", "allowed", "approved", "passed", "up":
		tone = "good"
	case "failed", "denied", "deny", "refused", "down", "error":
		tone = "bad"
	case "waiting_approval", "waiting", "ask", "pending", "unknown", "inconclusive", "paused", "held", "starting", "escalated":
		tone = "warn"
	case "running", "authorized", "accepted", "waiting_result", "cancelling":
		tone = "busy"
	}
	word = strings.TrimSuffix(sentence(strings.ReplaceAll(word, "_", " ")), ".")
	return template.HTML(`<span class="badge ` + tone + `">` + template.HTMLEscapeString(word) + `</span>`)
}
