package avro

import (
	"slices"
	"strconv"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
)

// maxTextPrecision bounds the decimals that are too wide for a table and are read as text.
const maxTextPrecision = 1000

// Columns returns the record's fields in the types that hold their values exactly, all optional and without ids.
func (s *Schema) Columns() schema.Schema { return columnsOf(s.root.fields) }

// ConnectNames returns the names that Kafka Connect has for types, by their path in Columns, such as ".after.born".
func (s *Schema) ConnectNames() map[string]string {
	names := map[string]string{}
	s.root.addConnectNames("", names)
	return names
}

func (n *node) addConnectNames(path string, names map[string]string) {
	parts := n.fields
	if n.kind == "union" {
		if parts = n.members(); len(parts) == 1 {
			parts[0].addConnectNames(path, names)
			return
		}
	}
	if n.connectName != "" {
		names[path] = n.connectName
	}
	for _, part := range parts {
		part.addConnectNames(path+"."+part.name, names)
	}
}

func columnsOf(fields []field) schema.Schema {
	columns := make(schema.Schema, len(fields))
	for i, f := range fields {
		columns[i] = schema.Field{Name: f.name, Doc: f.doc, Type: f.exactType()}
	}
	return columns
}

func (n *node) exactType() schema.Type {
	switch n.kind {
	case "record":
		if len(n.fields) == 0 {
			return schema.Type{}
		}
		return schema.StructOf(columnsOf(taken(n.fields))...)
	case "array":
		return schema.ListOf(n.fields[0].exactType())
	case "map":
		return schema.MapOf(schema.Of(schema.String), n.fields[1].exactType())
	case "union":
		if n.split {
			return schema.StructOf(columnsOf(n.members())...)
		}
		return unionType(columnsOf(n.members()))
	case "string":
		if n.logical == "uuid" {
			return schema.Of(schema.UUID)
		}
	}
	return n.decodedType()
}

// members returns a union's branches other than null, with names that differ.
func (n *node) members() []field {
	var members []field
	taken := map[string]bool{}
	for i, branch := range n.fields {
		if taken[branch.name] {
			branch.name += "_" + strconv.Itoa(i)
		}
		if taken[branch.name] = true; branch.kind != "null" && !branch.skipped {
			members = append(members, branch)
		}
	}
	return members
}

// unionType is the one type that every member widens to, or else a struct in which one field is set.
func unionType(members schema.Schema) schema.Type {
	if len(members) == 0 {
		return schema.Type{}
	}
	for _, widest := range members {
		differs := func(other schema.Field) bool {
			return !other.Type.Equal(widest.Type) && !other.Type.WidensTo(widest.Type)
		}
		if len(members) == 1 || !widest.Type.Kind.Nested() && !slices.ContainsFunc(members, differs) {
			return widest.Type
		}
	}
	return schema.StructOf(members...)
}

// decodedType is the type in which a value that is not nested comes off the wire.
// As the specification asks, a logical type that is unknown or invalid is ignored.
func (n *node) decodedType() schema.Type {
	switch {
	case n.isDecimal() && n.precision <= schema.MaxPrecision:
		return schema.DecimalOf(n.precision, n.scale)
	case n.isDecimal(), n.isBigDecimal():
		return schema.NumeralString()
	case n.kind == "fixed" && n.logical == "uuid" && n.size == 16:
		return schema.Of(schema.UUID)
	case n.kind == "fixed" && n.size > 0:
		return schema.FixedOf(n.size)
	}
	switch n.kind + " " + n.logical {
	case "int date":
		return schema.Of(schema.Date)
	case "int time-millis", "long time-micros":
		return schema.Of(schema.Time)
	case "long timestamp-millis", "long timestamp-micros", "long timestamp-nanos",
		"long local-timestamp-millis", "long local-timestamp-micros", "long local-timestamp-nanos":
		if n.local || strings.HasPrefix(n.logical, "local-") {
			return schema.Of(schema.Timestamp)
		}
		return schema.Of(schema.Timestamptz)
	}
	return schema.Of(map[string]schema.Kind{
		"boolean": schema.Boolean, "int": schema.Int, "long": schema.Long, "float": schema.Float, "double": schema.Double,
		"string": schema.String, "enum": schema.String, "bytes": schema.Binary, "fixed": schema.Binary,
	}[n.kind])
}

func (n *node) isDecimal() bool {
	return n.logical == "decimal" && (n.kind == "bytes" || n.kind == "fixed") &&
		n.precision >= 1 && n.precision <= maxTextPrecision && n.scale >= 0 && n.scale <= n.precision
}

func (n *node) isBigDecimal() bool { return n.logical == "big-decimal" && n.kind == "bytes" }
