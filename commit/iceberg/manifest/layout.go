package manifest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"

	"github.com/lakeload/lakeload/commit/iceberg/metadata"
	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/parquet/encode"
)

// Layout is the form of the manifests of one partition spec. The zero value reads any manifest, without its partition values.
type Layout struct {
	Spec partition.Spec
	// Types are those of the spec's fields.
	Types []schema.Type

	names      []string
	schemaText string
	header     map[string][]byte
	metrics    encode.Metrics
}

// NewLayout binds one of a table's specs. The columns must include the spec's sources, also any that were dropped.
func NewLayout(table *metadata.Table, specID int, columns schema.Schema) (*Layout, error) {
	spec := table.Spec(specID)
	if spec == nil {
		return nil, fault.New(fault.Unsupported, "the table's metadata is damaged: it has files of partition spec %d, which is missing", specID)
	}
	current, err := table.CurrentSchema().Columns()
	if err != nil {
		return nil, err
	}
	l := &Layout{Spec: spec.Spec, metrics: encode.NewMetrics(current, table.Properties)}
	for _, field := range spec.Fields {
		resultType, err := field.ResultType(columns)
		if err != nil {
			return nil, err
		}
		l.Types, l.names = append(l.Types, resultType), append(l.names, plainName(field.ID))
	}
	schemaText, err := json.Marshal(entrySchema(l.Spec, l.Types))
	if err != nil {
		return nil, err
	}
	specText, err := spec.EncodeFields()
	if err != nil {
		return nil, err
	}
	tableSchema := schemaWithSources(table, spec.Spec)
	tableSchemaText, err := tableSchema.MarshalJSON()
	l.schemaText, l.header = string(schemaText), map[string][]byte{
		"schema": tableSchemaText, "schema-id": number(tableSchema.ID), "format-version": number(metadata.FormatVersion),
		"partition-spec": specText, "partition-spec-id": number(specID),
	}
	return l, err
}

// schemaWithSources prefers the current schema. Java binds a manifest's spec to the schema in its header.
func schemaWithSources(table *metadata.Table, spec partition.Spec) *metadata.Schema {
	hasSources := func(candidate *metadata.Schema) bool {
		columns, err := candidate.Columns()
		for i := 0; i < len(spec.Fields) && err == nil; i++ {
			_, err = spec.Fields[i].ResultType(columns)
		}
		return err == nil
	}
	if len(spec.Fields) > 0 && !hasSources(table.CurrentSchema()) {
		for i := len(table.Schemas) - 1; i >= 0; i-- {
			if hasSources(table.Schemas[i]) {
				return table.Schemas[i]
			}
		}
	}
	return table.CurrentSchema()
}

// decode returns partition values in the single-value form of their present types,
// so that equal values have equal bytes even if a column was widened between them.
func (l *Layout) decode(read map[string]any) (values [][]byte, err error) {
	for i, name := range l.names {
		value, found := read[name]
		if !found {
			return nil, fmt.Errorf("it lacks the partition field %q", l.Spec.Fields[i].Name)
		}
		single, err := singleOf(value)
		if err != nil {
			return nil, err
		}
		column := rows.NewColumn(l.Types[i])
		if err := column.AppendSingle(single); err != nil {
			return nil, err
		}
		values = append(values, column.Single(0))
	}
	return values, nil
}

func singleOf(value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case string:
		return notNil([]byte(value)), nil
	case []byte:
		return notNil(value), nil
	default:
		return binary.Append(nil, binary.LittleEndian, value)
	}
}

// avroValue returns the last row of a column as the plain schema takes it.
func avroValue(c *rows.Column) any {
	switch last := c.Len - 1; {
	case c.IsNull(last):
		return nil
	case c.Type.Kind == schema.Boolean:
		return c.Data[last] != 0
	case c.Type.Kind == schema.Int, c.Type.Kind == schema.Date:
		return rows.Values[int32](c)[last]
	case c.Type.Kind == schema.Float:
		return rows.Values[float32](c)[last]
	case c.Type.Kind == schema.Double:
		return rows.Values[float64](c)[last]
	case c.Type.Kind == schema.String:
		return string(c.Bytes(last))
	case c.Type.Kind == schema.Decimal:
		short := c.Single(last)
		sign := []byte{byte(int8(short[0]) >> 7)}
		return append(bytes.Repeat(sign, max(decimalSize(c.Type.Precision)-len(short), 0)), short...)
	case c.Type.Kind == schema.UUID, c.Type.Kind == schema.Fixed, c.Type.Kind == schema.Binary:
		return c.Single(last)
	default:
		return rows.Values[int64](c)[last]
	}
}

// summarize returns the range of a column of partition values.
func summarize(c *rows.Column) Summary {
	summary, least, greatest := Summary{HasNaN: new(false)}, -1, -1
	for i := range c.Len {
		switch {
		case c.IsNull(i):
			summary.HasNull = true
		case math.IsNaN(c.Float(i)):
			*summary.HasNaN = true
		case least < 0:
			least, greatest = i, i
		case before(c, i, least):
			least = i
		case before(c, greatest, i):
			greatest = i
		}
	}
	if least >= 0 {
		summary.Lower, summary.Upper = new(c.Single(least)), new(c.Single(greatest))
	}
	return summary
}

// before puts -0 ahead of 0, as Iceberg does.
func before(c *rows.Column, i, j int) bool {
	order := rows.Compare(c, i, c, j)
	return order < 0 || order == 0 && math.Signbit(c.Float(i)) && !math.Signbit(c.Float(j))
}
