// Package replay decides recorded calls again, under a candidate config. The deciding is
// the chain's own; this package finds the facts as they were. It calls no provider, and
// where an outcome depends on a fact that was not recorded, it names that and gives none.
package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/eval"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
	"actionplane/internal/registry"
	"actionplane/internal/store"
)

// Candidate is a config, with what is known of its tools. It learns of more tools from
// the history that it is given, and is not safe for concurrent use.
type Candidate struct {
	config  config.Config
	sources []registry.Source
	tools   map[string][]jsontext.Value // by provider
	known   map[string]bool             // by id
	// named has the ids that a name may stand for, and ids the one that each of a log's does.
	named   map[string][]string
	ids     map[string]string
	dataDir string
	// catalog is nil if it lacks a provider, and stale if it lacks only tools.
	catalog *registry.Catalog
	stale   bool
	// doubts are about the providers that it had to make up.
	doubts config.Problems
	// fixed is set if it learns nothing.
	fixed bool
}

// New makes a candidate of a config's providers, which it never opens.
func New(cfg *config.Config, sources []registry.Source, pins []store.Pin, dataDir string) *Candidate {
	c := &Candidate{config: *cfg, tools: map[string][]jsontext.Value{}, known: map[string]bool{}, named: map[string][]string{}, ids: map[string]string{}, dataDir: dataDir}
	c.config.Builtin, c.config.Shadow = map[string]config.Capability{}, nil
	for _, entry := range cfg.Capabilities {
		c.name(entry.Match)
	}
	for _, source := range sources {
		maps.Copy(c.config.Builtin, source.Builtin)
		for _, pin := range pins {
			if pin.Provider == source.Name && source.Builtin == nil {
				c.add(source.Name, pin.Definition)
			}
		}
		if source.Known != nil {
			for _, definition := range source.Known() {
				c.add(source.Name, definition)
			}
		}
		source.Own = c.tools[source.Name] == nil // so that a rule is not faulted for a tool that is merely unknown
		c.sources = append(c.sources, source)
	}
	return c
}

// Of makes a candidate of a catalog as it is.
func Of(catalog *registry.Catalog) *Candidate {
	return &Candidate{config: *catalog.Config, catalog: catalog, fixed: true}
}

// Catalog has the tools that are known so far. None of them can be called.
func (c *Candidate) Catalog() *registry.Catalog {
	if c.catalog == nil || c.stale {
		c.catalog, c.stale = registry.Offline(new(c.config), c.sources, c.tools, c.dataDir), false
	}
	return c.catalog
}

// Prepare builds the catalog ahead of need if it knows each provider's tools, so that no run is likely to add one.
func (c *Candidate) Prepare() {
	if !slices.ContainsFunc(c.sources, func(s registry.Source) bool { return s.Own }) {
		c.Catalog()
	}
}

func (c *Candidate) add(provider string, definition jsontext.Value) {
	object, _ := rawjson.Split(definition) // the catalog leaves out what is no definition
	if id := registry.ToolID(provider + "." + object.Text("name")); !c.known[id] {
		c.know(id)
		c.tools[provider], c.stale = append(c.tools[provider], definition), true
	}
}

func (c *Candidate) know(id string) {
	c.known[id] = true
	c.name(id)
}

func (c *Candidate) source(provider string) *registry.Source {
	if at := slices.IndexFunc(c.sources, func(s registry.Source) bool { return s.Name == provider }); at >= 0 {
		return &c.sources[at]
	}
	return nil
}

// learn adds a tool, unless it is known. A provider that the config does not have was a
// program's own functions, or a wrapped server.
func (c *Candidate) learn(id string, schema jsontext.Value) {
	if c.fixed || c.known[id] {
		return
	}
	if declared, _ := c.config.Declared(id); declared.From != "" && declared.From != id {
		c.know(id)
		c.learn(declared.From, nil)
		return
	}
	provider, name, _ := strings.Cut(id, ".")
	if c.source(provider) == nil {
		c.sources, c.catalog = append(c.sources, registry.Source{Name: provider, Own: true, Asks: true}), nil
	}
	definition := rawjson.Object{}.With("name", rawjson.String(name))
	if schema != nil {
		definition = definition.With("inputSchema", schema)
	}
	c.add(provider, definition.Append(nil))
	c.know(id)
}

// Teach gives the definitions of a provider's tools, all of them, by their names in a log.
// Its error names one that it had to leave out.
func (c *Candidate) Teach(tools []eval.Tool, names Names) (err error) {
	for _, tool := range tools {
		if id := c.identify(tool.Name, names); id == "" {
			err = fmt.Errorf("the tool %q could be of several providers or none: say which with --provider or --map", tool.Name)
		} else if !c.fixed {
			c.learn(id, tool.Schema)
			if provider, _, _ := strings.Cut(id, "."); c.source(provider) != nil {
				c.source(provider).Own, c.catalog = false, nil
			}
		}
	}
	// The config may know of reads that the agent was never offered.
	for _, entry := range c.config.Capabilities {
		if provider, _, _ := strings.Cut(entry.Match, "."); tools != nil && !strings.Contains(entry.Match, "*") && c.source(provider) != nil {
			c.learn(entry.Match, nil)
		}
	}
	return err
}

// meet learns of the tool of a recorded action. Where only the tool itself could say what it
// does, that is taken from the record. Many can be met for one building of the catalog.
func (c *Candidate) meet(a *action.Action) {
	if c.fixed || c.has(a.Capability) {
		return
	}
	provider, _, _ := strings.Cut(a.Capability, ".")
	source := c.source(provider)
	configured, inConfig := c.config.Providers[provider]
	if !inConfig || configured.TrustAnnotations || configured.Builtin != nil {
		c.config.Builtin[a.Capability] = config.Capability{Effect: a.Effect, Risk: a.Risk, Outbound: &a.Outbound, Returns: append([]action.Label{}, a.Returns...)}
	}
	wrapped := strings.HasPrefix(a.Decision.Rule, "starter/"+provider+"/") || config.IsAdopted(provider) && !c.config.Policy.GovernsAdopted()
	if source == nil && wrapped {
		c.config.Policy.Rules = slices.Concat(c.config.Policy.Rules, policy.Starter(provider))
	} else if source == nil && !config.IsAdopted(provider) {
		c.doubts = append(c.doubts, config.Problem{Pos: config.Pos{File: c.config.Path}, Warning: true, Message: fmt.Sprintf(
			"the candidate has no provider %s, so those calls are replayed as a program's own functions or a wrapped server's; if it was dropped or renamed, none would run", provider)})
	}
	if source == nil {
		c.sources, c.catalog = append(c.sources, registry.Source{Name: provider, Own: true, Asks: true}), nil
	}
	if !c.has(a.Capability) { // it may be a question or a method
		c.learn(a.Capability, nil)
	}
}

// has builds no catalog for the sake of a new tool.
func (c *Candidate) has(id string) bool {
	if c.catalog == nil {
		c.Catalog()
	}
	return c.known[id] || find(c.catalog, id) != nil
}

func (c *Candidate) find(id string) *registry.Capability { return find(c.Catalog(), id) }

func find(catalog *registry.Catalog, id string) *registry.Capability {
	return cmp.Or(catalog.Question(id), catalog.Find(id))
}
