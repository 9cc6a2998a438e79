package shell

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"actionplane/internal/sandbox/egress"
)

// Result is what a program did.
type Result struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	// StdoutCut and StderrCut count the bytes that are left out of the middle.
	StdoutCut int64          `json:"stdout_cut,omitzero"`
	StderrCut int64          `json:"stderr_cut,omitzero"`
	Network   egress.Traffic `json:"network,omitzero"`
	Ingress   map[int]string `json:"ingress,omitempty"`
}

// Text is the result for a model: stdout as it is, then whatever else there is to say.
func (r *Result) Text(notes ...string) string {
	var text strings.Builder
	text.WriteString(r.Stdout)
	note := func(format string, args ...any) {
		if text.Len() > 0 && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		fmt.Fprintf(&text, format, args...)
	}
	if r.Stderr != "" {
		note("[stderr]\n%s", r.Stderr)
	}
	for _, refused := range r.Network.Refused {
		note("[network refused: %s]", refused)
	}
	for _, port := range slices.Sorted(maps.Keys(r.Ingress)) {
		note("[the user reaches port %d at %s]", port, r.Ingress[port])
	}
	for _, line := range notes {
		note("[%s]", line)
	}
	if r.ExitCode != 0 {
		note("[exit code %d]", r.ExitCode)
	}
	return cmp.Or(text.String(), "[exit code 0, no output]")
}
