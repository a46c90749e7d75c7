package randomrows

import (
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// FromArrow is the reverse of ToArrow. It also takes Arrow's large types, and refuses any that Iceberg lacks.
func FromArrow(arrowSchema *arrow.Schema, records ...arrow.RecordBatch) (schema.Schema, *rows.Batch, error) {
	s, err := ownFields(arrowSchema.Fields())
	if err != nil {
		return nil, nil, err
	}
	batch := rows.NewBatch(s)
	for _, record := range records {
		batch.Len += int(record.NumRows())
		for c, values := range record.Columns() {
			for i := range values.Len() {
				copyValue(batch.Columns[c], values, i)
			}
		}
	}
	return s, batch, nil
}

func ownFields(fields []arrow.Field) (schema.Schema, error) {
	s := make(schema.Schema, len(fields))
	for i, field := range fields {
		t, err := ownType(field.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Name, err)
		}
		idText, _ := field.Metadata.GetValue(fieldIDKey)
		id, _ := strconv.Atoi(idText) // 0 if there is none
		s[i] = schema.Field{ID: max(id, 0), Name: field.Name, Type: t, Required: !field.Nullable}
	}
	return s, nil
}

func ownType(t arrow.DataType) (schema.Type, error) {
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		return schema.DecimalOf(int(t.Precision), int(t.Scale)), nil
	case *arrow.FixedSizeBinaryType:
		return schema.FixedOf(t.ByteWidth), nil
	case *arrow.LargeStringType:
		return schema.Of(schema.String), nil
	case *arrow.LargeBinaryType:
		return schema.Of(schema.Binary), nil
	case *arrow.StructType:
		return nestedType(schema.Struct, t.Fields()...)
	case *arrow.MapType:
		return nestedType(schema.Map, t.KeyField(), t.ItemField())
	case arrow.ListLikeType:
		element := t.ElemField()
		element.Name = "element"
		return nestedType(schema.List, element)
	}
	for kind, known := range arrowTypes {
		if arrow.TypeEqual(t, known) {
			return schema.Of(kind), nil
		}
	}
	return schema.Type{}, fmt.Errorf("%s is not a type of Iceberg's", t)
}

func nestedType(kind schema.Kind, children ...arrow.Field) (schema.Type, error) {
	fields, err := ownFields(children)
	return schema.Type{Kind: kind, Fields: fields}, err
}

func copyValue(c *rows.Column, values arrow.Array, i int) {
	if values.IsNull(i) {
		c.AppendNull()
		return
	}
	switch a := values.(type) {
	case array.ExtensionArray:
		copyValue(c, a.Storage(), i)
	case *array.Boolean:
		rows.Append(c, a.Value(i))
	case *array.Decimal128:
		c.AppendDecimal(a.Value(i))
	case interface{ Value(int) string }:
		c.AppendBytes([]byte(a.Value(i)))
	case interface{ Value(int) []byte }:
		c.AppendBytes(a.Value(i))
	case *array.Struct:
		for f, child := range c.Children {
			copyValue(child, a.Field(f), i)
		}
		c.CloseNested()
	case *array.Map:
		copyEntries(c, a, i, a.Keys(), a.Items())
	case array.ListLike:
		copyEntries(c, a, i, a.ListValues())
	default:
		width, at := rows.Width(c.Type), a.Data().Offset()+i
		c.AppendBytes(a.Data().Buffers()[1].Bytes()[at*width : (at+1)*width])
	}
}

func copyEntries(c *rows.Column, list array.ListLike, i int, parts ...arrow.Array) {
	for entry, end := list.ValueOffsets(i); entry < end; entry++ {
		for p, part := range parts {
			copyValue(c.Children[p], part, int(entry))
		}
	}
	c.CloseNested()
}
