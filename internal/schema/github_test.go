package schema_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"actionplane/internal/rawjson"
)

// example builds a value that fits a schema, with every property present.
func example(s map[string]any) any {
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if branches, ok := s[keyword].([]any); ok {
			return example(branches[0].(map[string]any))
		}
	}
	if values, ok := s["enum"].([]any); ok {
		return values[0]
	}
	kind := s["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[0]
	}
	switch kind {
	case "object":
		members := map[string]any{}
		properties, _ := s["properties"].(map[string]any)
		for name, property := range properties {
			members[name] = example(property.(map[string]any))
		}
		return members
	case "array":
		items, _ := s["items"].(map[string]any)
		return []any{example(items)}
	case "number", "integer":
		if minimum, ok := s["minimum"]; ok {
			return minimum
		}
		return rawjson.Number("1")
	case "boolean":
		return true
	default:
		return "text"
	}
}

func TestEveryToolOfGitHubsServer(t *testing.T) {
	const path = "../../../shared/data/tools/github-mcp-tools.json"
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("%s is third-party data that is kept outside the repository", path)
	}
	var tools []struct {
		Name   string         `json:"name"`
		Schema jsontext.Value `json:"inputSchema"`
	}
	if err := errors.Join(err, json.Unmarshal(text, &tools)); err != nil || len(tools) != 117 {
		t.Fatalf("read %d tools: %v", len(tools), err)
	}
	for _, tool := range tools {
		t.Run(tool.Name, func(t *testing.T) {
			s, document := compile(t, string(tool.Schema)), object(t, string(tool.Schema))
			valid := example(document).(map[string]any)
			if err := s.Validate(valid); err != nil {
				t.Fatalf("%v: %v", valid, err)
			}
			refuses := func(args map[string]any, want string) {
				if got := fmt.Sprint(s.Validate(args)); !strings.HasPrefix(got, want) {
					t.Errorf("got %s, want %s", got, want)
				}
			}
			required, _ := document["required"].([]any)
			for _, name := range required {
				args := maps.Clone(valid)
				delete(args, name.(string))
				refuses(args, name.(string)+": is required")
			}
			for name, property := range document["properties"].(map[string]any) {
				if keywords := property.(map[string]any); keywords["type"] == nil && keywords["anyOf"] == nil && keywords["oneOf"] == nil {
					continue // any type will do
				}
				args := maps.Clone(valid)
				args[name] = []any{}
				if _, isArray := valid[name].([]any); isArray {
					args[name] = true
				}
				refuses(args, name+": must be ")
			}
		})
	}
}
