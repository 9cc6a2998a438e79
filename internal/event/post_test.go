package event_test

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"actionplane/internal/chain"
	"actionplane/internal/event"
)

func TestRetriesThatRaceMakeOneEvent(t *testing.T) {
	r := newRig(t)
	id := r.task()
	var fresh atomic.Int32
	var posts sync.WaitGroup
	for range 16 {
		posts.Go(func() {
			if !must(r.Events.Post(bot, id, event.Draft{ID: "1", Kind: event.KindText, Text: "once"}))[0].Duplicate {
				fresh.Add(1)
			}
		})
	}
	posts.Wait()
	if got := r.read(bot, event.Query{TaskID: id}); len(got) != 2 || fresh.Load() != 1 {
		t.Errorf("%d posts were taken as new, and gave %+v", fresh.Load(), got)
	}
}

func TestAPostThatRacesTheEndIsInTheStreamOrRefused(t *testing.T) {
	r := newRig(t)
	id := r.task()
	var taken atomic.Int32
	var posts sync.WaitGroup
	for range 8 {
		posts.Go(func() {
			for {
				if _, err := r.Events.Post(bot, id, text("a")); errors.Is(err, chain.ErrConflict) {
					return
				} else if must(0, err); taken.Add(1) == 20 {
					must(r.CancelTask(bot, id, chain.Ending{}))
				}
			}
		})
	}
	posts.Wait()
	if got := len(r.read(bot, event.Query{TaskID: id})) - 3; got != int(taken.Load()) {
		t.Errorf("%d posts were acknowledged, and the stream has %d", taken.Load(), got)
	}
}

func TestAPersonCannotFillTheDisk(t *testing.T) {
	r := newRig(t)
	id, ann := r.task(), who("ann", "user")
	file := func(size int) event.Draft {
		return event.Draft{Kind: event.KindArtifact, Artifact: &event.Attachment{Name: "a", Data: make([]byte, size)}}
	}
	if _, err := r.Events.Post(ann, id, file(event.MaxFiles+1)); !errors.Is(err, chain.ErrInvalid) {
		t.Errorf("a file past the limit: %v", err)
	}
	must(0, r.AllowPost(ann, 3*event.MaxFiles))
	if _, err := r.Events.Post(ann, id, file(event.MaxFiles)); !errors.Is(err, chain.ErrLimit) {
		t.Errorf("a fourth file at once: %v", err)
	}
	r.post(id, file(1))
}

// Whatever the body, what gets in is the agent's own word, and can be read back.
func FuzzPost(f *testing.F) {
	for _, seed := range []string{
		`{"kind":"text","text":"a"}`, `{"events":[{"kind":"Usage","usage":{"cost":1e3}},{"kind":"reasoning","x":[]}]}`, `{"events":{}}`, `{"events":[1]}`,
		`{"id":"1","kind":"artifact","artifact":{"name":"a","data":""}}`, `{"kind":"tool"}`, `{"kind":"error","error":{"message":"\u0000"}}`,
		`{"kind":"progress","progress":{"done":1e999}}`, `{"kind":"progress","progress":{}}`, `[]`, ``,
	} {
		f.Add([]byte(seed))
	}
	r := newRig(f)
	f.Fuzz(func(t *testing.T, body []byte) {
		drafts, err := event.ParseDrafts(body)
		if err != nil {
			return
		}
		id := r.task()
		receipts, err := r.Events.Post(bot, id, drafts...)
		if err != nil && !errors.Is(err, chain.ErrInvalid) && !errors.Is(err, chain.ErrForbidden) {
			t.Fatal(err)
		}
		receipts = slices.DeleteFunc(receipts, func(r event.Receipt) bool { return r.Dropped })
		got := r.read(bot, event.Query{TaskID: id, After: 1})
		if len(got) != len(receipts) {
			t.Fatalf("%d receipts for %+v", len(receipts), got)
		}
		for i, e := range got {
			if e.ID != receipts[i].ID || e.Source != event.FromAgent || e.Tool != nil || e.State != nil || e.Approval != nil || e.ActionID != "" || e.Terminal {
				t.Errorf("got %+v", e)
			}
			if e.Artifact != nil && e.Artifact.Href != "" {
				if _, data, err := r.Events.Artifact(bot, id, e.ID); err != nil || len(data) != e.Artifact.Size {
					t.Errorf("its file has %d bytes: %v", len(data), err)
				}
			}
		}
	})
}
