//go:build unix

package mcp

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/provider"
)

func TestOnlyDeclaredVariablesReachTheProcess(t *testing.T) {
	t.Setenv("UNDECLARED", "x")
	t.Setenv("HOME", "/home/someone")
	got := start(t, asProcess(t, "sdk", "DECLARED=y")).text(provider.Call{Tool: "environment"})
	if strings.Contains(got, "UNDECLARED") || !strings.Contains(got, "DECLARED=y") ||
		!strings.Contains(got, "HOME=/home/someone") || !strings.Contains(got, "PATH="+os.Getenv("PATH")) {
		t.Errorf("got %s", got)
	}
}

func TestACrashLosesOnlyTheCallInFlight(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	options := asProcess(t, "sdk")
	options.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	w := start(t, options, noRestarts)
	before := w.text(provider.Call{Tool: "whoami"})
	_, err := w.try("exit")
	const why = "exit status 3; its last output:\nout of luck"
	wantLost(t, err, why)
	wantLost(t, receive(t, w.faults), why)
	if after := w.text(provider.Call{Tool: "whoami"}); after == before || len(w.listings) != 2 {
		t.Errorf("process %s followed %s, with %d listings", after, before, len(w.listings))
	}
	if w.Close(); !strings.Contains(log.String(), `line="out of luck"`) {
		t.Errorf("logged %s", &log)
	}
}

func TestAKilledProcessIsRestarted(t *testing.T) {
	t.Parallel()
	w := start(t, asProcess(t, "sdk"), func(s *server) { s.timing.backoff = time.Millisecond })
	pid, err := strconv.Atoi(w.text(provider.Call{Tool: "whoami"}))
	if receive(t, w.listings); err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Fatalf("cannot kill %d: %v", pid, err)
	}
	wantLost(t, receive(t, w.faults), "killed")
	w.awaitListing(`"echo"`)
}

func TestACrashLoopIsNotRespawnedByEveryCall(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	w := start(t, Options{Command: "sh", Args: []string{"-c", "echo >>starts; echo no config >&2; exit 2"}, Dir: dir}, noRestarts)
	for range 100 {
		_, err := w.try("t")
		wantNotSent(t, err, "exit status 2; its last output:\nno config")
	}
	if starts, _ := os.ReadFile(filepath.Join(dir, "starts")); len(starts) < 2 || len(starts) > 25 {
		t.Errorf("started %d times", len(starts))
	}
}

func TestAMissingCommandWorksOnceInstalled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := asProcess(t, "sdk", "PATH=/nowhere:"+dir)
	binary := options.Command
	options.Command = "some-server"
	w := start(t, options, noRestarts)
	wantLost(t, receive(t, w.faults), `no "some-server" in the PATH "/nowhere:`+dir)
	for range 10 {
		_, err := w.try("echo")
		wantNotSent(t, err, "command not found")
	}
	if err := os.Symlink(binary, filepath.Join(dir, "some-server")); err != nil {
		t.Fatal(err)
	}
	w.text(provider.Call{Tool: "whoami"})
}

func TestBadLinesFailOnlyTheirOwnCall(t *testing.T) {
	t.Parallel()
	options := asProcess(t, "rough")
	options.MaxResult = 1000
	w := start(t, options)
	before := w.text(provider.Call{Tool: "whoami"})
	for tool, why := range map[string]string{"big": "limit of 1000 bytes", "huge": "limit of 1000 bytes", "garbled": "cannot be read"} {
		_, err := w.try(tool)
		wantLost(t, err, why)
	}
	if after := w.text(provider.Call{Tool: "whoami"}); after != before {
		t.Errorf("%s was replaced by %s", before, after)
	}
	if got := w.text(provider.Call{Tool: "last"}); got != "bye" {
		t.Errorf("the answer before the exit was %q", got)
	}
}

func TestAProcessThatStopsReadingHoldsNobody(t *testing.T) {
	t.Parallel()
	w := start(t, asProcess(t, "rough"), func(s *server) { s.timing.backoff = time.Millisecond })
	w.text(provider.Call{Tool: "deaf"})
	call := func() error {
		ctx, cancel := context.WithTimeout(w.ctx, 300*time.Millisecond)
		defer cancel()
		_, err := w.Call(ctx, provider.Call{Tool: "t", Arguments: jsontext.Value(`{"a":"` + strings.Repeat("x", 1<<20) + `"}`)})
		return err
	}
	wantLost(t, call(), "no answer")
	wantNotSent(t, call(), "not reading")
}

func TestAHungProcessIsReplaced(t *testing.T) {
	t.Parallel()
	w := start(t, asProcess(t, "rough"), func(s *server) {
		s.timing.relist, s.timing.list, s.timing.backoff = 20*time.Millisecond, 300*time.Millisecond, time.Millisecond
	})
	before := w.text(provider.Call{Tool: "whoami"})
	w.text(provider.Call{Tool: "deaf"})
	wantLost(t, receive(t, w.faults), "cannot list tools")
	for strings.Contains(receive(t, w.listings), before) {
	}
}
