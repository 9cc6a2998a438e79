package event_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"sync"
	"testing"
	"time"

	"actionplane/internal/chain"
	"actionplane/internal/datadir"
	"actionplane/internal/event"
)

// indexed waits until the index has a task's event.
func (r *rig) indexed(seq int) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var last int
		db := must(sql.Open("sqlite", filepath.Join(r.dir, "indexes", "events.db")))
		err := db.QueryRow("SELECT max(seq) FROM places").Scan(&last)
		if must(0, db.Close()); err == nil && last >= seq {
			return
		}
	}
	r.t.Fatal("the index has not caught up")
}

func TestNumbersAreTheSameLiveFromTheIndexAndWithoutOne(t *testing.T) {
	r := newRig(t)
	id, other := r.task(), r.task()
	var live []event.Event
	var work sync.WaitGroup
	work.Go(func() {
		for e, err := range r.Events.Follow(t.Context(), operator, event.Query{TaskID: id}) {
			live = append(live, must(e, err))
		}
	})
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range 30 { // more records than a feed remembers
				r.post(id, text("a"), text("b"))
				r.post(other, text("c"))
				if amount := 2 + writer; i%10 == 0 {
					r.approve(r.pay(id, strconv.Itoa(100+amount)))
				} else {
					r.pay(id, strconv.Itoa(amount))
					r.pay(id, strconv.Itoa(amount))
				}
			}
		})
	}
	writers.Wait()
	must(r.CancelTask(bot, id, chain.Ending{}))
	r.pay(id, "2") // nothing follows the end
	work.Wait()

	same := func(how string) {
		t.Helper()
		for _, after := range []int{len(live) - 1, 701, 702, 0} {
			if got := r.read(operator, event.Query{TaskID: id, After: int64(after)}); !reflect.DeepEqual(got, live[after:]) {
				t.Fatalf("%s, the %d events after %d differ from the %d that were seen live", how, len(got), after, len(live)-after)
			}
		}
	}
	r.indexed(len(live))
	must(0, r.Close())
	r.open()
	r.Events.Resume()
	same("after a restart")

	// An index that cannot be made stands for one that has not come this far: no reader waits for it.
	must(0, r.Close())
	must(0, errors.Join(os.RemoveAll(filepath.Join(r.dir, "indexes")), os.WriteFile(filepath.Join(r.dir, "indexes"), nil, 0o600)))
	r.open()
	same("with no index")
}

func TestErasedContentKeepsItsPlaceAndChangedContentIsNotShown(t *testing.T) {
	r := newRig(t)
	id := r.task()
	r.post(id, text("one"), text("two"))
	r.post(id, text("three"))
	edit := func(statement string) {
		must(0, r.Close())
		db := must(sql.Open("sqlite", filepath.Join(r.dir, datadir.StoreFile)))
		must(db.Exec(statement))
		must(0, db.Close())
		r.open()
	}
	edit("UPDATE events SET arguments = NULL WHERE arguments LIKE '%two%'")
	if got := r.read(bot, event.Query{TaskID: id}); len(got) != 4 || !got[2].Erased || got[2].Text != "" || got[3].Seq != 4 || got[3].Text != "three" {
		t.Errorf("got %+v", got)
	}
	edit("UPDATE events SET arguments = replace(arguments, 'three', 'four')")
	if page, err := r.Events.Page(context.Background(), bot, event.Query{TaskID: id}); err == nil {
		t.Errorf("got %+v", page)
	}
}
