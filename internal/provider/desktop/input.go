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

// play strikes chords in turn.
func (t *turn) play(chords []chord) (provider.Answer, error) {
	v, _, err := t.ready(nil)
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
		v = t.settle(reaction / 2)
		if err := t.failed(); err != nil || n == 0 {
			return provider.Answer{}, fmt.Errorf("only %d of %d keys were sent: %w", sent, len(chords), cmp.Or(err, errors.New("the keyboard has no key to spare")))
		}
	}
}

// strike sends as many chords as it can without giving a spare key a second symbol.
func (t *turn) strike(chords []chord) int {
	strokes := map[x11.Symbol][]x11.Key{}
	bindings := t.x.Keyboard()
	for _, binding := range slices.Backward(bindings) {
		strokes[binding.Plain] = []x11.Key{binding.Key}
	}
	for _, binding := range bindings {
		if strokes[binding.Shifted] == nil {
			strokes[binding.Shifted] = append(slices.Clone(strokes[shift]), binding.Key)
		}
	}
	var batch [][]x11.Key
	unused := len(t.spare)
chords:
	for _, chord := range chords {
		var keys []x11.Key
		for _, symbol := range chord {
			if strokes[symbol] == nil {
				if unused == 0 {
					break chords
				}
				t.x.Bind(t.spare[0], symbol)
				for old, stroke := range strokes {
					if slices.Contains(stroke, t.spare[0]) {
						delete(strokes, old)
					}
				}
				strokes[symbol] = []x11.Key{t.spare[0]}
			}
			for _, key := range strokes[symbol] {
				if at := slices.Index(t.spare[:unused], key); at >= 0 {
					t.spare, unused = append(slices.Delete(t.spare, at, at+1), key), unused-1
				}
				if !slices.Contains(keys, key) {
					keys = append(keys, key)
				}
			}
		}
		batch = append(batch, keys)
	}
	for i, keys := range batch {
		if t.failed() != nil {
			return i
		}
		t.x.Strike(keys...)
	}
	return len(batch)
}
