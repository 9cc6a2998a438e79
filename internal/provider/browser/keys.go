package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"actionplane/internal/provider/browser/cdp"
)

// stroke is one press of a key, in the terms of a KeyboardEvent.
type stroke struct {
	key, code, text   string
	number, modifiers int
}

// keyNames has the keys that have a name, at their keyCode.
var keyNames = [...]string{
	8: "Backspace", 9: "Tab", 13: "Enter", 27: "Escape", 32: "Space", 33: "PageUp", 34: "PageDown", 35: "End", 36: "Home",
	37: "ArrowLeft", 38: "ArrowUp", 39: "ArrowRight", 40: "ArrowDown", 46: "Delete",
}

func keyNumber(name string) int { return slices.Index(keyNames[:], name) }

// modifiers are in the order of their bits.
var modifiers = [...]string{"Alt", "Control", "Meta", "Shift"}

const shift = 1 << 3

// parseKey reads a key's name or character, after any modifiers: Enter, x, Control+a.
func parseKey(name string) (s stroke, err error) {
	for s.key = name; ; {
		modifier, rest, found := strings.Cut(s.key, "+")
		bit := slices.Index(modifiers[:], modifier)
		if !found || bit < 0 {
			break
		}
		s.key, s.modifiers = rest, s.modifiers|1<<bit
	}
	switch character, size := utf8.DecodeRuneInString(s.key); {
	case s.key == "Space" || s.key == " ":
		s.key, s.code, s.text, s.number = " ", "Space", " ", ' '
	case s.key == "Enter":
		s.code, s.text, s.number = s.key, "\r", '\r'
	case keyNumber(s.key) > 0:
		s.code, s.number = s.key, keyNumber(s.key)
	case size == 0 || size != len(s.key) || !unicode.IsGraphic(character):
		return s, fmt.Errorf("%s is not a key; give one character or one of %s, after any of %s+", quote(name),
			strings.Join(strings.Fields(strings.Join(keyNames[:], " ")), ", "), strings.Join(modifiers[:], "+, "))
	default:
		upper := unicode.ToUpper(character)
		if s.modifiers == shift {
			s.key = string(upper)
		}
		if s.text = s.key; upper >= 'A' && upper <= 'Z' {
			s.code, s.number = "Key"+string(upper), int(upper)
		} else if upper >= '0' && upper <= '9' {
			s.code, s.number = "Digit"+string(upper), int(upper)
		}
	}
	if s.modifiers&^shift != 0 {
		s.text = ""
	}
	return s, nil
}

func (b *browser) press(ctx context.Context, t tab, s stroke) error {
	event := cdp.Params{"type": "keyDown", "key": s.key, "code": s.code, "text": s.text, "windowsVirtualKeyCode": s.number, "modifiers": s.modifiers}
	if err := b.input(ctx, t, "Input.dispatchKeyEvent", event); err != nil {
		return err
	}
	event["type"], event["text"] = "keyUp", ""
	return b.input(ctx, t, "Input.dispatchKeyEvent", event)
}
