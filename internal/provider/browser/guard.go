package browser

import (
	"context"
	"net/http"
	"strings"
	"time"

	"actionplane/internal/provider/browser/cdp"
)

const (
	// quiet is how long a page must request nothing to count as loaded. It is waited
	// for until partsWait has passed, or pageWait while the page itself has not come.
	quiet     = 300 * time.Millisecond
	partsWait = 6 * time.Second
	pageWait  = 30 * time.Second
	// freezeWait is how long a page may be frozen by a paused request.
	freezeWait = 5 * time.Second
	maxParked  = 256
)

// paused is a request that waits for the guard.
type paused struct {
	ID        string `json:"requestId"`
	NetworkID string `json:"networkId"`
	FrameID   string `json:"frameId"`
	Type      string `json:"resourceType"`
	Request   struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		HasBody bool              `json:"hasPostData"`
		Body    []struct {
			Bytes []byte `json:"bytes"`
		} `json:"postDataEntries"`
	} `json:"request"`
}

// reads reports whether HTTP says that the request changes nothing.
func (p *paused) reads() bool {
	for name := range p.Request.Headers {
		if name = strings.ToLower(name); strings.HasSuffix(name, "-method-override") || name == "x-http-method" {
			return false
		}
	}
	method := p.Request.Method
	return !p.Request.HasBody && (method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions)
}

// traffic is the state of a browser's requests.
type traffic struct {
	// open is set while an action lets pages load. Otherwise their reads are parked, since
	// the sandbox's network is closed, or is open on another action's behalf.
	open   bool
	parked []string
	held   []*held
	// reply, if set, is what the next page to be loaded into its frame is.
	reply *reply
	// loading has the requests under way, by their id in the Network domain.
	loading map[string]load
	stirred time.Time
	probing bool
}

type load struct {
	loader string
	// pageOf is set for the document of a tab, to the tab's id.
	pageOf string
}

// guard decides each request of the browser. mu is held.
func (b *browser) guard(p *paused) {
	if b.open {
		b.stirred = time.Now()
	}
	switch refusal := permit(b.settings.Domains, p.Request.URL); {
	case refusal != nil:
		b.note("A request was refused: %v.", refusal)
		b.fail(p.ID)
	case !p.reads():
		b.hold(p)
	case b.reply != nil && p.Type == "Document" && p.FrameID == b.reply.frame && p.Request.URL == b.reply.url:
		b.conn.Post("", "Fetch.fulfillRequest", b.reply.params(p.ID))
		b.reply = nil
	case b.open:
		b.conn.Post("", "Fetch.continueRequest", cdp.Params{"requestId": p.ID})
	case p.Type == "Document" && b.tab(p.FrameID) != nil:
		// A tab that is between two pages answers no command.
		b.note("Between actions, the page tried to go to %s. browser_navigate can.", quote(p.Request.URL))
		b.fail(p.ID)
	case len(b.parked) == maxParked:
		b.fail(p.ID)
	default:
		b.parked = append(b.parked, p.ID)
		b.probe()
	}
}

// fail ends a paused request. As it is "aborted", a frame keeps the page that it has.
func (b *browser) fail(id string) {
	b.conn.Post("", "Fetch.failRequest", cdp.Params{"requestId": id, "errorReason": "Aborted"})
}

// probe frees a page that a paused request has frozen, as a synchronous XMLHttpRequest
// does. A held request can be submitted all the same. mu is held.
func (b *browser) probe() {
	if b.probing {
		return
	}
	b.probing = true
	go func(t tab) {
		ctx, cancel := context.WithTimeout(context.Background(), freezeWait)
		defer cancel()
		err := b.ping(ctx, t)
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.probing = false; err == nil || ctx.Err() == nil {
			return
		}
		for _, id := range b.parked {
			b.fail(id)
		}
		b.parked = nil
		for _, h := range b.held {
			b.release(h)
		}
	}(b.front())
}

// admit lets pages load, until settle or shut. dialog is the answer to any that opens.
func (b *browser) admit(dialog *string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open, b.dialog = true, dialog
	for _, id := range b.parked {
		b.conn.Post("", "Fetch.continueRequest", cdp.Params{"requestId": id})
	}
	b.parked = nil
}

func (b *browser) shut() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.open, b.dialog, b.reply = false, nil, nil
}

// settle waits at least so many seconds, and until the page has loaded. Then it shuts.
func (b *browser) settle(ctx context.Context, seconds float64) error {
	begun := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	// What the page does at once about the input comes before the answer to this.
	soon, cancel := context.WithTimeout(ctx, partsWait)
	_ = b.ping(soon, b.current())
	cancel()
	answered := time.Now()
	return b.until(ctx, func() bool {
		for _, h := range b.held {
			delete(b.loading, h.networkID)
		}
		page := false
		for _, l := range b.loading {
			page = page || b.tab(l.pageOf) != nil
		}
		switch waited := time.Since(begun); {
		case waited < 0:
			return false
		case len(b.loading) == 0 && min(time.Since(b.stirred), time.Since(answered)) >= quiet:
		case waited < partsWait || page && waited < pageWait:
			return false
		case page:
			b.note("The page had not come after %s, and was stopped. To allow it longer, give wait.", pageWait)
			for _, t := range b.tabs {
				b.conn.Post(t.session, "Page.stopLoading", nil)
			}
		default:
			b.note("The page was still loading parts. To allow it longer, give wait.")
		}
		clear(b.loading)
		b.open = false
		return true
	})
}
