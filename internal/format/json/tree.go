package json

import (
	"cmp"
	"sync"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/text/guess"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

// treeConfig is what all trees of one discovery share.
type treeConfig struct {
	rules   *guess.Rules
	request source.Request
	// expected is the request's, made once so that all trees share its matcher.
	expected schema.Schema
	matchers sync.Map // of known structs, by their first field
	sieve    *sieve
}

// node gathers the evidence of the records, or of one place inside them.
type node struct {
	guess.Finding
	names
	name    string
	content content
	// holdsJSON says that the table's column takes documents.
	holdsJSON bool
	// substance is the most that a value has had, and dropped has the keys of the fields that never had enough.
	substance substance
	dropped   map[string]bool
	// path leads to a column that was flattened out of an object.
	path string
	// fields are in the order in which they were first seen. Several keys may lead to one.
	fields  []*node
	byName  map[string]*node
	byKey   map[string]*node
	element *node
	// key is how the field was last written, and next the field that came after it: most records repeat both.
	key         string
	first, next *node
	// concluded is the type, with all that is inside it.
	concluded schema.Type
}

func (s *treeConfig) newRoot() *node {
	root := guess.Root(s.request)
	root.Type = schema.StructOf(s.expected...)
	return &node{Finding: guess.Finding{Column: &root}, names: names{naming: s.request.Naming}}
}

func (n *node) pathTo(name string) string {
	if n.Column.Path == "" {
		return name
	}
	return n.Column.Path + "." + name
}

// identify returns the column that a key of a node's objects means.
func (s *treeConfig) identify(parent *node, key string) (name string, column guess.Column, err error) {
	naming, known := parent.naming, parent.Column.Type.Fields
	field, position := schema.Field{Name: naming.NewName(key)}, -1
	if len(known) > 0 {
		matcher, found := s.matchers.Load(&known[0])
		if !found {
			matcher, _ = s.matchers.LoadOrStore(&known[0], naming.InputMatcher(parent.pathTo(""), known))
		}
		if position, err = matcher.(*schema.Matcher).Find(key); err != nil { //nolint:forcetypeassert // nothing else is stored
			return "", column, err
		}
	}
	switch {
	case position >= 0:
		field = known[position]
	case !parent.Column.Grows:
		return "", column, schema.UnknownColumn(parent.pathTo(key))
	case field.Name == "":
		return "", column, fault.New(fault.SchemaMismatch, "a key is empty, and a column needs a name").
			WithHint("give it one with --rename %s", shell.Join(parent.pathTo("")+"=unnamed"))
	}
	return field.Name, parent.Column.Field(field, key), nil
}

// add returns the field of this name, and reports whether it is new.
func (n *node) add(name string, column *guess.Column) (field *node, added bool) {
	if field = n.byName[name]; field != nil {
		return field, false
	}
	if n.byName == nil {
		n.byName, n.byKey = map[string]*node{}, map[string]*node{}
	}
	field = &node{Finding: guess.Finding{Column: column}, name: name, names: n.namesOf(name)}
	field.holdsJSON = !field.isNew && n.Column.Type.Fields[n.known[name]].HoldsJSON()
	n.fields, n.byName[name] = append(n.fields, field), field
	return field, true
}

// elementNode returns the node for the elements of this node's arrays.
func (n *node) elementNode() *node {
	if n.element == nil {
		n.element = &node{Finding: guess.Finding{Column: new(n.Column.Element())}, name: "element", names: names{naming: n.naming.InPart("element")}}
		n.element.holdsJSON = n.holdsJSON
	}
	return n.element
}

// join adds the evidence of later records, and returns how many fields are new.
func (n *node) join(later *node, place string, locate func(at int) string) (added int) {
	if n.Evidence.JoinAt(&later.Evidence, locate); n.content == undecided {
		n.content = later.content
	}
	n.Place, n.path, n.substance = cmp.Or(n.Place, place), cmp.Or(n.path, later.path), max(n.substance, later.substance)
	for _, field := range later.fields {
		mine, isNew := n.add(field.name, field.Column)
		if isNew {
			mine.content = field.content
		}
		n.joinKeys(mine, field, place)
		if added += mine.join(field, place, locate); isNew {
			added++
		}
	}
	if later.element != nil {
		added += n.elementNode().join(later.element, place, locate)
	}
	return added
}

// findings lists those of the node and of all below it.
func (n *node) findings(list []*guess.Finding) []*guess.Finding {
	list = append(list, &n.Finding)
	for _, field := range n.fields {
		list = field.findings(list)
	}
	if n.element != nil {
		list = n.element.findings(list)
	}
	return list
}

// conclude sets the type of the node and of all below it. Where values are of mixed types it drops what is below.
func (n *node) conclude(rules *guess.Rules) (err error) {
	if n.content == documents {
		n.concluded = n.documentType()
		return nil
	}
	if n.concluded, err = guess.Conclude(rules, n.Column, &n.Finding); err != nil {
		return err
	}
	n.concluded.Fields = schema.Schema(n.concluded.Fields).Clone()
	switch n.concluded.Kind {
	case schema.Struct:
		return n.concludeFields(rules)
	case schema.List:
		if len(n.concluded.Fields) == 0 {
			n.concluded = schema.ListOf(schema.Type{})
		}
		if n.element != nil {
			err = n.element.conclude(rules)
			n.concluded.Fields[0].Type = n.element.concluded
		}
	default:
		n.fields, n.element = nil, nil
	}
	return err
}

func (n *node) concludeFields(rules *guess.Rules) error {
	positions := make(map[string]int, len(n.concluded.Fields))
	for i, field := range n.concluded.Fields {
		positions[field.Name] = i
	}
	for _, field := range n.fields {
		if err := field.conclude(rules); err != nil {
			return err
		}
		if position, known := positions[field.name]; known {
			n.concluded.Fields[position].Type = field.concluded
		} else {
			n.concluded.Fields = append(n.concluded.Fields, schema.Field{Name: field.name, Type: field.concluded})
		}
	}
	return n.claim()
}
