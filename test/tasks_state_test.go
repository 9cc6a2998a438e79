package test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	h "actionplane/test/harness"
)

func setField(version int, name, value string) string {
	return fmt.Sprintf(`{"version":%d,"patch":[{"op":"add","path":"/%s","value":%s}]}`, version, name, value)
}

func TestStateChangesOnlyByPatchesForThePresentVersion(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	var committed atomic.Int32
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			response, err := s.bot.Do(context.Background(), http.MethodPost, "/v1/tasks/"+id+"/patch", setField(0, "writer", fmt.Sprint(i)))
			if response.Status == http.StatusOK {
				committed.Add(1)
			} else if response.Status != http.StatusConflict {
				t.Errorf("got %d, %v: %s", response.Status, err, response.Body)
			}
		})
	}
	writers.Wait()
	h.Equal(t, "patches for version 0 that were committed", committed.Load(), 1)

	s.ask(id, "patch", setField(1, "writer", "9007199254740993")).Is(http.StatusOK)
	s.ask(id, "patch", setField(2, "big", h.Encode(strings.Repeat("x", 64<<10)))).Is(http.StatusUnprocessableEntity)
	s.ask(id, "patch", `{"version":2,"patch":[{"op":"add","path":"/half","value":1},{"op":"remove","path":"/missing"}]}`).Is(http.StatusUnprocessableEntity)
	s.ask(id, "patch", `{"version":2,"patch":[{"op":"test","path":"/writer","value":9007199254740992}]}`).Is(http.StatusConflict)
	s.Restart()
	h.Equal(t, "the state", s.task(id).Text("version")+s.task(id).Text("document"), `2{"writer":9007199254740993}`)

	s.ask(id, "cancel", "").Is(http.StatusOK)
	s.ask(id, "patch", setField(2, "late", "1")).Is(http.StatusConflict)
	s.ask(id, "rollback", `{"version":2}`).Is(http.StatusConflict)
}

func TestConcurrentActionsCannotOverwriteEachOthersState(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		id := s.start(`{"document":{"owner":"nobody"}}`)
		release := s.ops.Stall("assign")
		ann := s.bot.Go("ops.assign", `{"owner":"ann"}`, h.Task(id), h.Wait("1m"))
		kim := s.bot.Go("ops.assign", `{"owner":"kim"}`, h.Task(id), h.Wait("1m"))
		s.ops.Await("assign", 2)
		s.ask(id, "patch", setField(0, "other", "true")).Is(http.StatusOK) // stands in neither's way
		release()

		won, lost := s.Action(ann().Is(succeeded).ID), s.Action(kim().Is(succeeded).ID)
		if won.Get("patch.version") == "" {
			won, lost = lost, won
		}
		h.Equal(t, "the winner's version", won.Text("patch.version"), "2")
		h.Contains(t, lost.Text("patch.rejected"), "version 2 set /owner")
		s.Restart()
		h.Equal(t, "owner", s.task(id).Text("document.owner"), won.Text("arguments.owner"))

		s.bot.Call("ops.assign", `{"owner":"lee"}`, h.Task(id)).Is(succeeded)
		s.ops.Reply("assign", h.Failure("no such user"))
		s.bot.Call("ops.assign", `{"owner":"ghost"}`, h.Task(id)).Is(failed)
		h.Equal(t, "the state", s.task(id).Text("version")+s.task(id).Text("document"), `3{"other":true,"owner":"lee"}`)
	})
}

func TestRollbackReversesOnePatchUnlessItsFieldsHaveChanged(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{"document":{"owner":"nobody"}}`)
	s.bot.Call("ops.assign", `{"owner":"ann"}`, h.Task(id)).Is(succeeded)
	s.ask(id, "patch", setField(1, "notes", `["a"]`)).Is(http.StatusOK)
	s.bot.Call("ops.assign", `{"owner":"kim"}`, h.Task(id)).Is(succeeded)
	s.Restart()

	s.ask(id, "rollback", `{"version":1}`).Is(http.StatusConflict)
	s.ask(id, "rollback", `{"version":9}`).Is(http.StatusNotFound)
	h.Equal(t, "without 3", s.ask(id, "rollback", `{"version":3}`).Is(http.StatusOK).Text("document.owner"), "ann")
	task := s.JSON("tasks", "rollback", id, "--version", "1")
	h.Equal(t, "without 1", task.Text("version")+string(task.Get("document").Normal()), `5{"notes":["a"],"owner":"nobody"}`)
	h.Contains(t, s.Run("tasks", id), "version 5", "nobody")
}
