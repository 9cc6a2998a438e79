package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	h "actionplane/test/harness"
)

// Writers share a few orders, and most amounts are equal, so one write's effect
// looks just like another's. No person settles anything.
func TestPromise5And6KillsAtRandomMomentsLeaveNothingUnknownUnderAVerifier(t *testing.T) {
	t.Parallel()
	seed := killSeed(t)
	s := &settling{books: newBooks(t), seed: seed, booked: map[string][]time.Time{}}
	s.storm = newStorm(t, s.Provider, settings{
		capability: declare("shop.refund", previewed, verifiedBy(addsUp, "20ms"), settlesSoon),
		pay:        "idempotency_key: args.note, " + verifiedBy(isListed, "20ms") + ", " + settlesSoon,
	})
	s.Script("refund", s.write)
	s.Script("pay", s.write)
	s.afterKill = s.dropAll
	s.run(seed, func(ctx context.Context, bot *h.Agent, name string, random *rand.Rand) {
		j := newJob(name, random)
		j.arguments = fmt.Sprintf(`{"order_id":"O-%d","amount":%d,"note":%q}`, random.IntN(4), []int{10, 10, 10, 10, 100}[random.IntN(5)], name)
		s.finish(ctx, bot, j)
	})
	s.checkVerdicts()
	s.report("verified as done", "verified as not done", "with a preview", "with no preview", "approved", "no answer")
}

const settlesSoon = "settle_after: 100ms"

// settling is a storm over books that take their time, and lose some calls and answers.
type settling struct {
	*storm
	*books
	seed uint64

	// sending orders a write against a kill, which keeps the promise of settle_after:
	// what a dead plane had sent takes no effect.
	sending sync.Mutex
	// dropped is the number of the last call that reached the books before a kill.
	dropped int
	// booked has when each job took effect.
	booked map[string][]time.Time
}

func (s *settling) dropAll() {
	s.sending.Lock()
	defer s.sending.Unlock()
	s.dropped = len(s.Calls(""))
}

func (s *settling) write(call h.Call) h.Answer {
	random := rand.New(rand.NewPCG(s.seed, uint64(call.Number)))
	s.effects.Add(1)
	time.Sleep(within(random, 15*time.Millisecond))
	fate := random.IntN(20)
	s.sending.Lock()
	if call.Number > s.dropped && fate != 0 {
		name := call.Arguments.Text("note")
		s.booked[name] = append(s.booked[name], time.Now())
		s.book(call)
	}
	s.sending.Unlock()
	time.Sleep(within(random, 15*time.Millisecond))
	if fate <= 1 {
		return answerLost
	}
	return h.Echo(call)
}

// finish repeats a call until it has succeeded. A person only ever approves.
func (s *settling) finish(ctx context.Context, bot *h.Agent, j job) {
	s.repeat(ctx, bot, j, func(o h.Outcome) bool {
		switch {
		case o.State == succeeded:
			s.succeeded(j, o)
		case o.State == waiting:
			// The order may have moved on, which voids the request.
			if response, err := s.admin.Do(ctx, http.MethodPost, "/v1/approvals/"+o.ApprovalID+"/approve", ""); err == nil && response.Status == http.StatusOK {
				s.note("approved")
			}
		case o.State == unknown:
			time.Sleep(10 * time.Millisecond)
		case o.State == running, o.State == authorized, o.State == failed && o.Class == "retryable":
		default:
			s.t.Errorf("job %v was told: %s", j, o.Body)
		}
		return o.State == succeeded
	})
}

// checkVerdicts holds every recorded outcome against the books. A job's tries never
// overlap, so an effect belongs to the one during which it was booked.
func (s *settling) checkVerdicts() {
	s.sending.Lock()
	defer s.sending.Unlock()
	h.Equal(s.t, "jobs with an effect", len(s.booked), len(s.done))
	for name, times := range s.booked {
		h.Equal(s.t, "effects of job "+name, len(times), 1)
		s.seen["effects"] += len(times)
	}
	for _, action := range s.plane.Actions() {
		s.seen["actions"]++
		name := action.Text("arguments.note")
		started, _ := time.Parse(time.RFC3339, action.Text("started_at"))
		finished, _ := time.Parse(time.RFC3339, action.Text("finished_at"))
		want, verdict := "FAILED none", action.Text("state")+" "+action.Text("side_effect")
		if !started.IsZero() && slices.ContainsFunc(s.booked[name], func(at time.Time) bool {
			return !at.Before(started) && !at.Truncate(time.Millisecond).After(finished)
		}) {
			want, verdict = "SUCCEEDED applied passed", verdictOf(action)
			h.Equal(s.t, "the success that job "+name+" was told of", s.done[name], action.Text("id"))
			s.seen["successes"]++
		}
		h.Equal(s.t, "end of "+string(action), verdict, want)
		if action.Get("lost_at") != "" {
			s.seen[map[string]string{"passed": "verified as done", "failed": "verified as not done"}[action.Text("verification.status")]]++
			s.seen[map[bool]string{true: "with no preview", false: "with a preview"}[action.Get("preview") == ""]]++
		}
	}
	h.Equal(s.t, "successes on record", s.seen["successes"], len(s.done))
	h.Equal(s.t, "the inbox", unsettledIDs(s.plane), "")
}
