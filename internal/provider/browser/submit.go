package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"actionplane/internal/action"
	"actionplane/internal/provider"
	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
)

type submitArguments struct {
	Request string  `json:"request"`
	Wait    float64 `json:"wait"`
}

func (b *browser) preview(ctx context.Context, _ builtin.Call, arguments submitArguments) (provider.Answer, error) {
	h, err := b.standing(ctx, arguments.Request)
	if err != nil {
		return provider.Answer{}, err
	}
	picture, err := b.picture(ctx)
	if err != nil {
		return provider.Answer{}, err
	}
	d := describe(h.request, h.form.passwords)
	d.Page, d.Version = h.form.page, h.version()
	return builtin.Answer(d, picture)
}

// sent is the outcome of a request that was answered.
type sent struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Status int    `json:"status"`
}

func (b *browser) submit(ctx context.Context, call builtin.Call, arguments submitArguments) (provider.Answer, error) {
	h, err := b.standing(ctx, arguments.Request)
	if err != nil {
		return provider.Answer{}, builtin.Refuse("%w", err)
	}
	if approved := call.Action.Preview; approved == nil || approved.Version != h.version() {
		return provider.Answer{}, builtin.Refuse("the request is not the one that was previewed, so nothing was sent; the config must not replace this tool's preview")
	}
	// From here on it cannot be submitted again, whatever happens.
	b.mu.Lock()
	stands := slices.Contains(b.held, h)
	b.held = slices.DeleteFunc(b.held, func(other *held) bool { return other == h })
	b.mu.Unlock()
	if !stands {
		return provider.Answer{}, builtin.Refuse("the page has just changed, so nothing was sent")
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.release(h)
	}()
	r, err := send(ctx, call.Sandbox, h.request)
	if err != nil {
		return provider.Answer{}, err
	}

	// It was sent and answered, and no trouble in showing the answer may hide that.
	outcome := &sent{h.method, h.url, r.status}
	result, err := b.deliver(ctx, call, h, r, arguments.Wait)
	if err != nil {
		b.Close()
		result = &report{Notes: []string{fmt.Sprintf("The page could not be read afterwards: %v. %s", err, b.farewell())}}
	}
	if result.Sent = outcome; r.status >= http.StatusBadRequest {
		return provider.Answer{}, errors.New(result.String())
	}
	return result.answer()
}

// deliver gives the page the answer to its request, and reads what it makes of that.
func (b *browser) deliver(ctx context.Context, call builtin.Call, h *held, r *reply, wait float64) (*report, error) {
	b.admit(nil)
	b.mu.Lock()
	pausedID, t := h.pausedID, b.front()
	if own := b.tab(h.frame); own != nil {
		t = *own
	}
	h.pausedID = ""
	repeats := h.navigates && b.repeat(h, r)
	if h.navigates && !repeats {
		r.frame, r.url, b.reply = h.frame, h.url, r
	}
	if r.cut != nil {
		b.note("The answer is not whole: %v.", r.cut)
	}
	b.mu.Unlock()

	var err error
	switch {
	case repeats:
	case h.navigates:
		err = b.call(ctx, t.session, "Page.navigate", cdp.Params{"url": h.url, "frameId": h.frame}, nil)
	default:
		err = b.call(ctx, "", "Fetch.fulfillRequest", r.params(pausedID), nil)
	}
	if _, gone := errors.AsType[*cdp.Error](err); gone {
		b.mu.Lock()
		b.note("The page had stopped waiting, and does not know of the answer, which began %q. Do not submit again.", action.Shorten(string(r.body), 2000))
		b.mu.Unlock()
	} else if err != nil {
		return nil, err
	}
	return b.outcome(ctx, call, wait)
}

// repeat holds a form's request anew if the answer says to send it elsewhere. For a
// script's request, Chromium does that. mu is held.
func (b *browser) repeat(h *held, r *reply) bool {
	from, _ := url.Parse(h.url) // it has been sent
	to, err := from.Parse(r.header.Get("Location"))
	if err != nil || r.status != http.StatusTemporaryRedirect && r.status != http.StatusPermanentRedirect {
		return false
	}
	next := &held{request: h.request, tab: h.tab, frame: h.frame, navigates: true}
	to.Fragment, to.Host = "", strings.ToLower(to.Host)
	if next.url, next.header = to.String(), h.header.Clone(); to.Scheme != from.Scheme || to.Host != from.Host {
		next.header.Del("Cookie")
		next.header.Del("Authorization")
	}
	if err := errors.Join(permit(b.settings.Domains, next.url), plain(next.url)); err != nil {
		b.note("The site asked for the request to be sent to %s, where it cannot go.", quote(next.url))
	} else {
		b.note("The site asked for the request to be sent again, to another URL.")
		b.keep(next)
	}
	return true
}
