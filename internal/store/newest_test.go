package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"actionplane/internal/action"
)

func TestNewestFindsActionsThatAreRecordedOrAdoptedOutOfOrder(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		const count = 8
		var made []*action.Action
		for range 60 {
			made = append(made, s.running(`{}`))
		}
		random := rand.New(rand.NewPCG(1, 2))
		for rest := made; len(rest) > 0; rest = rest[12:] {
			random.Shuffle(12, func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		}
		var ids []string
		for i, a := range made {
			adopted := random.IntN(3) == 0
			if adopted {
				a.TaskID = "task_2"
			}
			a.Effect = action.Read
			if must(s.Admit(Admission{Action: a})); adopted {
				must(0, s.Adopt("task_1", a))
			}
			ids = append(ids, a.ID)
			if slices.Sort(ids); i < 30 || i > 45 { // in between, more are added than the window has
				equal(t, "newest", fmt.Sprint(must(s.Newest(t.Context(), "task_1", count))), fmt.Sprint(ids[max(len(ids)-count, 0):]))
			}
		}
		found := must(s.ActionsByID(t.Context(), []string{ids[7], "act_none", ids[3]}))
		equal(t, "by id", fmt.Sprint(len(found), found[0].ID, found[1].ID), fmt.Sprint(2, ids[3], ids[7]))
	})
}
