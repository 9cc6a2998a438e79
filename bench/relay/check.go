package main

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"actionplane/bench/common"
)

// newCheck calls each of actionplane's libraries once: to decode a request, for its schema, and for a rule.
func newCheck() (func(request []byte) error, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(fmt.Sprintf(common.Schema, "write")))
	compiler := jsonschema.NewCompiler()
	env, envErr := cel.NewEnv(cel.Variable("args", cel.DynType))
	if err = errors.Join(err, envErr, compiler.AddResource("write", document)); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile("write")
	tree, issues := env.Compile("args.amount > 0 && args.amount <= 50")
	if err = errors.Join(err, issues.Err()); err != nil {
		return nil, err
	}
	rule, err := env.Program(tree)
	return func(request []byte) error {
		var call struct {
			Method string `json:"method"`
			Params struct {
				Arguments any `json:"arguments"`
			} `json:"params"`
		}
		if err := json.Unmarshal(request, &call); err != nil || call.Method != "tools/call" {
			return err
		}
		if err := schema.Validate(call.Params.Arguments); err != nil {
			return err
		}
		if allowed, _, err := rule.Eval(map[string]any{"args": call.Params.Arguments}); allowed != types.True {
			return errors.Join(errors.New("denied"), err)
		}
		return nil
	}, err
}
