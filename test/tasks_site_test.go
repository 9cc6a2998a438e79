package test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// site is a team's services behind a plane: what the tests of tasks, grants and
// plans govern.
type site struct {
	*h.Plane
	t   *testing.T
	ops *h.Provider
	bot *h.Agent
}

// siteExtras are what a test adds to the site's config, as YAML.
type siteExtras struct {
	approvals, provider, capability, kinds, budgets string
	rules                                           []string
}

// config allows reads and reversible work, asks for a deploy, and asks for a
// payment up to 500. An edit has an undo that only the plane can call.
func (s *site) config(more siteExtras) string {
	return fmt.Sprintf(`version: 1
approvals: {%s}
providers:
  ops: {mcp: {%s}}
  %s
capabilities:
  ops.status: {effect: read, returns: []}
  ops.test: {effect: reversible, outbound: false, resource: {id: args.service}}
  ops.edit: {effect: reversible, outbound: false, resource: {id: args.service}, compensate: {call: ops.revert, args: {service: args.service}}}
  ops.revert: {outbound: false, resource: {id: args.service}}
  ops.assign: {effect: reversible, outbound: false, patch: {owner: args.owner}}
  ops.deploy: {risk: high, outbound: false, resource: {id: args.service}}
  ops.pay: {outbound: false}
  %s
tasks:
  stages:
    drafting: {effects: [read, reversible], match: [ops.edit, ops.status, ops.deploy]}
    shipping: {match: "ops.*"}
  kinds: {%s}
policy:
  budgets: [%s]
  rules:
    - {id: harmless, match: "*", when: 'capability.effect != "irreversible"', decision: allow}
    - {id: undo, match: ops.revert, when: '"compensation" in actor.roles', decision: allow, waive: [irreversible]}
    - {id: deploys, match: ops.deploy, decision: ask}
    - {id: payments, match: ops.pay, decision: ask}
    - {id: ceiling, match: ops.pay, when: args.amount > 500, decision: deny}
    %s
`, cmp.Or(more.approvals, "hold: 50ms"), s.ops.HTTP(), more.provider, more.capability, more.kinds, more.budgets,
		strings.Join(append([]string{""}, more.rules...), "\n    - "))
}

func openSite(t *testing.T, door h.Door, more siteExtras) *site {
	t.Helper()
	s := &site{t: t, ops: h.NewProvider(t)}
	for _, name := range strings.Fields("status test edit revert assign deploy pay pipeline") {
		s.ops.Define(h.Tool(name, `{"type":"object"}`))
	}
	s.Plane = h.Start(t, s.config(more))
	s.bot = s.Agent(door, "bot", "--user", "ann")
	return s
}

func service(name string) string { return fmt.Sprintf(`{"service":%q}`, name) }

func payment(account string, amount int) string {
	return fmt.Sprintf(`{"account":%q,"amount":%d}`, account, amount)
}

// start has the bot's software start a task.
func (s *site) start(spec string) string {
	s.t.Helper()
	return s.bot.Post("/v1/tasks", spec).Is(http.StatusOK).Text("id")
}

func (s *site) child(parent string) string {
	s.t.Helper()
	return s.start(fmt.Sprintf(`{"parent_id":%q}`, parent))
}

func (s *site) task(id string) h.JSON {
	s.t.Helper()
	return s.Admin().Get("/v1/tasks/" + id).Is(http.StatusOK)
}

// ask posts to one of a task's routes, as the bot's software.
func (s *site) ask(id, verb, body string) h.Response {
	s.t.Helper()
	return s.bot.Post("/v1/tasks/"+id+"/"+verb, body)
}

func (s *site) awaitTask(id, state string) (task h.JSON) {
	s.t.Helper()
	h.Eventually(s.t, id+" is "+state, func() bool {
		task = s.task(id)
		return task.Text("state") == state
	})
	return task
}

// grant approves a call with further flags, and has its result collected, so that
// the same call again is a new action.
func (s *site) grant(asked h.Outcome, flags ...string) {
	s.t.Helper()
	s.Run(append([]string{"approve", asked.ApprovalID}, flags...)...)
	s.collect(asked.ID)
}

func (s *site) collect(id string) h.JSON {
	s.t.Helper()
	s.Await(id, succeeded)
	return s.bot.Get("/v1/actions/" + id + "?wait=1s").Is(http.StatusOK)
}

// asks checks that a call waits for a person, and takes it out of the inbox again.
func (s *site) asks(o h.Outcome) h.JSON {
	s.t.Helper()
	o.Is(waiting)
	return s.Admin().Post("/v1/actions/"+o.ID+"/cancel", "").Is(http.StatusOK)
}

func (s *site) grants() []h.JSON {
	s.t.Helper()
	return s.Admin().Get("/v1/grants").Is(http.StatusOK).List("grants")
}

// touched lists the services that a tool has been called for, in order.
func (s *site) touched(tool string) string {
	var names []string
	for _, call := range s.ops.Calls(tool) {
		names = append(names, call.Arguments.Text("service"))
	}
	return strings.Join(names, " ")
}
