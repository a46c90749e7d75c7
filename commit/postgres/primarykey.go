package postgres

import (
	"context"
	"strings"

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

// addKey gives the table that an UPSERT has created and filled its key. An index is built faster than it is kept up.
func (l *load) addKey(ctx context.Context) error {
	if !l.job.Spec.Upserts() {
		return nil
	}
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
	// Keys that are too long or too many for an index are still keys.
	if state := pgclient.State(refusal); state == "54000" || state == "54011" {
		l.notes = append(l.notes, "the table gets no primary key or index on its key: "+pgclient.Explain(refusal, setting, "").Message)
		return err
	}
	if refusal != nil {
		return refusal
	}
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
