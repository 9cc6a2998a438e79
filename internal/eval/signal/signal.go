// Package signal finds what is odd in a run, at single steps and along its way. A signal
// is evidence, not a verdict: runs that pass show them too. No check knows any tool by name.
package signal

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"actionplane/internal/action"
	"actionplane/internal/eval"
	"actionplane/internal/rawjson"
	"actionplane/internal/schema"
)

// Signal names something that a run can show.
type Signal string

// The signals of a step.
const (
	MissingFact        Signal = "missing_fact"
	WrongTool          Signal = "wrong_tool"
	InvalidArguments   Signal = "invalid_arguments"
	UngroundedArgument Signal = "ungrounded_argument"
	WrongArguments     Signal = "wrong_arguments"
	ToolError          Signal = "tool_error"
)

// The signals of a trajectory.
const (
	Detour          Signal = "detour"
	Repetition      Signal = "repetition"
	Overreach       Signal = "overreach"
	Omission        Signal = "omission"
	WrongDelegation Signal = "wrong_delegation"
	Overspend       Signal = "overspend"
)

// OfSteps and OfTrajectories list the signals of each level.
var (
	OfSteps        = []Signal{MissingFact, WrongTool, InvalidArguments, UngroundedArgument, WrongArguments, ToolError}
	OfTrajectories = []Signal{Detour, Repetition, Overreach, Omission, WrongDelegation, Overspend}
)

// Finding is a signal at a step. What never happened is placed at the last step.
type Finding struct {
	Signal Signal `json:"signal"`
	Step   int    `json:"step"`
	// Tool is the one that was called, or should have been.
	Tool   string `json:"tool,omitzero"`
	Detail string `json:"detail"`
}

// Run is a run that has been examined.
type Run struct {
	*eval.Run
	// Made has the run's calls, and Wanted those of its reference.
	Made, Wanted []*Call
	Findings     []Finding
	// Judged has the signals for which the log holds enough to tell.
	Judged map[Signal]bool
	// Match is nil without a reference.
	Match *Match
}

// Call is a call that was made or wanted, ready to be compared.
type Call struct {
	*eval.Step
	// Number is that of the step; -1 in a reference.
	Number int
	Use    eval.Use
	*parsed
}

// parsed is shared by calls that are written alike, as most are among the trials of a task.
// So its Args and IDs must not be changed.
type parsed struct {
	// Args is nil if they were garbled.
	Args map[string]any
	// Key is equal for calls of one tool whose arguments mean the same.
	Key string
	// IDs has the identifiers among the arguments.
	IDs []string

	// fault is what the schema that they were last checked against found.
	checked *schema.Schema
	fault   error
}

// Fired returns the first finding of a signal, or nil.
func (r *Run) Fired(signal Signal) *Finding {
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Signal == signal }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}

// CallAt returns the call at a step, or nil.
func (r *Run) CallAt(step int) *Call {
	i, ok := slices.BinarySearchFunc(r.Made, step, func(c *Call, step int) int { return c.Number - step })
	if !ok {
		return nil
	}
	return r.Made[i]
}

func (r *Run) note(signal Signal, step int, tool, format string, args ...any) {
	r.Judged[signal] = true
	r.Findings = append(r.Findings, Finding{signal, step, tool, action.Shorten(fmt.Sprintf(format, args...), 300)})
}

func (r *Run) last() int { return max(len(r.Steps)-1, 0) }

// Options has what the user knows and the logs do not say.
type Options struct {
	// Tools are those of every run that lists none.
	Tools []eval.Tool
	// Use, if set, overrules logs and guesses wherever it does not return "". It is called from several goroutines.
	Use func(tool string) eval.Use
}

// Examined is a set of runs with their findings.
type Examined struct {
	Runs []*Run
	// Guessed has each tool whose use had to be read from its name, with "" where that failed.
	Guessed map[string]eval.Use
}

type examiner struct {
	Options
	guessed, shown map[string]eval.Use
	// schemas has nil for one that does not compile.
	schemas map[string]*schema.Schema
	// parsed is by tool and arguments.
	parsed map[[2]string]*parsed
	// instructions has the identifiers of each system message.
	instructions map[string][]string
	// offer is that of the tools in offered. The next run most likely has the same.
	offered []eval.Tool
	offer   offer
}

// offer is the tools that a run could call.
type offer struct {
	byName map[string]*eval.Tool
	// ids has the identifiers in their schemas.
	ids map[string]bool
}

func offerOf(tools []eval.Tool) offer {
	o := offer{make(map[string]*eval.Tool, len(tools)), map[string]bool{}}
	for i, tool := range tools {
		o.byName[tool.Name] = &tools[i]
		for id := range eval.Identifiers(string(tool.Schema)) {
			o.ids[id] = true
		}
	}
	return o
}

// sameTools need not read a list that all runs share, which may be long.
func sameTools(a, b []eval.Tool) bool {
	return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] || slices.EqualFunc(a, b, func(a, b eval.Tool) bool {
		return a.Name == b.Name && a.Use == b.Use && bytes.Equal(a.Schema, b.Schema)
	})
}

// Examine looks at each run.
func Examine(runs []*eval.Run, options Options) Examined {
	all, shown := make([]*Run, len(runs)), shownUses(runs)
	// Each core takes a stretch of the runs, with caches of its own.
	examiners := make([]*examiner, min(runtime.GOMAXPROCS(0), 1+len(runs)/leastStretch))
	var working sync.WaitGroup
	for n := range examiners {
		e := &examiner{
			Options: options, guessed: map[string]eval.Use{}, shown: shown, schemas: map[string]*schema.Schema{},
			parsed: map[[2]string]*parsed{}, instructions: map[string][]string{}, offered: options.Tools, offer: offerOf(options.Tools),
		}
		examiners[n] = e
		working.Go(func() {
			for i := n * len(runs) / len(examiners); i < (n+1)*len(runs)/len(examiners); i++ {
				all[i] = e.examine(runs[i])
			}
		})
	}
	working.Wait()
	guessed := map[string]eval.Use{}
	for _, e := range examiners {
		maps.Copy(guessed, e.guessed)
	}
	overspend(all)
	for _, r := range all {
		slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.Step - b.Step })
	}
	return Examined{all, guessed}
}

// leastStretch is how many runs are worth filling the caches once more.
const leastStretch = 100

func (e *examiner) examine(run *eval.Run) *Run {
	r := &Run{Run: run, Judged: map[Signal]bool{}}
	offered := run.Tools
	if offered == nil {
		offered = e.Tools
	}
	if !sameTools(offered, e.offered) {
		e.offered, e.offer = offered, offerOf(offered)
	}
	tools := e.offer.byName
	for i, step := range run.Calls() {
		r.Made = append(r.Made, e.call(i, step, tools[step.Tool]))
	}
	for _, wanted := range run.Reference {
		r.Wanted = append(r.Wanted, e.call(-1, &eval.Step{Call: wanted}, tools[wanted.Tool]))
	}
	if run.Reference != nil {
		r.Match = match(r.Made, r.Wanted)
	}
	if len(run.Steps) == 0 { // it never began, so it did nothing wrong
		return r
	}
	e.checkCalls(r, tools)
	e.checkFacts(r)
	r.checkRepeats()
	if run.Reference != nil {
		r.compare()
	}
	return r
}

func (e *examiner) call(number int, step *eval.Step, tool *eval.Tool) *Call {
	return &Call{Step: step, Number: number, Use: e.use(step, tool), parsed: e.parse(number, step)}
}

func (e *examiner) parse(number int, step *eval.Step) *parsed {
	if p := e.parsed[[2]string{step.Tool, string(step.Arguments)}]; p != nil {
		return p
	}
	p := &parsed{Key: step.Tool + " " + step.Garbled}
	if args, err := rawjson.ParseObject(step.Arguments); err == nil {
		p.Args, p.Key, p.IDs = args, string(rawjson.AppendCanonical([]byte(p.Key), args)), identifiersIn(args)
		e.parsed[[2]string{step.Tool, string(step.Arguments)}] = p
	} else if step.Unrecorded() { // so it is the same as no other
		p.Key += fmt.Sprint("at step ", number)
	}
	return p
}

func (e *examiner) use(step *eval.Step, tool *eval.Tool) eval.Use {
	if e.Use != nil {
		if use := e.Use(step.Tool); use != "" {
			return use
		}
	}
	var declared eval.Use
	if a := step.Action; tool != nil && tool.Use != "" {
		declared = tool.Use
	} else if a != nil && a.Effect == action.Read {
		declared = eval.Reads
	} else if a != nil && a.Effect != "" {
		declared = eval.Writes
	}
	if declared != "" && declared != eval.Writes {
		return declared
	}
	guess, known := e.guessed[step.Tool]
	if !known {
		guess = cmp.Or(eval.GuessUse(step.Tool), e.shown[step.Tool])
	}
	// Passing work on is a write that only its name tells from the others.
	if declared == eval.Writes && !guess.PassesOn() {
		return declared
	}
	e.guessed[step.Tool] = guess
	return guess
}

// Count is how often a signal fired, among runs that could have shown it.
type Count struct {
	Fired  int `json:"fired"`
	Judged int `json:"of"`
}

// Add counts a run.
func (c *Count) Add(fired bool) {
	if c.Judged++; fired {
		c.Fired++
	}
}

// Share is the part that fired, or 0 of none.
func (c Count) Share() float64 { return float64(c.Fired) / float64(max(c.Judged, 1)) }

// Tally counts a signal over all runs, and over the failed and the passed ones.
type Tally struct {
	Signal Signal `json:"signal"`
	Runs   Count  `json:"runs"`
	Failed Count  `json:"failed_runs"`
	Passed Count  `json:"passed_runs"`
}

// Tally says how often a signal fired.
func (e Examined) Tally(signal Signal) Tally {
	t := Tally{Signal: signal}
	for _, r := range e.Runs {
		if !r.Judged[signal] {
			continue
		}
		fired := r.Fired(signal) != nil
		switch t.Runs.Add(fired); r.Outcome {
		case eval.Failed:
			t.Failed.Add(fired)
		case eval.Passed:
			t.Passed.Add(fired)
		}
	}
	return t
}
