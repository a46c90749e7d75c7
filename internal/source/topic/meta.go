package topic

import (
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// metaPrefix is there because query engines keep names such as _partition for themselves.
const metaPrefix = "_meta_"

func metaColumns() schema.Schema {
	return schema.Schema{
		{Name: metaPrefix + "key", Type: schema.Of(schema.Binary)},
		{Name: metaPrefix + "partition", Type: schema.Of(schema.Int)},
		{Name: metaPrefix + "offset", Type: schema.Of(schema.Long)},
		{Name: metaPrefix + "time", Type: schema.Of(schema.Timestamptz)},
	}
}

func (b *batcher) checkMeta() error {
	meta := metaColumns()
	kinds := [][]schema.Kind{{schema.Binary, schema.String}, {schema.Int, schema.Long}, {schema.Long}, {schema.Timestamptz}}
	for i, position := range b.meta {
		switch column := b.columns[position]; {
		case slices.Contains(b.given, position):
			return fault.New(fault.SchemaMismatch, "both the messages and --meta-columns would fill column %q", column.Name).
				WithHint("leave --meta-columns out")
		case !slices.Contains(kinds[i], column.Type.Kind):
			return fault.New(fault.SchemaMismatch, "column %q is %s, but --meta-columns needs it to be %s", column.Name, column.Type, meta[i].Type)
		}
	}
	return nil
}

func (c *chunk) fillMeta() {
	if c.meta == nil {
		return
	}
	columns := c.batch.Columns
	key, partition, offset, time := columns[c.meta[0]], columns[c.meta[1]], columns[c.meta[2]], columns[c.meta[3]]
	for row := range c.messages {
		message := &c.messages[row]
		if message.Key == nil {
			key.AppendNull()
		} else if reason := appendBytes(key, message.Key); reason != "" {
			key.AppendNull()
			c.batch.Bad = append(c.batch.Bad, rows.BadRow{Row: row, Column: c.columns[c.meta[0]].Name, Reason: reason})
		}
		if partition.Type.Kind == schema.Int {
			rows.Append(partition, c.partition)
		} else {
			rows.Append(partition, int64(c.partition))
		}
		rows.Append(offset, message.Offset)
		if rows.Append(time, message.Time); message.Time < 0 {
			time.SetNull(row)
		}
	}
}

// appendBytes adds bytes as they are to a binary column, and to any other as text. Otherwise it says why not.
func appendBytes(column *rows.Column, value []byte) (reason string) {
	switch kind := column.Type.Kind; {
	case kind == schema.Binary, kind == schema.String && utf8.Valid(value):
		column.AppendBytes(value)
	case kind == schema.String:
		return scalar.Quote(value) + " is not valid UTF-8"
	case kind == schema.Fixed && len(value) != column.Type.Length:
		return scalar.Quote(value) + " does not have " + strconv.Itoa(column.Type.Length) + " bytes"
	case kind == schema.Fixed:
		column.AppendBytes(value)
	default:
		if err := scalar.Parse(column, value); err != nil {
			return err.Error()
		}
	}
	return ""
}
