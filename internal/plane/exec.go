package plane

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"actionplane/internal/action"
	"actionplane/internal/chain"
	"actionplane/internal/config"
	"actionplane/internal/door"
	"actionplane/internal/identity"
	"actionplane/internal/policy"
	"actionplane/internal/provider"
	"actionplane/internal/provider/attached"
	"actionplane/internal/provider/builtin"
	"actionplane/internal/sandbox"
)

// Desk is a sandbox at which the operator wants to work, with `exec` or `changes`.
type Desk struct {
	// Sandbox, if set, is the id of anybody's. Otherwise it is the operator's own in
	// Environment, or else in the one that has Dir.
	Sandbox     string `json:"sandbox"`
	Environment string `json:"environment"`
	// Dir is the operator's working folder, with no link in it.
	Dir string `json:"dir"`
}

// contractAt returns the contract that a desk is under.
func (s setup) contractAt(d Desk) (sandbox.Contract, error) {
	name, starter := d.Environment, "folder-"+hex.EncodeToString(action.Digest(d.Dir)[:4])
	if d.Sandbox != "" {
		kept, err := sandbox.Find(s.keeper.Dir, d.Sandbox)
		if err != nil {
			return sandbox.Contract{}, err
		}
		name = kept.Environment
	}
	declared := slices.Sorted(maps.Keys(s.config.Environments))
	if name == "" {
		fitting := slices.DeleteFunc(slices.Clone(declared), func(name string) bool {
			return !slices.ContainsFunc(s.config.Environments[name].Mounts, func(m config.Mount) bool {
				host, _ := filepath.EvalSymlinks(s.config.Abs(m.Host)) // one that is not there has no folder
				_, has := sandbox.Inside([]config.Mount{{Host: host}}, d.Dir)
				return has
			})
		})
		if len(fitting) > 1 {
			return sandbox.Contract{}, fmt.Errorf("this folder is in several environments: choose with --environment (%s)", strings.Join(fitting, ", "))
		}
		name = append(fitting, starter)[0]
	}
	switch {
	case slices.Contains(declared, name):
		return s.contract(name)
	case name == starter:
		return s.resolve(name, config.StarterEnvironment(d.Dir))
	}
	return sandbox.Contract{}, fmt.Errorf("there is no environment %q in the config in force, which has %q; after an edit, run `actionplane reload`", name, declared)
}

// desk makes the provider of an operator's desk. It needs the lock.
func (p *Plane) desk(d Desk) (*wrapped, error) {
	c, err := p.contractAt(d)
	if err != nil {
		return nil, err
	}
	name, place := "exec-"+c.Name, ""
	if d.Sandbox != "" {
		name, place = "exec-"+d.Sandbox, d.Sandbox
	}
	source := p.toolsIn(c, builtin.Setting{Name: name, Sandbox: place}, p.streams.Tools)
	source.Owner = identity.Operator().Key()

	// The operator's own command asks nobody. What the environment's tools may not read, it may not either.
	var readers []string
	for other, provider := range p.config.Providers {
		if provider.Environment == c.Name {
			readers = append(readers, other+".*", other+".file_read", other+".shell_run")
		}
	}
	rules := []config.Rule{
		{ID: "exec/" + name, Match: []string{name + "." + attached.Tool}, Decision: action.Allow, Waive: p.config.Policy.AskFor},
		{ID: "exec/" + name + "/changes", Match: []string{name + ".changes_*"}, Decision: action.Allow},
	}
	if len(source.Builtin) == 1 {
		rules = rules[:1]
	}
	if readers == nil {
		rules = append(rules, slices.DeleteFunc(policy.Starter(name), func(r config.Rule) bool { return r.Decision != action.Deny })...)
	} else if hidden := policy.Hide(p.config, nil, readers...); len(hidden) > 0 {
		rules = append(rules, config.Rule{ID: "exec/" + name + "/hidden", Match: []string{name + ".*"}, Paths: hidden, Decision: action.Deny,
			Reason: "The path is kept from the tools of this environment."})
	}
	source.Settings += fmt.Sprint(rules)
	return &wrapped{source: source, rules: rules}, nil
}

// PathExec is where `actionplane exec` connects a program's input and output.
const PathExec = "/local/exec"

// Exec asks for a program to be run at a desk that the caller's window holds.
type Exec struct {
	Provider string `json:"provider"`
	// Cwd is a folder of the host.
	attached.Arguments
}

// exec takes the program through the chain as an action of the operator's, and turns
// the connection into its stream.
func (p *Plane) exec(w http.ResponseWriter, r *http.Request) {
	by, ok := p.localOperator(w, r)
	if !ok {
		return
	}
	var request Exec
	if err := json.UnmarshalRead(r.Body, &request); err != nil {
		door.Problem(w, http.StatusUnprocessableEntity, err.Error())
		return
	}
	request.Cwd, request.Stream = p.inside(request.Provider, request.Cwd), rand.Text()
	arguments, _ := json.Marshal(request.Arguments) // it came from JSON
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		door.Problem(w, http.StatusUpgradeRequired, err.Error())
		return
	}
	_, _ = fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: actionplane\r\n\r\n") // a failure shows in the stream
	stream := attached.NewStream(buffered, conn)
	p.streams.Store(request.Stream, stream)
	defer func() {
		p.streams.Delete(request.Stream)
		_ = stream.Close()
		for range stream.Frames { //nolint:revive // its reader ends only once they are read
		}
	}()

	var end attached.End
	told := "Still running."
	err = p.Submit(context.WithoutCancel(r.Context()), chain.Request{
		Caller: chain.Caller{Actor: by, Runtime: "exec"}, Capability: request.Provider + "." + attached.Tool, Arguments: arguments,
		Wait: chain.Wait{For: 365 * 24 * time.Hour, Approval: true, Progress: func(progress provider.Progress) {
			if strings.HasPrefix(progress.Message, "Waiting") && progress.Message != told {
				told = progress.Message
				stream.Send(attached.Frame{Note: told})
			}
		}},
	}, func(answer chain.Answer) error {
		end = endOf(answer)
		return nil
	})
	if err != nil {
		end.Error = err.Error()
	}
	stream.Send(attached.Frame{End: &end})
}

// inside returns where a desk's sandbox has a folder of the host; "" if nowhere.
func (p *Plane) inside(name, dir string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var mounts []config.Mount
	for _, w := range p.wrapped {
		if w.source.Name == name && w.source.View != nil {
			for _, m := range w.source.View.Mounts {
				mounts = append(mounts, config.Mount{Host: m.Host, At: m.At})
			}
		}
	}
	at, _ := sandbox.Inside(mounts, dir)
	return at
}

func endOf(answer chain.Answer) attached.End {
	end := attached.End{ActionID: answer.ID}
	switch data, text := answer.Output.Read(); {
	case answer.State == action.Succeeded:
		_ = json.Unmarshal(data, &end.Result) // the tool's own
	case answer.Error != nil && answer.Error.Code == action.CodeToolError:
		end.Error = text
	case answer.Error != nil:
		end.Error = answer.Error.Message
	default:
		end.Error = "the plane has stopped"
	}
	return end
}
