// Package test checks the real binary from outside: the promises of the design,
// and faults that users of other gateways have met, each named after its case.
//
// ACTIONPLANE_TEST_FULL=1 runs the long forms, and ACTIONPLANE_TEST_SEED seeds the
// kill test.
package test

import (
	"runtime"
	"testing"

	h "actionplane/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// The states of an action.
const (
	waiting    = "WAITING_APPROVAL"
	authorized = "AUTHORIZED"
	running    = "RUNNING"
	unknown    = "UNKNOWN"
	succeeded  = "SUCCEEDED"
	failed     = "FAILED"
	denied     = "DENIED"
	expired    = "EXPIRED"
	cancelled  = "CANCELLED"
	// noAction is the state of a request that was refused before it became one.
	noAction = ""
)

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("this needs sh or signals")
	}
}
