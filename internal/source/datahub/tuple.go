package datahub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	hub "github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/topic"
)

var columnKinds = map[hub.FieldType]schema.Kind{
	hub.TinyInt: schema.Int, hub.SmallInt: schema.Int, hub.Integer: schema.Int, hub.BigInt: schema.Long,
	hub.Float: schema.Float, hub.Double: schema.Double, hub.Boolean: schema.Boolean, hub.Timestamp: schema.Timestamptz,
}

// ColumnType returns the type that a new table gives a field. A DECIMAL has no scale, so only a string holds any.
func ColumnType(fieldType hub.FieldType) schema.Type {
	if kind, found := columnKinds[fieldType]; found {
		return schema.Of(kind)
	}
	return schema.Of(schema.String)
}

// tupleFormat returns the topic.Format of a TUPLE topic. A topic without a registry has only version 0.
func (t *Topic) tupleFormat(ctx context.Context, info hub.TopicInfo) (_ topic.Format, err error) {
	schemas := map[int]hub.Schema{0: info.Schema}
	if info.SchemaRegistry && (t.address.Encoding == "" || t.address.Encoding == hub.EncodingBatch) {
		schemas, err = t.handle.RegisteredSchemas(ctx)
	}
	return func(_ context.Context, request source.Request, _ topic.Scan) (topic.Layout, error) {
		return t.tupleLayout(request, schemas, info.SchemaRegistry)
	}, err
}

// tupleLayout takes the schemas by version. registry says that later versions may lack any field.
func (t *Topic) tupleLayout(request source.Request, schemas map[int]hub.Schema, registry bool) (layout topic.Layout, err error) {
	if t.options.DateFormat != "" || len(t.options.Nulls) > 0 {
		return layout, fault.New(fault.Usage, "--date-format and --null do not apply to a topic that has fields")
	}
	scalars := scalar.Options{TruncateNanos: request.TruncateNanos, Naming: request.Naming.Nested()}
	if scalars.Zone, err = t.options.Zone(); err != nil {
		return layout, err
	}
	versions := slices.Sorted(maps.Keys(schemas))
	chosen := map[int][]schema.Chosen{}
	for _, version := range versions {
		// Only a new table can have a new column that is required.
		input := schema.Input{Unmeasurable: true, KeepRequired: !registry && len(request.Expected()) == 0}
		for _, field := range schemas[version] {
			input.Columns = append(input.Columns, schema.Field{Name: field.Name, Type: ColumnType(field.Type), Required: field.NotNull, Doc: field.Comment})
		}
		chosen[version] = request.Choice.Choose(input.Columns)
		input.Columns = schema.FieldsOf(chosen[version])
		layout.Inputs = append(layout.Inputs, input)
	}
	layout.NewDecoder = func(to schema.Merged) topic.Decoder {
		d := decoder{versions: schemas, positions: map[int][]int{}, columns: to.Columns, scalars: scalars, hashed: make([]bool, len(to.Columns))}
		for i, version := range versions {
			d.positions[version] = slices.Repeat([]int{-1}, len(schemas[version]))
			for j, field := range chosen[version] {
				d.positions[version][field.From[0]] = to.Positions[i][j]
				d.hashed[to.Positions[i][j]] = request.Choice.Hashes(field.Name)
			}
		}
		return d.decode
	}
	return layout, nil
}

type decoder struct {
	versions map[int]hub.Schema
	// positions has, by version, the column of each field, or -1 if it is skipped.
	positions map[int][]int
	columns   schema.Schema
	hashed    []bool
	scalars   scalar.Options
}

func (d *decoder) decode(_ context.Context, batch *rows.Batch, message *topic.Message) (rows.Mark, error) {
	// Only a topic that was made again has records of another kind, or with fewer values.
	record, isTuple := message.Record.(*hub.Record)
	if !isTuple || len(record.Values) < len(d.positions[record.SchemaVersion]) {
		return rows.Put, fieldsChanged()
	}
	positions := d.positions[record.SchemaVersion]
	for i, value := range record.Values {
		switch {
		case i >= len(positions):
			if value != nil {
				return rows.Put, fieldsChanged()
			}
		case positions[i] < 0:
		case value == nil:
			batch.Columns[positions[i]].AppendNull()
		default:
			if d.hashed[positions[i]] {
				value = hashable(value, d.versions[record.SchemaVersion][i].Type)
			}
			if err := d.append(batch.Columns[positions[i]], value); err != nil {
				message.Value = d.text(record)
				batch.Reject(d.columns[positions[i]].Name, err.Error(), "")
				if refusal, ok := errors.AsType[*scalar.Error](err); ok {
					bad := &batch.Bad[len(batch.Bad)-1]
					// Any text is valid in a STRING, whatever the column is.
					if bad.Wider = refusal.Wider; bad.Wider == "" && d.versions[record.SchemaVersion][i].Type == hub.String && refusal.Hint == "" {
						bad.Wider = "string"
					}
				}
				return rows.Put, nil
			}
		}
	}
	topic.EndRow(batch)
	return rows.Put, nil
}

func fieldsChanged() error {
	return fault.New(fault.SchemaMismatch, "the topic's fields changed while it was being loaded").WithHint("run the load again")
}

// append takes a value as it is into a column of its own kind, and through its text into any other.
func (d *decoder) append(column *rows.Column, value any) error {
	kind := column.Type.Kind
	switch v := value.(type) {
	case string:
		return d.scalars.Parse(column, []byte(v))
	case int64:
		if kind == schema.Long {
			rows.Append(column, v)
			return nil
		} else if kind == schema.Int && v == int64(int32(v)) {
			rows.Append(column, int32(v))
			return nil
		}
	case float32:
		if kind == schema.Double {
			rows.Append(column, float64(v))
			return nil
		}
	case float64:
		if kind == schema.Double {
			rows.Append(column, v)
			return nil
		}
	case time.Time:
		// A column without a zone shows the clock in UTC, unless --timezone names another.
		if kind == schema.Timestamptz || kind == schema.Timestamp && d.scalars.Zone == nil {
			rows.Append(column, v.UnixMicro())
			return nil
		}
		value = v.Format(time.RFC3339Nano)
	}
	return d.scalars.Parse(column, fmt.Append(nil, value))
}

// hashable returns the text that is hashed of a value.
func hashable(value any, fieldType hub.FieldType) any {
	own := rows.NewColumn(ColumnType(fieldType))
	own.Type.Numeral = fieldType == hub.Decimal
	if new(decoder).append(own, value) != nil {
		return value
	}
	return string(convert.AppendHashable(nil, own, 0))
}

// text returns a bad record as a JSON object, for --rejects.
func (d *decoder) text(record *hub.Record) []byte {
	object := map[string]json.RawMessage{}
	for i, field := range d.versions[record.SchemaVersion] {
		var err error
		if object[field.Name], err = json.Marshal(record.Values[i]); err != nil {
			object[field.Name] = fmt.Appendf(nil, "%q", fmt.Sprint(record.Values[i]))
		}
	}
	encoded, _ := json.Marshal(object) // Each part is JSON already.
	return encoded
}
