package openapi

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"actionplane/internal/rawjson"
)

// maxAliased bounds the values that aliases may add, so that a few lines cannot
// unfold into gigabytes.
const maxAliased = 1 << 20

// yamlReader builds the tree from nodes, since decoding would round numbers.
type yamlReader struct{ aliased int }

func parseYAML(text []byte) (any, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil || len(root.Content) == 0 {
		return nil, err
	}
	return new(yamlReader).value(root.Content[0], 0, false)
}

func (r *yamlReader) value(n *yaml.Node, depth int, aliased bool) (any, error) {
	if aliased {
		r.aliased++
	}
	if depth > rawjson.MaxDepth || r.aliased > maxAliased {
		return nil, fmt.Errorf("line %d: values are nested too deeply, or aliases expand to too much", n.Line)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return r.value(n.Alias, depth+1, true)
	case yaml.ScalarNode:
		return yamlScalar(n), nil
	}
	items := make([]any, len(n.Content))
	for i, child := range n.Content {
		var err error
		if items[i], err = r.value(child, depth+1, aliased); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.SequenceNode {
		return items, nil
	}
	return yamlMapping(n.Content, items)
}

// yamlMapping takes keys and values in turn, as nodes and as read.
func yamlMapping(nodes []*yaml.Node, items []any) (object, error) {
	members := object{}
	var merges []any
	for i := 0; i < len(nodes); i += 2 {
		key := nodes[i]
		if _, repeated := members[key.Value]; repeated {
			return nil, fmt.Errorf("line %d: duplicate key %.100q", key.Line, key.Value)
		}
		if key.ShortTag() == "!!merge" {
			merges = append(append(merges, items[i+1]), as[[]any](items[i+1])...)
		} else {
			members[key.Value] = items[i+1]
		}
	}
	for _, merged := range merges {
		for key, value := range as[object](merged) {
			if _, taken := members[key]; !taken {
				members[key] = value
			}
		}
	}
	return members, nil
}

// yamlScalar reads as a number only what JSON would: 010 and 1_000 stay text.
func yamlScalar(n *yaml.Node) any {
	switch raw := jsontext.Value(n.Value); {
	case n.ShortTag() == "!!null":
		return nil
	case n.ShortTag() == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case n.Style == 0 && raw.Kind() == '0' && raw.IsValid():
		return rawjson.Number(n.Value)
	default:
		return n.Value
	}
}
