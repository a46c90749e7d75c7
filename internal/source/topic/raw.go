package topic

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// rawFormat stores each message's bytes in one column.
func rawFormat(_ context.Context, request source.Request, _ Scan) (Layout, error) {
	value := schema.FieldsOf(request.Choice.Choose(schema.Schema{{Name: "value", Type: schema.Of(schema.Binary)}}))
	hashed := request.Choice.Hashes("value")
	return Layout{Inputs: []schema.Input{{Columns: value}}, NewDecoder: func(to schema.Merged) Decoder {
		return func(_ context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
			for _, at := range to.Positions[0] {
				if reason := appendHashable(batch.Columns[at], message.Value, hashed); reason != "" {
					batch.Reject(to.Columns[at].Name, reason, "")
					return rows.Put, nil
				}
			}
			EndRow(batch)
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
