package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// maxExpansion bounds how much aliases may add to a file, counted as bytes of
// text plus one for each value, so that a few lines cannot unfold into gigabytes.
const maxExpansion = 4 << 20

// kind is the shape of a node, in the words that errors use.
type kind string

const (
	null    kind = "nothing"
	scalar  kind = "a single value"
	list    kind = "a list"
	mapping kind = "keys and values"
)

// node is a YAML value with its aliases and merge keys resolved.
type node struct {
	kind kind
	line int
	// text is a scalar's text as written, less quotes. plain is its token if it
	// had no quotes.
	text  string
	plain *token.Token
	// items are the items of a list, or the values of a mapping, under keys.
	items, keys []*node
	size        int
}

// get returns the value under a key, or nil.
func (n *node) get(key string) *node {
	if n != nil {
		if i := slices.IndexFunc(n.keys, func(k *node) bool { return k.text == key }); i >= 0 {
			return n.items[i]
		}
	}
	return nil
}

// scalars returns n if it is a scalar, and otherwise those directly in it.
func (n *node) scalars() []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == scalar:
		return []*node{n}
	}
	return slices.DeleteFunc(slices.Clone(n.items), func(item *node) bool { return item.kind != scalar })
}

// names returns the keys of a mapping that may be absent.
func (n *node) names() []*node {
	if n == nil {
		return nil
	}
	return n.keys
}

// builder turns the parser's tree into nodes.
type builder struct {
	*decoder
	anchors  map[string]*node
	unused   map[string]int // the lines of anchors on scalars that no alias has named
	expanded int
}

// tree returns the nodes of a document, or nil if it unfolds too far.
func (d *decoder) tree(body ast.Node) *node {
	b := builder{decoder: d, anchors: map[string]*node{}, unused: map[string]int{}}
	root := b.build(body)
	if b.expanded > maxExpansion {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(b.unused)) {
		d.fail(b.unused[name], "YAML reads &%s as an anchor, which nothing uses, and leaves it out of the value; put the value in quotes, or remove the anchor", name)
	}
	return root
}

func (b *builder) build(from ast.Node) *node {
	t := from.GetToken()
	n := &node{kind: scalar, line: t.Position.Line}
	switch from := from.(type) {
	case *ast.AnchorNode:
		name := from.Name.GetToken().Value
		value := b.build(from.Value)
		if b.anchors[name] = value; value.kind == scalar {
			b.unused[name] = n.line
		}
		return value
	case *ast.AliasNode:
		return b.alias(from.Value.GetToken().Value, n.line)
	case *ast.MappingNode:
		n.kind = mapping
		b.entries(n, from.Values)
	case *ast.SequenceNode:
		n.kind = list
		for _, item := range from.Values {
			n.items = append(n.items, b.build(item))
		}
	case *ast.NullNode:
		n.kind = null
		if t.Type == token.NullType {
			n.text = t.Value
		}
	case *ast.LiteralNode:
		n.text = from.Value.Value
	default:
		n.text = t.Value
		if t.Indicator != token.QuotedScalarIndicator {
			n.plain = t
			if stray := strayLookalike(n.text); stray != "" {
				b.fail(n.line, "this line has %s", lookalike(stray))
				b.muted[n.line] = true
			}
		}
	}
	n.size = 1 + len(n.text)
	for _, child := range slices.Concat(n.keys, n.items) {
		n.size += child.size
	}
	return n
}

func (b *builder) alias(name string, line int) *node {
	target := b.anchors[name]
	switch {
	case b.expanded > maxExpansion:
	case target == nil:
		b.fail(line, "the alias *%s is inside the value that it names", name)
		b.muted[line] = true
	default:
		delete(b.unused, name)
		if b.expanded += target.size; b.expanded > maxExpansion {
			b.fail(line, "aliases expand to more than the limit of %d MiB", maxExpansion>>20)
		}
		used := *target
		used.line = line
		return &used
	}
	return &node{kind: null, line: line}
}

// entries fills a mapping. Its own keys win over merged ones wherever they
// stand, and an earlier merge wins over a later one.
func (b *builder) entries(n *node, entries []*ast.MappingValueNode) {
	lines := make(map[string]int, len(entries))
	var merges []*node
	for _, entry := range entries {
		key, value := b.build(entry.Key), b.build(entry.Value)
		if value.kind != scalar {
			value.line = key.line // a block starts on the next line, but people know it by its key
		}
		first, repeated := lines[key.text]
		lines[key.text] = cmp.Or(first, key.line)
		switch {
		case key.kind == list || key.kind == mapping:
			b.fail(key.line, "a key must be text, not %s", key.kind)
		case repeated:
			b.fail(key.line, "duplicate key %q; the first is on line %d", key.text, first)
		case !entry.Key.IsMergeKey():
			n.keys, n.items = append(n.keys, key), append(n.items, value)
		case value.kind == list:
			merges = value.items
		default:
			merges = []*node{value}
		}
	}
	for _, merged := range merges {
		if merged.kind != mapping && b.expanded <= maxExpansion {
			b.fail(merged.line, "<< merges keys and values, not %s", merged.kind)
		}
		for i, key := range merged.keys {
			if _, taken := lines[key.text]; !taken {
				lines[key.text] = key.line
				n.keys, n.items = append(n.keys, key), append(n.items, merged.items[i])
			}
		}
	}
}
