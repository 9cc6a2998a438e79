package desktop

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"actionplane/internal/action"
	"actionplane/internal/provider/desktop/x11"
)

// chord is keys that are down together, the modifiers first.
type chord []x11.Symbol

const (
	shift     x11.Symbol = 0xffe1
	tab       x11.Symbol = 0xff09
	enter     x11.Symbol = 0xff0d
	function1 x11.Symbol = 0xffbe
)

func symbolOf(r rune) x11.Symbol {
	switch r {
	case '\n':
		return enter
	case '\t':
		return tab
	}
	return x11.SymbolOf(r)
}

func modifier(name string) x11.Symbol {
	switch strings.ToLower(name) {
	case "shift":
		return shift
	case "ctrl", "control":
		return 0xffe3
	case "alt":
		return 0xffe9
	case "super":
		return 0xffeb
	}
	return 0
}

// key knows no lock key, which would change all that is typed after it.
func key(name string) x11.Symbol {
	if r, size := utf8.DecodeRuneInString(name); size == len(name) && size > 0 && unicode.IsPrint(r) {
		return x11.SymbolOf(r)
	}
	name = strings.ReplaceAll(strings.ToLower(name), "_", "")
	for n := range 12 {
		if name == "f"+strconv.Itoa(n+1) {
			return function1 + x11.Symbol(n)
		}
	}
	return map[string]x11.Symbol{
		"return": enter, "enter": enter, "tab": tab, "space": ' ', "plus": '+', "minus": '-',
		"backspace": 0xff08, "escape": 0xff1b, "esc": 0xff1b, "delete": 0xffff, "insert": 0xff63, "menu": 0xff67,
		"home": 0xff50, "left": 0xff51, "up": 0xff52, "right": 0xff53, "down": 0xff54, "pageup": 0xff55, "pagedown": 0xff56, "end": 0xff57,
	}[name]
}

// parseKeys reads chords such as "ctrl+a Delete".
func parseKeys(text string) (chords []chord, err error) {
	for word := range strings.FieldsSeq(text) {
		var c chord
		last := word
		for {
			name, rest, _ := strings.Cut(last, "+")
			if rest == "" || modifier(name) == 0 {
				break
			}
			c, last = append(c, modifier(name)), rest
		}
		if len(c) > 0 { // ctrl+S is how menus write ctrl+s
			last = strings.ToLower(last)
		}
		if key(last) == 0 {
			return nil, fmt.Errorf("%q is no key; write such as a, ctrl+shift+s, Return, Escape, PageUp, Left or F5", action.Shorten(word, 24))
		}
		chords = append(chords, append(c, key(last)))
	}
	return chords, nil
}
