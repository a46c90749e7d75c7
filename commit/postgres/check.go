package postgres

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
	"github.com/lakeload/lakeload/internal/sys/scheme"
)

func (d *database) Check(ctx context.Context, spec *commit.Spec, _ commit.Options) error {
	if d.staging == "" && spec.Table.DataLocation == "" {
		return fault.New(fault.Usage, "a load into PostgreSQL needs a place to stage its rows").WithHint("give a folder or %s with --staging", scheme.Remote())
	}
	_, err := d.check(ctx, spec)
	return err
}

func (d *database) check(ctx context.Context, spec *commit.Spec) (found *layout, err error) {
	if err := checkColumnNames(spec.Schema); err != nil {
		return nil, err
	}
	err = d.inspect(ctx, func(ctx context.Context, tx pgx.Tx) error {
		var readOnly bool
		if err := tx.QueryRow(ctx, pgclient.IsReadOnly).Scan(&readOnly); err != nil || readOnly {
			return cmp.Or(err, pgclient.ErrReadOnly(setting))
		}
		found, err = resolveLayout(ctx, tx, spec)
		return err
	})
	return found, err
}

// withFamily starts a query about the table $1 and its partitions or children, at any depth.
const withFamily = `WITH RECURSIVE family (oid) AS (SELECT $1::oid UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid)`

// checkCascade refuses to delete in bulk from a table whose foreign keys would pass the deletes on.
// A key from the table to itself does no harm when every row goes anyway.
func checkCascade(ctx context.Context, tx pgx.Tx, table *relation, whole bool) error {
	var constraint, other string
	err := tx.QueryRow(ctx, withFamily+`
		SELECT conname::text, conrelid::regclass::text FROM pg_constraint
		WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND confrelid IN (TABLE family) AND NOT ($2 AND conrelid IN (TABLE family))
		ORDER BY oid LIMIT 1`, table.oid, whole).Scan(&constraint, &other)
	if err != nil {
		return ignoreNoRows(err)
	}
	return fault.New(fault.Refused, "deleting rows of %s would cascade to %s, through the foreign key %q", table.name, other, constraint).
		WithHint("load with --mode upsert, which updates rows in place, or change the key's ON DELETE action")
}
