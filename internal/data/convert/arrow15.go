package convert

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrow15 "github.com/apache/arrow/go/v15/arrow"

	"github.com/lakeload/lakeload/internal/fault"
)

// WrapV15 views an Arrow v15 record as a v18 one. It copies no buffer and holds no reference,
// so the view is valid only until the record is released.
func WrapV15(record arrow15.Record) (arrow.RecordBatch, error) {
	wrapped, err := schemaFromV15(record.Schema())
	if err != nil {
		return nil, err
	}
	columns := make([]arrow.Array, record.NumCols())
	for i, column := range record.Columns() {
		columns[i] = array.MakeFromData(wrapData(column.Data(), wrapped.Field(i).Type))
	}
	return array.NewRecordBatch(wrapped, columns, record.NumRows()), nil
}

func wrapData(data arrow15.ArrayData, t arrow.DataType) *array.Data {
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, buffer := range data.Buffers() {
		if buffer != nil {
			buffers[i] = memory.NewBufferBytes(buffer.Bytes())
		}
	}
	if encoded, ok := t.(*arrow.DictionaryType); ok {
		return array.NewDataWithDictionary(t, data.Len(), buffers, data.NullN(), data.Offset(), wrapData(data.Dictionary(), encoded.ValueType))
	}
	var children []arrow.ArrayData
	if nested, ok := t.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, wrapData(data.Children()[i], field.Type))
		}
	}
	return array.NewData(t, data.Len(), buffers, children, data.NullN(), data.Offset())
}

// schemaFromV15 returns the same schema in Arrow v18. An extension type becomes its storage, named in the metadata.
func schemaFromV15(s *arrow15.Schema) (*arrow.Schema, error) {
	fields := make([]arrow.Field, s.NumFields())
	for i, field := range s.Fields() {
		var tr translator
		if fields[i] = tr.field(field); tr.unknown != nil {
			return nil, unsupportedArrow(field.Name, tr.unknown.String())
		}
	}
	return arrow.NewSchema(fields, nil), nil
}

func unsupportedArrow(path, typeName string) error {
	return fault.New(fault.Unsupported, "column %q has the Arrow type %s, which no table type holds", path, typeName).
		WithHint("convert it to a number or a string first")
}

// translator translates v15 types, and remembers a type that has no translation.
type translator struct{ unknown arrow15.DataType }

func (tr *translator) field(field arrow15.Field) arrow.Field {
	metadata := arrow.NewMetadata(field.Metadata.Keys(), field.Metadata.Values())
	if extension, ok := field.Type.(arrow15.ExtensionType); ok {
		metadata = arrow.NewMetadata([]string{extensionKey}, []string{extension.ExtensionName()})
	}
	return arrow.Field{Name: field.Name, Type: tr.translate(field.Type), Nullable: field.Nullable, Metadata: metadata}
}

func (tr *translator) translate(t arrow15.DataType) arrow.DataType {
	switch t := t.(type) {
	case arrow15.ExtensionType:
		return tr.translate(t.StorageType())
	case *arrow15.DictionaryType:
		return &arrow.DictionaryType{IndexType: tr.translate(t.IndexType), ValueType: tr.translate(t.ValueType), Ordered: t.Ordered}
	case *arrow15.RunEndEncodedType:
		return arrow.RunEndEncodedOf(tr.translate(t.RunEnds()), tr.translate(t.Encoded()))
	case *arrow15.StructType:
		fields := make([]arrow.Field, t.NumFields())
		for i, field := range t.Fields() {
			fields[i] = tr.field(field)
		}
		return arrow.StructOf(fields...)
	case *arrow15.MapType:
		key := tr.field(t.KeyField())
		key.Nullable = false
		return arrow.MapOfFields(key, tr.field(t.ItemField()))
	case *arrow15.ListType:
		return arrow.ListOfField(tr.field(t.ElemField()))
	case *arrow15.LargeListType:
		return arrow.LargeListOfField(tr.field(t.ElemField()))
	case *arrow15.ListViewType:
		return arrow.ListViewOfField(tr.field(t.ElemField()))
	case *arrow15.LargeListViewType:
		return arrow.LargeListViewOfField(tr.field(t.ElemField()))
	case *arrow15.FixedSizeListType:
		return arrow.FixedSizeListOfField(t.Len(), tr.field(t.ElemField()))
	default:
		return tr.translatePlain(t)
	}
}

func (tr *translator) translatePlain(t arrow15.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow15.FixedSizeBinaryType:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.ByteWidth}
	case *arrow15.TimestampType:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(t.Unit), TimeZone: t.TimeZone}
	case *arrow15.Time32Type:
		return &arrow.Time32Type{Unit: arrow.TimeUnit(t.Unit)}
	case *arrow15.Time64Type:
		return &arrow.Time64Type{Unit: arrow.TimeUnit(t.Unit)}
	case *arrow15.Decimal128Type:
		return &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}
	case *arrow15.Decimal256Type:
		return &arrow.Decimal256Type{Precision: t.Precision, Scale: t.Scale}
	}
	// The two versions number their types alike.
	for _, plain := range [...]arrow.DataType{
		arrow.Null, &arrow.BooleanType{}, &arrow.Int8Type{}, &arrow.Int16Type{}, &arrow.Int32Type{}, &arrow.Int64Type{},
		&arrow.Uint8Type{}, &arrow.Uint16Type{}, &arrow.Uint32Type{}, &arrow.Uint64Type{},
		&arrow.Float16Type{}, &arrow.Float32Type{}, &arrow.Float64Type{}, &arrow.Date32Type{}, &arrow.Date64Type{},
		&arrow.StringType{}, &arrow.LargeStringType{}, &arrow.StringViewType{},
		&arrow.BinaryType{}, &arrow.LargeBinaryType{}, &arrow.BinaryViewType{},
	} {
		if int(plain.ID()) == int(t.ID()) {
			return plain
		}
	}
	tr.unknown = t
	return arrow.Null
}
