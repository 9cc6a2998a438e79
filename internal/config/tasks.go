package config

import "actionplane/internal/action"

// Tasks are what a task can choose from.
type Tasks struct {
	Stages map[string]Stage `yaml:"stages" doc:"Named limits on what a task can call. read-only is built in."`
	Kinds  map[string]Kind  `yaml:"kinds" doc:"Named kinds of work, each with its own proof of completion."`
}

// Stage limits a task to the capabilities that fit both lists. An empty list fits all.
type Stage struct {
	Effects []action.Effect `yaml:"effects,nonempty,single" doc:"The effects that a call may have."`
	Match   []string        `yaml:"match,nonempty,single" doc:"Capability ids, or globs, that may be called."`
}

// ReadOnly is the stage that every config has.
const ReadOnly = "read-only"

// Stage returns a stage by name.
func (t Tasks) Stage(name string) (Stage, bool) {
	if name == ReadOnly {
		return Stage{Effects: []action.Effect{action.Read}}, true
	}
	stage, ok := t.Stages[name]
	return stage, ok
}

func (t *Tasks) check(d *decoder, n *node) {
	for _, name := range n.get("stages").names() {
		if name.text == ReadOnly {
			d.fail(name.line, "the stage %s is built in; choose another name", ReadOnly)
		}
	}
}

func (s *Stage) check(d *decoder, n *node) {
	if len(s.Effects)+len(s.Match) == 0 {
		d.fail(n.line, "a stage needs effects, match or both")
	}
	for _, item := range n.get("match").scalars() {
		d.checkID("match", item)
	}
}

// Kind says what must hold before a task is complete.
type Kind struct {
	Pos       Pos
	Require   Expr     `yaml:"require" doc:"A CEL condition on the task's own record."`
	Verify    *Verify  `yaml:"verify" doc:"A read of the real system, which must agree."`
	Accept    bool     `yaml:"accept" doc:"Whether a person must accept the result as well."`
	Approvers []string `yaml:"approvers,nonempty" doc:"Who may accept it, each as role:NAME or user:NAME."`
}

func (k *Kind) check(d *decoder, n *node) {
	d.checkApprovers(n)
	if len(k.Approvers) > 0 && !k.Accept {
		d.fail(n.get("approvers").line, "approvers goes with accept: true")
	}
	if k.Verify != nil && k.Verify.NoEffect.Text != "" {
		d.fail(k.Verify.NoEffect.Pos.Line, "no_effect has no meaning for a task")
	}
	if k.Verify != nil && k.Verify.Absent != "" {
		d.fail(k.Verify.Pos.Line, "absent has no meaning for a task")
	}
}
