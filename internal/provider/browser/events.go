package browser

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/provider/browser/cdp"
)

// What one page can make the plane keep.
const (
	maxTabs  = 6
	maxNotes = 12
	maxLoads = 1000
	maxID    = 500
	// maxQuote is how much of a page's words a note repeats.
	maxQuote = 300
)

// tab is a page with its frames. Its id is also that of its main frame.
type tab struct {
	id, session string
	// used is set once it has shown a page; status is that page's, by HTTP.
	used   bool
	status int
}

// event has the fields of all the events that matter, but for those of the Fetch domain.
type event struct {
	SessionID  string `json:"sessionId"`
	TargetInfo struct {
		ID string `json:"targetId"`
	} `json:"targetInfo"`
	Frame     frame  `json:"frame"`
	FrameID   string `json:"frameId"`
	RequestID string `json:"requestId"`
	LoaderID  string `json:"loaderId"`
	Type      string `json:"type"`
	URL       string `json:"url"`
	Message   string `json:"message"`
	Response  struct {
		Status int `json:"status"`
	} `json:"response"`
}

func (b *browser) handle(raw cdp.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if raw.Method == "Fetch.requestPaused" {
		// One that cannot be read stays paused.
		if p := new(paused); cdp.Decode(raw.Params, p) == nil && len(p.ID+p.NetworkID+p.FrameID) < maxID {
			b.guard(p)
		}
		return
	}
	var e event
	if cdp.Decode(raw.Params, &e) != nil {
		return
	}
	switch raw.Method {
	case "Target.attachedToTarget":
		b.attach(&tab{id: e.TargetInfo.ID, session: e.SessionID})
	case "Target.detachedFromTarget":
		b.detach(e.SessionID)
	case "Inspector.targetCrashed":
		b.crashed = true
		b.conn.Close()
	case "Page.frameNavigated":
		b.navigated(e.Frame)
	case "Page.frameRequestedNavigation":
		b.stirred = time.Now()
	case "Page.frameStoppedLoading":
		maps.DeleteFunc(b.loading, func(_ string, l load) bool { return l.pageOf != "" && l.pageOf == e.FrameID })
	case "Network.requestWillBeSent":
		// Only a worker hears the end of its script, which has no loader. A stream has no end.
		if b.stirred = time.Now(); e.LoaderID != "" && e.Type != "EventSource" && e.Type != "Media" && len(b.loading) < maxLoads && len(e.RequestID+e.LoaderID) < maxID {
			l := load{loader: e.LoaderID}
			if e.Type == "Document" && b.tab(e.FrameID) != nil {
				l.pageOf = e.FrameID
			}
			b.loading[e.RequestID] = l
		}
	case "Network.responseReceived":
		if t := b.tab(e.FrameID); t != nil && e.Type == "Document" {
			t.status = e.Response.Status
		}
	case "Network.loadingFinished", "Network.loadingFailed":
		b.stirred = time.Now()
		delete(b.loading, e.RequestID)
	case "Page.javascriptDialogOpening":
		b.answerDialog(raw.Session, e)
	case "Fetch.authRequired":
		b.conn.Post("", "Fetch.continueWithAuth", cdp.Params{"requestId": e.RequestID, "authChallengeResponse": cdp.Params{"response": "CancelAuth"}})
		b.note("The site asked for HTTP authentication, which only the environment's egress can add.")
	case "Network.webSocketCreated":
		b.note("A WebSocket to %s was refused: the browser has none.", quote(e.URL))
	case "Browser.downloadWillBegin":
		b.note("The download of %s was refused: the browser saves no files.", quote(e.URL))
	case "Page.fileChooserOpened":
		b.note("The page asked for a file, which the browser cannot give.")
	}
}

// note keeps something to tell the model. mu is held.
func (b *browser) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(b.notes) < maxNotes && !slices.Contains(b.notes, text) {
		b.notes = append(b.notes, text)
	}
}

// quote keeps a page's words apart from the plane's.
func quote(text string) string { return fmt.Sprintf("%q", action.Shorten(text, maxQuote)) }

func (b *browser) attach(t *tab) {
	if b.stirred = time.Now(); len(b.tabs) == maxTabs {
		b.note("A pop-up was closed: %d are open already.", maxTabs-1)
		b.conn.Post("", "Target.closeTarget", cdp.Params{"targetId": t.id})
	} else {
		b.tabs = append(b.tabs, t)
		b.conn.Post(t.session, "Page.enable", nil)
		b.conn.Post(t.session, "Inspector.enable", nil)
		b.conn.Post(t.session, "Network.enable", cdp.Params{"maxTotalBufferSize": 1 << 20, "maxResourceBufferSize": 64 << 10, "maxPostDataSize": 1 << 10})
		// Chromium finds only loopback in a sandbox, and would tell pages that they are offline.
		b.conn.Post(t.session, "Network.overrideNetworkState", cdp.Params{"offline": false, "latency": 1, "downloadThroughput": -1, "uploadThroughput": -1, "connectionType": "ethernet"})
		// Or a form's post would be held as the worker's, with its tab stuck in between pages.
		b.conn.Post(t.session, "Network.setBypassServiceWorker", cdp.Params{"bypass": true})
		b.conn.Post(t.session, "Page.setInterceptFileChooserDialog", cdp.Params{"enabled": true})
		b.conn.Post(t.session, "Emulation.setFocusEmulationEnabled", cdp.Params{"enabled": true})
		b.conn.Post(t.session, "Emulation.setDeviceMetricsOverride", cdp.Params{"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	}
	b.conn.Post(t.session, "Runtime.runIfWaitingForDebugger", nil)
}

func (b *browser) detach(session string) {
	switch i := slices.IndexFunc(b.tabs, func(t *tab) bool { return t.session == session }); {
	case i == 0:
		b.conn.Close()
	case i > 0:
		if b.tabs[i].used {
			b.note("A pop-up has closed.")
		}
		b.dropFrom(b.tabs[i].id)
		b.tabs = slices.Delete(b.tabs, i, i+1)
	}
}

func (b *browser) navigated(f frame) {
	b.stirred = time.Now()
	t := b.tab(f.ID)
	if f.URL == "about:blank" && (t == nil || !t.used) {
		return
	}
	if b.dropFrom(f.ID); t == nil {
		return
	}
	if !t.used && t != b.tabs[0] {
		b.note("A pop-up opened, and is now the open page. Going back closes it.")
	}
	if t.used = true; f.Unreachable != "" {
		t.status = 0
	}
	// Nothing more is heard of what the page before was loading.
	maps.DeleteFunc(b.loading, func(_ string, l load) bool { return l.loader != f.LoaderID })
}

func (b *browser) answerDialog(session string, e event) {
	answer := cdp.Params{"accept": true}
	switch {
	case e.Type == "beforeunload":
	case e.Type == "alert":
		b.note("The page showed the alert %s.", quote(e.Message))
	case b.dialog != nil:
		answer["promptText"] = *b.dialog
		b.note("The page's %s dialog was accepted.", quote(e.Message))
	default:
		answer["accept"] = false
		b.note("The page's %s dialog was cancelled. To accept it, repeat the click with dialog.", quote(e.Message))
	}
	b.conn.Post(session, "Page.handleJavaScriptDialog", answer)
}

// tab returns the tab whose main frame has an id, or nil. mu is held.
func (b *browser) tab(id string) *tab {
	if i := slices.IndexFunc(b.tabs, func(t *tab) bool { return t.id == id }); i >= 0 {
		return b.tabs[i]
	}
	return nil
}

// front is the tab that tools work on: the newest that has shown a page. mu is held.
func (b *browser) front() tab {
	var front tab
	for i, t := range b.tabs {
		if t.used || i == 0 {
			front = *t
		}
	}
	return front
}

// current is front, for those who do not hold mu.
func (b *browser) current() tab {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.front()
}

// closeTabs closes the pop-ups that unwanted picks. mu is held.
func (b *browser) closeTabs(unwanted func(*tab) bool) {
	first := b.tabs[0]
	b.tabs = slices.DeleteFunc(b.tabs, func(t *tab) bool {
		if t == first || !unwanted(t) {
			return false
		}
		b.conn.Post("", "Target.closeTarget", cdp.Params{"targetId": t.id})
		return true
	})
}
