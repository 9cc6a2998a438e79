package registry

import (
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/rawjson"
	"actionplane/internal/schema"
)

// definition is one version of a tool, as its provider described it.
type definition struct {
	name string
	raw  jsontext.Value
	// hash covers the meaning of the whole definition, not its spelling.
	hash   string
	input  jsontext.Value
	schema func() (*schema.Schema, error)
	// output is nil if there is no outputSchema, or none that can be used.
	output func() *schema.Schema
	hints  map[string]any
}

const maxToolName = 256

func readDefinition(raw jsontext.Value) (*definition, error) {
	tree, err := rawjson.ParseObject(raw)
	if err != nil {
		object, _ := rawjson.SplitEnvelope(raw)
		return nil, fmt.Errorf("tool %q: %w", action.Shorten(object.Text("name"), maxToolName), err)
	}
	object, _ := rawjson.Split(raw)
	d := &definition{
		name: object.Text("name"), raw: raw, input: object.Get("inputSchema"),
		hash: shortHash(string(rawjson.AppendCanonical(nil, tree))),
	}
	d.hints, _ = tree["annotations"].(map[string]any)
	if d.name == "" || len(d.name) > maxToolName {
		return nil, fmt.Errorf("a tool has no name, or one longer than %d bytes", maxToolName)
	}
	d.schema = sync.OnceValues(func() (*schema.Schema, error) {
		meta, _ := tree["_meta"].(map[string]any)
		if why, ok := meta["actionplane/unsupported"].(string); ok && d.input == nil {
			return nil, errors.New(why)
		}
		if d.input.Kind() != '{' {
			return nil, errors.New("it has no inputSchema object")
		}
		return schema.Compile(d.input)
	})
	d.output = sync.OnceValue(func() (output *schema.Schema) {
		if raw := object.Get("outputSchema"); raw.Kind() == '{' {
			output, _ = schema.Compile(raw)
		}
		return output
	})
	return d, nil
}

func shortHash(parts ...string) string { return hex.EncodeToString(action.Digest(parts...)) }

// traits lays the operator's declarations over the tool's annotations, if those
// are trusted, over the cautious defaults.
func (d *definition) traits(declared config.Capability, trusted bool) action.Traits {
	hint := func(name string, value bool) bool { return trusted && d.hints[name] == value }
	openWorld := hint("openWorldHint", true)
	traits := action.Traits{Effect: action.Irreversible, Risk: action.RiskMedium, Returns: []action.Label{action.Untrusted}}
	switch {
	case declared.Effect != "":
		traits.Effect = declared.Effect
	case hint("readOnlyHint", true):
		traits.Effect = action.Read
	case hint("destructiveHint", false) && !openWorld:
		// Sending mail destroys nothing either, but it cannot be taken back.
		traits.Effect = action.Reversible
	}
	traits.Outbound = traits.Effect != action.Read || openWorld
	if declared.Outbound != nil {
		traits.Outbound = *declared.Outbound
	}
	if declared.Risk != "" {
		traits.Risk = declared.Risk
	} else if traits.Effect == action.Read {
		traits.Risk = action.RiskLow
	}
	if declared.Returns != nil {
		traits.Returns = declared.Returns
	}
	return traits
}
