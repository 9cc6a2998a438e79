package harness

import (
	"cmp"
	"net/http"
)

// Outcome is the answer to a call, in the same terms for every door. Its checks
// return it, so that they can be chained.
type Outcome struct {
	// Response has the action, or the JSON-RPC message, as it came.
	Response
	// ID and State are empty if no action was made.
	ID, State, ApprovalID string
	Replayed              bool
	// Class is that of the error.
	Class string
	// Text is what a model would read.
	Text string
	// Data is the tool's structured result.
	Data JSON

	success bool
}

func newOutcome(response Response, action JSON) Outcome {
	fields := action.members()
	text := func(name, path string) string { return JSON(fields[name]).Text(path) }
	return Outcome{
		Response: response, ID: text("id", ""), State: text("state", ""), ApprovalID: text("approval_id", ""),
		Replayed: text("replayed", "") == "true", Class: text("error", "class"),
		Text: cmp.Or(text("error", "message"), text("result", "summary"), text("detail", "")),
	}
}

func restOutcome(response Response) Outcome {
	o := newOutcome(response, response.Body)
	o.Data, o.success = response.Body.Get("result.data"), response.Status == http.StatusOK
	return o
}

func mcpOutcome(response Response) Outcome {
	message := response.Body.members()
	result, fault := JSON(message["result"]).members(), JSON(message["error"])
	o := newOutcome(response, cmp.Or(JSON(result["_meta"]), fault.Get("data")).Get("actionplane/action"))
	o.Text = cmp.Or(JSON(result["content"]).Text("0.text"), fault.Text("message"), JSON(message["detail"]).Text(""))
	o.Data, o.success = JSON(result["structuredContent"]), result != nil && string(result["isError"]) != "true"
	return o
}

// Is ends the test unless the action is in a state. Whatever the state, nothing
// but a success may look like one to a client that knows nothing of the plane.
func (o Outcome) Is(state string) Outcome {
	o.t.Helper()
	if o.State != state || o.success != (state == "SUCCEEDED") {
		o.t.Fatalf("want %q, got status %d: %.3000s", state, o.Status, o.Body)
	}
	return o
}

// Says checks what a model would read.
func (o Outcome) Says(parts ...string) Outcome {
	o.t.Helper()
	Contains(o.t, o.Text, parts...)
	return o
}

// Replays checks that the call was recognised as a retry of an earlier one.
func (o Outcome) Replays(earlier Outcome) Outcome {
	o.t.Helper()
	if o.ID != earlier.ID || !o.Replayed {
		o.t.Errorf("want a marked replay of %s, got: %.3000s", earlier.ID, o.Body)
	}
	return o
}

// Follows checks that the call made a new action, and was not taken for an earlier one.
func (o Outcome) Follows(earlier Outcome) Outcome {
	o.t.Helper()
	if o.ID == earlier.ID || o.Replayed {
		o.t.Errorf("want an action other than %s, got: %.3000s", earlier.ID, o.Body)
	}
	return o
}
