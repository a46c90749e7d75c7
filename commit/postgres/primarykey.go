package postgres

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// identifyByRow lets a publication carry the updates and deletes of a new table, with or without a primary key. Even an
// overwrite deletes.
func (l *load) identifyByRow(ctx context.Context) error {
	_, err := l.exec(ctx, "ALTER TABLE "+l.table.name.sql()+" REPLICA IDENTITY FULL")
	return err
}

// explainIdentity names the way on for a published table that has no replica identity.
func (l *load) explainIdentity(err error) error {
	if pgclient.State(err) != "55000" || !strings.Contains(err.Error(), "replica identity") {
		return err
	}
	return pgclient.Explain(err, setting, fault.Refused).WithHint("run this in SQL, and load again: ALTER TABLE %s REPLICA IDENTITY FULL", l.table.name.sql())
}

// keyComment tells a primary key that addKey made from one of the user's, also after a dump and restore.
const keyComment = "Lakeload keeps this on the key of the upserts."

// createdKey returns the name and the columns of the primary key, if addKey made it.
func createdKey(ctx context.Context, tx pgx.Tx, table *relation) (name string, columns []int, err error) {
	err = tx.QueryRow(ctx, `SELECT conname::text, conkey FROM pg_constraint
		WHERE conrelid = $1 AND contype = 'p' AND obj_description(oid, 'pg_constraint') = $2`, table.oid, keyComment).Scan(&name, &columns)
	return name, columns, ignoreNoRows(err)
}

// dropOutdatedKey drops a created key that a load has left behind: it is a full refresh, has made a column of the old key optional,
// or has more columns in its own. Any other load may be a second job, with a key of its own.
func (l *load) dropOutdatedKey(ctx context.Context) (bool, error) {
	spec := l.job.Spec
	old := spec.Table.CreatedKey
	if l.preview || !spec.Upserts() && !spec.ReplacesTable() || len(old) == 0 {
		return false, nil
	}
	left := slices.DeleteFunc(slices.Clone(old), func(id int) bool { return slices.Contains(spec.Keys, id) })
	isOptional := func(id int) bool { return l.byID(id) != nil && !l.byID(id).field.Required }
	outdated := len(spec.Keys) > len(old)
	if len(left) > 0 {
		outdated = spec.AsUpsert && spec.ReplacesTable() || slices.ContainsFunc(left, isOptional)
	}
	if !outdated {
		return false, nil
	}
	if _, err := l.exec(ctx, "LOCK TABLE "+l.table.name.sql()); err != nil {
		return false, err
	}
	name, now, err := createdKey(ctx, l.tx, l.table)
	if err != nil || !slices.Equal(now, old) {
		return false, err
	}
	if _, err := l.exec(ctx, "ALTER TABLE "+l.table.name.sql()+" DROP CONSTRAINT "+quote(name)); err != nil {
		return false, err
	}
	l.notes = append(l.notes, "the table's primary key is no longer the load's key, and is dropped")
	return true, l.allowNulls(ctx, l.tx, spec)
}

// addKey gives the table that an UPSERT has created or rekeyed, and then filled, its key.
// An index is built faster than it is kept up.
func (l *load) addKey(ctx context.Context) error {
	table, columns := l.table.name.sql(), join(l.keys(), ", ", (*binding).name)
	statement := "ALTER TABLE " + table + " ADD PRIMARY KEY (" + columns + "), REPLICA IDENTITY DEFAULT"
	if l.job.Spec.NullKeys {
		var version int
		if err := l.query(ctx, "SELECT current_setting('server_version_num')::int", &version); err != nil {
			return err
		}
		statement = uniqueWithNulls(table, l.keys(), version)
	}
	refusal, err := attempt(ctx, l.tx, func() error {
		_, err := l.exec(ctx, statement)
		return err
	})
	// Keys that are too long or too many for an index are still keys. And old rows may lack a new key, or share one.
	if slices.Contains([]string{"54000", "54011", "23502", "23505"}, pgclient.State(refusal)) {
		l.notes = append(l.notes, "the table gets no primary key or index on its key: "+pgclient.Explain(refusal, setting, "").Message)
		return err
	}
	if refusal != nil || err != nil || l.job.Spec.NullKeys {
		return cmp.Or(refusal, err)
	}
	var name string
	if err := l.tx.QueryRow(ctx, `SELECT conname::text FROM pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'p'`, table).Scan(&name); err != nil {
		return err
	}
	_, err = l.exec(ctx, "COMMENT ON CONSTRAINT "+quote(name)+" ON "+table+" IS "+pgclient.Literal(keyComment))
	return err
}

// uniqueWithNulls returns the statement for a unique index in which NULL equals NULL. Before PostgreSQL 15 only the
// elements of arrays compare so.
func uniqueWithNulls(table string, keys []*binding, version int) string {
	if version < 150000 {
		return "CREATE UNIQUE INDEX ON " + table + " (" + join(keys, ", ", func(b *binding) string { return "(ARRAY[" + b.name() + "])" }) + ")"
	}
	return "CREATE UNIQUE INDEX ON " + table + " (" + join(keys, ", ", (*binding).name) + ") NULLS NOT DISTINCT"
}
