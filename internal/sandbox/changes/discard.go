package changes

import (
	"context"
	"strings"

	"actionplane/internal/sandbox/changes/tree"
)

// Discard drops the changes to some paths, withheld ones too, and counts them. Unless the
// contract has no snapshots, it first takes an automatic one, whose name it returns.
func (s *Set) Discard(ctx context.Context, sandbox Sandbox, paths Paths) (dropped int, saved string, err error) {
	keeps := s.workspace.options.Snapshots > 0
	// What is about to leave the layer needs no copy.
	leaves := func(path string) bool {
		for _, m := range s.workspace.overlays {
			if rest, found := strings.CutPrefix(path, changesFolder+"/"+m.key+"/"+upperFolder+"/"); found {
				return paths.picks(string(spot{m, rest}.at()))
			}
		}
		return false
	}
	if err = s.check(paths); err == nil && keeps && len(paths) > 0 {
		err = s.checkRoom(sandbox, leaves, changesFolder)
	}
	if err != nil {
		return 0, "", err
	}
	err = s.alone(ctx, sandbox, func() error {
		all, err := s.plan(ctx, func(string) bool { return false })
		if err != nil {
			return err
		}
		if dropped = chooseToDiscard(all, paths); dropped > 0 && keeps {
			saved, err = s.makeAutomatic(func(dir, snapshot *tree.Dir) error { return dir.Clone(ctx, changesFolder, snapshot, leaves) })
		}
		if err != nil {
			return err
		}
		return s.settle(all)
	})
	return dropped, saved, err
}

func chooseToDiscard(all []*change, paths Paths) (chosen int) {
	for _, c := range all {
		c.chosen = paths.touches(c)
	}
	folders := above(all)
	for _, c := range all {
		// A file that comes back needs its folder.
		if c.chosen = c.chosen || folders[string(c.at())] && c.after.Kind != tree.Folder; c.chosen {
			chosen++
		}
	}
	return chosen
}
