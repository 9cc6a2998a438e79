package desktop

import (
	"fmt"
	"slices"
	"testing"
)

func TestKeys(t *testing.T) {
	for text, want := range map[string]string{
		"Return":             "[[ff0d]]",
		"ctrl+a  Delete":     "[[ffe3 61] [ffff]]",
		"Ctrl+S":             "[[ffe3 73]]",
		"S":                  "[[53]]",
		"ctrl+shift+Page_Up": "[[ffe3 ffe1 ff55]]",
		"+ ctrl++ alt+F12":   "[[2b] [ffe3 2b] [ffe9 ffc9]]",
		"é 你":                "[[e9] [1004f60]]",
		"ctrl+":              "", "ctrl": "", "a+b": "", "F13": "", "Caps_Lock": "", "hello": "", "\x1b": "",
	} {
		chords, err := parseKeys(text)
		if got := fmt.Sprintf("%x", chords); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("ctrl+shift++ Return é")
	f.Fuzz(func(t *testing.T, text string) {
		chords, _ := parseKeys(text)
		for _, c := range chords {
			if len(c) == 0 || slices.Contains(c, 0) {
				t.Errorf("%q gives the chord %x", text, c)
			}
		}
	})
}
