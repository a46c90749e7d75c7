package postgres

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// Labels and checkpoints belong to a table's UUID, which lakeload.tables ties to the table. A mark on the table itself
// would need its owner, so the tie is a regclass: that follows a rename, and a dump writes it as the table's name.
//
// Two things can break the tie. A table that is restored alone, or rebuilt and swapped in, has a new OID. And a dump
// writes the regclass of a dropped table as a bare number, which the restore may give to another table.
// Both look just like a harmless case, so where a wrong guess could skip or double rows the user is asked.

// registration is a row of lakeload.tables that has a table's OID or its name.
type registration struct {
	uuid, name string
	sameOID    bool
	// restored says that the row was copied here, and renumbered that its regclass was then looked up by name.
	restored, renumbered bool
	// matters says that the UUID has a label, a checkpoint or a hashed column.
	matters bool
}

func registrationsOf(ctx context.Context, tx pgx.Tx, table *relation) ([]registration, error) {
	found, _ := tx.Query(ctx, `SELECT table_uuid, table_name, relation::oid IS NOT DISTINCT FROM $1,
			xmin::text::bigint <> written_by % 4294967296, relation::oid IS DISTINCT FROM written_oid,
			EXISTS (SELECT FROM lakeload.checkpoints c WHERE c.table_uuid = t.table_uuid)
				OR EXISTS (SELECT FROM lakeload.ledger l WHERE l.table_uuid = t.table_uuid AND label <> '')
				OR EXISTS (SELECT FROM lakeload.checkpoint_log o WHERE o.table_uuid = t.table_uuid AND name = '' AND position('"hashed":"' IN entry) > 0)
		FROM lakeload.tables t WHERE relation::oid = $1 OR table_name = $2 ORDER BY 3 DESC, 4, 1`, table.oid, table.name.String())
	return pgx.CollectRows(found, func(row pgx.CollectableRow) (r registration, err error) {
		err = row.Scan(&r.uuid, &r.name, &r.sameOID, &r.restored, &r.renumbered, &r.matters)
		return r, err
	})
}

// match returns the table's own registration or, if it has none for certain, one that matters and may be its own.
func match(ctx context.Context, tx pgx.Tx, table *relation) (own, doubtful *registration, err error) {
	all, err := registrationsOf(ctx, tx, table)
	for i, r := range all {
		if r.sameOID && (!r.restored || r.name == table.name.String() && (r.renumbered || !r.matters)) {
			return &all[i], nil, nil
		}
		if r.matters && doubtful == nil {
			doubtful = &all[i]
		}
	}
	return nil, doubtful, err
}

// identify returns a table's UUID.
func identify(ctx context.Context, tx pgx.Tx, table *relation) (string, error) {
	// Until its first commit registers it, a table has a UUID that every process can work out.
	unused := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%d.%d.%s", table.databaseOID, table.oid, table.name))
	if exists, err := ledgerExists(ctx, tx); !exists {
		return unused.String(), err
	}
	own, doubtful, err := match(ctx, tx, table)
	if own == nil && err == nil {
		if unused, err = firstUnused(ctx, tx, unused); err != nil {
			return "", err
		}
		// An empty table that has taken another's name has no rows that a load could double.
		filled := doubtful != nil
		if filled && !doubtful.sameOID {
			if filled, err = mayHaveRows(ctx, tx, table); err != nil {
				return "", err
			}
		}
		// The table's first commit may have ended between these queries.
		if own, _, err = match(ctx, tx, table); own == nil && err == nil && filled {
			err = errInDoubt(table, doubtful, unused.String())
		}
	}
	if own == nil {
		return unused.String(), err
	}
	return own.uuid, nil
}

// firstUnused passes over the UUIDs of earlier tables, which had the same OID in a database that was restored here.
func firstUnused(ctx context.Context, tx pgx.Tx, id uuid.UUID) (uuid.UUID, error) {
	for {
		var used bool
		err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM lakeload.tables WHERE table_uuid = $1)
			OR EXISTS (SELECT FROM lakeload.ledger WHERE table_uuid = $1) OR EXISTS (SELECT FROM lakeload.checkpoints WHERE table_uuid = $1)`,
			id.String()).Scan(&used)
		if !used {
			return id, err
		}
		id = uuid.NewSHA1(id, nil)
	}
}

func mayHaveRows(ctx context.Context, tx pgx.Tx, table *relation) (may bool, err error) {
	var readable bool
	err = tx.QueryRow(ctx, `SELECT has_table_privilege($1::oid, 'SELECT') AND NOT row_security_active($1::oid)`, table.oid).Scan(&readable)
	if !readable {
		return true, err
	}
	err = tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+table.name.sql()+")").Scan(&may)
	return may, err
}

func errInDoubt(table *relation, earlier *registration, unused string) error {
	regclass := pgclient.Literal(table.name.sql())
	return fault.New(fault.Refused, "table %s was restored or replaced, so it may or may not hold the rows that the labels and checkpoints of the earlier %s count",
		table.name, earlier.name).
		WithHint("if it does, run in SQL: UPDATE lakeload.tables SET relation = %s, written_by = DEFAULT WHERE table_uuid = %s; "+
			"if it does not: INSERT INTO lakeload.tables (table_uuid, table_name, relation) VALUES (%s, %s, %[1]s)",
			regclass, pgclient.Literal(earlier.uuid), pgclient.Literal(unused), pgclient.Literal(table.name.String()))
}

// register ties a UUID to a table for certain, and takes the table's name and OID away from any other.
// It also clears the OIDs of dropped tables, before a dump can copy them. It never waits for another table's row.
func register(ctx context.Context, tx pgx.Tx, name tableName, tableUUID string) error {
	_, err := tx.Exec(ctx, `WITH
		added AS (INSERT INTO lakeload.tables VALUES ($1, $2, $3::text::regclass, $3::text::regclass) ON CONFLICT DO NOTHING),
		renewed AS (UPDATE lakeload.tables SET table_name = $2, relation = $3::text::regclass, written_oid = $3::text::regclass, written_by = DEFAULT
			WHERE table_uuid = $1 AND (table_name, relation::oid, written_oid, written_by % 4294967296)
				IS DISTINCT FROM ($2, $3::text::regclass::oid, $3::text::regclass::oid, xmin::text::bigint)),
		gone AS (SELECT table_uuid, table_name = $2 AS succeeded FROM lakeload.tables WHERE table_uuid <> $1
			AND (relation = $3::text::regclass OR (relation IS NOT NULL OR table_name = $2) AND NOT EXISTS (SELECT FROM pg_class WHERE oid = relation))
			FOR UPDATE SKIP LOCKED),
		forgotten AS (DELETE FROM lakeload.tables WHERE table_uuid IN (SELECT table_uuid FROM gone WHERE succeeded))
		UPDATE lakeload.tables SET relation = NULL WHERE table_uuid IN (SELECT table_uuid FROM gone WHERE NOT succeeded)`,
		tableUUID, name.String(), name.sql())
	return err
}
