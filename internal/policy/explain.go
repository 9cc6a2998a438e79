package policy

import (
	"cmp"
	"slices"

	"actionplane/internal/action"
	"actionplane/internal/policy/bash"
)

// Explanation is a decision with the part that each rule and floor played.
type Explanation struct {
	action.Decision
	// Rules has every rule on the tool: the built-in ones, then the rest by id.
	Rules []RuleResult `json:"rules"`
	// Floors has every floor under ask_for.
	Floors []FloorResult `json:"floors"`
	// Parts has those of a shell command, if a rule looks into it.
	Parts []PartResult `json:"parts,omitempty"`

	listed map[*rule]int // the index in Rules, while they are gathered
}

// Result is how a rule came out.
type Result string

// The results.
const (
	Matched Result = "matched"
	// Perhaps means that only running the command would tell.
	Perhaps    Result = "perhaps"
	NotMatched Result = "not_matched"
	Failed     Result = "error"
)

// RuleResult is one rule's part in a decision.
type RuleResult struct {
	ID string `json:"id"`
	// At is "file:line"; it is empty for a rule that no file holds.
	At        string         `json:"at,omitzero"`
	Decision  action.Outcome `json:"decision"`
	Condition string         `json:"condition,omitzero"`
	Paths     []string       `json:"paths,omitempty"`
	Commands  []string       `json:"commands,omitempty"`
	Except    []string       `json:"except_commands,omitempty"`
	// Result is Matched if the rule matched any part of a command.
	Result Result `json:"result"`
	Error  string `json:"error,omitzero"`
}

// FloorResult is one floor's part in a decision.
type FloorResult struct {
	Floor   action.Floor `json:"floor"`
	Applies bool         `json:"applies"`
	// WaivedBy is the allow rule that lifted a floor that applies, if every part has one.
	WaivedBy string `json:"waived_by,omitzero"`
}

// PartResult is the decision on one part of a command.
type PartResult struct {
	Text    string         `json:"text"`
	Outcome action.Outcome `json:"outcome"`
	Rule    string         `json:"rule"`
	// Doubt is why a commands pattern that fits it may not allow it.
	Doubt string `json:"doubt,omitzero"`
}

// Explain is Decide, with its working shown. It reveals the policy, so it is
// for operators and not for agents.
func (r *Rules) Explain(f *Facts) Explanation {
	e := Explanation{Rules: []RuleResult{}, Floors: []FloorResult{}, listed: map[*rule]int{}}
	decision := r.decide(f, &e)
	e.Decision, e.listed = decision, nil
	return e
}

func (e *Explanation) addRule(r *rule, answer bash.Answer, err error) {
	if e == nil {
		return
	}
	i, seen := e.listed[r]
	if !seen {
		i, e.listed[r] = len(e.Rules), len(e.Rules)
		e.Rules = append(e.Rules, RuleResult{
			ID: r.ID, At: r.Pos.String(), Decision: r.Decision, Condition: r.When.Text, Result: NotMatched,
			Paths: slices.Clone(r.Paths), Commands: slices.Clone(r.Commands), Except: slices.Clone(r.ExceptCommands),
		})
	}
	switch result := &e.Rules[i]; {
	case result.Result == Failed:
	case err != nil:
		result.Result, result.Error = Failed, err.Error()
	case answer == bash.Yes:
		result.Result = Matched
	case answer == bash.Perhaps && result.Result == NotMatched:
		result.Result = Perhaps
	}
}

func (e *Explanation) addFloor(floor action.Floor, applies bool, waiver *rule) {
	if e == nil {
		return
	}
	i := slices.IndexFunc(e.Floors, func(f FloorResult) bool { return f.Floor == floor })
	switch {
	case i < 0 && waiver != nil:
		e.Floors = append(e.Floors, FloorResult{floor, applies, waiver.ID})
	case i < 0:
		e.Floors = append(e.Floors, FloorResult{floor, applies, ""})
	case waiver == nil:
		e.Floors[i].WaivedBy = ""
	}
}

func (e *Explanation) addPart(c *call, v verdicts) {
	if e != nil && v.part != nil {
		d := c.conclude(v)
		e.Parts = append(e.Parts, PartResult{action.Shorten(v.part.Text, maxQuote), d.Outcome, d.Rule, cmp.Or(v.part.doubt, v.part.Doubt())})
	}
}
