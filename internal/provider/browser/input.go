package browser

import (
	"context"
	"errors"
	"fmt"

	"actionplane/internal/provider"
	"actionplane/internal/provider/browser/cdp"
	"actionplane/internal/provider/builtin"
)

// element is a reference, and the frame that knows it.
type element struct {
	tab        tab
	frame, ref string
}

// locate finds a reference in the open page. For "" it gives only the tab.
func (b *browser) locate(ctx context.Context, ref string) (element, error) {
	t := b.current()
	if !t.used {
		return element{}, builtin.Refuse("%w", errNoPage)
	}
	b.conn.Post(t.session, "Page.bringToFront", nil)
	if ref == "" {
		return element{tab: t}, nil
	}
	frames, err := b.frames(ctx, t)
	for i := 0; i < len(frames) && (err == nil || passing(err)); i++ {
		var has bool
		if err = b.run(ctx, t, frames[i].ID, &has, "has", ref); has {
			return element{t, frames[i].ID, ref}, nil
		}
	}
	if err == nil || passing(err) {
		err = fmt.Errorf("the page has no element %s now; browser_read gives those that it has", ref)
	}
	return element{}, builtin.Refuse("%w", err)
}

// on calls a function of page.js for an element. Each objects before it changes anything.
func (b *browser) on(ctx context.Context, e element, result any, function string, arguments ...any) error {
	err := b.run(ctx, e.tab, e.frame, result, function, append([]any{e.ref}, arguments...)...)
	if _, objects := errors.AsType[scriptError](err); objects {
		return builtin.Refuse("%w", err)
	}
	return err
}

// input sends an event of the mouse or the keyboard. A pop-up that closes itself at that never answers.
func (b *browser) input(ctx context.Context, t tab, method string, params cdp.Params) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closed := make(chan bool, 1)
	go func() {
		closed <- b.until(ctx, func() bool { return b.tab(t.id) == nil }) == nil
		cancel()
	}()
	err := b.call(ctx, t.session, method, params, nil)
	if cancel(); <-closed {
		return nil
	}
	return err
}

type clickArguments struct {
	Ref    string  `json:"ref"`
	Dialog *string `json:"dialog"`
	Wait   float64 `json:"wait"`
}

func (b *browser) click(ctx context.Context, call builtin.Call, arguments clickArguments) (provider.Answer, error) {
	target, err := b.locate(ctx, arguments.Ref)
	if err == nil {
		b.begin(arguments.Dialog)
		err = b.clickOn(ctx, target)
	}
	return b.conclude(ctx, call, arguments.Wait, err)
}

func (b *browser) clickOn(ctx context.Context, e element) error {
	var target remote
	if err := b.on(ctx, e, &target, "aim"); err != nil {
		return err
	}
	defer b.conn.Post(e.tab.session, "Runtime.releaseObject", cdp.Params{"objectId": target.ID})
	// Unlike a script in a frame, this knows where the frame is.
	var boxes struct {
		Quads [][8]float64 `json:"quads"`
	}
	if err := b.call(ctx, e.tab.session, "DOM.getContentQuads", cdp.Params{"objectId": target.ID}, &boxes); err != nil {
		return err
	}
	for _, q := range boxes.Quads {
		if q[0] == q[4] || q[1] == q[5] {
			continue
		}
		x, y := (q[0]+q[4])/2, (q[1]+q[5])/2
		err := b.input(ctx, e.tab, "Input.dispatchMouseEvent", cdp.Params{"type": "mouseMoved", "x": x, "y": y})
		for _, kind := range []string{"mousePressed", "mouseReleased"} {
			if err == nil {
				err = b.input(ctx, e.tab, "Input.dispatchMouseEvent", cdp.Params{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1})
			}
		}
		return err
	}
	return builtin.Refuse("%s is not visible", e.ref)
}

type fillArguments struct {
	Ref     string   `json:"ref"`
	Text    *string  `json:"text"`
	Options []string `json:"options"`
	Checked *bool    `json:"checked"`
	Keys    []string `json:"keys"`
	Dialog  *string  `json:"dialog"`
	Wait    float64  `json:"wait"`
}

func (b *browser) fill(ctx context.Context, call builtin.Call, arguments fillArguments) (provider.Answer, error) {
	values := 0
	for _, given := range []bool{arguments.Text != nil, arguments.Options != nil, arguments.Checked != nil} {
		if given {
			values++
		}
	}
	if values > 1 || values == 1 && arguments.Ref == "" || values+len(arguments.Keys) == 0 {
		return provider.Answer{}, builtin.Refuse("give ref with one of text, options and checked, or give keys, or both")
	}
	strokes := make([]stroke, len(arguments.Keys))
	for i, name := range arguments.Keys {
		var err error
		if strokes[i], err = parseKey(name); err != nil {
			return provider.Answer{}, builtin.Refuse("%w", err)
		}
	}
	target, err := b.locate(ctx, arguments.Ref)
	if err == nil {
		b.begin(arguments.Dialog)
		err = b.set(ctx, target, arguments)
	}
	for i := 0; i < len(strokes) && err == nil; i++ {
		err = b.press(ctx, target.tab, strokes[i])
	}
	return b.conclude(ctx, call, arguments.Wait, err)
}

// set gives an element its value, and leaves the keyboard with it.
func (b *browser) set(ctx context.Context, e element, arguments fillArguments) error {
	var needed bool
	switch {
	case arguments.Text != nil:
		if err := b.on(ctx, e, &needed, "replace", *arguments.Text); err != nil || !needed {
			return err
		}
		if *arguments.Text == "" {
			return b.press(ctx, e.tab, stroke{key: "Delete", code: "Delete", number: keyNumber("Delete")})
		}
		return b.input(ctx, e.tab, "Input.insertText", cdp.Params{"text": *arguments.Text})
	case arguments.Options != nil:
		return b.on(ctx, e, nil, "choose", arguments.Options)
	case arguments.Checked != nil:
		if err := b.on(ctx, e, &needed, "differs", *arguments.Checked); err != nil || !needed {
			return err
		}
		return b.clickOn(ctx, e)
	case e.ref != "":
		return b.on(ctx, e, nil, "focus")
	}
	return nil
}
