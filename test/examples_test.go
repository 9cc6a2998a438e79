package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	h "actionplane/test/harness"
)

// runExample runs an example and its policy tests, as its README says. It returns
// the story, the states that it tells of, and the sample system's own ledger.
func runExample(t *testing.T, name string) (story, states, ledger string) {
	t.Helper()
	dir, err := filepath.Abs(filepath.Join("..", "examples", name))
	h.Must(t, err)
	p := h.New(t, "") // building it has go test watch the sources, the examples' too
	p.Env = append(p.Env, "SHOP_TOKEN=not-used-here")
	config := filepath.Join(dir, "actionplane.yaml")
	p.Run("check", "--config", config)
	h.Contains(t, p.Run("policy", "test", "--config", config), " passed, 0 failed")

	var stderr strings.Builder
	run := exec.CommandContext(t.Context(), "go", "run", "-buildvcs=false", dir)
	run.Env, run.Stderr = append(os.Environ(), "CGO_ENABLED=0"), &stderr
	output, err := run.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, output, stderr.String())
	}
	story, ledger, _ = strings.Cut(string(output), "'s ledger:\n")
	states = strings.Join(regexp.MustCompile(`(?m)^  [A-Z_]{6,}`).FindAllString(story, -1), "")
	return story, strings.Join(strings.Fields(states), " "), ledger
}

func TestRefundDeskRunsAsWritten(t *testing.T) {
	t.Parallel()
	story, states, ledger := runExample(t, "refund-desk")
	h.Equal(t, "the shop's ledger", ledger, "  paid 30 on A-1\n  paid 145 on A-2\n  paid 40 on G-1\n")
	h.Equal(t, "outcomes", states, "SUCCEEDED SUCCEEDED SUCCEEDED SUCCEEDED FAILED DENIED DENIED SUCCEEDED")
	h.Contains(t, story, "from 0 to 160", "the real system has not changed", "rule own-orders", "rule daily")
}

func TestReleasePipelineRunsAsWritten(t *testing.T) {
	t.Parallel()
	story, states, ledger := runExample(t, "release-pipeline")
	h.Equal(t, "the build system's ledger", ledger, `  tested checkout 2.4.0
  deployed checkout 2.4.0 to production, skip_checks false
  rolled checkout back to 2.3.9 in production
  tested checkout 2.4.1
  deployed checkout 2.4.1 to production, skip_checks false
`)
	h.Equal(t, "outcomes", states, "SUCCEEDED DENIED SUCCEEDED FAILED FAILED SUCCEEDED SUCCEEDED SUCCEEDED")
	h.Contains(t, story, "rule tested-first", "The undo is done", "Covered by a plan approval", `COMPLETED, with the state {"live":"2.4.1"`)
}
