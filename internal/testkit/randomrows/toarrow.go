package randomrows

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
)

const fieldIDKey = "PARQUET:field_id"

var arrowTypes = map[schema.Kind]arrow.DataType{
	schema.Boolean:     arrow.FixedWidthTypes.Boolean,
	schema.Int:         arrow.PrimitiveTypes.Int32,
	schema.Long:        arrow.PrimitiveTypes.Int64,
	schema.Float:       arrow.PrimitiveTypes.Float32,
	schema.Double:      arrow.PrimitiveTypes.Float64,
	schema.Date:        arrow.FixedWidthTypes.Date32,
	schema.Time:        arrow.FixedWidthTypes.Time64us,
	schema.Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	schema.Timestamptz: arrow.FixedWidthTypes.Timestamp_us,
	schema.String:      arrow.BinaryTypes.String,
	schema.UUID:        extensions.NewUUIDType(),
	schema.Binary:      arrow.BinaryTypes.Binary,
}

// ToArrow copies a batch value by value, with field ids. It shares no code with the engine, so it can check it.
func ToArrow(s schema.Schema, batch *rows.Batch) arrow.RecordBatch {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(arrowFields(s), nil))
	defer builder.Release()
	for c, column := range batch.Columns {
		for i := range batch.Len {
			build(builder.Field(c), column, i)
		}
	}
	return builder.NewRecordBatch()
}

func arrowFields(s schema.Schema) []arrow.Field {
	fields := make([]arrow.Field, len(s))
	for i, field := range s {
		fields[i] = arrow.Field{Name: field.Name, Type: arrowType(field.Type), Nullable: !field.Required}
		if field.ID != 0 {
			fields[i].Metadata = arrow.MetadataFrom(map[string]string{fieldIDKey: strconv.Itoa(field.ID)})
		}
	}
	return fields
}

func arrowType(t schema.Type) arrow.DataType {
	switch children := arrowFields(t.Fields); t.Kind {
	case schema.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case schema.Fixed:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Length}
	case schema.Struct:
		return arrow.StructOf(children...)
	case schema.List:
		return arrow.ListOfField(children[0])
	case schema.Map:
		return arrow.MapOfFields(children[0], children[1])
	default:
		return arrowTypes[t.Kind]
	}
}

func build(builder array.Builder, c *rows.Column, i int) {
	if c == nil || c.IsNull(i) {
		buildNull(builder)
		return
	}
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		b.Append(c.Data[i] != 0)
	case *array.Int32Builder:
		b.Append(rows.Values[int32](c)[i])
	case *array.Int64Builder:
		b.Append(rows.Values[int64](c)[i])
	case *array.Float32Builder:
		b.Append(rows.Values[float32](c)[i])
	case *array.Float64Builder:
		b.Append(rows.Values[float64](c)[i])
	case *array.Decimal128Builder:
		b.Append(c.Decimal(i))
	case *array.Date32Builder:
		b.Append(arrow.Date32(rows.Values[int32](c)[i]))
	case *array.Time64Builder:
		b.Append(arrow.Time64(rows.Values[int64](c)[i]))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(rows.Values[int64](c)[i]))
	case *array.StringBuilder:
		b.Append(string(c.Bytes(i)))
	case *extensions.UUIDBuilder:
		b.Append(uuid.UUID(c.Bytes(i)))
	case *array.StructBuilder:
		b.Append(true)
		for f, child := range c.Children {
			build(b.FieldBuilder(f), child, i)
		}
	case *array.ListBuilder:
		b.Append(true)
		buildEntries(c, i, b.ValueBuilder())
	case *array.MapBuilder:
		b.Append(true)
		buildEntries(c, i, b.KeyBuilder(), b.ItemBuilder())
	default:
		builder.(interface{ Append([]byte) }).Append(c.Bytes(i))
	}
}

func buildEntries(c *rows.Column, i int, builders ...array.Builder) {
	for entry := c.Offsets[i]; entry < c.Offsets[i+1]; entry++ {
		for part, builder := range builders {
			build(builder, c.Children[part], int(entry))
		}
	}
}

// buildNull puts values under a NULL struct, since pyarrow refuses a NULL in a required field even there.
func buildNull(builder array.Builder) {
	parent, isStruct := builder.(*array.StructBuilder)
	if !isStruct {
		builder.AppendNull()
		return
	}
	parent.AppendValues([]bool{false})
	for f := range parent.NumField() {
		parent.FieldBuilder(f).AppendEmptyValue()
	}
}
