package action

import "time"

// Approval is a request for a person's decision. It is part of its action's
// record, and so binds that action's actor, capability version and arguments.
type Approval struct {
	ID     string         `json:"id"`
	Status ApprovalStatus `json:"status"`
	// Scope is how far a yes reaches.
	Scope       string    `json:"scope"`
	RequestedAt time.Time `json:"requested_at"`
	// ExpiresAt bounds both the decision and the start of execution.
	ExpiresAt time.Time `json:"expires_at"`
	// Decided is set only when a person approved or denied.
	Decided *Note `json:"decided,omitzero"`
}

// ScopeOnce covers one execution of one action.
const ScopeOnce = "once"

// ApprovalStatus is what became of a request.
type ApprovalStatus string

// The statuses. Void means that what was to be approved no longer exists.
const (
	ApprovalPending   ApprovalStatus = "pending"
	ApprovalApproved  ApprovalStatus = "approved"
	ApprovalDenied    ApprovalStatus = "denied"
	ApprovalExpired   ApprovalStatus = "expired"
	ApprovalCancelled ApprovalStatus = "cancelled"
	ApprovalVoid      ApprovalStatus = "void"
)

// ApprovalID is the id of the action's latest approval, or "".
func (a *Action) ApprovalID() string {
	if a.Approval == nil {
		return ""
	}
	return a.Approval.ID
}

// DeniedByPerson reports whether an approver said no.
func (a *Action) DeniedByPerson() bool {
	return a.Approval != nil && a.Approval.Status == ApprovalDenied
}
