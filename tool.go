package actionplane

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"actionplane/internal/action"
	"actionplane/internal/config"
	"actionplane/internal/plane"
	"actionplane/internal/provider"
	"actionplane/internal/provider/function"
)

// Effect is what a tool does to the world.
type Effect = action.Effect

// The effects.
const (
	Read         = action.Read
	Reversible   = action.Reversible
	Irreversible = action.Irreversible
)

// Tool is a Go function under the plane's control. All else that can be declared
// of it goes under capabilities in the config, which also overrules Effect.
type Tool struct {
	// ID is provider.tool, such as "shop.refund".
	ID          string
	Description string
	// Effect is Irreversible if left out.
	Effect Effect
	// Schema is the JSON Schema of the arguments.
	Schema []byte
	// Run returns the result as JSON. Its error is the tool's answer, and the
	// action fails. If it panics, a write is UNKNOWN. It must return once ctx ends.
	Run func(ctx context.Context, arguments []byte) ([]byte, error)

	err error // of Func
}

// ErrNoEffect is wrapped by a tool's error to say that it changed nothing. After
// any other error, the plane takes it that a write may have had its effect.
var ErrNoEffect = function.ErrNoEffect

// Func makes a tool of a typed function. The schema comes from In, a struct
// whose fields are required unless tagged omitempty or omitzero, and described
// by their jsonschema tags.
func Func[In, Out any](id, description string, effect Effect, run func(context.Context, In) (Out, error)) Tool {
	tool := Tool{ID: id, Description: description, Effect: effect}
	schema, err := jsonschema.For[In](nil)
	if err == nil {
		tool.Schema, err = schema.MarshalJSON()
	}
	tool.err = err
	tool.Run = func(ctx context.Context, arguments []byte) ([]byte, error) {
		var in In
		if err := json.Unmarshal(arguments, &in, standard); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoEffect, err)
		}
		out, err := run(ctx, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out, standard)
	}
	return tool
}

// Register adds tools: all of them or, if a rule does not fit one, none. An
// action that was approved before a restart runs once its tool is registered again.
func (p *Plane) Register(tools ...Tool) error {
	functions := make([]plane.Function, len(tools))
	for i, tool := range tools {
		providerName, name, _ := strings.Cut(tool.ID, ".")
		switch {
		case tool.err != nil:
			return fmt.Errorf("tool %s: %w", tool.ID, tool.err)
		case name == "" || strings.Contains(name, "*"):
			return fmt.Errorf("tool %q: an id is provider.tool", tool.ID)
		case tool.Run == nil || !jsontext.Value(tool.Schema).IsValid():
			return fmt.Errorf("tool %s needs Run, and a Schema that is JSON", tool.ID)
		case tool.Effect != "" && tool.Effect != Read && tool.Effect != Reversible && tool.Effect != Irreversible:
			return fmt.Errorf("tool %s: there is no effect %q", tool.ID, tool.Effect)
		}
		functions[i] = plane.Function{Provider: providerName, Declared: config.Capability{Effect: tool.Effect}, Tool: function.Tool{
			Name: name, Description: tool.Description, Schema: tool.Schema,
			Run: func(ctx context.Context, call provider.Call) (jsontext.Value, error) {
				return tool.Run(context.WithValue(ctx, tenantKey{}, call.Tenant), call.Arguments)
			},
		}}
	}
	return p.plane.Register(functions...)
}

type tenantKey struct{}

// Tenant returns the tenant for which a tool is running. It comes from the
// caller's identity, never from arguments.
func Tenant(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}
