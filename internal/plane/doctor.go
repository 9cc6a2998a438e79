package plane

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"actionplane/internal/audit"
	"actionplane/internal/config"
	"actionplane/internal/datadir"
	"actionplane/internal/sandbox"
	"actionplane/internal/sandbox/jail"
	"actionplane/internal/secret"
)

// Examination says what a machine can enforce, and whether each contract holds there.
type Examination struct {
	Tiers        map[jail.Tier]map[string]jail.Term `json:"tiers"`
	Environments []Verdict                          `json:"environments"`
}

// Verdict is one contract's. It has either Enforced or Error.
type Verdict struct {
	Name     string            `json:"name"`
	Enforced map[string]string `json:"enforced,omitempty"`
	Error    string            `json:"error,omitzero"`
	Unmet    *sandbox.Unmet    `json:"unmet,omitzero"`
}

// trialKeeper has no record, and so lets nothing out of its sandboxes.
func trialKeeper(dir datadir.Dir, vault *secret.Vault, log *slog.Logger) *sandbox.Keeper {
	return sandbox.New(sandbox.Options{Dir: string(dir), Vault: vault, Log: log, Record: func(audit.Event) error {
		return errors.New("a check keeps no record, so it has no network")
	}})
}

// Examine builds real sandboxes: one of each tier, and one for each of a config's environments.
func Examine(ctx context.Context, cfg *config.Config, dir datadir.Dir, log *slog.Logger) (found Examination, err error) {
	vault := secret.NewVault()
	s := setup{config: cfg, secrets: vault.Load(ctx, cfg), keeper: trialKeeper(dir, vault, masked(log, vault))}
	defer s.keeper.Close()
	defer context.AfterFunc(ctx, s.keeper.Close)()
	quota := config.StarterEnvironment("").Quota
	if found.Tiers, err = s.keeper.Probe(jail.Limits{CPU: 1, Memory: quota.Memory, Storage: quota.Storage, Processes: quota.Processes, GPUs: 1}); err != nil {
		return found, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Environments)) {
		verdict := Verdict{Name: name}
		c, err := s.contract(name)
		if err == nil {
			environment := s.keeper.Open(c)
			verdict.Enforced, err = environment.Check()
			environment.Close()
		}
		if err != nil {
			verdict.Error = vault.MaskText(err.Error())
			verdict.Unmet, _ = errors.AsType[*sandbox.Unmet](err)
		}
		found.Environments = append(found.Environments, verdict)
	}
	return found, nil
}
