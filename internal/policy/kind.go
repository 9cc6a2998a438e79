package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/policy/expr"
)

// Kind is the proof that a kind of task is complete. Its methods read the Task,
// Actor, Now and History of their facts, and Expect reads Observed too.
type Kind struct {
	name            string // as a key of the config
	require, expect *proof // nil if undeclared
	args            []member
	callFault       error // why the verifier must not be called
}

// Kind returns a kind of task, or nil if Compile was not given it.
func (p *Policy) Kind(name string) *Kind { return p.kinds[name] }

func (c *compiler) addKinds() {
	for name, source := range c.Kinds {
		k := &Kind{name: "tasks.kinds." + name}
		compile := func(key string, result expr.Result, when moment, e config.Expr) *expression {
			return c.compile(site{k.name + "." + key, result, when}, e, nil, false)
		}
		if source.Require.Text != "" {
			k.require = &proof{expression: compile("require", expr.Condition, taskEnd, source.Require)}
		}
		if v := source.Verify; v != nil {
			k.expect = &proof{expression: compile("verify.expect", expr.Condition, taskReading, v.Expect)}
			for _, arg := range slices.Sorted(maps.Keys(v.Args)) {
				k.args = append(k.args, member{arg, compile("verify.args."+arg, expr.Value, taskEnd, v.Args[arg])})
			}
			k.callFault = c.checkCall(k.name+".verify", config.Call{Pos: v.Pos, Call: v.Call, Args: v.Args}, true)
		} else {
			k.callFault = fmt.Errorf("%s declares no verify", k.name)
		}
		c.policy.kinds[name] = k
	}
}

func taskScope(f *Facts) *scope { return &scope{facts: f, stage: allKnown} }

// Require judges the task's own record, as [Rules.Expect] does a reading. A kind
// that requires nothing is met.
func (k *Kind) Require(f *Facts) (met bool, findings []action.Finding, err error) {
	if k.require == nil {
		return true, nil, nil
	}
	return k.require.check(taskScope(f))
}

// Arguments gives the JSON object for the verifier's call.
func (k *Kind) Arguments(f *Facts) (jsontext.Value, error) {
	if k.callFault != nil {
		return nil, k.callFault
	}
	return object(k.args, taskScope(f))
}

// Expect judges the verifier's reading, as [Rules.Expect] does.
func (k *Kind) Expect(f *Facts) (met bool, findings []action.Finding, err error) {
	if k.callFault != nil {
		return false, nil, k.callFault
	}
	return k.expect.check(taskScope(f))
}
