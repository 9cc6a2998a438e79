package action

// Effect is what a capability does to the world.
type Effect string

// The effects, mildest first.
const (
	Read         Effect = "read"
	Reversible   Effect = "reversible"
	Irreversible Effect = "irreversible"
)

// Risk is how much harm a wrong call can do.
type Risk string

// The risk levels.
const (
	RiskLow    Risk = "low"
	RiskMedium Risk = "medium"
	RiskHigh   Risk = "high"
)

// Label says what kind of content a result holds. Labels stay with the task
// that read it.
type Label string

// The labels.
const (
	Untrusted Label = "untrusted"
	Sensitive Label = "sensitive"
)

// Traits are what the plane believes about a capability: the operator's
// declarations, over trusted annotations, over the cautious defaults.
type Traits struct {
	Effect   Effect  `json:"effect"`
	Risk     Risk    `json:"risk"`
	Outbound bool    `json:"outbound,omitzero"`
	Returns  []Label `json:"returns,omitempty"`
}

// Resource is the object that an action works on. Either field may be empty.
type Resource struct {
	ID     string `json:"id,omitzero"`
	Tenant string `json:"tenant,omitzero"`
}
