package cli

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"actionplane/internal/config"
	"actionplane/internal/plane"
	"actionplane/internal/sandbox/jail"
)

func (a *app) doctorCommand() *cobra.Command {
	return command("doctor", "Say what this machine can enforce, and whether each environment's contract holds", 0, 0, func(ctx context.Context, _ []string) error {
		at, err := a.place()
		if err != nil {
			return err
		}
		file, err := plane.ReadConfig(at.config)
		if err != nil {
			return err
		}
		cfg, err := config.Parse(file.Path, file.Text)
		if err != nil {
			return err
		}
		found, err := plane.Examine(ctx, cfg, at.dir, a.logger(slog.LevelError))
		if err != nil {
			return err
		}
		ok := !slices.ContainsFunc(found.Environments, func(v plane.Verdict) bool { return v.Error != "" })
		return answer(a.print(found, func() { a.showExamination(found) }), ok)
	})
}

func (a *app) showExamination(found plane.Examination) {
	for _, tier := range []jail.Tier{jail.Namespaces, jail.Landlock} {
		terms := found.Tiers[tier]
		a.say("The %s tier, on this machine:", tier)
		names := []string{"isolation", "overlay", "network", "cpu", "memory", "storage", "processes", "gpu"}
		if terms["isolation"].How == "" {
			names = names[:1]
		}
		for _, name := range names {
			if term := terms[name]; term.How != "" {
				a.say("  yes  %-10s %s", name, term.How)
			} else {
				a.showUnmet(name, term.Why, term.Fix)
			}
		}
		a.say("")
		if len(names) > 1 {
			break // the weaker one is never used where this is to be had
		}
	}
	for _, verdict := range found.Environments {
		a.say("Environment %s:", verdict.Name)
		if unmet := verdict.Unmet; unmet != nil {
			a.showUnmet(unmet.Term, unmet.Why, unmet.Fix)
		} else if verdict.Error != "" {
			a.say("  no   %s", verdict.Error)
		}
		for _, term := range slices.Sorted(maps.Keys(verdict.Enforced)) {
			a.say("       %-10s %s", term, verdict.Enforced[term])
		}
		a.say("")
	}
	a.say("An agent that has an unconfined shell as your user can do all that you can, approving included.")
	a.say("Give it only the built-in shell, or start it with `actionplane exec`.")
}

func (a *app) showUnmet(term, why, fix string) {
	a.say("  no   %-10s %s", term, why)
	a.say("       %-10s Fix: %s", "", fix)
}
