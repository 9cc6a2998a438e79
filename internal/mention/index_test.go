package mention

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"actionplane/internal/rawjson"
	"actionplane/internal/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func TestIndexKeepsEveryActionThatHasTheValue(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "B", "0", "00", "12", "5", ".", "-", " ", "@", "é", "包", `"`, `\`, "\n", "/", "12.5", "12.50", "1.0"})
	found := 0
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(piece, 1, 12).Draw(t, "text"), "")
		raw := rawjson.AppendString(nil, text)
		if rapid.Bool().Draw(t, "escaped") {
			raw = []byte(strings.NewReplacer("a", `\u0061`, "é", `\u00e9`, "/", `\/`).Replace(string(raw)))
		}
		for range rapid.IntRange(0, 2).Draw(t, "nested") {
			raw = rawjson.AppendString(nil, `{"in":`+string(raw)+`}`)
		}
		var index Index
		index.Note("act", []byte(`{}`), raw)
		runes := []rune(text)
		for from := range runes {
			for to := from + 1; to <= len(runes); to++ {
				if value := string(runes[from:to]); InJSON(raw, value) {
					if found++; index.Sift([]string{"act"}, value) == nil {
						t.Fatalf("%s has %q, and the index says that it has not", raw, value)
					}
				}
			}
		}
	})
	if found < 1000 {
		t.Errorf("only %d values were found", found)
	}
}

func TestIndexLeavesOutWhatLacksAWord(t *testing.T) {
	var index Index
	index.Note("mail", []byte(`{"from":"kim@example.com"}`), []byte(`"Pay 12.50 for the 包裹"`))
	index.Note("page", []byte(`{"url":"https://example.com/eve"}`))
	for value, want := range map[string]string{
		"kim@example.com": "mail new", "example.com": "mail new page", "12.5": "mail new", "120": "new", "包裹": "mail new", "包子": "new", "eve@example.com": "new", "@": "mail new page",
	} {
		if got := strings.Join(index.Sift([]string{"mail", "new", "page"}, value), " "); got != want {
			t.Errorf("%q: got %s, want %s", value, got, want)
		}
	}
}

func TestIndexIsBounded(t *testing.T) {
	var index Index
	var ids []string
	for i := range 40 {
		ids = append(ids, fmt.Sprint("act_", i))
		if displaced := index.put(ids[i], make([]uint32, 1<<18)); displaced != (i >= 15) {
			t.Errorf("action %d displaced another: %t", i, displaced)
		}
	}
	forgotten := index.Sift(ids, "absent")
	if len(ids)-len(forgotten) != 15 || slices.Contains(forgotten, ids[39]) || index.bytes > maxBytes {
		t.Errorf("it has %d bytes, and has forgotten %v", index.bytes, forgotten)
	}
}
