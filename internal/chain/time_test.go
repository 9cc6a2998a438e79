package chain_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"actionplane/internal/action"
	"actionplane/internal/chain"
)

const day = 24 * time.Hour

func onFakeClock(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, t.TempDir(), config)
		defer func() { must(0, r.Close()) }()
		test(t, r)
	})
}

func TestAnUncollectedResultIsReplayedForAnHour(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, r *rig) {
		r.expect(r.call(allowed, "", false), action.Succeeded, false, 1)
		r.restart(59 * time.Minute)
		r.expect(r.call(allowed, "", true), action.Succeeded, true, 1)
		r.expect(r.call(allowed, "", true), action.Succeeded, false, 2)
	})
}

func TestAfterThatHourTheSameCallAsksAPerson(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		first := r.call(allowed, "", false)
		r.restart(61 * time.Minute)
		second := r.call(allowed, "", true)
		r.expect(second, action.WaitingApproval, false, 1)
		if !strings.Contains(second.Decision.Reason, first.ID) {
			t.Errorf("the approver is told %q", second.Decision.Reason)
		}
		must(r.Deny(t.Context(), person, second.ID, "once was enough"))
		r.expect(r.call(allowed, "", true), action.Denied, true, 1)

		r.restart(11 * time.Minute)
		third := r.call(allowed, "", true)
		r.expect(third, action.WaitingApproval, false, 1)
		must(r.Approve(t.Context(), person, third.ID, chain.Verdict{}))
		r.settled(third.ID)
		r.expect(r.call(allowed, "", true), action.Succeeded, true, 2)
		r.expect(r.call(allowed, "", true), action.Succeeded, false, 3)
	})
}

func TestACallersKeyLastsThirtyDays(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, r *rig) {
		r.expect(r.call(allowed, "k", true), action.Succeeded, false, 1)
		r.restart(29 * day)
		r.expect(r.call(allowed, "k", true), action.Succeeded, true, 1)
		r.restart(2 * day)
		r.expect(r.call(allowed, "k", true), action.Succeeded, false, 2)
		r.expect(r.call(allowed, "k", true), action.Succeeded, true, 2)
	})
}

func TestUnknownNeverLapses(t *testing.T) {
	onFakeClock(t, func(_ *testing.T, r *rig) {
		r.expect(r.call(lostAnswer, "k", true), action.Unknown, false, 1)
		r.restart(400 * day)
		r.expect(r.call(lostAnswer, "k", true), action.Unknown, true, 1)
		r.expect(r.call(lostAnswer, "", true), action.Unknown, true, 1)
	})
}

func TestADenialIsRepeatedForTheCooldownWhateverTheKey(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		must(r.Deny(t.Context(), person, r.call(asked, "", true).ID, "no"))
		r.restart(9 * time.Minute)
		r.expect(r.call(asked, "", true), action.Denied, true, 0)
		r.expect(r.call(asked, "a new key", true), action.Denied, true, 0)
		r.restart(2 * time.Minute)
		r.expect(r.call(asked, "", true), action.WaitingApproval, false, 0)
	})
}

func TestAnApprovalExpiresWhileThePlaneIsDown(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		id := r.call(asked, "", true).ID
		r.restart(25 * time.Hour)
		if _, err := r.Approve(t.Context(), person, id, chain.Verdict{}); !errors.Is(err, chain.ErrConflict) {
			t.Errorf("got %v", err)
		}
		r.expect(r.call(asked, "", true), action.Expired, true, 0)
		r.expect(r.call(asked, "", true), action.WaitingApproval, false, 0)
	})
}
