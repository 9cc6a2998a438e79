package desktop

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"actionplane/internal/provider"
	"actionplane/internal/provider/builtin"
	"actionplane/internal/provider/desktop/x11"
)

// buttons are in the order of their numbers, from 1.
var buttons = []string{"left", "middle", "right", "wheel_up", "wheel_down", "wheel_left", "wheel_right"}

func click(t *turn, in struct {
	X      int    `json:"x"`
	Y      int    `json:"y"`
	Button string `json:"button"`
	Count  int    `json:"count"`
}) (provider.Answer, error) {
	point := image.Pt(in.X, in.Y)
	v, w, err := t.ready(&point)
	if err != nil {
		return provider.Answer{}, err
	}
	if !w.Popup {
		t.front(w, v.windows)
	}
	t.x.Point(point)
	for range cmp.Or(in.Count, 1) {
		t.x.Click(byte(slices.Index(buttons, cmp.Or(in.Button, "left")) + 1))
	}
	return t.result()
}

func typeText(t *turn, in struct {
	Text string `json:"text"`
}) (provider.Answer, error) {
	var chords []chord
	for _, r := range in.Text {
		chords = append(chords, chord{symbolOf(r)})
	}
	return t.play(chords)
}

func pressKeys(t *turn, in struct {
	Keys string `json:"keys"`
}) (provider.Answer, error) {
	chords, err := parseKeys(in.Keys)
	if err != nil || len(chords) == 0 {
		return provider.Answer{}, builtin.Refuse("%w", cmp.Or(err, errors.New("no key is named")))
	}
	return t.play(chords)
}

// play strikes chords in turn, in the window that has the focus.
func (t *turn) play(chords []chord) (provider.Answer, error) {
	v, w, err := t.ready(nil)
	if err != nil {
		return provider.Answer{}, err
	}
	for sent := 0; ; {
		n := t.strike(chords[sent:])
		if sent += n; sent == len(chords) {
			return t.result()
		}
		// An application looks a key up only when it gets to it, so a spare key keeps its
		// symbol until the screen shows that it has.
		earlier := v.pixels
		t.await(2*time.Second, func(v view) bool { return v.pixels != earlier })
		v = t.settle(reaction)
		now, _ := under(v.windows, nil)
		switch err = t.failed(); {
		case err != nil:
		case now.id != w.id:
			err = errors.New("the focus has moved to another window")
		case n == 0:
			err = errors.New("the keyboard has no key to spare")
		}
		if err != nil {
			return provider.Answer{}, fmt.Errorf("only %d of %d keys were sent: %w", sent, len(chords), err)
		}
	}
}

// strike sends chords until it would have to give a spare key a second symbol, and says how many.
func (t *turn) strike(chords []chord) int {
	board := keyboard{display: t.display, bindings: t.x.Keyboard(), unused: len(t.spare)}
	// All are bound before any is struck, so that the application reads the keyboard once.
	var strokes [][]x11.Key
	for _, c := range chords {
		keys, ok := board.keys(c)
		if !ok {
			break
		}
		strokes = append(strokes, keys)
	}
	for i, keys := range strokes {
		if t.failed() != nil {
			return i
		}
		t.x.Strike(keys...)
	}
	return len(strokes)
}

// keyboard finds the keys for one run of chords.
type keyboard struct {
	*display
	bindings []x11.Binding
	// unused is how many of the spare keys, from the first, the run has not needed.
	unused int
}

func (k *keyboard) keys(c chord) (keys []x11.Key, ok bool) {
	for _, symbol := range c {
		at := slices.IndexFunc(k.bindings, func(b x11.Binding) bool { return b.Plain == symbol || b.Shifted == symbol })
		if at < 0 {
			if at = k.borrow(symbol); at < 0 {
				return nil, false
			}
		}
		key := k.bindings[at].Key
		if spare := slices.Index(k.spare[:k.unused], key); spare >= 0 {
			k.spare, k.unused = append(slices.Delete(k.spare, spare, spare+1), key), k.unused-1
		}
		if k.bindings[at].Plain != symbol && !slices.Contains(c, shift) {
			held, _ := k.keys(chord{shift})
			keys = append(keys, held...)
		}
		keys = append(keys, key)
	}
	return keys, true
}

// borrow gives a symbol to a spare key, and returns the index of its binding, or -1.
func (k *keyboard) borrow(symbol x11.Symbol) int {
	at := slices.IndexFunc(k.bindings, func(b x11.Binding) bool { return k.unused > 0 && b.Key == k.spare[0] })
	if at >= 0 {
		k.bindings[at].Plain, k.bindings[at].Shifted = symbol, symbol
		k.x.Bind(k.spare[0], symbol)
	}
	return at
}
