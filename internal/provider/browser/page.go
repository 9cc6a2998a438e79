package browser

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
)

const (
	maxFrames = 40
	// maxText is how much of a page can be read, in characters.
	maxText = 1 << 20
	maxURL  = 4 << 10
)

//go:embed page.js
var script string

type frame struct {
	ID          string `json:"id"`
	LoaderID    string `json:"loaderId"`
	URL         string `json:"url"`
	Fragment    string `json:"urlFragment"`
	Unreachable string `json:"unreachableUrl"`
}

func (f frame) address() string {
	return action.Shorten(cmp.Or(f.Unreachable, f.URL+f.Fragment), maxURL)
}

type frameTree struct {
	Frame    frame       `json:"frame"`
	Children []frameTree `json:"childFrames"`
}

// frames lists a tab's frames, the main one first.
func (b *browser) frames(ctx context.Context, t tab) (frames []frame, err error) {
	var result struct {
		Tree frameTree `json:"frameTree"`
	}
	err = b.call(ctx, t.session, "Page.getFrameTree", nil, &result)
	for queue := []frameTree{result.Tree}; len(queue) > 0 && len(frames) <= maxFrames; queue = append(queue[1:], queue[0].Children...) {
		frames = append(frames, queue[0].Frame)
	}
	return frames, err
}

// remote is a value in a page: all of it, or else a handle.
type remote struct {
	Value jsontext.Value `json:"value"`
	ID    string         `json:"objectId"`
}

// scriptError is what page.js has to say of a call that cannot be done.
type scriptError string

func (e scriptError) Error() string { return string(e) }

// run calls a function of page.js in a frame, in a world that the page's scripts cannot
// reach. Arguments go as data. If result is a *remote, it gets a handle.
func (b *browser) run(ctx context.Context, t tab, frameID string, result any, function string, arguments ...any) error {
	var world struct {
		ID int `json:"executionContextId"`
	}
	if err := b.call(ctx, t.session, "Page.createIsolatedWorld", cdp.Params{"frameId": frameID, "worldName": "actionplane"}, &world); err != nil {
		return err
	}
	var answer struct {
		Result remote `json:"result"`
		Thrown *struct {
			Exception struct {
				Value       string `json:"value"`
				Description string `json:"description"`
			} `json:"exception"`
		} `json:"exceptionDetails"`
	}
	handle, byHandle := result.(*remote)
	err := b.call(ctx, t.session, "Runtime.callFunctionOn", cdp.Params{
		"executionContextId": world.ID, "functionDeclaration": script, "returnByValue": !byHandle,
		"arguments": []cdp.Params{{"value": function}, {"value": append([]any{}, arguments...)}},
	}, &answer)
	if thrown := answer.Thrown; thrown != nil {
		return scriptError(action.Shorten(cmp.Or(thrown.Exception.Value, thrown.Exception.Description), 2000))
	}
	if byHandle {
		*handle = answer.Result
	} else if err == nil && result != nil {
		err = cdp.Decode(answer.Result.Value, result)
	}
	return err
}

// passing reports whether an error may only mean that a frame has just changed its page.
func passing(err error) bool {
	_, refused := errors.AsType[*cdp.Error](err)
	_, thrown := errors.AsType[scriptError](err)
	return refused || thrown
}

// snapshot is a page as text. document differs for each page that is loaded.
type snapshot struct {
	document, url, title, text string
}

func (b *browser) snapshot(ctx context.Context, t tab) (snapshot, error) {
	frames, err := b.frames(ctx, t)
	if err != nil {
		return snapshot{}, err
	}
	page := snapshot{document: frames[0].LoaderID, url: frames[0].address()}
	var text strings.Builder
	for i, f := range frames {
		if i == maxFrames || text.Len() >= maxText {
			text.WriteString("(The rest is too long to be read.)\n")
			break
		}
		var part struct {
			Title   string `json:"title"`
			Text    string `json:"text"`
			LastRef int    `json:"lastRef"`
		}
		if err := b.run(ctx, t, f.ID, &part, "read", b.lastRef, maxText-text.Len()); err != nil && (i == 0 || !passing(err)) {
			return snapshot{}, err
		}
		if b.lastRef = max(b.lastRef, part.LastRef); i == 0 {
			page.title = action.Shorten(part.Title, maxQuote)
		} else if part.Text != "" {
			fmt.Fprintf(&text, "--- frame %s\n", action.Shorten(f.address(), maxQuote))
		}
		text.WriteString(part.Text)
	}
	page.text = text.String()
	return page, nil
}

// picture is a screenshot of the visible part of the open page.
func (b *browser) picture(ctx context.Context) (builtin.Block, error) {
	var shot struct {
		Data []byte `json:"data"`
	}
	session := b.current().session
	b.conn.Post(session, "Page.bringToFront", nil)
	err := b.call(ctx, session, "Page.captureScreenshot", cdp.Params{"format": "jpeg", "quality": 80}, &shot)
	return builtin.Image("image/jpeg", shot.Data), err
}
