package test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"actionplane"
	h "actionplane/test/harness"
)

const deployCart = `{"capability":"ops.deploy","arguments":{"service":"cart","version":2}}`

func (s *site) propose(id string, steps ...string) h.Response {
	s.t.Helper()
	return s.ask(id, "plan", `{"steps":[`+strings.Join(steps, ",")+`]}`)
}

// adopt has a plan proposed and approved.
func (s *site) adopt(id string, steps ...string) {
	s.t.Helper()
	plan := s.propose(id, steps...).Is(http.StatusAccepted)
	s.Run("approve", plan.Text("approval_id"))
	s.collect(plan.Text("id"))
}

func TestPlansStepsRunWithNoPromptAndNothingElseDoes(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		s := openSite(t, door, siteExtras{})
		id := s.start(`{}`)
		in := h.Task(id)
		plan := s.propose(id, deployCart, `{"capability":"ops.pay","when":"args.account == 'acme' && args.amount <= 900","times":2}`).Is(http.StatusAccepted)
		h.Equal(t, "the task", s.task(id).Text("state"), "WAITING")
		h.Contains(t, s.Run("approvals"), "actionplane.plan", "1 × ops.deploy", "2 × ops.pay", "args.amount <= 900", "high risk", "cannot be undone")
		s.bot.Call("ops.status", `{}`, in).Is(succeeded)
		s.asks(s.bot.Call("ops.pay", payment("acme", 1), in))

		s.Run("approve", plan.Text("approval_id"))
		s.collect(plan.Text("id"))
		h.Equal(t, "the task", s.task(id).Text("state"), running)
		s.asks(s.bot.Call("ops.deploy", `{"service":"cart","version":3}`, in))
		s.asks(s.bot.Call("ops.deploy", `{"service":"cart","version":2,"force":true}`, in))
		s.asks(s.bot.Call("ops.pay", payment("other", 2), in))
		s.asks(s.bot.Call("ops.pay", payment("acme", 3), h.Task(s.start(`{}`))))
		s.asks(s.Agent(door, "colleague").Call("ops.pay", payment("acme", 4), in))
		s.bot.Call("ops.pay", payment("acme", 501), in).Is(denied).Says("ceiling")
		s.ops.Ran("", 1)

		s.bot.Call("ops.pay", payment("acme", 80), in).Is(succeeded)
		s.Restart()
		s.bot.Call("ops.deploy", `{"version":2.0,"service":"cart"}`, in).Is(succeeded)
		s.bot.Call("ops.pay", payment("acme", 81), h.Task(s.child(id))).Is(succeeded)
		s.asks(s.bot.Call("ops.pay", payment("acme", 82), in))
		s.asks(s.bot.Call("ops.deploy", `{"service":"cart","version":2}`, in, h.Key("again")))
		s.ops.Ran("pay", 2)
		s.ops.Ran("deploy", 1)
	})
}

func TestPlanStepRunsNoMoreThanItsTimesAmongConcurrentCalls(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	// Deploys of one service queue for it, and payments do not.
	s.adopt(id, `{"capability":"ops.pay","when":"args.amount <= 50","times":3}`, `{"capability":"ops.deploy","when":"args.service == 'cart'","times":2}`)
	var calls []func() h.Outcome
	for i := range 8 {
		calls = append(calls, s.bot.Go("ops.pay", payment("acme", i), h.Task(id)),
			s.bot.Go("ops.deploy", h.Encode(map[string]any{"service": "cart", "version": i}), h.Task(id)))
	}
	states := map[string]int{}
	for _, outcome := range calls {
		states[outcome().State]++
	}
	h.Equal(t, "calls by state", h.Encode(states), h.Encode(map[string]int{succeeded: 5, waiting: 11}))
	s.ops.Ran("pay", 3)
	s.ops.Ran("deploy", 2)
}

func TestPlanThatIsUnboundedOrInvalidReachesNobody(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	for step, says := range map[string]string{
		`{"capability":"ops.pay"}`:                              "exact arguments, or a bound",
		`{"capability":"ops.pay","arguments":{},"when":"true"}`: "exact arguments, or a bound",
		`{"capability":"ops.pay","when":"args.amount <"}`:       "the bound's when",
		`{"capability":"ops.pay","when":"true","times":0}`:      "times",
		`{"capability":"ops.*","when":"true"}`:                  "no tool",
		`{"capability":"ops.revert","when":"true"}`:             "no tool",
		`{"capability":"actionplane.plan","when":"true"}`:       "no tool",
	} {
		h.Contains(t, s.propose(id, deployCart, step).Is(http.StatusUnprocessableEntity).Text("error.message"), says)
	}
	h.Equal(t, "prompts", len(s.Inbox()), 0)
}

func TestPlanNeedsWhoeverWouldApproveAnyOfItsSteps(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{rules: []string{
		`{id: large, match: ops.pay, when: args.amount > 100, decision: ask, approvers: ["role:finance"], quorum: 2}`,
	}})
	id := s.start(`{}`)
	plan := s.propose(id, deployCart, `{"capability":"ops.pay","when":"args.amount <= 200"}`).Is(http.StatusAccepted)
	approve := "/v1/approvals/" + plan.Text("approval_id") + "/approve"
	s.Admin().Post(approve, "").Is(http.StatusForbidden)
	s.Client("kim", "approver,finance").Post(approve, "").Is(http.StatusOK)
	h.Equal(t, "grants after one vote", len(s.grants()), 0)
	s.Client("lee", "approver,finance").Post(approve, "").Is(http.StatusOK)
	s.collect(plan.Text("id"))
	paid := s.bot.Call("ops.pay", payment("acme", 200), h.Task(id)).Is(succeeded)
	h.Equal(t, "granted by", s.Action(paid.ID).Get("decision.granted_by"), `["kim","lee"]`)
}

func TestPlanGivesOnlyWhatItsApproverLeftInIt(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{})
	id := s.start(`{}`)
	refused := s.propose(id, deployCart).Is(http.StatusAccepted)
	s.Run("deny", refused.Text("approval_id"), "--reason", "Not on a Friday")
	h.Contains(t, s.propose(id, deployCart).Is(http.StatusForbidden).Text("error.message"), "Not on a Friday")

	plan := s.propose(id, deployCart, `{"capability":"ops.pay","when":"args.amount <= 400"}`).Is(http.StatusAccepted)
	s.Run("approve", plan.Text("approval_id"), "--args", `{"steps":[{"capability":"ops.pay","when":"args.amount <= 40"}]}`)
	s.collect(plan.Text("id"))
	s.bot.Call("ops.deploy", `{"service":"cart","version":2}`, h.Task(id)).Is(waiting)
	s.bot.Call("ops.pay", payment("acme", 41), h.Task(id)).Is(waiting)
	s.bot.Call("ops.pay", payment("acme", 40), h.Task(id)).Is(succeeded)
}

func TestPlanNeverAnswersForAnotherTenantsObject(t *testing.T) {
	t.Parallel()
	s := openSite(t, h.REST, siteExtras{
		capability: "ops.pipeline: {outbound: false, resource: {id: args.service, tenant: args.tenant}}",
		rules:      []string{`{id: pipelines, match: ops.pipeline, decision: ask}`},
	})
	id := s.start(`{}`)
	s.adopt(id, `{"capability":"ops.pipeline","when":"args.service == 'cart'"}`)
	h.Contains(t, s.asks(s.bot.Call("ops.pipeline", `{"service":"cart","tenant":"globex"}`, h.Task(id))).Get("decision.asked_for"), "cross_tenant")
	s.bot.Call("ops.pipeline", `{"service":"cart","tenant":"default"}`, h.Task(id)).Is(succeeded)
}

func TestApprovedPlanWaitsUntilItsFunctionsAreRegisteredAgain(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), h.Patience)
	defer cancel()
	options := actionplane.Options{ConfigText: "{version: 1, policy: {rules: [{id: all, match: '*', decision: ask}]}}", Data: t.TempDir()}
	deploy := actionplane.Func("ops.deploy", "Deploy.", actionplane.Irreversible, func(context.Context, struct{}) (bool, error) { return true, nil })
	bot := actionplane.Agent("bot")

	plane, err := actionplane.Open(ctx, options)
	h.Must(t, err)
	h.Must(t, plane.Register(deploy))
	task, err := plane.NewTask(bot, actionplane.TaskSpec{})
	h.Must(t, err)
	plan, err := plane.ProposePlan(ctx, bot, task.ID, actionplane.Plan{Steps: []actionplane.Step{{Capability: deploy.ID, Arguments: []byte(`{}`)}}})
	h.Must(t, errors.Join(err, plane.Close()))

	plane, err = actionplane.Open(ctx, options)
	h.Must(t, err)
	defer plane.Close()
	_, err = plane.Approve(ctx, actionplane.Approver("kim"), plan.ApprovalID, actionplane.Verdict{})
	h.Must(t, err)
	// A plan that did not wait would fail at once.
	brief, stop := context.WithTimeout(ctx, 200*time.Millisecond)
	defer stop()
	plan, err = plane.Wait(brief, bot, plan.ID)
	h.Must(t, err)
	h.Equal(t, "with no tool", plan.State, actionplane.Authorized)

	h.Must(t, plane.Register(deploy))
	_, err = plane.Wait(ctx, bot, plan.ID)
	h.Must(t, err)
	step, err := plane.Submit(ctx, actionplane.Request{By: bot, TaskID: task.ID, Capability: deploy.ID, Arguments: struct{}{}})
	h.Must(t, err)
	h.Equal(t, "the step", step.State, actionplane.Succeeded)
}
