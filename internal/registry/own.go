package registry

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/provider"
	"actionplane/internal/rawjson"
	"actionplane/internal/schema"
)

// Own returns a capability of the plane itself, which is in no catalog and under
// no rule. It changes only the plane's own records.
func Own(id, description string, input jsontext.Value, p provider.Provider) (c *Capability, err error) {
	c = &Capability{
		ID: id, Name: id, InputSchema: input, link: &link{provider: p},
		Definition: rawjson.Object{}.With("description", rawjson.String(description)).Append(nil),
		Traits:     action.Traits{Effect: action.Reversible, Risk: action.RiskMedium},
	}
	c.Provider, c.Tool, _ = strings.Cut(id, ".")
	c.remote = c.Tool
	c.Declared, _ = new(config.Config).Declared(id)
	c.Schema, err = schema.Compile(input)
	return c, err
}
