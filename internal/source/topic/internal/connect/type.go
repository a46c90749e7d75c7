// Package connect reads the types of Kafka Connect and Debezium, which hide decimals and times in bytes and integers,
// and rewrites their values as plain JSON.
package connect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/format/avro"
)

// Type is the type of a value. A nil Type stands for a value that came with no schema. It is safe for concurrent use.
type Type struct {
	column schema.Type
	// rewrite is nil unless the value itself is encoded.
	rewrite rewriter
	// fields are a struct's; element is a list's or a map's.
	fields  map[string]*Type
	element *Type
	// matcher is set for a struct whose fields come from a table's column, so that names need not match exactly.
	matcher *schema.Matcher
	// encoded says that the value, or some part of it, has a rewriter.
	encoded bool
}

// Field returns the type of a struct's field.
func (t *Type) Field(name string) *Type {
	if t == nil {
		return nil
	}
	if t.matcher != nil {
		// The decoder reports an ambiguous name.
		if index, _ := t.matcher.Find(name); index >= 0 {
			name = t.column.Fields[index].Name
		}
	}
	return t.fields[name]
}

// IsScalar reports whether the type is one value in an encoding, which may take the form of an object.
func (t *Type) IsScalar() bool { return t != nil && t.rewrite != nil }

// Columns returns the fields of a struct in the types that hold their values exactly.
func (t *Type) Columns() schema.Schema { return schema.Schema(t.column.Fields).Clone() }

func (t *Type) addField(name string, part *Type) {
	t.fields[name], t.encoded = part, t.encoded || part.encoded
	t.column.Fields = append(t.column.Fields, schema.Field{Name: name, Type: part.column})
}

func numeral(rewrite rewriter) *Type {
	return &Type{column: schema.NumeralString(), encoded: true, rewrite: rewrite}
}

func newStruct() *Type { return &Type{column: schema.StructOf(), fields: map[string]*Type{}} }

func listOf(element *Type) *Type {
	return &Type{column: schema.ListOf(element.column), element: element, encoded: element.encoded}
}

func mapOf(value *Type) *Type {
	return &Type{column: schema.MapOf(schema.Of(schema.String), value.column), element: value, encoded: value.encoded}
}

func encodedAs(kind schema.Kind, rewrite rewriter) *Type {
	return &Type{column: schema.Of(kind), rewrite: rewrite, encoded: rewrite != nil}
}

// logicalType returns the type for a schema name of Connect or Debezium, or nil if the name needs no special handling.
func logicalType(name string) *Type {
	switch name {
	case "io.debezium.time.Date", "io.debezium.time.IsoDate", "org.apache.kafka.connect.data.Date":
		return encodedAs(schema.Date, temporal(appendDate))
	case "io.debezium.time.Time", "io.debezium.time.IsoTime", "org.apache.kafka.connect.data.Time":
		return encodedAs(schema.Time, temporal(timeOfDay(1e3)))
	case "io.debezium.time.MicroTime":
		return encodedAs(schema.Time, temporal(timeOfDay(1e6)))
	case "io.debezium.time.NanoTime":
		return encodedAs(schema.Time, temporal(timeOfDay(1e9)))
	case "io.debezium.time.Timestamp", "io.debezium.time.IsoTimestamp", "org.apache.kafka.connect.data.Timestamp":
		return encodedAs(schema.Timestamp, temporal(timestamp(1e3)))
	case "io.debezium.time.MicroTimestamp":
		return encodedAs(schema.Timestamp, temporal(timestamp(1e6)))
	case "io.debezium.time.NanoTimestamp":
		return encodedAs(schema.Timestamp, temporal(timestamp(1e9)))
	case "io.debezium.time.ZonedTimestamp":
		return encodedAs(schema.Timestamptz, nil)
	case "io.debezium.data.Uuid":
		return encodedAs(schema.UUID, nil)
	case "io.debezium.data.VariableScaleDecimal":
		return numeral(appendVariableDecimal)
	default:
		return nil
	}
}

// jsonSchema is a schema as Connect's JSON converter writes it.
type jsonSchema struct {
	Type       string            `json:"type"`
	Name       string            `json:"name"`
	Field      string            `json:"field"`
	Parameters map[string]string `json:"parameters"`
	Fields     []*jsonSchema     `json:"fields"`
	Items      *jsonSchema       `json:"items"`
	Keys       *jsonSchema       `json:"keys"`
	Values     *jsonSchema       `json:"values"`
}

// Parse reads the schema that Connect's JSON converter puts beside a payload.
func Parse(text []byte) (*Type, error) {
	var root *jsonSchema
	if err := json.Unmarshal(text, &root); err != nil || root == nil {
		return nil, err
	}
	return root.convert()
}

func (s *jsonSchema) convert() (*Type, error) {
	if s == nil {
		s = &jsonSchema{}
	}
	if t := logicalType(s.Name); t != nil {
		return t, nil
	}
	if s.Name == "org.apache.kafka.connect.data.Decimal" {
		return s.decimal()
	}
	switch s.Type {
	case "struct":
		t := newStruct()
		for _, field := range s.Fields {
			part, err := field.convert()
			if err != nil {
				return nil, err
			}
			t.addField(field.Field, part)
		}
		return t, nil
	case "array":
		return s.Items.wrap(listOf)
	case "map":
		if s.Keys != nil && s.Keys.Type == "string" {
			return s.Values.wrap(mapOf)
		}
		return encodedAs(schema.String, nil), nil
	}
	kind, found := map[string]schema.Kind{
		"int8": schema.Int, "int16": schema.Int, "int32": schema.Int, "int64": schema.Long, "float": schema.Float, "float32": schema.Float,
		"double": schema.Double, "float64": schema.Double, "boolean": schema.Boolean, "string": schema.String, "bytes": schema.Binary,
	}[s.Type]
	if !found {
		return nil, fmt.Errorf("%q is not a type", s.Type)
	}
	return encodedAs(kind, nil), nil
}

func (s *jsonSchema) wrap(container func(*Type) *Type) (*Type, error) {
	element, err := s.convert()
	if err != nil {
		return nil, err
	}
	return container(element), nil
}

func (s *jsonSchema) decimal() (*Type, error) {
	scale, err := strconv.Atoi(s.Parameters["scale"])
	if err != nil {
		return nil, fmt.Errorf("decimal field %q has no scale", s.Field)
	}
	precision, err := strconv.Atoi(s.Parameters["connect.decimal.precision"])
	if err != nil || precision < 1 || scale < 0 {
		precision = schema.MaxPrecision
	}
	t := numeral(decimal(scale))
	if precision = max(precision, scale); precision <= schema.MaxPrecision {
		t.column = schema.DecimalOf(precision, max(scale, 0))
	}
	return t, nil
}

// FromAvro returns the type of a record that was decoded into the schema's own columns and written as JSON.
// names are the schema's ConnectNames.
func FromAvro(writer *avro.Schema, names map[string]string) *Type {
	return fromColumn("", schema.StructOf(writer.Columns()...), names)
}

func fromColumn(path string, column schema.Type, names map[string]string) *Type {
	if t := logicalType(names[path]); t != nil {
		return t
	}
	switch column.Kind {
	case schema.Struct:
		t := newStruct()
		for _, field := range column.Fields {
			t.addField(field.Name, fromColumn(path+"."+field.Name, field.Type, names))
		}
		return t
	case schema.List:
		return listOf(fromColumn(path+".element", column.Fields[0].Type, names))
	case schema.Map:
		return mapOf(fromColumn(path+".value", column.Fields[1].Type, names))
	default:
		return &Type{column: column}
	}
}

// Untyped infers from its column the type of a value that came with no schema. It decodes only what is unambiguous. The unit of a
// time and the scale of a decimal's bytes are unknown, so such values are left for the column to refuse. Base64 that the column
// would take for a number is refused here.
func Untyped(column schema.Type) *Type {
	switch column.Kind {
	case schema.Date:
		return &Type{column: column, encoded: true, rewrite: orUnchanged(temporal(appendDate))}
	case schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal:
		return &Type{column: column, encoded: true, rewrite: appendUntypedNumber}
	case schema.List:
		return listOf(Untyped(column.Fields[0].Type))
	case schema.Map:
		return mapOf(Untyped(column.Fields[1].Type))
	case schema.Struct:
		t := newStruct()
		for _, field := range column.Fields {
			t.addField(field.Name, Untyped(field.Type))
		}
		t.matcher = schema.Naming{}.Matcher(column.Fields)
		return t
	default:
		return &Type{column: column}
	}
}

func orUnchanged(rewrite rewriter) rewriter {
	return func(dst, value []byte) ([]byte, error) {
		if plain, err := rewrite(dst, value); err == nil {
			return plain, nil
		}
		return append(dst, value...), nil
	}
}

func appendUntypedNumber(dst, value []byte) ([]byte, error) {
	switch value[0] {
	case '{':
		return orUnchanged(appendVariableDecimal)(dst, value)
	case '"':
		if text := value[1 : len(value)-1]; len(text) > 0 && len(text)%4 == 0 && len(bytes.Trim(text, "0123456789+eE")) == 0 {
			return nil, errors.New("it could as well be a decimal's bytes in base64")
		}
	}
	return append(dst, value...), nil
}
