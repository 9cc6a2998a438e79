package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"actionplane/internal/config"
	"actionplane/internal/sandbox/jail"
)

// versionWait is how long a program may take to say its version.
const versionWait = 20 * time.Second

// checkDeps asks each program for its version, inside, where the work will find it.
func (e *Environment) checkDeps(g *ground, r *run) error {
	var found []string
	for _, text := range e.Deps {
		dep, err := config.ParseDep(text)
		if err != nil {
			return err
		}
		version, err := r.version(dep)
		switch {
		case errors.Is(err, jail.ErrNotFound):
			return e.degrade(g, "deps", dep.Program+" is not in the sandbox",
				"install it in the image; if it is in a home folder, mount that with mode: ro and add it to PATH under env")
		case err != nil:
			return e.degrade(g, "deps", fmt.Sprintf("%s: %v", dep.Program, err), "check that it runs, or name it without a version")
		case !dep.Admits(config.Numbers(version)):
			return e.degrade(g, "deps", fmt.Sprintf("it asks for %s, and the sandbox has %s", text, version), "install that version in the image")
		}
		found = append(found, strings.TrimSpace(dep.Program+" "+version))
		g.enforced["deps"] = strings.Join(found, ", ")
	}
	return nil
}

// version gives "" for a program that is there and does not say, if any version will do.
func (r *run) version(dep config.Dep) (string, error) {
	pattern := regexp.MustCompile(`[0-9]{1,9}(\.[0-9]{1,9})+`)
	for _, flag := range []string{"--version", "version", "-version"} {
		said, ok, err := r.output(dep.Program, flag)
		if err != nil {
			return "", err
		}
		if version := pattern.FindString(said); ok && version != "" {
			return version, nil
		}
		if dep.Operator == "" {
			return "", nil
		}
	}
	return "", errors.New("it does not say its version")
}

// output runs a program in the home folder, where no file of the project steers it.
func (r *run) output(args ...string) (said string, succeeded bool, err error) {
	read, write, err := os.Pipe()
	if err != nil {
		return "", false, err
	}
	defer read.Close()
	process, err := r.start(jail.Command{Args: args, Dir: r.home, Files: []*os.File{nil, write, write}})
	if err = errors.Join(err, write.Close()); err != nil {
		return "", false, err
	}
	defer time.AfterFunc(versionWait, process.Kill).Stop()
	_ = read.SetReadDeadline(time.Now().Add(versionWait))
	text, _ := io.ReadAll(io.LimitReader(read, 32<<10)) // what came is enough
	_ = read.Close()
	return string(text), process.Wait().Code == 0, nil
}
