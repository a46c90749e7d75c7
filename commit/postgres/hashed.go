package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
)

// checkHashed holds the stream to the table's marks, and finds the columns that it starts to hash.
func (l *layout) checkHashed(ctx context.Context, tx pgx.Tx) error {
	current, _, err := readOrigins(ctx, tx, l.table)
	if err != nil {
		return err
	}
	for _, b := range l.bindings {
		staged := originsIn(b.field).hashed()
		// A jsonb has no fields of which the table could remember anything.
		if path := commit.FirstHashed(schema.Schema{b.field}); path != "" && (staged.Hashed == "" || b.field.Type.Kind.Nested() && b.column.Type.Element == nil) {
			return fault.New(fault.Unsupported, "%q cannot be hashed inside a jsonb column", path).At(l.table.place(b.column.Name)).
				WithHint("make it a column of its own with --flatten, or leave it out with --exclude")
		}
		if b.added {
			continue
		}
		var began *schema.Origin
		if b.began != nil {
			began = new(b.originsBefore().hashed())
		}
		starts, mismatch := commit.CheckHashed(b.column.Name, staged, current[b.found.Number].hashed(), began)
		// A table that this transaction has created has no marks yet.
		if mismatch != nil && !l.own {
			return fault.New(fault.SchemaMismatch, "table %s changed since the stream began, and %s", l.table.name, mismatch.Message).WithHint(hintLoadAgain)
		}
		if starts {
			l.newlyHashed = append(l.newlyHashed, b)
		}
	}
	return nil
}

// hashed returns the origin that has the column's mark: an array's is that of its element.
func (c columnOrigin) hashed() schema.Origin {
	if c.Element.Hashed != "" {
		return c.Element
	}
	return c.Origin
}

// checkNoClearValues proves that the columns that the stream starts to hash are empty. Its lock keeps other writers out.
func (l *load) checkNoClearValues(ctx context.Context) error {
	if l.job.Spec.ReplacesTable() {
		return nil
	}
	for _, b := range l.newlyHashed {
		var filled bool
		if err := l.query(ctx, "SELECT EXISTS (SELECT FROM "+l.table.name.sql()+" WHERE "+quote(b.found.Name)+" IS NOT NULL)", &filled); err != nil {
			return err
		} else if filled {
			return commit.ErrClearValues(l.table.name.String(), b.column.Name)
		}
	}
	return nil
}

// keepOutFirstRelease raises the format of the whole ledger, since that release would store clear text in a hashed column,
// and reads no version of a single table. A user who may not raise it can still load.
func keepOutFirstRelease(ctx context.Context, tx pgx.Tx) error {
	var raises bool
	err := tx.QueryRow(ctx, `SELECT max(version) < 2 AND has_table_privilege('lakeload.format', 'UPDATE') FROM lakeload.format`).Scan(&raises)
	if raises {
		_, err = tx.Exec(ctx, `UPDATE lakeload.format SET version = 2 WHERE version < 2`)
	}
	return err
}
