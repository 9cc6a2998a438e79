package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"actionplane/internal/config"
	"actionplane/internal/eval"
	"actionplane/internal/eval/diagnose"
	"actionplane/internal/eval/logs"
	"actionplane/internal/eval/remedy"
	"actionplane/internal/eval/signal"
	"actionplane/internal/patch"
	"actionplane/internal/plane"
	"actionplane/internal/replay"
	"actionplane/internal/trial"
)

func (a *app) diagnoseCommand() *cobra.Command {
	var toolOptions func() (signal.Options, error)
	var out string
	var names replay.Names
	c := command("diagnose FILE...", "Cluster the failures, name each cluster's cause, and propose a patch", 1, -1, func(_ context.Context, paths []string) error {
		allowHeap(offlineSpare)
		options, err := toolOptions()
		if err != nil {
			return err
		}
		if isStdout(out) {
			return errors.New("--out names a folder; --json prints the diffs")
		}
		target, err := a.patchTarget(out != "", options.Tools, names)
		if err != nil {
			return err
		}
		set, err := a.runs(paths)
		if err != nil {
			return err
		}
		d := diagnose.New(set, options)
		proposals, err := remedy.Propose(d, options.Tools, target)
		for i := 0; i < len(proposals) && err == nil && out != ""; i++ {
			err = a.writeProposal(out, proposals[i])
		}
		if err != nil {
			return err
		}
		return a.print(d, func() {
			switch d.Text(a.out); {
			case proposals == nil && out != "":
				a.say("There is no patch, so nothing was written: whatever %s holds is older.", out)
			case proposals == nil:
			case target == nil:
				fmt.Fprintln(a.out, "\nWith --config FILE and --out FOLDER, each patch is checked against your config and written as a diff, with tests.")
			case out == "":
				fmt.Fprintln(a.out, "\n--out FOLDER writes each patch as a diff, with its regression set.")
			default:
				fmt.Fprintln(a.out)
				a.say("%s has all the patches in one. Nothing was changed: review a diff, then `git apply` it%s.", proposals[len(proposals)-1].DiffFile, applyIn(target.File))
			}
		})
	})
	toolOptions = a.toolFlags(c)
	c.Flags().StringVar(&out, "out", "", "write each patch and its regression set to this `folder`")
	nameFlags(c, &names)
	return c
}

// patchTarget is nil unless a config was named or, if one is wanted, is there by default.
func (a *app) patchTarget(wanted bool, tools []eval.Tool, names replay.Names) (*remedy.Target, error) {
	if named := a.config != "" || a.data != ""; !named {
		if _, err := a.configured(); !wanted || err != nil {
			return nil, nil
		}
	}
	file, open, err := a.patchable()
	return &remedy.Target{File: file, Options: replay.Options{Names: names}, Open: func(cfg *config.Config) (*replay.Candidate, error) {
		candidate, err := open(cfg)
		if err == nil {
			err = candidate.Teach(tools, names)
		}
		return candidate, err
	}}, err
}

// patchable returns the config file, and a way to try another text of it that starts no provider.
func (a *app) patchable() (file patch.File, open func(*config.Config) (*replay.Candidate, error), err error) {
	at, err := a.configured()
	if err != nil {
		return file, nil, err
	}
	saved, err := plane.ReadConfig(at.config)
	if err != nil {
		return file, nil, err
	}
	file = patch.File{Path: saved.Path, Text: saved.Text}
	file.Name, _ = diffName(saved.Path)
	return file, func(cfg *config.Config) (*replay.Candidate, error) { return plane.Candidate(cfg, at.dir) }, nil
}

// diffName is a file's path from the working folder or, if it lies outside that, from another.
// Neither git nor patch writes through a link.
func diffName(path string) (name, folder string) {
	here, _ := os.Getwd() // without one, no file is in it
	for _, p := range []*string{&path, &here} {
		if resolved, err := filepath.EvalSymlinks(*p); err == nil {
			*p = resolved
		}
	}
	if name, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(name) {
		return filepath.ToSlash(name), ""
	}
	return filepath.Base(path), filepath.Dir(path)
}

func applyIn(file patch.File) string {
	if _, folder := diffName(file.Path); folder != "" {
		return " in " + folder
	}
	return ""
}

func (a *app) writeProposal(folder string, p remedy.Proposal) error {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	stem := filepath.Join(folder, p.Name)
	p.RunsFile = stem + ".jsonl"
	err := a.render(p.RunsFile, func(w io.Writer) error { return logs.Write(w, eval.Set{Runs: p.Runs()}) })
	if err == nil && p.Diff != "" {
		p.DiffFile = stem + ".diff"
		err = a.write(p.DiffFile, strings.NewReader(p.Diff))
	}
	if err != nil || len(p.Tests) == 0 {
		return err
	}
	p.TestsFile = stem + ".test.yaml"
	text, _, err := trial.Append(p.TestsFile, nil, p.Tests...)
	if err != nil {
		return err
	}
	return a.write(p.TestsFile, bytes.NewReader(text))
}
