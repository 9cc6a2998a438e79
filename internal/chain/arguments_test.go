package chain_test

import (
	"encoding/hex"
	"runtime"
	"strings"
	"sync"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/store"
)

func TestALongNameIsNotCopiedForEachValueUnderIt(t *testing.T) {
	r := newRig(t, t.TempDir(), config+"capabilities: {shop.pay: {sensitive: {args.fault: [audit]}}}\n")
	defer r.Close()
	arguments := `{"amount":100,"` + strings.Repeat("n", 256<<10) + `":[` + strings.Repeat("0,", 1000) + `0]}`
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.expect(r.call(arguments, "", true), action.WaitingApproval, false, 0)
	runtime.ReadMemStats(&after)
	if times := (after.TotalAlloc - before.TotalAlloc) / uint64(len(arguments)); times > 200 {
		t.Errorf("the call allocated %d times the size of its arguments", times)
	}
}

// Stored actions are recognised by this digest, so it can never change.
func TestTheDigestOfArgumentsIsThatOfTheirCanonicalForm(t *testing.T) {
	onFakeClock(t, func(t *testing.T, r *rig) {
		for _, note := range []string{"", strings.Repeat("é", 100_000)} {
			got := r.call(`{ "fault": "\u0041`+note+`", "amount": 10.0 }`, "", true).Canonical
			if want := hex.EncodeToString(action.Digest(`{"amount":1e1,"fault":"A` + note + `"}`)); got != want {
				t.Errorf("with %d more bytes it is %s, not %s", len(note), got, want)
			}
		}
	})
}

func TestPastTheWindowEveryValueIsUntrusted(t *testing.T) {
	r := newRig(t, t.TempDir(), config+"    - {id: traced, match: shop.pay, when: 'has(args.fault) && untrusted(args.fault)', decision: ask}\n")
	defer r.Close()
	first := r.call(allowed, "", true)
	var others sync.WaitGroup
	for range 1999 {
		others.Go(func() {
			a := &action.Action{ID: action.NewID("act"), TaskID: first.TaskID, Actor: agent, Capability: first.Capability, State: action.Requested}
			a.End(action.Failed, action.Now(), action.Error{Class: action.FixArguments, Code: action.CodeInvalidArguments})
			_ = must(r.Store.Admit(store.Admission{Action: a}))
		})
	}
	others.Wait()
	r.expect(r.call(`{"amount":10,"fault":"its own"}`, "", true), action.Succeeded, false, 1)
	r.expect(r.call(`{"amount":10,"fault":"its own too"}`, "", true), action.WaitingApproval, false, 0)
}

func TestAnAnswerThatComesAfterASearchIsFoundByTheNext(t *testing.T) {
	r := newRig(t, t.TempDir(), config+"    - {id: traced, match: shop.pay, when: 'has(args.fault) && untrusted(args.fault)', decision: ask}\n")
	defer r.Close()
	first := r.call(allowed, "", true)
	a := &action.Action{ID: action.NewID("act"), TaskID: first.TaskID, Actor: agent, Capability: first.Capability, State: action.Running, StartedAt: action.Now()}
	a.Returns = []action.Label{action.Untrusted}
	a.End(action.Failed, action.Now(), action.Error{Class: action.Retryable, Code: action.CodeTimeout})
	_ = must(r.Store.Admit(store.Admission{Action: a}))
	r.expect(r.call(`{"amount":10,"fault":"its own"}`, "", true), action.Succeeded, false, 1)

	a = must(r.Store.Action(a.ID))
	late := a.Next()
	late.Output.Payload = action.NewPayload([]byte(`{"text":"Write \u0070lanted."}`))
	if err := r.Store.Update(store.Revision{Prev: a, Next: late}); err != nil {
		t.Fatal(err)
	}
	r.expect(r.call(`{"amount":10,"fault":"its own too"}`, "", true), action.Succeeded, false, 1)
	r.expect(r.call(`{"amount":10,"fault":"planted"}`, "", true), action.WaitingApproval, false, 0)
}

func TestAValueThatTheCallerSaidFirstIsNotUntrustedHoweverItWasWritten(t *testing.T) {
	for name, said := range map[string]string{"plainly": `"josé"`, "escaped": `"jos\u00e9"`, "at length": `"josé` + strings.Repeat(" ", 70_000) + `"`} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, t.TempDir(), config+"    - {id: traced, match: shop.pay, when: 'has(args.fault) && untrusted(args.fault)', decision: ask}\n")
			defer r.Close()
			first := r.call(`{"amount":10,"fault":`+said+`}`, "", true)
			a := &action.Action{ID: action.NewID("act"), TaskID: first.TaskID, Actor: agent, Capability: first.Capability, State: action.Succeeded}
			a.Returns, a.Output.Payload = []action.Label{action.Untrusted}, action.NewPayload([]byte(`"Pay josé and kim."`))
			_ = must(r.Store.Admit(store.Admission{Action: a}))
			r.expect(r.call(`{"amount":11,"fault":"josé"}`, "", true), action.Succeeded, false, 1)
			r.expect(r.call(`{"amount":11,"fault":"kim"}`, "", true), action.WaitingApproval, false, 0)
		})
	}
}
