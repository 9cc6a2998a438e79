package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/config"
	"actionplane/internal/eval"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
	"actionplane/internal/task"
)

// Runs replays imported runs, each as a task of its own. Its error is the config.Problems
// of a candidate that would not load.
func (c *Candidate) Runs(set eval.Set, options Options) (*Report, error) {
	if err := c.Study(set.Runs, options); err != nil {
		return nil, err
	}
	r := &importer{replay: replay{Candidate: c, Options: options}, uses: map[string]eval.Use{}, unknown: slices.Concat(unknownOfTask, unknownOf(options.Actor))}
	r.report.Damaged = set.Damaged
	calls := 0
	for _, run := range set.Runs {
		for range run.Calls() {
			calls++
		}
	}
	steps := make([]step, 0, calls)
	for i, run := range set.Runs {
		t := &trial{Run: run, task: task.Task{ID: fmt.Sprintf("%s#%d", run.TaskID, run.Trial)}, number: i}
		at := options.Now
		for number, s := range run.Calls() {
			if s.At.After(at) || t.left == 0 {
				at = cmp.Or(s.At, at)
			}
			steps = append(steps, step{Step: s, trial: t, number: number, order: at})
			t.left++
		}
	}
	r.given = r.index(options.Reads)
	slices.SortStableFunc(steps, func(a, b step) int { return a.order.Compare(b.order) }) // budgets are shared
	for batch := range c.checked(steps) {
		for _, s := range batch {
			r.take(s)
		}
	}
	return r.finish()
}

// checked hands the steps on in batches, each once its arguments have been checked. That needs no
// earlier call, so another core can do it. The catalog must have been built.
func (c *Candidate) checked(steps []step) <-chan []step {
	batches := make(chan []step, 8)
	go func() {
		defer close(batches)
		fitting := map[[2]string]map[string]any{} // by tool and text, since trials repeat calls
		for batch := range slices.Chunk(steps, 64) {
			for i, s := range batch {
				capability := find(c.catalog, c.ids[s.Tool])
				if s.Action != nil || capability == nil {
					continue
				}
				key := [2]string{s.Tool, string(s.Arguments)}
				if fitting[key] == nil {
					fitting[key] = fit(capability, s.Arguments)
				}
				batch[i].fitting = fitting[key]
			}
			batches <- batch
		}
	}()
	return batches
}

// fit gives nil for arguments that do not. They are then read again, for the reason.
func fit(capability *registry.Capability, arguments jsontext.Value) map[string]any {
	tree, err := rawjson.ParseObject(arguments)
	if err == nil {
		tree, err = capability.Complete(tree)
	}
	if err != nil || capability.Schema.Validate(tree) != nil {
		return nil
	}
	return tree
}

// Study learns of the tools that some runs and reads name. Its error is that of Runs.
func (c *Candidate) Study(runs []*eval.Run, options Options) error {
	see := func(name string, schema jsontext.Value) {
		if _, done := c.ids[name]; !done {
			if c.ids[name] = c.identify(name, options.Names); c.ids[name] != "" {
				c.learn(c.ids[name], schema)
			}
		}
	}
	for _, read := range options.Reads {
		see(read.Tool, nil)
	}
	for _, run := range runs {
		for _, tool := range run.Tools {
			see(tool.Name, tool.Schema)
		}
		for _, s := range run.Calls() {
			if s.Action == nil {
				see(s.Tool, nil)
			} else if ruled(s.Action) {
				c.meet(s.Action)
			}
		}
	}
	return c.Catalog().Problems.Err()
}

type importer struct {
	replay
	given map[string]*reading
	// uses has what each tool's name says of it.
	uses map[string]eval.Use
	// unknown has the facts that a call lacks which went through no plane.
	unknown []string
	// standIn serves each call in turn, since an action is large.
	standIn action.Action
}

// trial is a run that is being replayed.
type trial struct {
	*eval.Run
	number, left int // its place in the set, and its calls to come
	task         task.Task
	memory       memory
	readings     readings
	reference    map[string]bool
}

type step struct {
	*eval.Step
	trial  *trial
	number int
	// order is the step's time, or that of a later one before it.
	order time.Time
	// fitting is its arguments, if they are known to fit its tool.
	fitting map[string]any
}

// take decides a call, and then lets it happen as it did.
func (r *importer) take(s step) {
	t := s.trial
	a, unknown := r.actionOf(s)
	c := &Call{
		Run: &eval.Ref{TaskID: t.TaskID, Trial: t.Trial, Step: s.number}, Source: t.Source, At: a.CreatedAt, Actor: a.Actor.Name,
		Capability: cmp.Or(a.Capability, s.Tool), Arguments: s.Arguments, Was: a.Decision, Action: a,
	}
	if s.Action != nil {
		c.ActionID = s.Action.ID
	}
	t.memory.forgetful = !r.History && !r.Catalog().Policy.AsksHistory()
	capability := r.find(a.Capability)
	switch {
	case s.Garbled != "" || s.Action != nil && !ruled(s.Action):
		r.skip(a)
	case capability == nil:
		c.Missing = []string{"which capability " + s.Tool + " is"}
		t.readings.write("")
		r.emit(c)
	default:
		var preview jsontext.Value // the arguments of the first read
		read := func(id string, arguments jsontext.Value) (any, error) {
			if preview == nil && id == capability.Declared.Preview.Call {
				preview = arguments
			}
			return r.read(t, a, id, arguments)
		}
		r.hearing = chain.Hearing{Capability: capability, Action: a, Arguments: s.fitting, Tasks: task.Lineage{&t.task}, Records: &records{Past: &t.memory}, Read: read}
		resource := r.decide(c, &r.hearing, unknown)
		if c.Was.Grant != "" && c.Would.Outcome == action.Ask { // a trace has no grants
			c.Would, c.Missing = action.Decision{}, []string{"the grants in force"}
		} else if a.Repeats != "" && c.Would.Outcome == action.Allow {
			c.Would = c.Was
		}
		c.Write = r.judge(s, capability)
		r.emit(c)
		r.happen(s, a, capability, resource)
		if preview != nil && s.Worked() && slices.ContainsFunc(r.ReturnsObject, func(glob string) bool { return config.Matches(glob, capability.ID) }) {
			t.readings.see(capability.Declared.Preview.Call, preview, s.Text)
		}
	}
	if t.left--; t.left == 0 {
		t.memory, t.readings, t.reference = memory{}, readings{}, nil
	}
}

var unknownOfTask = []string{"task.purpose", "task.kind", "task.stage", "task.state"}

func unknownOf(actor action.Actor) (unknown []string) {
	for _, field := range [...]struct {
		name  string
		known bool
	}{
		{"name", actor.Name != ""}, {"user", actor.User != ""}, {"agent", actor.Agent != ""},
		{"version", actor.Version != ""}, {"tenant", actor.Tenant != ""}, {"roles", actor.Roles != nil},
	} {
		if !field.known {
			unknown = append(unknown, "actor."+field.name)
		}
	}
	return unknown
}

// actionOf makes a stand-in for the record of a call, and lists the facts that it lacks.
func (r *importer) actionOf(s step) (a *action.Action, unknown []string) {
	unknown = unknownOfTask
	if s.Action != nil {
		a = new(*s.Action)
	} else {
		a = &r.standIn
		*a = action.Action{
			Capability: r.ids[s.Tool], Actor: r.Actor, CreatedAt: cmp.Or(s.At, r.Now), State: action.Succeeded,
			Decision: action.Decision{Outcome: action.Allow},
		}
		if s.Failed {
			a.State = action.Failed
		} else if s.Unanswered {
			a.State = action.Unknown
		}
		unknown = r.unknown
	}
	if a.CreatedAt.IsZero() {
		unknown = append(slices.Clip(unknown), "now")
	}
	a.ID, a.TaskID, a.RootTaskID = fmt.Sprintf("act_%d_%09d", s.trial.number, s.number), s.trial.TaskID, ""
	a.Input = action.Payload{Size: len(s.Arguments), Data: s.Arguments}
	return a, unknown
}

// happen gives the run what a call left behind: labels, history, a reading or a change.
func (r *importer) happen(s step, a *action.Action, capability *registry.Capability, resource action.Resource) {
	t := s.trial
	if a.State == action.Denied || s.Action != nil && a.StartedAt.IsZero() {
		t.memory.keep(t.task.ID, a, action.Resource{})
		r.ledger.settle(a.ID)
		return
	}
	done := *a
	done.Traits = capability.Traits
	if !s.Unanswered {
		t.task.Labels = task.With(t.task.Labels, capability.Traits.Returns)
		if !t.memory.forgetful {
			done.Output = output(s.Text, s.Failed)
		}
	}
	t.memory.keep(t.task.ID, &done, resource)
	harmless := s.Failed && capability.Declared.CleanErrors != nil && *capability.Declared.CleanErrors || a.Harmless()
	switch read := capability.Traits.Effect == action.Read; {
	case read && s.Worked():
		t.readings.see(capability.ID, s.Arguments, s.Text)
	case !read && !harmless:
		t.readings.write(resource.ID)
	}
	if harmless {
		r.ledger.refund(a.ID)
	}
	r.ledger.settle(a.ID)
}

// output puts a log's text of a result in the form of a provider's answer.
func output(text string, failed bool) action.Output {
	data := append(make([]byte, 0, len(text)+len(text)/4+64), `{"content":[{"type":"text","text":`...)
	data = append(rawjson.AppendString(data, text), "}]}"...)
	return action.Output{Payload: action.Payload{SHA256: "-", Size: len(data), Data: data}, Failed: failed}
}

// judge says whether a call was a wrong write, another write or neither.
func (r *importer) judge(s step, capability *registry.Capability) Write {
	t := s.trial
	if t.Reference == nil || t.Outcome == "" || !s.Worked() || capability.Traits.Effect == action.Read {
		return ""
	}
	if _, known := r.uses[s.Tool]; !known {
		r.uses[s.Tool] = eval.GuessUse(s.Tool)
	}
	if r.uses[s.Tool].PassesOn() {
		return ""
	}
	if t.Outcome != eval.Failed {
		return Other
	}
	if t.reference == nil {
		t.reference = map[string]bool{}
		for _, call := range t.Reference {
			t.reference[chain.ReadName(call.Tool, call.Arguments)] = true
		}
	}
	if !t.reference[chain.ReadName(s.Tool, s.Arguments)] {
		return Wrong
	}
	return Other
}
