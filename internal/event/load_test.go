package event_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/chain"
	"actionplane/internal/event"
)

func TestASlowReaderGetsASnapshotAndThenAllButMergedTextAndProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.task()
	reader := must(r.Events.Open(t.Context(), bot, event.Query{TaskID: id}))
	defer reader.Close()
	must(reader.Next(t.Context()))
	var said string
	for i := range 40 {
		said += strconv.Itoa(i)
		r.post(id, text(strconv.Itoa(i)))
	}
	asked := r.pay(id, "100")
	for i := range 5 {
		r.post(id, event.Draft{Kind: event.KindProgress, Progress: &event.Progress{Done: float64(i)}})
	}
	r.post(id, text("a"), event.Draft{Kind: event.KindText, Text: "b", MessageID: "next"})
	r.read(bot, event.Query{TaskID: id})
	time.Sleep(time.Second)

	if s := must(reader.Next(t.Context())).Snapshot; s == nil || s.Seq != 50 || len(s.Open) != 2 || s.Open[1].Approval.ID != asked.Approval.ID {
		t.Fatalf("got the snapshot %+v", s)
	}
	var got []string
	for range 6 {
		e := must(reader.Next(t.Context())).Event()
		got = append(got, fmt.Sprintf("%d-%d %s %s%v", e.FirstSeq, e.Seq, e.Kind, e.Text, cmp.Or(e.Progress, &event.Progress{}).Done))
	}
	if want := "2-41 text " + said + "0; 0-42 tool 0; 0-43 approval 0; 44-48 progress 4; 0-49 text a0; 0-50 text b0"; strings.Join(got, "; ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
	}
}

func TestACommitWakesOnlyItsOwnTasksReaders(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	quiet, busy := r.task(), r.task()
	reader := must(r.Events.Open(t.Context(), bot, event.Query{TaskID: quiet, Latest: true}))
	defer reader.Close()
	woken := reader.Woken()
	r.pay(busy, "2")
	r.read(bot, event.Query{TaskID: busy})
	select {
	case <-woken:
		t.Fatal("another task's commit woke the reader")
	default:
	}
	r.post(quiet, text("a"))
	<-woken
}

// tally checks a stream to its end: every number once, in order, and all of the text.
func tally(body io.Reader) (critical, letters int, merged bool, err error) {
	lines, last := bufio.NewScanner(body), int64(0)
	lines.Buffer(nil, 1<<20)
	for named := false; lines.Scan(); {
		data, isData := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !isData || named {
			named = bytes.HasPrefix(data, []byte("event: "))
			continue
		}
		var e struct {
			Seq      int64  `json:"seq"`
			FirstSeq int64  `json:"first_seq"`
			Kind     string `json:"kind"`
			Text     string `json:"text"`
			Terminal bool   `json:"terminal"`
		}
		if err := json.Unmarshal(data, &e); err != nil || cmp.Or(e.FirstSeq, e.Seq) != last+1 {
			return 0, 0, false, errors.Join(err, fmt.Errorf("%.100s follows event %d", data, last))
		}
		if last, letters, merged = e.Seq, letters+len(e.Text), merged || e.FirstSeq != 0; e.Kind != "text" {
			critical++
		}
		if e.Terminal {
			return critical, letters, merged, nil
		}
	}
	return 0, 0, false, errors.Join(lines.Err(), io.ErrUnexpectedEOF)
}

// narrow gives its connections small buffers, so that a reader who stalls soon blocks its writer.
type narrow struct{ net.Listener }

func (l narrow) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.(*net.TCPConn).SetWriteBuffer(16 << 10)
	}
	return conn, err
}

func held() int64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}

// Of 1,000 readers on loopback, 900 follow a task that does little. 100 follow one that
// says a great deal, and most of those take nothing until it has ended.
func TestAThousandReadersSomeStalledLoseNothingAndHoldLittle(t *testing.T) {
	r := newRig(t)
	address, token := r.Listen(narrow{must(net.Listen("tcp", "127.0.0.1:0"))}), r.Issue(operator)
	calm, loud := r.task(), r.task()
	const readers, onLoud, stalled, rounds, words = 1000, 100, 96, 50, 8 << 10
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()

	type result struct{ critical, letters int }
	var mu sync.Mutex
	results, merges := map[result]int{}, 0
	var lively, sleepy sync.WaitGroup
	wake, empty := make(chan struct{}), held()
	for i := range readers {
		id, group := calm, &lively
		if i < onLoud {
			id = loud
		}
		if i < stalled {
			group = &sleepy
		}
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, address+"/v1/tasks/"+id+"/events", nil))
		request.Header.Set("Authorization", "Bearer "+token)
		response := must(client.Do(request)) //nolint:bodyclose // its reader does
		group.Go(func() {
			defer response.Body.Close()
			if i < stalled {
				<-wake
			}
			critical, letters, merged, err := tally(response.Body)
			if err != nil {
				t.Errorf("reader %d: %v", i, err)
			}
			mu.Lock()
			defer mu.Unlock()
			if results[result{critical, letters}]++; merged {
				merges++
			}
		})
	}
	connected := held()
	for i := range rounds {
		if r.post(loud, text(strings.Repeat("x", words))); i%10 == 0 {
			for _, id := range []string{calm, loud} {
				r.approve(r.pay(id, "100"))
				r.post(id, event.Draft{Kind: event.KindArtifact, Artifact: &event.Attachment{Name: "a", URL: "https://example.com/a"}})
			}
		}
	}
	for range 2 * rounds {
		r.post(loud, text("x"))
	}
	time.Sleep(time.Second)
	grown := held() - connected
	for _, id := range []string{calm, loud} {
		must(r.CancelTask(bot, id, chain.Ending{}))
	}
	lively.Wait()
	close(wake)
	sleepy.Wait()

	critical := len(r.read(operator, event.Query{TaskID: calm}))
	if len(results) != 2 || results[result{critical, 0}] != readers-onLoud || results[result{critical, rounds*words + 2*rounds}] != onLoud || merges == 0 {
		t.Errorf("each task had %d critical events; readers got %v, and %d had some merged", critical, results, merges)
	}
	// To keep what the stalled have not taken would cost 38 MB.
	t.Logf("both ends of a connection hold %d KB; the events added %d KB in all", (connected-empty)/readers>>10, grown>>10)
	if grown > 16<<20 {
		t.Errorf("memory grew by %d MB", grown>>20)
	}
}
