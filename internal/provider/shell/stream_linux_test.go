package shell

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"actionplane/internal/provider"
)

// A busy plane may not get to a pipe until long after the program has ended.
func TestAStreamThatIsReadLateLosesNothing(t *testing.T) {
	ours, theirs, err := pipe(false)
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	written := strings.Repeat("x", 4000)
	if _, err := theirs.WriteString(written); err != nil {
		t.Fatal(err)
	}
	s := &stream{pipe: ours, kept: excerpt{headSize: keep}, done: make(chan struct{})}
	if err := ours.SetReadDeadline(time.Now()); err != nil {
		t.Fatal(err)
	}
	go s.collect()
	<-s.done
	if text, _ := s.kept.text(); text != written {
		t.Errorf("got %d of %d bytes", len(text), len(written))
	}
	// More than a pipe holds: the writer neither blocks for good nor finds it closed.
	if _, err := theirs.Write(make([]byte, 300<<10)); err != nil {
		t.Errorf("a later write: %v", err)
	}
}

func TestProgressIsCoalescedBoundedAndWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := make(chan string, 10)
		p := newProgress(func(report provider.Progress) { reports <- report.Message })
		stdout, stderr := &stream{progress: p}, &stream{progress: p}
		stdout.take([]byte("a"))
		stdout.take([]byte("b\xe6\x97"))
		stderr.take([]byte("c"))
		time.Sleep(2 * every)
		stdout.take([]byte("\xa5"))
		time.Sleep(2 * every)
		stdout.take([]byte(strings.Repeat("y\n", 1<<20)))
		p.end()
		time.Sleep(2 * every)
		if got := []string{<-reports, <-reports}; !slices.Equal(got, []string{"abc", "日"}) {
			t.Errorf("got %q", got)
		}
		if flood := <-reports; len(flood) > 4096 || !strings.Contains(flood, "of 2097152 bytes left out") || len(reports) > 0 {
			t.Errorf("a flood gave %d bytes, and %d more reports: %.100q", len(flood), len(reports), flood)
		}
	})
}
