package policy

import "actionplane/internal/action"

// Explanation is a decision with the part that each rule and floor played.
type Explanation struct {
	action.Decision
	// Rules has every rule on the tool: the built-in ones, then the rest by id.
	Rules []RuleResult `json:"rules"`
	// Floors has every floor under ask_for.
	Floors []FloorResult `json:"floors"`
}

// Result is how a rule came out.
type Result string

// The results.
const (
	Matched    Result = "matched"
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
	Result    Result         `json:"result"`
	Error     string         `json:"error,omitzero"`
}

// FloorResult is one floor's part in a decision.
type FloorResult struct {
	Floor   action.Floor `json:"floor"`
	Applies bool         `json:"applies"`
	// WaivedBy is the allow rule that lifted a floor that applies.
	WaivedBy string `json:"waived_by,omitzero"`
}

// Explain is Decide, with its working shown. It reveals the policy, so it is
// for operators and not for agents.
func (r *Rules) Explain(f *Facts) Explanation {
	e := Explanation{Rules: []RuleResult{}, Floors: []FloorResult{}}
	decision := r.decide(f, &e)
	e.Decision = decision
	return e
}

func (e *Explanation) addRule(r *rule, matched bool, err error) {
	if e == nil {
		return
	}
	result := RuleResult{
		ID: r.ID, At: r.Pos.String(), Decision: r.Decision, Condition: r.When.Text,
		Paths: append([]string(nil), r.Paths...), Result: NotMatched,
	}
	if err != nil {
		result.Result, result.Error = Failed, err.Error()
	} else if matched {
		result.Result = Matched
	}
	e.Rules = append(e.Rules, result)
}

func (e *Explanation) addFloor(floor action.Floor, applies bool, waiver *rule) {
	if e == nil {
		return
	}
	result := FloorResult{Floor: floor, Applies: applies}
	if waiver != nil {
		result.WaivedBy = waiver.ID
	}
	e.Floors = append(e.Floors, result)
}
