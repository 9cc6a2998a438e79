package shell

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

// However the text arrives, the excerpt is its two ends, and the mark accounts for the rest.
func FuzzExcerpt(f *testing.F) {
	f.Add("short", uint8(4), uint8(4), uint8(1))
	f.Add("one\ntwo\nthree\nfour\nfive\n", uint8(6), uint8(8), uint8(5))
	f.Add(strings.Repeat("日本😀", 20), uint8(7), uint8(9), uint8(2))
	f.Add(strings.Repeat("\x80\xff", 40), uint8(0), uint8(9), uint8(200))
	f.Fuzz(func(t *testing.T, whole string, head, tail, step uint8) {
		e := excerpt{headSize: int(head), tailSize: int(tail)}
		for rest := whole; rest != ""; {
			n := min(int(step)+1, len(rest))
			e.add([]byte(rest[:n]))
			if rest = rest[n:]; len(e.head) > e.headSize || len(e.tail) > 2*e.tailSize {
				t.Fatalf("it holds %d and %d bytes", len(e.head), len(e.tail))
			}
		}
		text, cut := e.text()
		if len(whole) <= e.headSize+e.tailSize {
			if text != whole || cut != 0 {
				t.Fatalf("what fits became %q, with %d cut", text, cut)
			}
			return
		}
		start, end, marked := strings.Cut(text, fmt.Sprintf("[... %d of %d bytes left out ...]\n", cut, len(whole)))
		kept := len(whole) - int(cut) - len(end)
		if !marked || !strings.HasSuffix(whole, end) || start != whole[:kept] && start != whole[:kept]+"\n" {
			t.Fatalf("got %q, with %d cut", text, cut)
		}
		if utf8.ValidString(whole) && !utf8.ValidString(text) {
			t.Fatalf("a character was cut in %q", text)
		}
	})
}
