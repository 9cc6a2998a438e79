package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// The search for a clue finds what trying every line would.
func FuzzSearch(f *testing.F) {
	f.Add(`func \w+\(`, "func a(\r\nfunc\n\n func b(", false)
	f.Add(`^$`, "a\n\n\r\nb\n", false)
	f.Add(`task(s)+ done$`, "TA\u017F\u212AS DONE\r\ntasks done.\n", true)
	f.Add(`a|b(?i:CAFÉ)`, "bcafé\nBcafé\n", false)
	f.Add("caf\uFFFD", "caf\xe9\n", false)
	f.Add(`x(ab)?y`, "xy\n", false)
	f.Fuzz(func(t *testing.T, source, text string, ignoreCase bool) {
		p, err := compile(source, ignoreCase)
		if err != nil {
			return
		}
		var got, want []int
		for found := range p.find(t.Context(), []byte(text)) {
			got = append(got, found.index)
		}
		for i, line := range slices.Collect(strings.Lines(text)) {
			if p.expression.MatchString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) {
				want = append(want, i)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got lines %v, want %v", got, want)
		}
	})
}

func scan(ctx context.Context, t *testing.T, source string, text io.Reader) ([]match, error) {
	t.Helper()
	p, err := compile(source, false)
	if err != nil {
		t.Fatal(err)
	}
	s := newSearcher(p, 10)
	err = s.scan(ctx, "f", text)
	return s.result.Matches, err
}

func TestSearchCountsLinesAcrossChunksAndShortensLongOnes(t *testing.T) {
	filler := strings.Repeat("é", 100_000)
	text := "\uFEFFneedle\n" + strings.Repeat("hay\n", 50_000) + filler + " needle " + filler + "\nneedle"
	matches, err := scan(t.Context(), t, "(^| )needle", strings.NewReader(text))
	want := []match{{"f", 1, "needle"}, {"f", 50_002, fmt.Sprintf("[...]%s needle %s[...]", filler[:100], filler[:292])}, {"f", 50_003, "needle"}}
	if err != nil || !slices.Equal(matches, want) {
		t.Errorf("got %v, %v", matches, err)
	}
}

// endless is a file that goes on for ever, and ends a context once it has been read for a while.
type endless struct {
	text   string
	reads  int
	cancel func()
}

func (e *endless) Read(buffer []byte) (int, error) {
	if e.reads++; e.reads == 100 && e.cancel != nil {
		e.cancel()
	}
	return copy(buffer, strings.Repeat(e.text, len(buffer))), nil
}

func TestSearchEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := scan(ctx, t, "z", &endless{text: "a\n", cancel: cancel}); !errors.Is(err, context.Canceled) {
		t.Errorf("with its context: got %v", err)
	}
	if matches, err := scan(t.Context(), t, "a", &endless{text: "a\n"}); err != nil || len(matches) != 10 {
		t.Errorf("at its limit: got %d matches, %v", len(matches), err)
	}
	if _, err := scan(t.Context(), t, "z", &endless{text: "a"}); err == nil || !strings.Contains(err.Error(), "more than 16 MiB") {
		t.Errorf("in a line too long: got %v", err)
	}
}
