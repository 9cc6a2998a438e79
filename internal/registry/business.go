package registry

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/config"
	"actionplane/internal/policy"
	"actionplane/internal/rawjson"
)

// cutAll adds each tool that the config cuts from a broader one. It returns the
// broad ones that are now hidden: those with no entry of their own.
func (catalog *Catalog) cutAll(providers []string, input *policy.Input) (hidden map[string]bool, problems config.Problems) {
	hidden = map[string]bool{}
	entries := catalog.Config.Capabilities
	for _, entry := range entries {
		if entry.From == "" {
			continue
		}
		prefix, _, _ := strings.Cut(entry.Match, ".")
		source, _, _ := strings.Cut(entry.From, ".")
		catalog.cutUnder[prefix] = true
		hidden[entry.From] = !slices.ContainsFunc(entries, func(other config.Capability) bool { return other.Match == entry.From })
		var err error
		switch broad := catalog.byName[entry.From]; {
		case catalog.byName[entry.Match] != nil:
			err = errors.New("its provider has a tool of that name")
		case broad == nil && !catalog.complete[source] && catalog.plan.links[source] != nil:
			input.Pending = append(input.Pending, prefix)
		case broad == nil || broad.ID != entry.From:
			err = fmt.Errorf("there is no tool %s.%s", entry.From, Suggest(entry.From, catalog.all))
		case broad.cut:
			err = fmt.Errorf("%s is itself cut from another", entry.From)
		default:
			var c *Capability
			if c, err = broad.narrowed(entry); err == nil {
				err = catalog.add(c, providers)
			}
		}
		if err != nil {
			problems = append(problems, config.Problem{Pos: entry.Pos, Message: fmt.Sprintf("%s cannot be cut from %s: %v", entry.Match, entry.From, err)})
		}
	}
	return hidden, problems
}

// narrowed returns the capability under another id, less the arguments that are fixed.
func (c Capability) narrowed(entry config.Capability) (*Capability, error) {
	c.ID, c.cut, c.Version = entry.Match, true, shortHash(c.Version, string(entry.Fixed))[:16]
	c.Provider, c.Tool, _ = strings.Cut(c.ID, ".")
	c.Fixed, _ = rawjson.Split(entry.Fixed)
	input, _ := rawjson.Split(c.InputSchema)
	properties, _ := rawjson.Split(input.Get("properties"))
	var required []string
	_ = json.Unmarshal(input.Get("required"), &required) // the schema has compiled
	for _, fixed := range c.Fixed {
		if len(properties) > 0 && properties.Get(fixed.Name) == nil {
			return nil, fmt.Errorf("it has no argument %q to fix", fixed.Name)
		}
		required = slices.DeleteFunc(required, func(name string) bool { return name == fixed.Name })
	}
	if properties != nil {
		input = input.With("properties", slices.DeleteFunc(properties, func(m rawjson.Member) bool { return c.Fixed.Get(m.Name) != nil }).Append(nil))
	}
	if input = input.Without("required"); len(required) > 0 {
		list, _ := json.Marshal(required)
		input = input.With("required", list)
	}
	definition, _ := rawjson.Split(c.Definition)
	c.Definition = definition.With("name", rawjson.String(c.Tool)).With("inputSchema", input.Append(nil)).Without("title").Append(nil)
	return &c, nil
}

// Complete returns a caller's arguments with the fixed ones added. A caller can
// neither set those nor shadow them.
func (c *Capability) Complete(arguments map[string]any) (map[string]any, error) {
	if c.Fixed == nil {
		return arguments, nil
	}
	all := maps.Clone(arguments)
	for _, fixed := range c.Fixed {
		for name := range arguments {
			if strings.EqualFold(name, fixed.Name) {
				return nil, fmt.Errorf("%s: is fixed by the operator; leave it out", name)
			}
		}
		all[fixed.Name], _ = rawjson.Parse(fixed.Value)
	}
	return all, nil
}

// describe puts the operator's words into the description that a model reads.
func (c *Capability) describe() (problems config.Problems) {
	declared := c.Declared
	if declared.Purpose == "" && declared.NotFor == "" && declared.Examples == nil {
		return nil
	}
	definition, _ := rawjson.Split(c.Definition)
	parts := []string{declared.Purpose}
	if declared.Purpose == "" {
		parts[0] = definition.Text("description")
	}
	if declared.NotFor != "" {
		parts = append(parts, "Not for: "+declared.NotFor)
	}
	for _, example := range declared.Examples {
		parts = append(parts, "Example: "+string(example))
		if err := c.Check(example); err != nil {
			problems = append(problems, config.Problem{Pos: declared.Pos, Message: fmt.Sprintf("an example does not fit %s: %v", c.ID, err)})
		}
	}
	c.Definition = definition.With("description", rawjson.String(strings.TrimSpace(strings.Join(parts, "\n\n")))).Append(nil)
	return problems
}

// Check says why the capability would not take these arguments.
func (c *Capability) Check(raw jsontext.Value) error {
	arguments, err := rawjson.ParseObject(raw)
	if err == nil {
		arguments, err = c.Complete(arguments)
	}
	if err == nil {
		err = c.Schema.Validate(arguments)
	}
	return err
}
