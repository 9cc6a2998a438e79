package test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	h "actionplane/test/harness"
)

func TestPromise5And10KillsAtRandomMomentsRepeatAndLoseNothing(t *testing.T) {
	t.Parallel()
	seed := killSeed(t)
	s := newStorm(t, newShop(t), settings{})
	for _, tool := range []string{"refund", "pay"} {
		s.shop.Script(tool, func(call h.Call) h.Answer {
			s.effects.Add(1)
			time.Sleep(within(rand.New(rand.NewPCG(seed, uint64(call.Number))), 20*time.Millisecond))
			return h.Echo(call)
		})
	}
	checkpoints := s.run(seed, func(ctx context.Context, bot *h.Agent, name string, random *rand.Rand) {
		s.finish(ctx, bot, newJob(name, random))
	})
	s.checkLedger()
	s.checkLog(checkpoints)
	s.report("unknown, done", "replay of a success", "no answer", "approved", "caller's key", "business key", "no key")
}

// killSeed fixes the work and the schedule of kills. Where each kill lands is up to
// the machine as well.
func killSeed(t *testing.T) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("ACTIONPLANE_TEST_SEED"), "1"), 10, 64)
	h.Must(t, err)
	t.Logf("ACTIONPLANE_TEST_SEED=%d", seed)
	return seed
}

// run kills the plane again and again while eight agents each do one job after
// another. It returns once their last jobs are done, with checkpoints from on the way.
func (s *storm) run(seed uint64, do func(ctx context.Context, bot *h.Agent, name string, random *rand.Rand)) (checkpoints []string) {
	t, kills, random := s.t, 12, rand.New(rand.NewPCG(seed, 0))
	if h.Full() {
		kills = 200
	}
	ctx, abort := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer abort()
	for i, door := range []h.Door{h.REST, h.MCP, h.MCPLatest, h.REST, h.MCP, h.MCPLatest, h.REST, h.MCP} {
		bot, random := s.bot.Connect(door), rand.New(rand.NewPCG(seed, uint64(i+1)))
		workers.Go(func() {
			for n := 0; !s.calm.Load() && ctx.Err() == nil && !t.Failed(); n++ {
				do(ctx, bot, fmt.Sprintf("%d-%d", i, n), random)
			}
		})
	}

	for kill := range kills {
		if kill%(kills/12) == 0 {
			text := s.admin.Get("/v1/audit/checkpoint").Is(http.StatusOK).Text("text")
			checkpoints = append(checkpoints, s.plane.Write(fmt.Sprint("checkpoint-", kill), text))
		}
		// Counting effects, not time, keeps the kills among the work on a busy machine too.
		target := s.effects.Load() + 1 + random.Int64N(30)
		h.Eventually(t, "the work goes on", func() bool { return s.effects.Load() >= target || t.Failed() })
		if t.Failed() {
			t.FailNow()
		}
		time.Sleep(within(random, 10*time.Millisecond))
		s.kill("kills at work")
		if kill%4 == 3 { // and once more, while it recovers
			s.plane.Launch()
			time.Sleep(within(random, 80*time.Millisecond))
			s.kill("kills at start-up")
		}
		s.plane.Start()
	}
	s.calm.Store(true)
	workers.Wait()
	s.plane.Restart()
	return checkpoints
}

// report logs what the run has met, which must include these windows.
func (s *storm) report(windows ...string) {
	s.t.Log(h.Encode(s.seen))
	for _, window := range windows {
		if s.seen[window] == 0 {
			s.t.Errorf("the run never met %q, so it proves too little", window)
		}
	}
}

func within(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

// job is one thing that an agent wants done exactly once.
type job struct {
	order, kind, capability, arguments, key string
}

func newJob(order string, random *rand.Rand) job {
	amount := []int{10, 10, 100}[random.IntN(3)] // 100 needs approval
	j := job{order: order, kind: "no key", capability: "shop.refund", arguments: fmt.Sprintf(`{"order_id":%q,"amount":%d}`, order, amount)}
	switch random.IntN(3) {
	case 0:
		j.kind, j.key = "caller's key", "key-"+order
	case 1:
		j.kind, j.capability = "business key", "shop.pay"
	}
	return j
}

// storm is a shop under agents that retry, and all that they have been told.
type storm struct {
	t          *testing.T
	shop       *h.Provider
	plane      *h.Plane
	bot, admin *h.Client
	effects    atomic.Int64
	calm       atomic.Bool // no new job is begun
	// afterKill, if set, is called while no plane runs.
	afterKill func()

	mu sync.Mutex
	// told has each state that the plane has acknowledged for an action, in order.
	told map[string][]string
	// done has the action that each job was told had succeeded.
	done map[string]string
	seen map[string]int
}

func newStorm(t *testing.T, shop *h.Provider, more settings) *storm {
	s := &storm{t: t, shop: shop, told: map[string][]string{}, done: map[string]string{}, seen: map[string]int{}}
	more.approvals = "hold: 15ms"
	s.plane = h.Start(t, shopConfig(shop.HTTP(), more))
	s.bot, s.admin = s.plane.Client("bot", "agent"), s.plane.Admin()
	return s
}

// kill also has the shop drop what the dead plane had sent, so that a person who
// finds no effect in the ledger is right for good.
func (s *storm) kill(window string) {
	s.plane.Kill()
	s.shop.Restart()
	if s.note(window); s.afterKill != nil {
		s.afterKill()
	}
}

// repeat makes a job's call, through every crash, until an answer is enough.
func (s *storm) repeat(ctx context.Context, bot *h.Agent, j job, enough func(h.Outcome) bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*h.Patience)
	defer cancel()
	for last := (h.Outcome{}); !s.t.Failed(); {
		o, err := bot.Try(ctx, j.capability, j.arguments, h.Key(j.key))
		if err == nil {
			if last = o; enough(o) {
				s.note(j.kind)
				return
			}
			continue
		}
		if ctx.Err() != nil {
			s.t.Errorf("job %v did not finish; it was last told: %s", j, last.Body)
		}
		s.note("no answer")
		for s.plane.URL() == "" && ctx.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// finish repeats a call until it has succeeded, and plays the person who approves
// it, or settles it by the ledger.
func (s *storm) finish(ctx context.Context, bot *h.Agent, j job) {
	// A key is good even after its result has been handed over.
	successes := map[string]int{"no key": 1, "caller's key": 2, "business key": 2}[j.kind]
	var last h.Outcome
	s.repeat(ctx, bot, j, func(o h.Outcome) bool {
		s.acknowledged(o.ID, o.State)
		switch {
		case o.State == succeeded:
			s.succeeded(j, o)
			successes--
		case o.State == waiting:
			s.decide(ctx, "/v1/approvals/"+o.ApprovalID+"/approve", "", "approved", o.ID, authorized)
		case o.State == unknown && last.State != unknown: // a repeat comes before the person does
		case o.State == unknown && s.inLedger(j):
			s.decide(ctx, "/v1/actions/"+o.ID+"/resolve", `{"outcome":"done"}`, "unknown, done", o.ID, succeeded)
		case o.State == unknown:
			s.decide(ctx, "/v1/actions/"+o.ID+"/resolve", `{"outcome":"not_done"}`, "unknown, not done", o.ID, failed)
		case o.State == running, o.State == authorized, o.State == failed && o.Class == "retryable":
		default:
			s.t.Errorf("job %v was told: %s", j, o.Body)
		}
		last = o
		return successes == 0
	})
}

func (s *storm) inLedger(j job) bool {
	return slices.ContainsFunc(s.shop.Calls(""), func(call h.Call) bool { return call.Arguments == h.JSON(j.arguments) })
}

// decide posts a person's word. If no answer comes, the agent's next try shows whether it held.
func (s *storm) decide(ctx context.Context, path, body, window, id, state string) {
	response, err := s.admin.Do(ctx, http.MethodPost, path, body)
	if err != nil {
		return
	}
	if response.Status != http.StatusOK {
		s.t.Errorf("%s: %s", path, response.Body)
	}
	s.note(window)
	s.acknowledged(id, state)
}

func (s *storm) note(window string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[window]++
}

// acknowledged fails the test if an action has gone back from what was said of it.
func (s *storm) acknowledged(id, state string) {
	progress := map[string]int{waiting: 1, authorized: 2, running: 3, unknown: 4, succeeded: 5, failed: 5}
	s.mu.Lock()
	defer s.mu.Unlock()
	if told := s.told[id]; len(told) > 0 {
		if last := told[len(told)-1]; last == state {
			return
		} else if progress[state] <= progress[last] {
			s.t.Errorf("%s was acknowledged as %s, and is now %s", id, last, state)
		}
	}
	s.told[id] = append(s.told[id], state)
}

func (s *storm) succeeded(j job, o h.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := cmp.Or(s.done[j.order], o.ID); first != o.ID {
		s.t.Errorf("job %v succeeded as %s, and again as %s", j, first, o.ID)
	}
	if o.Data != "" && o.Data.Text("arguments") != j.arguments {
		s.t.Errorf("job %v got another's result: %s", j, o.Data)
	}
	if s.done[j.order] = o.ID; o.Replayed {
		s.seen["replay of a success"]++
	}
}

// checkLedger holds the plane's records against what the shop really did.
func (s *storm) checkLedger() {
	effects := map[string]int{}
	for _, call := range s.shop.Calls("") {
		effects[call.Arguments.Text("order_id")]++
	}
	s.seen["effects"] = len(s.shop.Calls(""))
	h.Equal(s.t, "orders with an effect", len(effects), len(s.done))
	for order := range s.done {
		h.Equal(s.t, "effects on order "+order, effects[order], 1)
	}
	for _, action := range s.plane.Actions() {
		s.seen["actions"]++
		// Whatever is not a job's one success must be over, and known to have done nothing.
		want := failed + " none"
		if s.done[action.Text("arguments.order_id")] == action.Text("id") {
			want = succeeded + " applied"
			s.seen["successes"]++
		}
		h.Equal(s.t, "end of "+string(action), action.Text("state")+" "+action.Text("side_effect"), want)
	}
	h.Equal(s.t, "successes on record", s.seen["successes"], len(s.done))
}

// checkLog finds every acknowledgement in the log, and proves the log.
func (s *storm) checkLog(checkpoints []string) {
	for id, states := range s.told {
		recorded := s.admin.Get("/v1/actions/"+id+"/trail").Is(http.StatusOK).Column("events", "action.state")
		h.Contains(s.t, id+" "+strings.Join(recorded, " "), states...)
		s.seen["acknowledgements"] += len(states)
	}
	for _, checkpoint := range checkpoints {
		s.seen["records"], _ = strconv.Atoi(s.plane.JSON("audit", "verify", "--checkpoint", checkpoint).Text("records"))
		s.seen["checkpoints"]++
	}
	s.plane.Run("audit", "export", "--out", "export.jsonl")
	s.plane.Run("audit", "verify", "export.jsonl", "--checkpoint", checkpoints[len(checkpoints)-1])
}
