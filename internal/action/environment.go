package action

// Environment is where an action runs, if that is in a sandbox.
type Environment struct {
	Name string `json:"name"`
	// Sandbox is the same for all actions that share files and processes.
	Sandbox string `json:"sandbox"`
	// Builtin marks one of the plane's own tools. It works on its sandbox alone, and can be stopped for sure.
	Builtin bool `json:"builtin,omitzero"`
	// Disposable is set if the sandbox is this action's alone.
	Disposable bool `json:"disposable,omitzero"`
	// Enforced says, for each term of the contract, how it is held.
	Enforced map[string]string `json:"enforced,omitempty"`
}

// Stoppable reports whether the plane can cut the action short, and know that nothing of it runs on.
func (a *Action) Stoppable() bool { return a.Environment != nil && a.Environment.Builtin }

// Sandbox is the one that the action shares with others, or "".
func (a *Action) Sandbox() string {
	if a.Environment == nil || a.Environment.Disposable {
		return ""
	}
	return a.Environment.Sandbox
}
