package topic

import (
	"context"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/source"
)

// rawFormat stores each message's bytes in one column.
type rawFormat struct{}

func (rawFormat) Discover(_ context.Context, request source.Request, _ Scan) (Layout, error) {
	const name = "value"
	columns, err := request.Merge(schema.Schema{{Name: name, Type: schema.Of(schema.Binary)}})
	if err != nil {
		return Layout{}, err
	}
	at, err := request.Naming.Matcher(columns).Find(name)
	decode := func(_ context.Context, batch *rows.Batch, message *Message) (rows.Mark, error) {
		if reason := appendBytes(batch.Columns[at], message.Value); reason != "" {
			batch.Reject(columns[at].Name, reason, "")
		} else {
			EndRow(batch)
		}
		return rows.Put, nil
	}
	return Layout{Columns: columns, Has: func(position int) bool { return position == at }, NewDecoder: func(schema.Schema) Decoder { return decode }}, err
}

// EndRow ends a row with NULL in the columns that have no value for it yet.
func EndRow(batch *rows.Batch) {
	for _, column := range batch.Columns {
		if column != nil && column.Len == batch.Len {
			column.AppendNull()
		}
	}
	batch.Len++
}
