package action

// Outcome is a policy's answer.
type Outcome string

// The outcomes. Deny beats ask beats allow.
const (
	Allow Outcome = "ALLOW"
	Ask   Outcome = "ASK"
	Deny  Outcome = "DENY"
)

// Floor is a reason under ask_for that raises an allow to an ask.
type Floor string

// The floors.
const (
	FloorIrreversible Floor = "irreversible"
	FloorHighImpact   Floor = "high_impact"
	FloorCrossTenant  Floor = "cross_tenant"
	FloorExfiltration Floor = "exfiltration"
)

// Decision is a policy's answer with its grounds.
type Decision struct {
	Outcome Outcome `json:"outcome"`
	// Rule is the rule that decided. Ids that start with "actionplane/" are
	// the plane's own.
	Rule          string   `json:"rule"`
	PolicyVersion string   `json:"policy_version"`
	Reason        string   `json:"reason"`
	Alternatives  []string `json:"alternatives"`
	// AskedFor lists every ground for an ask: each floor that applies, by its
	// name, and each matching ask rule, as "rule:ID". An approval covers only
	// the grounds that its approver saw.
	AskedFor []string `json:"asked_for,omitempty"`
	// Approvers has one list for each matching ask rule that names approvers.
	// Whoever approves must match an entry ("role:R" or "user:U") of every list.
	Approvers [][]string `json:"approvers,omitempty"`
	// Quorum is how many different people must approve, if more than one.
	Quorum int `json:"quorum,omitzero"`
	// NotRequester keeps the user for whom the agent acts from approving.
	NotRequester bool `json:"not_requester,omitzero"`
	// Grant is the remembered approval that turned an ask into this allow, and
	// GrantedBy the names of those who gave it.
	Grant     string   `json:"grant,omitzero"`
	GrantedBy []string `json:"granted_by,omitempty"`
}
