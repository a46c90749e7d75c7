package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/format/pgcopy"
)

// Scan reads every column, generated ones too. An error of start or emit is returned as it is.
func (d *database) Scan(ctx context.Context, name, _ string, start func(schema.Schema) error, emit func(*rows.Batch) error) error {
	var stopped error
	err := d.transact(ctx, beginRead, func(tx pgx.Tx) error {
		table, err := d.mustFind(ctx, tx, name)
		if err != nil {
			return err
		}
		var columns schema.Schema
		for _, column := range table.columns {
			columns = append(columns, column.Field())
		}
		if stopped = start(columns); stopped != nil {
			return stopped
		}
		decoder := pgcopy.NewDecoder(columns, func(batch *rows.Batch) error {
			if len(batch.Bad) > 0 {
				stopped = fault.New(fault.Unsupported, "%s", batch.Bad[0].Reason).
					At(table.place(batch.Bad[0].Column)).WithHint("read this table with SQL")
			} else {
				stopped = emit(batch)
			}
			return stopped
		})
		list := join(table.columns, ", ", func(c pgcopy.Column) string { return c.Type.Readable(quote(c.Name)) })
		if _, err := tx.Conn().PgConn().CopyTo(ctx, decoder, "COPY (SELECT "+list+" FROM "+table.name.sql()+") TO STDOUT (FORMAT binary)"); err != nil {
			return err
		}
		return decoder.Close()
	})
	if stopped != nil {
		return stopped
	}
	return err
}
