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
		"text": text, "line": line, "own": own, "value": value, "diff": diff, "changes": changes, "icon": icon, "asset": asset, "link": link, "served": served,
		"ago": ago, "at": at, "span": span, "count": count, "comma": humanize.Comma, "state": state, "tone": tone, "word": word, "millis": millis, "sentence": sentence,
		"actor": display.Actor, "bound": display.Bound, "deciders": display.Deciders, "join": strings.Join, "shorten": action.Shorten,
		"bytes": func(size int) string { return humanize.IBytes(uint64(size)) },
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
	// Live is the address of the page's stream. It is empty if nobody is signed in.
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
		f.Waiting, f.Live = backlogOf(v.by, backlogs).People, Root+"live"+v.watch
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
