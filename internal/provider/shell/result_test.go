package shell

import (
	"testing"

	"actionplane/internal/sandbox/egress"
)

func TestTheTextForAModel(t *testing.T) {
	all := Result{ExitCode: 6, Stdout: "out", Stderr: "err", Network: egress.Traffic{Refused: []string{"why"}}, Ingress: map[int]string{80: "a:1"}}
	for want, result := range map[string]Result{
		"[exit code 0, no output]": {},
		"as it is":                 {Stdout: "as it is"},
		"out\n[stderr]\nerr\n[network refused: why]\n[the user reaches port 80 at a:1]\n[exit code 6]": all,
	} {
		if got := result.Text(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
