package plane

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"actionplane/internal/config"
	"actionplane/internal/provider"
	"actionplane/internal/provider/function"
	"actionplane/internal/registry"
)

// Function is a Go function as a tool.
type Function struct {
	Provider string
	function.Tool
	// Declared is what the function says of itself. The config can overrule it.
	Declared config.Capability
}

func (f Function) id() string { return f.Provider + "." + f.Name }

// Register adds functions: all of them or, if the policy does not fit one, none.
func (p *Plane) Register(functions ...Function) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	next, before := p.setup, p.Registry.Catalog().Problems
	for _, f := range functions {
		if err := config.CheckProviderName(f.Provider); err != nil {
			return fmt.Errorf("tool %s: %w", f.id(), err)
		}
		if slices.ContainsFunc(next.functions, func(other Function) bool { return other.id() == f.id() }) {
			return fmt.Errorf("tool %s is registered already", f.id())
		}
		next.functions = append(slices.Clip(next.functions), f)
	}
	// Functions list themselves at once, and no other provider is waited for.
	now, cancel := context.WithCancel(context.Background())
	cancel()
	return p.change(now, next, func(catalog *registry.Catalog) error {
		for _, status := range catalog.Status() {
			if len(status.Faults) > 0 && slices.ContainsFunc(functions, func(f Function) bool { return f.Provider == status.Name }) {
				return fmt.Errorf("provider %s: %s", status.Name, strings.Join(status.Faults, "; "))
			}
		}
		return slices.DeleteFunc(slices.Clone(catalog.Problems), func(problem config.Problem) bool { return slices.Contains(before, problem) }).Err()
	})
}

// functionSources groups functions by provider.
func functionSources(functions []Function) (sources []registry.Source, declared []config.Capability) {
	tools := map[string][]function.Tool{}
	for _, f := range functions {
		if tools[f.Provider] == nil {
			sources = append(sources, registry.Source{Name: f.Provider, Own: true, Open: func() (provider.Provider, error) {
				return function.New(tools[f.Provider]), nil
			}})
		}
		tools[f.Provider] = append(tools[f.Provider], f.Tool)
		f.Declared.Match, f.Declared.Pos = f.id(), config.Pos{File: "func " + f.id()}
		declared = append(declared, f.Declared)
	}
	for i, source := range sources {
		sources[i].Settings = "functions " + strconv.Itoa(len(tools[source.Name])) // they are only ever added to
	}
	return sources, declared
}

// ExpectFunctions has the plane take it that a provider which the config speaks of
// and does not define is yet to be registered.
func (p *Plane) ExpectFunctions() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosted = true
}

// awaited returns an empty source for each provider that the config's declarations
// call on and that is not there.
func awaited(cfg *config.Config, present []registry.Source) (sources []registry.Source) {
	var called []string
	for _, c := range cfg.Capabilities {
		called = append(called, c.Called()...)
	}
	for _, kind := range cfg.Tasks.Kinds {
		if kind.Verify != nil {
			called = append(called, kind.Verify.Call)
		}
	}
	for _, id := range called {
		name, _, _ := strings.Cut(id, ".")
		if has := func(s registry.Source) bool { return s.Name == name }; !slices.ContainsFunc(present, has) && !slices.ContainsFunc(sources, has) {
			sources = append(sources, registry.Source{Name: name, Own: true, Open: func() (provider.Provider, error) { return function.New(nil), nil }})
		}
	}
	return sources
}
