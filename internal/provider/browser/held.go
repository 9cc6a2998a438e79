package browser

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	maxHeld = 16
	// maxRequest is the size of a request that can be shown to an approver.
	maxRequest = 1 << 20
)

// request is what a page tried to send. It never changes.
type request struct {
	method, url string
	header      http.Header
	body        []byte
}

// held is a request that waits for browser_submit.
type held struct {
	// id is short, or each card would warn that it came from an untrusted result. An
	// approval is bound to the version, not to it.
	id string
	request
	// tab was in front when frame made the request, to load a page if navigates is set.
	tab, frame, networkID string
	navigates             bool
	// pausedID is set while the page waits for the answer. mu guards it.
	pausedID string
	// form is the page as it was when the request was first reported. turn guards it.
	form *form
}

// hold keeps a request that writes. mu is held.
func (b *browser) hold(p *paused) {
	h := &held{tab: b.front().id, frame: p.FrameID, networkID: p.NetworkID, navigates: p.Type == "Document", pausedID: p.ID}
	h.request = request{method: p.Request.Method, url: p.Request.URL, header: http.Header{}}
	size, whole := len(h.method)+len(h.url), p.Request.HasBody == (len(p.Request.Body) > 0)
	for name, value := range p.Request.Headers {
		h.header.Add(name, value)
		size += len(name) + len(value)
	}
	for _, part := range p.Request.Body {
		h.body, whole = append(h.body, part.Bytes...), whole && part.Bytes != nil
	}
	switch {
	case p.Type == "Ping" || p.Type == "CSPViolationReport":
		b.note("A beacon to %s was not sent.", quote(hostOf(h.url)))
	case !whole || size+len(h.body) > maxRequest:
		b.note("A request to %s cannot be submitted: it is a stream, or larger than %d MiB.", quote(h.url), maxRequest>>20)
	default:
		if b.keep(h); !h.navigates { // a tab that is between two pages answers no command
			b.probe()
			return
		}
	}
	b.release(h)
}

// keep adds a request, unless it repeats one. mu is held.
func (b *browser) keep(h *held) {
	for h.id == "" || slices.ContainsFunc(b.held, func(other *held) bool { return other.id == h.id }) {
		h.id = "r" + strings.ToLower(rand.Text()[:4])
	}
	for _, other := range b.held {
		// A page that gave up waiting may try again, while an approver looks at its first try.
		if other.frame == h.frame && other.navigates == h.navigates && other.method == h.method && other.url == h.url && bytes.Equal(other.body, h.body) {
			b.release(other)
			other.pausedID, other.networkID = h.pausedID, h.networkID
			return
		}
	}
	if len(b.held) == maxHeld {
		b.note("A request to %s was not held: %d are already.", quote(h.url), maxHeld)
		b.release(h)
		return
	}
	b.held = append(b.held, h)
}

// release tells the page that its request has failed, if it still waits. mu is held.
func (b *browser) release(h *held) {
	if h.pausedID != "" {
		b.fail(h.pausedID)
		h.pausedID = ""
	}
}

// drop forgets the requests that unwanted picks. mu is held.
func (b *browser) drop(why string, unwanted func(*held) bool) {
	b.held = slices.DeleteFunc(b.held, func(h *held) bool {
		if !unwanted(h) {
			return false
		}
		b.release(h)
		b.note("Earlier held requests were dropped unsent, since %s.", why)
		return true
	})
}

// dropFrom forgets the requests of a frame or tab whose page has gone. mu is held.
func (b *browser) dropFrom(frame string) {
	b.drop("their page has gone", func(h *held) bool { return h.frame == frame || h.tab == frame })
}

// form is the state of the fields of a tab's page, and of one of its frames.
type form struct {
	page   string
	digest [sha256.Size]byte
	// passwords are the values of password fields, which no result shows.
	passwords []string
}

// formOf reads the page that a request came from, as it is now.
func (b *browser) formOf(ctx context.Context, h *held) (*form, error) {
	t := b.current()
	frames, err := b.frames(ctx, t)
	if err != nil {
		return nil, err
	}
	state, hash := &form{page: frames[0].address()}, sha256.New()
	for i, f := range frames {
		if i > 0 && f.ID != h.frame {
			continue
		}
		var fields struct {
			Values    string   `json:"values"`
			Passwords []string `json:"passwords"`
		}
		if err := b.run(ctx, t, f.ID, &fields, "fields"); err != nil {
			return nil, err
		}
		fmt.Fprintf(hash, "%q %q %q\n", f.LoaderID, f.URL, fields.Values)
		state.passwords = append(state.passwords, fields.Passwords...)
	}
	hash.Sum(state.digest[:0])
	return state, nil
}

// pending returns the held requests, each bound to the state of its page.
func (b *browser) pending(ctx context.Context) (all []*held, err error) {
	b.mu.Lock()
	all = slices.Clone(b.held)
	b.mu.Unlock()
	for _, h := range all {
		if h.form == nil {
			if h.form, err = b.formOf(ctx, h); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// standing returns a held request, if its page is as it was.
func (b *browser) standing(ctx context.Context, id string) (*held, error) {
	const again = "Nothing was sent. Fill the form and click its button again, to get a new request"
	all, err := b.pending(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all, func(h *held) bool { return h.id == id })
	if i < 0 {
		return nil, fmt.Errorf("that request is not held: it was submitted before, or the page has been used or has changed, or the browser has closed. %s", again)
	}
	now, err := b.formOf(ctx, all[i])
	if err == nil && now.digest != all[i].form.digest {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.drop("their form has changed", func(h *held) bool { return h == all[i] })
		err = fmt.Errorf("the form or its page has changed since the request was held. %s", again)
	}
	return all[i], err
}

// version names all that would be sent, and the page that it came from.
func (h *held) version() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %x", h.id, h.method, h.url, h.header, h.body, h.form.digest)))
}
