// Package avro decodes Avro's binary encoding, and its container files, straight into rows.Batch.
//
// Data is read with its writer's schema alone. Defaults belong to schema resolution and are never used, so a null is NULL.
package avro

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const (
	// maxNodes bounds a schema with its named types written out, which can be exponentially larger than its text.
	maxNodes     = 10 * schema.MaxColumns
	maxFixedSize = 64 << 20
)

// Schema is a writer's schema. It is safe for concurrent use.
type Schema struct {
	// root is a record. A schema of any other type stands in it as the field "value".
	root     *node
	isRecord bool
}

// IsRecord reports whether the columns are the fields of a record.
func (s *Schema) IsRecord() bool { return s.isRecord }

// node is an Avro type.
type node struct {
	// kind is a primitive's name, or record, enum, fixed, array, map or union.
	kind string
	// name is a named type's name without its namespace, and otherwise the kind.
	name string

	// connectName is the name that Kafka Connect has for the type.
	connectName string

	logical          string
	precision, scale int
	local            bool
	size             int
	symbols          []string
	// fields are a record's fields, a union's branches, an array's "element" or a map's "key" and "value".
	fields []field
	// split says that a union is a struct of its members, however few of them are not skipped.
	split bool

	// nodes and depth measure the type written out. They are 0 while it is being parsed.
	nodes, depth int
}

type field struct {
	name, doc string
	*node
	// A Choice has the field read past, or its own fields put in its place.
	skipped, flat bool
}

// Parse reads a schema's JSON. It asks only for what decoding needs, since writers differ on what names and defaults they allow.
// references are the schemas that define the types that it only names, each after those that it needs.
func Parse(text string, references ...string) (*Schema, error) {
	var root *node
	named := namedTypes{}
	for _, part := range append(slices.Clone(references), text) {
		var decoded any
		err := json.Unmarshal([]byte(part), &decoded)
		if err != nil {
			return nil, malformedSchema("%v", err)
		}
		if root, err = named.parse(decoded, ""); err != nil {
			return nil, err
		}
	}
	if root.kind != "record" {
		return &Schema{root: &node{kind: "record", fields: []field{{name: "value", node: root}}}}, nil
	}
	return &Schema{root: root, isRecord: true}, nil
}

// namedTypes has the records, enums and fixed types seen so far, by full name.
type namedTypes map[string]*node

func (named namedTypes) parse(value any, namespace string) (*node, error) {
	switch value := value.(type) {
	case string:
		return named.lookUp(value, namespace)
	case map[string]any:
		return named.parseObject(value, namespace)
	case []any:
		union := &node{kind: "union", name: "union"}
		for _, branch := range value {
			if err := named.addField(union, "", branch, namespace); err != nil {
				return nil, err
			}
		}
		return union, union.measure()
	default:
		return nil, malformedSchema("a type is missing")
	}
}

func isPrimitive(name string) bool {
	return slices.Contains([]string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}, name)
}

func (named namedTypes) lookUp(name, namespace string) (*node, error) {
	if isPrimitive(name) {
		return &node{kind: name, name: name, nodes: 1}, nil
	}
	found := named[fullName(name, namespace)]
	if found == nil {
		found = named[name]
	}
	switch {
	case found == nil:
		return nil, malformedSchema("type %q is not defined", name)
	case found.nodes == 0:
		return nil, fault.New(fault.Unsupported, "the Avro type %q contains itself, which no table's column can", name).
			WithHint("write the data with a schema of fixed depth")
	default:
		return found, nil
	}
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func attribute[T any](object map[string]any, key string) T {
	value, _ := object[key].(T)
	return value
}

// integer returns -1 for an attribute that is no small whole number, and 0 for one that is missing.
func integer(object map[string]any, key string) int {
	value, isNumber := object[key].(float64)
	if object[key] != nil && (!isNumber || value != float64(int32(value))) {
		return -1
	}
	return int(value)
}

func (named namedTypes) parseObject(object map[string]any, namespace string) (n *node, err error) {
	kind := attribute[string](object, "type")
	n = &node{
		kind: kind, name: kind, logical: attribute[string](object, "logicalType"), local: object["adjust-to-utc"] == false,
		precision: integer(object, "precision"), scale: integer(object, "scale"), connectName: attribute[string](object, "connect.name"),
	}
	switch kind {
	case "record", "error":
		n.kind = "record"
		err = named.parseFields(n, attribute[[]any](object, "fields"), named.define(n, object, namespace))
	case "enum":
		named.define(n, object, namespace)
		for _, symbol := range attribute[[]any](object, "symbols") {
			text, isText := symbol.(string)
			if n.symbols = append(n.symbols, text); !isText {
				err = malformedSchema("enum %q has a symbol that is no string", n.name)
			}
		}
	case "fixed":
		named.define(n, object, namespace)
		if n.size = integer(object, "size"); n.size < 0 || n.size > maxFixedSize || object["size"] == nil {
			err = malformedSchema("fixed type %q has no usable size", n.name)
		}
	case "array":
		err = named.addField(n, "element", object["items"], namespace)
	case "map":
		n.fields = []field{{name: "key", node: &node{kind: "string", nodes: 1}}}
		err = named.addField(n, "value", object["values"], namespace)
	default:
		if !isPrimitive(kind) {
			return named.parse(object["type"], namespace)
		}
	}
	if err != nil {
		return nil, err
	}
	return n, n.measure()
}

// define records a named type, and returns the namespace of the types inside it.
func (named namedTypes) define(n *node, object map[string]any, namespace string) string {
	if own, found := object["namespace"].(string); found {
		namespace = own
	}
	name := fullName(attribute[string](object, "name"), namespace)
	dot := strings.LastIndexByte(name, '.')
	named[name], n.name = n, name[dot+1:]
	return name[:max(dot, 0)]
}

func (named namedTypes) parseFields(record *node, fields []any, namespace string) error {
	for _, entry := range fields {
		object, _ := entry.(map[string]any)
		name := attribute[string](object, "name")
		if name == "" {
			return malformedSchema("a field of record %q has no name", record.name)
		}
		if err := named.addField(record, name, object["type"], namespace); err != nil {
			return err
		}
		record.fields[len(record.fields)-1].doc = attribute[string](object, "doc")
	}
	return nil
}

func (named namedTypes) addField(parent *node, name string, value any, namespace string) error {
	n, err := named.parse(value, namespace)
	if err != nil {
		return err
	}
	if name == "" {
		name = n.name
	}
	parent.fields = append(parent.fields, field{name: name, node: n})
	return nil
}

func (n *node) measure() error {
	n.nodes = 1
	for _, f := range n.fields {
		n.nodes, n.depth = min(n.nodes+f.nodes, maxNodes+1), max(n.depth, f.depth+1)
	}
	switch {
	case n.nodes > maxNodes:
		return fault.New(fault.Limit, "the Avro schema has more columns than the limit of %d", schema.MaxColumns)
	case n.depth > 2*(schema.MaxDepth+1):
		return fault.New(fault.Limit, "the Avro schema nests deeper than the limit of %d", schema.MaxDepth)
	default:
		return nil
	}
}

func malformedSchema(format string, args ...any) error {
	return fault.New(fault.BadInput, "the Avro schema is malformed: "+format, args...)
}
