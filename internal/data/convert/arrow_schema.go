package convert

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

const (
	extensionKey  = "ARROW:extension:name"
	uuidExtension = "arrow.uuid"
	fieldIDKey    = "PARQUET:field_id"
	// maxArrowScale is the most digits that any Arrow decimal has.
	maxArrowScale = 76
)

// SchemaFromArrow returns the types that hold an Arrow schema's values exactly, without field ids.
// A column of Arrow's null type is Unknown, and a decimal of more than 38 digits is a string.
func SchemaFromArrow(s *arrow.Schema) (schema.Schema, error) {
	fields, _, err := ChooseArrow(s, nil)
	return fields, err
}

// ChooseArrow is SchemaFromArrow and Choose. A skipped field may have any type, and is returned without one.
func ChooseArrow(s *arrow.Schema, choice *schema.Choice) (fields schema.Schema, chosen []schema.Chosen, err error) {
	var refused refusals
	fields = refused.fieldsFromArrow("", s.Fields(), 0)
	if chosen, err = Choose(choice, fields); err != nil {
		return nil, nil, err
	}
	fields = masked(fields, chosen)
	fields.Walk(func(_ string, field *schema.Field) {
		if field.ID != 0 && err == nil {
			err = refused[field.ID-1]
		}
	})
	return fields, chosen, err
}

// refusals has the reasons why fields cannot be read. Such a field has the number of its reason, from 1, as its id.
type refusals []error

func (r *refusals) fieldsFromArrow(prefix string, fields []arrow.Field, depth int) schema.Schema {
	converted := make(schema.Schema, len(fields))
	for i, field := range fields {
		t, err := r.typeFromArrow(prefix+field.Name, field.Type, depth)
		if err != nil {
			*r = append(*r, err)
			converted[i] = schema.Field{ID: len(*r), Name: field.Name}
			continue
		}
		if name, _ := field.Metadata.GetValue(extensionKey); isUUID(name, t) {
			t = schema.Of(schema.UUID)
		}
		converted[i] = schema.Field{Name: field.Name, Type: t, Required: !field.Nullable && t.Kind != schema.Unknown}
	}
	return converted
}

func isUUID(extension string, storage schema.Type) bool {
	return (extension == uuidExtension || extension == "uuid") && storage.Equal(schema.FixedOf(16))
}

func (r *refusals) typeFromArrow(path string, t arrow.DataType, depth int) (schema.Type, error) {
	nested := func(kind schema.Kind, fields ...arrow.Field) (schema.Type, error) {
		if depth >= schema.MaxDepth {
			return schema.Type{}, fault.New(fault.Limit, "column %.40q nests deeper than the limit of %d", path+".", schema.MaxDepth)
		}
		return schema.Type{Kind: kind, Fields: r.fieldsFromArrow(path+".", fields, depth+1)}, nil
	}
	switch t := t.(type) {
	case arrow.ExtensionType:
		storage, err := r.typeFromArrow(path, t.StorageType(), depth)
		if isUUID(t.ExtensionName(), storage) {
			storage = schema.Of(schema.UUID)
		}
		return storage, err
	case *arrow.DictionaryType:
		return r.typeFromArrow(path, t.ValueType, depth)
	case *arrow.RunEndEncodedType:
		return r.typeFromArrow(path, t.Encoded(), depth)
	case *arrow.StructType:
		return nested(schema.Struct, t.Fields()...)
	case *arrow.MapType:
		key, value := t.KeyField(), t.ItemField()
		key.Name, key.Nullable, value.Name = "key", false, "value"
		return nested(schema.Map, key, value)
	case arrow.ListLikeType:
		element := t.ElemField()
		element.Name = "element"
		return nested(schema.List, element)
	}
	if plain, ok := plainFromArrow(t); ok {
		return plain, nil
	}
	return schema.Type{}, unsupportedArrow(path, t.String())
}

// arrowKinds has the Arrow types that map to a kind whatever their parameters are.
var arrowKinds = map[arrow.Type]schema.Kind{
	arrow.NULL: schema.Unknown, arrow.BOOL: schema.Boolean,
	arrow.INT8: schema.Int, arrow.INT16: schema.Int, arrow.INT32: schema.Int, arrow.INT64: schema.Long,
	arrow.UINT8: schema.Int, arrow.UINT16: schema.Int, arrow.UINT32: schema.Long,
	arrow.FLOAT16: schema.Float, arrow.FLOAT32: schema.Float, arrow.FLOAT64: schema.Double,
	arrow.STRING: schema.String, arrow.LARGE_STRING: schema.String, arrow.STRING_VIEW: schema.String,
	arrow.BINARY: schema.Binary, arrow.LARGE_BINARY: schema.Binary, arrow.BINARY_VIEW: schema.Binary,
	arrow.DATE32: schema.Date, arrow.DATE64: schema.Date, arrow.TIME32: schema.Time, arrow.TIME64: schema.Time,
}

func plainFromArrow(t arrow.DataType) (schema.Type, bool) {
	switch t := t.(type) {
	case *arrow.Uint64Type:
		return schema.DecimalOf(20, 0), true
	case *arrow.FixedSizeBinaryType:
		return schema.FixedOf(t.ByteWidth), t.ByteWidth > 0
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return schema.Of(schema.Timestamp), true
		}
		return schema.Of(schema.Timestamptz), true
	case arrow.DecimalType:
		precision, scale := int(t.GetPrecision()), int(t.GetScale())
		valid := precision > 0 && max(scale, -scale) <= maxArrowScale
		if precision = max(precision, precision-scale, scale); precision > schema.MaxPrecision {
			return schema.NumeralString(), valid
		}
		return schema.DecimalOf(precision, max(scale, 0)), valid
	default:
		kind, found := arrowKinds[t.ID()]
		return schema.Of(kind), found
	}
}

// SchemaToArrow returns the Arrow schema that a writer takes with the least work. Field ids are in the metadata,
// and a uuid is 16 fixed bytes that the metadata names as Arrow's uuid extension.
func SchemaToArrow(s schema.Schema) *arrow.Schema { return arrow.NewSchema(fieldsToArrow(s), nil) }

func fieldsToArrow(fields schema.Schema) []arrow.Field {
	converted := make([]arrow.Field, len(fields))
	for i, field := range fields {
		converted[i] = arrow.Field{
			Name: field.Name, Type: typeToArrow(field.Type), Nullable: !field.Required, Metadata: arrow.MetadataFrom(fieldMetadata(field)),
		}
	}
	return converted
}

func fieldMetadata(field schema.Field) map[string]string {
	metadata := map[string]string{}
	if field.ID != 0 {
		metadata[fieldIDKey] = strconv.Itoa(field.ID)
	}
	if field.Type.Kind == schema.UUID {
		metadata[extensionKey] = uuidExtension
	}
	return metadata
}

func typeToArrow(t schema.Type) arrow.DataType {
	switch fields := fieldsToArrow(t.Fields); t.Kind {
	case schema.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case schema.Fixed:
		return &arrow.FixedSizeBinaryType{ByteWidth: t.Length}
	case schema.Struct:
		return arrow.StructOf(fields...)
	case schema.List:
		return arrow.ListOfField(fields[0])
	case schema.Map:
		fields[0].Nullable = false
		return arrow.MapOfFields(fields[0], fields[1])
	default:
		return [...]arrow.DataType{
			schema.Unknown: arrow.Null, schema.Boolean: &arrow.BooleanType{}, schema.Int: &arrow.Int32Type{}, schema.Long: &arrow.Int64Type{},
			schema.Float: &arrow.Float32Type{}, schema.Double: &arrow.Float64Type{}, schema.Date: &arrow.Date32Type{},
			schema.Time:        &arrow.Time64Type{Unit: arrow.Microsecond},
			schema.Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
			schema.Timestamptz: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
			schema.String:      &arrow.StringType{}, schema.Binary: &arrow.BinaryType{}, schema.UUID: &arrow.FixedSizeBinaryType{ByteWidth: 16},
		}[t.Kind]
	}
}
