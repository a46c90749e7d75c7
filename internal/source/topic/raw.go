package topic

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// rawFormat stores each message's bytes in one column.
func rawFormat(context.Context, source.Request, Scan) (Layout, error) {
	value := schema.Schema{{Name: "value", Type: schema.Of(schema.Binary)}}
	return Layout{Inputs: []schema.Input{{Columns: value}}, NewDecoder: func(to schema.Merged) Decoder {
		at := to.Positions[0][0]
		return func(_ context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
			if reason := appendBytes(batch.Columns[at], message.Value); reason != "" {
				batch.Reject(to.Columns[at].Name, reason, "")
			} else {
				EndRow(batch)
			}
			return rows.Put, nil
		}
	}}, nil
}

// EndRow ends a row, which omits the columns that have no value for it yet.
func EndRow(batch *rows.Batch) {
	for _, column := range batch.Columns {
		if column != nil && column.Len == batch.Len {
			column.AppendOmitted()
		}
	}
	batch.Len++
}
