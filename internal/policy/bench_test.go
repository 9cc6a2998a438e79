package policy_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy"
)

// large has 1,000 tools, some rules on them all, and a rule each for the first few.
func large(b *testing.B, ownRules int) policy.Input {
	rules := []config.Rule{
		newRule("harmless", "*", `capability.effect != "irreversible"`, allow),
		newRule("risky", "*", `capability.risk == "high" && !("admin" in actor.roles)`, deny),
		newRule("ceiling", "*", `has(args.amount) && args.amount > 5000`, deny),
	}
	var tools []policy.Tool
	for i := range 1000 {
		tools = append(tools, newTool(fmt.Sprint("shop.tool_", i), action.Irreversible, refundSchema))
		if i < ownRules {
			rules = append(rules, newRule(fmt.Sprint("own-", i), tools[i].ID, fmt.Sprint("args.amount > 0 && args.amount <= ", 50+i), allow))
		}
	}
	in := input(tools, rules...)
	in.Dir = b.TempDir()
	in.DataDir, in.ConfigPath = filepath.Join(in.Dir, "data"), filepath.Join(in.Dir, "actionplane.yaml")
	return in
}

func BenchmarkCompile(b *testing.B) {
	for _, own := range []int{0, 1000} {
		b.Run(fmt.Sprint("1000 tools ", own+3, " rules"), func(b *testing.B) {
			in := large(b, own)
			for b.Loop() {
				compile(b, in)
			}
		})
	}
}

func BenchmarkDecide(b *testing.B) {
	run := func(name string, in policy.Input, id string, f *policy.Facts) {
		b.Run(name, func(b *testing.B) {
			p := compile(b, in)
			b.ReportAllocs()
			for b.Loop() {
				if d := p.For(id).Decide(f); d.Outcome != allow {
					b.Fatal(d)
				}
			}
		})
	}
	in := large(b, 1000)
	run("1000 rules", in, "shop.tool_500", facts(b, `{"order_id": "o-1", "amount": 20}`))
	run("1000 rules fraction", in, "shop.tool_500", facts(b, `{"order_id": "o-1", "amount": 19.99}`))

	in.Tools, in.Policy.Rules = []policy.Tool{newTool("fs.write", action.Reversible, "")}, in.Policy.Rules[:1]
	run("built-in rules", in, "fs.write", facts(b, `{"text": "hello", "n": 3}`))

	in.Tools[0].Roots, in.Policy.Rules = []string{in.Dir}, policy.Starter("fs")
	run("starter with a root", in, "fs.write", facts(b, `{"path": "src/main.go", "content": "package main"}`))
	for _, n := range []int{10_000, 100_000} {
		names := make([]any, n)
		for i := range names {
			names[i] = fmt.Sprint("file-", i)
		}
		run(fmt.Sprint(n, " strings"), in, "fs.write", &policy.Facts{Args: map[string]any{"names": names}})
	}
}

func BenchmarkReach(b *testing.B) {
	rules := compile(b, input([]policy.Tool{newTool("shop.get", action.Read, "")}, newRule("r", "*", `"agent" in actor.roles`, allow))).For("shop.get")
	b.ReportAllocs()
	for b.Loop() {
		if !rules.Reach(agent).Visible {
			b.Fatal("hidden")
		}
	}
}

func BenchmarkReachOfANewActor(b *testing.B) {
	in := large(b, 0)
	for i := range 1000 {
		in.Policy.Rules = append(in.Policy.Rules, newRule(fmt.Sprint("tenant-", i), "*", fmt.Sprintf(`actor.tenant == "t%d"`, i), allow))
	}
	p, actor := compile(b, in), action.Actor{Tenant: "t500"}
	for i := 0; b.Loop(); i++ {
		actor.User = fmt.Sprint(i)
		for _, tool := range in.Tools {
			if !p.For(tool.ID).Reach(actor).Visible {
				b.Fatal("hidden")
			}
		}
	}
}
