package file

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEdit(t *testing.T) {
	for _, c := range []struct {
		name, file string
		edit       replacement
		want       string
	}{
		{"plain", "a = 1\nb = 2\n", replacement{"b = 2", "b = 3", false}, "a = 1\nb = 3\n"},
		{"all", "x x\nx", replacement{"x", "xx", true}, "xx xx\nxx"},
		{"to nothing", "all", replacement{"all", "", false}, ""},
		{"LF stands for CRLF", "a\r\nb\r\nc\r\n", replacement{"a\nb\n", "a\nnew\nb\n", false}, "a\r\nnew\r\nb\r\nc\r\n"},
		{"a line is added to CRLF", "a\r\nb", replacement{"b", "b\nc", false}, "a\r\nb\r\nc"},
		{"a line is taken from CRLF", "a\r\nb\r\nc\r\n", replacement{"\nb", "", false}, "a\r\nc\r\n"},
		{"mixed endings stay", "a\nb\r\nc\nd\n", replacement{"a\nb\nc\n", "a\nB\nc\n", false}, "a\nB\r\nc\nd\n"},
		{"CR is meant as written", "a\r\nb\r\n", replacement{"\r\n", "\n", true}, "a\nb\n"},
		{"a mark stays", "\uFEFFa\n", replacement{"\uFEFFa", "b", false}, "\uFEFFb\n"},
		{"Latin-1 stays", "caf\xe9 = 1\nna\xefve\n", replacement{"caf\uFFFD = 1", "caf\uFFFD = 2", false}, "caf\xe9 = 2\nna\xefve\n"},
		{"characters that share bytes", "é日", replacement{"é日", "è月", false}, "è月"},
		{"UTF-16", "\xff\xfea\x00\r\x00\n\x00", replacement{"a\n", "é\nb\n", false}, "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00"},
		{"UTF-16, big end first", "\xfe\xff\x00a", replacement{"a", "b", false}, "\xfe\xff\x00b"},
	} {
		if done, err := c.edit.applyToFile(c.file); err != nil || done.content != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.name, done.content, err, c.want)
		}
	}
}

func TestAnEditThatCannotBeMadeSaysWhy(t *testing.T) {
	const code = "func a() {\n\treturn 1\n}\n\nfunc b() {\n\treturn 1\n}\n"
	for _, c := range []struct {
		file string
		edit replacement
		want string
	}{
		{code, replacement{"return 1", "return 2", false}, "occurs 2 times, first on lines 2, 6"},
		{code, replacement{"\n}", "}", false}, "occurs 2 times, first on lines 2, 6"},
		{"aaa", replacement{"aa", "b", false}, "occurs 2 times"},
		{code, replacement{"func b() {\n    return 1", "x", false}, `line 6, which has "\treturn 1\n" where old_text has "    return 1"`},
		{code, replacement{"  func b() {", "x", false}, `line 5, which has "func b() {\n" where old_text has "  func b() {"`},
		{code, replacement{"func c() {", "func b() {", false}, "new_text is, on line 5"},
		{code, replacement{"zzz", "x", true}, "read the file again"},
		{code, replacement{"a", "a", false}, "the same"},
		{"a\x00", replacement{"a", "b", false}, "binary"},
		{"caf\xe9", replacement{"c", "ç", false}, "iconv"},
		{"\xff\xfea\x00\x00\xd8", replacement{"a", "b", false}, "not valid UTF-16"},
		{strings.Repeat("a", 1<<16), replacement{"a", strings.Repeat("b", 1<<16), true}, "at most 32 MiB"},
	} {
		if _, err := c.edit.applyToFile(c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.edit.Old, err, c.want)
		}
	}
}

// On text that needs no care, an edit is a plain replacement; and with CRLF for LF, it is the same edit.
func FuzzEdit(f *testing.F) {
	f.Add("a\nb\nab\n", "b\n", "\nc\n", true)
	f.Add("é\nè\n", "é\n", "è", false)
	f.Add("\xe9\r\n\xe6\x97\r", "\uFFFD\n", "\uFFFD", true)
	f.Add("\uFEFF  x", " \n x", "", false)
	f.Fuzz(func(t *testing.T, text, from, to string, all bool) {
		if from == "" || !utf8.ValidString(from) || !utf8.ValidString(to) {
			return // the schema, and JSON
		}
		edit := replacement{from, to, all}
		done, err := edit.apply(text)
		if !utf8.ValidString(text) || strings.Contains(text+from+to, "\r") {
			return
		}
		can := from != to && strings.Contains(text, from) && (all || strings.Index(text, from) == strings.LastIndex(text, from))
		if can != (err == nil) || can && done.content != strings.ReplaceAll(text, from, to) {
			t.Fatalf("got %q, %v", done.content, err)
		}
		if crlf := strings.NewReplacer("\n", "\r\n").Replace; can && strings.Contains(text, "\n") {
			if other, err := edit.apply(crlf(text)); err != nil || other.content != crlf(done.content) {
				t.Fatalf("with CRLF, got %q, %v", other.content, err)
			}
		}
	})
}
