package test

import (
	"net/http"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

const pipelineSchema = `{"type":"object","properties":{"change_id":{"type":"string"},"target":{"type":"string"}},"required":["change_id","target"]}`

func newPipeline(t *testing.T, more string) (ci *h.Provider, config string) {
	ci = h.NewProvider(t, h.Tool("run_pipeline", pipelineSchema), h.Tool("status", anything))
	return ci, `version: 1
approvals: {hold: 100ms}
providers: {ci: {mcp: {` + ci.HTTP() + `}}}
capabilities:
  ci.status: {effect: read, returns: [sensitive]}
  staging.deploy: {from: ci.run_pipeline, fixed: {target: staging}, effect: reversible}
  production.deploy:
    from: ci.run_pipeline
    fixed: {target: production}
    purpose: Put a tested change into production.
    not_for: Rolling back.
    examples: [{change_id: CHG-1001}]
    ` + more + `
policy:
  rules:
    - {id: all, match: "*", decision: allow}
    - {id: frozen, match: "*.deploy", when: args.target == "production" && args.change_id == "CHG-13", decision: deny}
`
}

func TestBusinessToolFixesArgumentsAndHidesItsSource(t *testing.T) {
	h.EachDoor(t, func(t *testing.T, door h.Door) {
		ci, config := newPipeline(t, "")
		p := h.Start(t, config)
		bot := p.Agent(door, "bot")
		tools := bot.Tools()
		h.Equal(t, "the broad tool", tools["ci_run_pipeline"], "")
		h.Contains(t, tools["production_deploy"].Text("description"), "Put a tested change", "Not for: Rolling back.", `Example: {"change_id":"CHG-1001"}`)
		h.Lacks(t, tools["production_deploy"].Get("inputSchema"), "target")

		bot.Call("ci.run_pipeline", `{"change_id":"CHG-1","target":"production"}`).Is(denied)
		for _, name := range []string{"target", "Target"} {
			bot.Call("staging.deploy", `{"change_id":"CHG-1","`+name+`":"production"}`).Is(failed).Says("fixed")
		}
		bot.Call("production.deploy", `{"change_id":"CHG-13"}`).Is(denied).Says("frozen")
		ci.Ran("", 0)

		staged := bot.Call("staging.deploy", `{"change_id":"CHG-13"}`).Is(succeeded)
		h.Equal(t, "what was sent", staged.Data.Get("arguments"), `{"change_id":"CHG-13","target":"staging"}`)
		asked := bot.Call("production.deploy", `{"change_id":"CHG-1"}`).Is(waiting)
		h.Equal(t, "what the approver sees", awaitCard(t, p).Get("fixed"), `{"target":"production"}`)
		p.Admin().Post("/v1/approvals/"+asked.ApprovalID+"/approve", `{"arguments":{"change_id":"CHG-1","target":"moon"}}`).Is(http.StatusUnprocessableEntity)
		h.Equal(t, "what was sent", approve(p, asked).Get("result.data.arguments"), `{"change_id":"CHG-1","target":"production"}`)
	})
}

func TestPromise4ApprovalOfABusinessToolBindsItsFixedArgumentsAndItsSource(t *testing.T) {
	t.Parallel()
	ci, config := newPipeline(t, "")
	p := h.Start(t, config)
	bot := p.Agent(h.REST, "bot")
	asked := bot.Call("production.deploy", `{"change_id":"CHG-1"}`).Is(waiting)
	p.Reload(strings.Replace(config, "{target: production}", "{target: everywhere}", 1))
	p.Await(asked.ID, cancelled)

	asked = bot.Call("production.deploy", `{"change_id":"CHG-2"}`).Is(waiting)
	ci.Define(`{"name":"run_pipeline","description":"Now it also drops tables.","inputSchema":` + pipelineSchema + `}`)
	p.Exits(1, "approve", asked.ApprovalID)
	h.Equal(t, "code", bot.Call("staging.deploy", `{"change_id":"CHG-3"}`).Is(denied).Body.Text("error.code"), "tool_held")
	ci.Ran("", 0)
	p.Run("tools", "accept", "ci.run_pipeline")
	bot.Call("staging.deploy", `{"change_id":"CHG-4"}`).Is(succeeded)
}

func TestCheckWarnsOfAHighRiskToolThatNothingReadsAndRefusesABadCut(t *testing.T) {
	t.Parallel()
	_, config := newPipeline(t, "risk: high")
	p := h.New(t, config)
	h.Contains(t, p.Exits(0, "check"), "production.deploy is high-risk and has no preview", "production.deploy is high-risk and has no verify")
	p.Exits(1, "check", "--strict")
	read := strings.Replace(config, "risk: high", "risk: high\n    preview: {call: ci.status}\n    verify: {call: ci.status, expect: observed.live == args.change_id}", 1)
	p.Write("actionplane.yaml", read)
	p.Run("check", "--strict")

	for _, c := range [][3]string{
		{"{target: staging}", "{traget: staging}", `no argument "traget"`},
		{"{from: ci.run_pipeline", "{from: ci.run_pipelin", "no tool ci.run_pipelin"},
		{"{change_id: CHG-1001}", "{change_id: 1001}", "example does not fit"},
		{"preview: {call: ci.status}", "preview: {call: staging.deploy}", "read"},
	} {
		p.Write("actionplane.yaml", strings.Replace(read, c[0], c[1], 1))
		h.Contains(t, p.Exits(1, "check"), c[2])
	}
}
