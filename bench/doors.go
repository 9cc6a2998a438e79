package main

import "fmt"

// The loads that have targets.
var (
	manyWrites = scenario{"write", 32, 16000, small}
	loneWrites = scenario{"write", 1, 2000, small}
	loneReads  = scenario{"read", 1, 2000, small}
)

func init() {
	// The baseline always gets one call over MCP and HTTP.
	door := func(g group, name string, goal target, s scenario, ours side, measures ...measure) {
		add(benchmark{g, name, goal, beside(s, ours, baseline, measures...)})
	}
	var none target
	mcp, stdio, rest, fewerWrites := through(mcpCaller), through(stdioCaller), through(restCaller), scenario{"write", 32, 8000, small}
	door(doors, "MCP write, 32 clients", atMost(1.15), manyWrites, mcp, cpuRow, memoryRow, dataRow)
	door(doors, "MCP read, 32 clients", none, scenario{"read", 32, 8000, small}, mcp, cpuRow)
	door(doors, "MCP write, 1 client", atMost(1.6), loneWrites, mcp, p50Row)
	door(doors, "MCP read, 1 client", atMost(1.25), loneReads, mcp, p50Row)
	door(doors, "MCP write with preview and verify, 32 clients", none, scenario{"verified", 32, 4000, small}, mcp, cpuRow)
	door(doors, "stdio write, 1 client", none, loneWrites, stdio, p50Row)
	door(doors, "REST write, 32 clients", none, fewerWrites, rest, cpuRow)
	door(doors, "Function-calling write, 32 clients", none, fewerWrites, through(functionCaller), cpuRow)

	door(providers, "Write to an HTTP API, 32 clients", none, fewerWrites, toAPI(httpConfig, mcpCaller), cpuRow)
	door(providers, "Task for an A2A agent, 32 clients", none, fewerWrites, toAPI(agentConfig, rewriting(asMessage)), cpuRow)

	large := prose(16e6)
	door(sizes, "MCP write of 10 KB, 32 clients", none, scenario{"write", 32, 1600, prose(1e4)}, mcp, cpuRow)
	door(sizes, "MCP write of 1 MB, 1 client", none, scenario{"write", 1, 20, prose(1e6)}, mcp, cpuRow)
	door(sizes, "MCP write of 1 MB in 30,000 objects, 1 client", none, scenario{"write", 1, 10, lines(1e6)}, mcp, cpuRow)
	door(sizes, "MCP write of 16 MB, 1 client", none, scenario{"write", 1, 2, large}, mcp, cpuRow)
	door(sizes, "stdio write of 16 MB, 1 client", none, scenario{"write", 1, 1, large}, stdio, cpuRow)
	door(sizes, "REST write of 16 MB, 1 client", none, scenario{"write", 1, 1, large}, rest, cpuRow)

	add(
		benchmark{group: floors, name: "32 clients", round: floorsRound(scenario{"write", 32, 8000, small}, 2, cpuRow)},
		benchmark{group: floors, name: "A write, 1 client", round: floorsRound(loneWrites, 2, p50Row)},
		benchmark{group: floors, name: "A read, 1 client", round: floorsRound(loneReads, 1, p50Row)},
	)
}

func memoryRow(ours, _ sample) row {
	return row{measure: "peak memory", ours: megabytes(ours.memory), target: atMost(50)}
}

func dataRow(ours, _ sample) row {
	return row{measure: "of that, not the program's pages", ours: megabytes(ours.memory - ours.pages)}
}

// floorsRound shows what a load costs without actionplane's own code: through a bare relay, one that syncs
// as often as actionplane must, and one that calls its libraries too. A read's bare relay would be the write's again.
func floorsRound(s scenario, syncs int, measure measure) func(*rig) ([]row, error) {
	return func(r *rig) (rows []row, err error) {
		sides := []side{baseline, relay("Relay with one synced record, as for a read", "after")}
		if syncs == 2 {
			sides = []side{baseline, relay("Bare relay", ""), relay("Relay with two synced records, as for a write", "both"),
				relay("Relay with schema, rule, hashes and two records in SQLite", "checked")}
		}
		samples, err := r.measure(s, sides...)
		if err != nil {
			return nil, err
		}
		clients := ", 1 client"
		if s.clients > 1 {
			clients = fmt.Sprintf(", %d clients", s.clients)
		}
		for _, floor := range samples[1:] {
			rows = append(rows, measure(floor, samples[0]).named(floor.name+clients))
		}
		if s.clients > 1 {
			rows = append(rows, dataRow(samples[len(samples)-1], samples[0]).named(rows[len(rows)-1].work))
		}
		return rows, nil
	}
}

const httpConfig = `version: 1
providers:
  shop:
    http:
      url: %q
      tools:
        write:
          method: POST
          path: /orders
          input: {type: object, required: [order_id, amount, note], properties: {order_id: {type: string}, amount: {type: number}, note: {type: string}}}
policy:
  rules:
    - {id: small, match: shop.write, when: args.amount > 0 && args.amount <= 50, decision: allow, waive: [irreversible]}
`

const agentConfig = `version: 1
providers:
  shop: {a2a: {url: %q}}
policy:
  rules:
    - {id: small, match: shop.write, when: args.data.amount > 0 && args.data.amount <= 50, decision: allow, waive: [irreversible]}
`

func asMessage(tool, arguments string) (string, string) {
	return tool, `{"message":"Pay this order.","data":` + arguments + "}"
}

// toAPI is a plane in front of the peers' HTTP API or A2A agent.
func toAPI(config string, connect func(*gateway) (caller, error)) side {
	return side{name: "actionplane", connect: connect, start: func(r *rig) (*gateway, error) {
		api, err := r.peer("api")
		if err != nil {
			return nil, err
		}
		return r.serve(fmt.Sprintf(config, api.base))
	}}
}
