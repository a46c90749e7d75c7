package decode

import (
	"slices"
	"sync"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// node is a field of the file as users see it: the groups that only spell out a list or a map are gone.
type node struct {
	field schema.Field
	path  string
	levels
	parts []*node
	leaf  *leafType
	// index is a leaf's position among the chunks of a row group.
	index int
	// readers are leafReaders that were recycled after small files.
	readers sync.Pool
}

// levels says how to tell a node's values from the levels of any leaf below it. An entry starts a value if its
// repetition level is at most len(repeated) and its definition level at least present(); below defined, the value is NULL.
type levels struct {
	defined uint8
	// repeated has, for each list or map around the node, the definition level at which that has an element.
	repeated []uint8
}

func (l levels) present() uint8 {
	if len(l.repeated) == 0 {
		return 0
	}
	return l.repeated[len(l.repeated)-1]
}

func (l levels) inList() levels {
	return levels{defined: l.defined + 1, repeated: append(slices.Clip(l.repeated), l.defined+1)}
}

func fieldsOf(nodes []*node) schema.Schema {
	fields := make(schema.Schema, len(nodes))
	for i, n := range nodes {
		fields[i] = n.field
	}
	return fields
}

// treeBuilder turns the footer's list of elements into nodes, by the format's rules for backward compatibility.
type treeBuilder struct {
	// elements are those not yet consumed.
	elements []element
	leaves   int
}

// treePosition is where a node stands in the tree.
type treePosition struct {
	levels
	path  string
	depth int
}

func (p treePosition) below(name string) treePosition {
	if p.depth++; p.path != "" {
		name = p.path + "." + name
	}
	p.path = name
	return p
}

func (b *treeBuilder) build() ([]*node, error) {
	root, err := b.next()
	if err != nil {
		return nil, err
	}
	columns, err := b.fields(root.children, treePosition{})
	if err == nil && len(b.elements) > 0 {
		err = damaged("its schema has fields that belong to no column")
	}
	return columns, err
}

func (b *treeBuilder) next() (element, error) {
	if len(b.elements) == 0 {
		return element{}, damaged("its schema ends too early")
	}
	e := b.elements[0]
	b.elements = b.elements[1:]
	return e, nil
}

func (b *treeBuilder) fields(n int, parent treePosition) ([]*node, error) {
	var nodes []*node
	for range n {
		field, err := b.field(parent, "")
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, field)
	}
	return nodes, nil
}

// field reads the next field, under its own name unless another is given.
func (b *treeBuilder) field(parent treePosition, name string) (*node, error) {
	e, err := b.next()
	if err != nil {
		return nil, err
	}
	if name == "" {
		name = e.name
	}
	at := parent.below(name)
	switch e.repetition {
	case repetitionRepeated:
		item, err := b.item(e, at)
		if err != nil {
			return nil, err
		}
		item.field.ID = 0
		return nested(schema.List, schema.Field{ID: e.id, Name: name, Required: true}, at, item), nil
	case repetitionOptional:
		at.defined++
	}
	return b.value(e, schema.Field{ID: e.id, Name: name, Required: e.repetition == repetitionRequired}, at)
}

// item reads a repeated element as the required element of a list.
func (b *treeBuilder) item(e element, list treePosition) (*node, error) {
	list.levels = list.inList()
	return b.value(e, schema.Field{ID: e.id, Name: "element", Required: true}, list.below("element"))
}

// value reads what an element holds, its repetition aside.
func (b *treeBuilder) value(e element, field schema.Field, at treePosition) (*node, error) {
	wraps := e.children == 1 && len(b.elements) > 0 && b.elements[0].repetition == repetitionRepeated
	switch {
	case at.depth > schema.MaxDepth+1:
		return nil, fault.New(fault.Limit, "column %.40q nests deeper than the limit of %d", at.path, schema.MaxDepth)
	case e.children == 0:
		return b.leaf(e, field, at)
	case wraps && e.annotation.kind == logicalMap && b.elements[0].children == 2:
		return b.mapOf(field, at)
	case wraps && (e.annotation.kind == logicalList || e.annotation.kind == logicalMap):
		return b.list(e, field, at)
	}
	parts, err := b.fields(e.children, at)
	return nested(schema.Struct, field, at, parts...), err
}

func (b *treeBuilder) leaf(e element, field schema.Field, at treePosition) (*node, error) {
	leaf, err := leafTypeOf(e, at.path)
	if err != nil {
		return nil, err
	}
	field.Type = leaf.exact
	b.leaves++
	return &node{field: field, path: at.path, levels: at.levels, leaf: leaf, index: b.leaves - 1}, nil
}

// list also reads a map that has only keys.
func (b *treeBuilder) list(outer element, field schema.Field, at treePosition) (*node, error) {
	inner, err := b.next()
	if err != nil {
		return nil, err
	}
	twoLevels := inner.children != 1 || inner.name == "array" || inner.name == outer.name+"_tuple" ||
		len(b.elements) > 0 && b.elements[0].repetition == repetitionRepeated
	var item *node
	if twoLevels {
		item, err = b.item(inner, at)
	} else {
		item, err = b.field(treePosition{at.inList(), at.path, at.depth}, "element")
	}
	if err != nil {
		return nil, err
	}
	return nested(schema.List, field, at, item), nil
}

func (b *treeBuilder) mapOf(field schema.Field, at treePosition) (*node, error) {
	b.elements = b.elements[1:]
	entries := treePosition{at.inList(), at.path, at.depth}
	key, err := b.field(entries, "key")
	if err != nil {
		return nil, err
	}
	value, err := b.field(entries, "value")
	if err != nil {
		return nil, err
	}
	return nested(schema.Map, field, at, key, value), nil
}

func nested(kind schema.Kind, field schema.Field, at treePosition, parts ...*node) *node {
	field.Type = schema.Type{Kind: kind, Fields: fieldsOf(parts)}
	return &node{field: field, path: at.path, levels: at.levels, parts: parts}
}
