package action

// Environment is where an action runs, if that is in a sandbox.
type Environment struct {
	Name string `json:"name"`
	// Sandbox is the same for all actions that share files and processes.
	Sandbox string `json:"sandbox"`
	// Enforced says, for each term of the contract, how it is held.
	Enforced map[string]string `json:"enforced,omitempty"`
}
