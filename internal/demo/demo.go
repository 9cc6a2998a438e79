// Package demo tells the product's story on a real plane. Only the sample system
// and the agent are scripted.
package demo

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"actionplane"
	"actionplane/internal/audit"
	"actionplane/internal/display"
	"actionplane/internal/store"
)

//go:embed actionplane.yaml
var config string

// Options say how the demo talks to its viewer.
type Options struct {
	In  io.Reader
	Out io.Writer
	// Yes approves without asking.
	Yes bool
	// Data is an empty folder in which to leave the records; "" to leave none.
	Data string
}

// Summary is what happened.
type Summary struct {
	Actions []actionplane.Action `json:"actions"`
	System  Ledger               `json:"system"`
	Audit   audit.Report         `json:"audit"`
}

type show struct {
	Options
	plane   *actionplane.Plane
	system  *releases
	input   *bufio.Reader
	step    int
	summary Summary
}

var (
	agent  = actionplane.Identity{Name: "release-bot", AgentVersion: "1.4", Roles: []string{"agent"}}
	viewer = actionplane.Approver("you")
)

// Run plays the demo.
func Run(ctx context.Context, options Options) (Summary, error) {
	s := &show{Options: options, system: newReleases(), input: bufio.NewReader(options.In)}
	if entries, _ := os.ReadDir(s.Data); len(entries) > 0 {
		return Summary{}, fmt.Errorf("%s is not empty: the demo needs a data folder of its own", s.Data)
	}
	var err error
	if s.Data == "" {
		if s.Data, err = os.MkdirTemp("", "actionplane-demo-"); err != nil {
			return Summary{}, err
		}
		defer os.RemoveAll(s.Data)
	}
	if s.plane, err = actionplane.Open(ctx, actionplane.Options{ConfigText: config, Data: s.Data, Log: slog.New(slog.DiscardHandler)}); err != nil {
		return Summary{}, err
	}
	if err = s.plane.Register(s.system.tools()...); err == nil {
		err = s.story(ctx)
	}
	if err = errors.Join(err, s.plane.Close()); err == nil {
		err = s.trail(ctx)
	}
	return s.summary, err
}

func (s *show) story(ctx context.Context) error {
	s.say("An agent works on a sample release system, under this config:\n\n    %s", strings.ReplaceAll(strings.TrimSpace(config), "\n", "\n    "))

	s.scene("The agent drafts a change. That can be undone, so it just runs.")
	checkout, err := s.draft(ctx, change{"checkout", "2.4.0"})
	if err != nil {
		return err
	}

	s.scene("It asks to deploy. The plane previews that and waits for a person: you. Then it commits, and reads the result back.")
	const purpose = "Ship the fix for double charges"
	if err := s.deploy(ctx, checkout, purpose); err != nil {
		return err
	}

	s.scene("The agent never saw that answer, so it tries again. The plane recognises the call.")
	if _, err := s.call(ctx, "production.deploy", checkout, purpose); err != nil {
		return err
	}

	s.scene("It tries something forbidden.")
	if _, err := s.call(ctx, "production.drop_database", database{"orders"}, "Free some disk space"); err != nil {
		return err
	}

	s.scene(`It deploys another service. This one's tool will answer "deployed", and change nothing.`)
	search, err := s.draft(ctx, change{stuck, "7.1.0"})
	if err == nil {
		err = s.deploy(ctx, search, "Ship the new ranking")
	}
	if err != nil {
		return err
	}

	ledger := s.system.read()
	s.summary.System = ledger
	s.scene("What the release system itself says.")
	s.say("  checkout %s and search %s are live; deploys: %d; database dropped: %t", ledger.Live["checkout"], ledger.Live[stuck], ledger.Deploys, ledger.Dropped)
	return nil
}

func (s *show) draft(ctx context.Context, c change) (d deploy, err error) {
	created, err := s.call(ctx, "change.create", c, "")
	if err != nil {
		return d, err
	}
	if created.State != actionplane.Succeeded {
		return d, errors.New(created.Error.Message)
	}
	err = json.Unmarshal(created.Result.Data, &d)
	return d, err
}

func (s *show) deploy(ctx context.Context, d deploy, purpose string) error {
	if _, err := s.call(ctx, "production.deploy", d, purpose); err != nil {
		return err
	}
	return s.decide(ctx)
}

func (s *show) say(format string, args ...any) { fmt.Fprintf(s.Out, format+"\n", args...) }

func (s *show) scene(title string) {
	s.step++
	s.say("\n%d. %s\n", s.step, title)
}

// call is the scripted agent's only move.
func (s *show) call(ctx context.Context, capability string, arguments any, purpose string) (actionplane.Action, error) {
	a, err := s.plane.Submit(ctx, actionplane.Request{By: agent, Capability: capability, Arguments: arguments, Purpose: purpose})
	if err != nil {
		return a, err
	}
	s.summary.Actions = append(s.summary.Actions, a)
	s.say("  agent: %s %s", capability, a.Arguments)
	s.tell(a)
	return a, nil
}

func (s *show) tell(a actionplane.Action) {
	text := string(a.State)
	if a.Replayed {
		text += " (replayed: the same action, not a new one)"
	}
	switch {
	case a.Error != nil:
		text += ". " + a.Error.Message
	case a.Result != nil:
		text += " " + a.Result.Summary
	}
	if a.Verification.Status == "passed" && !a.Replayed {
		text += ", and read back: the real system agrees"
	}
	for _, finding := range a.Verification.Findings {
		text += fmt.Sprintf(" Expected %s, found %s.", finding.Expected, finding.Observed)
	}
	s.say("  plane: %s", display.Line(text))
}

// decide puts the waiting request to the viewer.
func (s *show) decide(ctx context.Context) error {
	cards, err := s.plane.Approvals(ctx, viewer)
	if err != nil || len(cards) != 1 {
		return errors.Join(err, fmt.Errorf("expected one request to wait, and found %d", len(cards)))
	}
	s.say("")
	display.Card(s.Out, cards[0], nil)
	yes, err := s.ask(ctx, "Approve?")
	if err != nil {
		return err
	}
	if yes {
		_, err = s.plane.Approve(ctx, viewer, cards[0].ID, actionplane.Verdict{})
	} else {
		err = s.plane.Deny(ctx, viewer, cards[0].ID, "Not today")
	}
	if err != nil {
		return err
	}
	decided, err := s.plane.Wait(ctx, viewer, cards[0].ActionID)
	s.summary.Actions = append(s.summary.Actions, decided)
	s.say("")
	s.tell(decided)
	return err
}

func (s *show) ask(ctx context.Context, question string) (bool, error) {
	fmt.Fprintf(s.Out, "\n  %s [y/N] ", question)
	if s.Yes {
		s.say("y (--yes)")
		return true, nil
	}
	answer := make(chan string, 1)
	go func() {
		line, err := s.input.ReadString('\n')
		if err != nil && line == "" {
			s.say("(no input, so no; --yes approves)")
		}
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes", nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// trail reads the closed plane's store, as a reviewer would after the fact.
func (s *show) trail(ctx context.Context) error {
	records, err := store.Open(s.Data, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer records.Close()
	events, err := records.Search(ctx, store.Search{Limit: 1000})
	if err != nil {
		return err
	}
	slices.Reverse(events)
	s.scene("The trail, as it is on disk.")
	var rows [][]string
	for _, e := range events {
		if e.Kind != audit.KindReplay && (e.Kind != audit.KindAction || len(e.Path) == 0) {
			continue
		}
		// A verifier reads again and again, and once is enough to show.
		if step := display.Step(e); len(rows) == 0 || !slices.Equal(rows[len(rows)-1][1:], step) {
			rows = append(rows, append([]string{fmt.Sprint("  ", e.Seq)}, step...))
		}
	}
	display.Table(s.Out, "", rows)
	if s.summary.Audit, err = records.Verify(ctx, nil); err != nil {
		return err
	}
	if !s.summary.Audit.OK {
		return s.summary.Audit.Damage
	}
	s.say("\n  All %d records verify against the log's signed Merkle root.", s.summary.Audit.Records)
	s.say("\nNext, govern a real MCP server:  actionplane mcp -- npx -y @modelcontextprotocol/server-filesystem .")
	return nil
}
