package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"

	"github.com/spf13/cobra"

	"actionplane/internal/action"
	"actionplane/internal/audit"
	"actionplane/internal/config"
	"actionplane/internal/eval/logs"
	"actionplane/internal/plane"
	"actionplane/internal/replay"
	"actionplane/internal/store"
)

const limitHelp = "list at most this `number` of calls; 0 for all"

func (a *app) replayCommand() *cobra.Command {
	var options replay.Options
	var file, tools, reads string
	var shadow bool
	var limit int
	times := filters{}
	c := command("replay [FILE...]", "Decide recorded calls again under a candidate policy, and list what would change", 0, -1, func(ctx context.Context, paths []string) error {
		allowHeap(offlineSpare)
		if err := errors.Join(times.parse("since", &options.Since), times.parse("until", &options.Until), times.parse("now", &options.Now)); err != nil {
			return err
		}
		if actor := &options.Actor; actor.Roles != nil && !actor.Has(action.RoleAgent, action.RoleAdmin) {
			actor.Roles = append(actor.Roles, action.RoleAgent) // only those call tools
		}
		options.Actor.Name = options.Actor.Agent
		candidate, err := a.replayCandidate(file, shadow)
		if err != nil {
			return err
		}
		if err := a.replayFacts(candidate, &options, tools, reads); err != nil {
			return err
		}
		report, err := a.replayHistory(ctx, candidate, options, paths)
		if err != nil {
			return err
		}
		return a.showReplay(report, limit)
	})
	c.Long = c.Short + `.

With no FILE, the history is the plane's own log. A FILE is an audit export, or holds runs
as "actionplane eval" reads them. No provider is started or called.

Exit codes: 0 nothing would change, 1 something would, 3 that cannot be told.`
	flags := c.Flags()
	flags.StringVar(&file, "policy", "", "the candidate: a config `file`, or one with only a policy (default: the config as it is now)")
	flags.BoolVar(&shadow, "shadow", false, "try the candidate's shadow policy")
	times.span(c)
	flags.StringVar(&options.Capability, "capability", "", "only this capability or `glob`")
	flags.StringVar(&options.Tenant, "tenant", "", "only this `tenant`")
	flags.StringVar(&options.Filter.Actor, "actor", "", "only the actor with this `name`")
	flags.StringVar(&options.TaskID, "task", "", "only the task with this `id`")
	flags.IntVar(&limit, "limit", 100, limitHelp)
	flags.StringVar(&tools, "tools", "", "a `file` with the tools' definitions")
	nameFlags(c, &options.Names)
	flags.StringVar(&reads, "reads", "", "a `file` with what previews would have read when each imported run began")
	flags.StringSliceVar(&options.ReturnsObject, "returns-object", nil, "a write, or a `glob`, whose result in imported runs is what its preview would read next")
	times.flag(c, "now", "now", "the `time` of imported calls that have none")
	flags.StringVar(&options.Actor.Agent, "as-agent", "", "the `name` of the caller in imported runs")
	flags.StringVar(&options.Actor.Version, "as-version", "", "its `version`")
	flags.StringVar(&options.Actor.User, "as-user", "", "the `user` whom it acted for")
	flags.StringVar(&options.Actor.Tenant, "as-tenant", "", "its `tenant`")
	flags.StringSliceVar(&options.Actor.Roles, "as-role", nil, "a `role` of it")
	return c
}

func nameFlags(c *cobra.Command, names *replay.Names) {
	c.Flags().StringVar(&names.Provider, "provider", "", "the `provider` of the tools in imported runs")
	c.Flags().StringToStringVar(&names.IDs, "map", nil, "the capability of one tool in imported runs, as `NAME=ID`")
}

// replayCandidate reads a config as if it stood in the place of the plane's own.
func (a *app) replayCandidate(file string, shadow bool) (*replay.Candidate, error) {
	at, err := a.place()
	if err == nil && file == "" {
		err = at.missing()
	}
	if err != nil {
		return nil, err
	}
	cfg, err := readConfig(cmp.Or(file, at.config))
	if err != nil {
		return nil, err
	}
	if _, absent := os.Stat(at.config); file != "" && absent == nil {
		live, err := readConfig(at.config)
		if err != nil {
			return nil, err
		}
		if cfg.Path, cfg.Dir = live.Path, live.Dir; onlyPolicy(*cfg) {
			live.Policy, live.Shadow, cfg = cfg.Policy, cfg.Shadow, live
		} else if len(cfg.Providers) == 0 && len(live.Providers) > 0 {
			return nil, fmt.Errorf("%s has more than a policy, but no providers: give a whole config, or only version, policy and shadow", file)
		}
	}
	if shadow && cfg.Shadow == nil {
		return nil, fmt.Errorf("%s has no key shadow", cmp.Or(file, at.config))
	} else if shadow {
		cfg = cfg.Shadowed()
	}
	return plane.Candidate(cfg, at.dir)
}

func onlyPolicy(cfg config.Config) bool {
	bare, err := config.Parse(cfg.Path, []byte("version: 1"))
	if err == nil {
		bare.Path, bare.Dir, bare.Policy, bare.Shadow = cfg.Path, cfg.Dir, cfg.Policy, cfg.Shadow
	}
	return err == nil && reflect.DeepEqual(*bare, cfg)
}

// replayFacts reads the files that say what a history leaves out.
func (a *app) replayFacts(candidate *replay.Candidate, options *replay.Options, tools, reads string) (err error) {
	if tools != "" {
		err = a.unzipped(tools, func(from *bufio.Reader) error {
			defined, err := logs.ReadTools(tools, from)
			return cmp.Or(err, candidate.Teach(defined, options.Names))
		})
	}
	if reads != "" && err == nil {
		err = a.unzipped(reads, func(from *bufio.Reader) (err error) {
			options.Reads, err = replay.ParseReads(reads, from)
			return err
		})
	}
	return err
}

func (a *app) replayHistory(ctx context.Context, candidate *replay.Candidate, options replay.Options, paths []string) (report *replay.Report, err error) {
	defer a.slowly("replaying the history")()
	ofLog := func(name string, log audit.Log, err error) error {
		if err == nil && (options.Reads != nil || !options.Now.IsZero() || options.Actor.Key() != (action.Actor{}).Key() || options.Actor.Roles != nil) {
			err = errors.New("--reads, --now and --as-... are for imported runs: a plane's log has its own facts")
		}
		if err == nil {
			report, err = candidate.Log(name, log, options)
		}
		return err
	}
	if len(paths) == 0 {
		err = a.evidence(ctx, func(c *client) error {
			return c.download(ctx, "/v1/audit/export", func(export io.Reader) error {
				log, err := audit.ReadExport(export)
				return ofLog("log", log, err)
			})
		}, func(s *store.Store) error {
			log, err := s.Log(ctx)
			return ofLog("log", log, err)
		})
		return report, err
	}
	ofRuns := func(in io.Reader, paths ...string) error {
		var compiling sync.WaitGroup
		compiling.Go(candidate.Prepare)
		set, err := logs.Load(in, paths...)
		if compiling.Wait(); err == nil {
			report, err = candidate.Runs(set, options)
		}
		return err
	}
	if info, statErr := os.Stat(paths[0]); len(paths) == 1 && (statErr != nil || !info.IsDir()) {
		err = a.unzipped(paths[0], func(from *bufio.Reader) error {
			if head, _ := from.Peek(64); bytes.Contains(head, []byte(`"actionplane-audit/`)) {
				log, err := audit.ReadExport(from)
				return ofLog(paths[0], log, err)
			} else if statErr != nil || !info.Mode().IsRegular() { // a pipe can be read only once
				return ofRuns(from, "-")
			}
			return nil
		})
	}
	if report == nil && err == nil {
		err = ofRuns(a.in, paths...)
	}
	return report, err
}

func (a *app) showReplay(report *replay.Report, limit int) error {
	a.showDamage(report.Damaged)
	if !a.json {
		a.showProblems(report.Warnings)
	}
	switch err := a.print(report, func() { report.Text(a.out, max(limit, 0)) }); {
	case err != nil:
		return err
	case report.Changed > 0:
		return exitNo
	case report.Undecidable+len(report.Damaged) > 0 || report.Calls == 0:
		return exitUndecided
	}
	return nil
}

func (a *app) shadowCommand() *cobra.Command {
	query, limit := filters{}, 0
	c := a.remote("shadow", "Sum up where the shadow policy has disagreed with the live one", 0, 0, needStore, func(ctx context.Context, c *client, _ []string) error {
		if err := query.moment("since"); err != nil {
			return err
		}
		report, err := get[replay.Report](ctx, c, "/v1/shadow", query)
		if err != nil {
			return err
		}
		if report.PolicyVersion == "" {
			return errors.New("no shadow policy has run: put one under the config's key shadow, and run `actionplane reload`")
		}
		return a.showReplay(&report, limit)
	})
	query.flag(c, "since", "since", "from this `time` on: 2027-01-02, 2027-01-02T15:04:05Z, or 2h for two hours ago")
	c.Flags().IntVar(&limit, "limit", 100, limitHelp)
	return c
}
