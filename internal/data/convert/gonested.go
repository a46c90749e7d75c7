package convert

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

func compileNested(path string, from reflect.Type, to schema.Type, options Options) (appender, error) {
	options.Naming = options.Naming.Nested()
	switch kind := from.Kind(); {
	case to.Kind == schema.List && (kind == reflect.Slice || kind == reflect.Array):
		return compileList(path, from, to, options)
	case to.Kind == schema.Map && kind == reflect.Map:
		return compileMap(path, from, to, options)
	case to.Kind == schema.Struct && kind == reflect.Struct:
		plan, err := newStructPlan(path+".", from, to.Fields, options)
		return func(c *rows.Column, v reflect.Value) error { return closeStruct(c, plan.add(c.Children, v)) }, err
	case to.Kind == schema.Struct && kind == reflect.Map && from.Key().Kind() == reflect.String:
		fields := newNamedFields(path+".", to.Fields, options)
		return orNull(func(c *rows.Column, v reflect.Value) error { return closeStruct(c, fields.addMap(c, v)) }), nil
	default:
		return nil, mismatch(path, from.String(), to)
	}
}

// closeStruct ends a struct, with NULL in the fields that got no value.
func closeStruct(c *rows.Column, err error) error {
	if err != nil {
		return err
	}
	c.CloseNested()
	for _, child := range c.Children {
		if child.Len < c.Len {
			child.AppendNull()
		}
	}
	return nil
}

func compileList(path string, from reflect.Type, to schema.Type, options Options) (appender, error) {
	path += ".element"
	element, err := compile(path, from.Elem(), to.Fields[0].Type, options)
	add := func(c *rows.Column, v reflect.Value) error {
		for i := range v.Len() {
			if err := element(c.Children[0], v.Index(i)); err != nil {
				return within(path, err)
			}
		}
		c.CloseNested()
		return nil
	}
	if from.Kind() == reflect.Slice {
		return orNull(add), err
	}
	return add, err
}

func compileMap(path string, from reflect.Type, to schema.Type, options Options) (appender, error) {
	key, err := compile(path+".key", from.Key(), to.Fields[0].Type, options)
	if err != nil {
		return nil, err
	}
	value, err := compile(path+".value", from.Elem(), to.Fields[1].Type, options)
	return orNull(func(c *rows.Column, v reflect.Value) error {
		for _, entry := range sortedEntries(v) {
			if err := key(c.Children[0], entry[0]); err != nil {
				return within(path+".key", err)
			}
			if err := value(c.Children[1], entry[1]); err != nil {
				return within(path+".value", err)
			}
		}
		c.CloseNested()
		return nil
	}), err
}

// sortedEntries orders string and integer keys, so that the same rows give the same file.
func sortedEntries(v reflect.Value) [][2]reflect.Value {
	entries := make([][2]reflect.Value, 0, v.Len())
	for key, value := range v.Seq2() {
		entries = append(entries, [2]reflect.Value{key, value})
	}
	slices.SortFunc(entries, func(a, b [2]reflect.Value) int {
		if a[0].CanInt() {
			return cmp.Compare(a[0].Int(), b[0].Int())
		}
		return cmp.Compare(a[0].String(), b[0].String())
	})
	return entries
}

// structPlan maps the fields of a Go struct to columns.
type structPlan []plannedField

type plannedField struct {
	index    []int
	position int
	path     string
	add      appender
}

func newStructPlan(prefix string, from reflect.Type, to schema.Schema, options Options) (structPlan, error) {
	fields := storedFields(from, nil, nil)
	// As in Go, a field hides those of its name that are embedded more deeply.
	fields = slices.DeleteFunc(slices.Clone(fields), func(field reflect.StructField) bool {
		return slices.ContainsFunc(fields, func(other reflect.StructField) bool {
			return other.Name == field.Name && len(other.Index) < len(field.Index)
		})
	})
	if len(fields) == 0 {
		return nil, fault.New(fault.SchemaMismatch, "%s has no exported fields to store", from)
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	positions, err := options.Naming.Matcher(to).MatchAll(prefix, names)
	if err != nil {
		return nil, err
	}
	plan := make(structPlan, len(fields))
	for i, position := range positions {
		plan[i] = plannedField{index: fields[i].Index, position: position, path: prefix + to[position].Name}
		if plan[i].add, err = compile(plan[i].path, fields[i].Type, to[position].Type, options); to[position].HoldsJSON() {
			plan[i].add = orDocument(to[position], dynamic(plan[i].path, to[position].Type, options))
		} else if err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// storedFields lists a struct's exported fields under their column names, with those of untagged embedded structs.
func storedFields(t reflect.Type, index []int, outer []reflect.Type) []reflect.StructField {
	var fields []reflect.StructField
	outer = append(slices.Clip(outer), t)
	for field := range t.Fields() {
		field.Index = slices.Concat(index, field.Index)
		tag, inner := field.Tag.Get("lakeload"), field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		_, isValue := wellKnown(inner, schema.Type{}, Options{})
		switch {
		case tag == "-":
		case field.Anonymous && tag == "" && inner.Kind() == reflect.Struct && !isValue:
			if !slices.Contains(outer, inner) {
				fields = append(fields, storedFields(inner, field.Index, outer)...)
			}
		case field.IsExported():
			field.Name = cmp.Or(tag, field.Name)
			fields = append(fields, field)
		}
	}
	return fields
}

func (p structPlan) add(columns []*rows.Column, v reflect.Value) error {
	for i := range p {
		field := &p[i]
		value, noParent := v.FieldByIndexErr(field.index)
		if noParent != nil {
			columns[field.position].AppendNull()
		} else if err := field.add(columns[field.position], value); err != nil {
			return within(field.path, err)
		}
	}
	return nil
}

// namedFields maps the keys of Go maps to columns. Unlike a struct's fields, they can differ from row to row.
type namedFields struct {
	prefix    string
	fields    schema.Schema
	matcher   *schema.Matcher
	positions map[string]int
	add       []appender
	// givenAs is the name under which each field last got a value.
	givenAs []string
}

func newNamedFields(prefix string, fields schema.Schema, options Options) *namedFields {
	n := &namedFields{
		prefix: prefix, fields: fields, matcher: options.Naming.Matcher(fields), positions: map[string]int{},
		givenAs: make([]string, len(fields)),
	}
	for _, field := range fields {
		n.add = append(n.add, orDocument(field, dynamic(prefix+field.Name, field.Type, options)))
	}
	return n
}

// find returns the position of the field that a name matches. It is an error if given reports that the row already has a value
// there.
func (n *namedFields) find(name string, given func(position int) bool) (int, error) {
	position, found := n.positions[name]
	if !found {
		positions, err := n.matcher.MatchAll(n.prefix, []string{name})
		if err != nil {
			return 0, err
		}
		position = positions[0]
		n.positions[name] = position
	}
	if given(position) {
		return 0, schema.NameClash(n.givenAs[position], name, n.prefix+n.fields[position].Name)
	}
	n.givenAs[position] = name
	return position, nil
}

func (n *namedFields) addMap(c *rows.Column, v reflect.Value) error {
	for name, value := range v.Seq2() {
		position, err := n.find(name.String(), func(position int) bool { return c.Children[position].Len > c.Len })
		if err != nil {
			return err
		}
		if err := n.add[position](c.Children[position], value); err != nil {
			return within(n.prefix+n.fields[position].Name, err)
		}
	}
	return nil
}
