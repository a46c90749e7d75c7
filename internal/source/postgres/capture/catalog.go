// Package capture lists the tables of a PostgreSQL database, and learns from logical replication which of their rows have changed.
//
// The log gives only keys. The rows are then read by those keys in the run's snapshot, like any others, so a value never depends on
// how it came. A table's position is the snapshot that it equals, and its changes are those of the transactions that a later
// snapshot sees and that one did not.
package capture

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Table is a table that holds users' rows. A partitioned one stands for its partitions.
type Table struct {
	OID          uint32
	Schema, Name string
	// SQL is the qualified and quoted name.
	SQL         string
	Partitioned bool
	// Granted says that the user may read all of it, and Readable that they may read some column.
	Granted, Readable bool
	// Columns are the names of its columns, and Numbers what a rename keeps of each.
	Columns []string
	Numbers []int
	// Parents has the schema and the name of each table that it inherits from, at any depth.
	Parents [][2]string
	// Keys has the columns of each unique index that can identify rows in a load, the best first.
	Keys [][]string
	// Leaves hold the rows: the table itself, or its partitions.
	Leaves []Leaf
	// Types has the enums and composite types in its columns, at any depth.
	Types []uint32
}

// Leaf is a table with rows of its own.
type Leaf struct {
	OID uint32 `json:"oid"`
	SQL string `json:"sql"`
	// File changes when the table is truncated or rewritten.
	File  uint32 `json:"file"`
	Owned bool   `json:"owned"`
	// Obstacle is empty if the log can carry its changes, and publishing it keeps no statement from running.
	Obstacle string `json:"obstacle"`
}

// String is the name as users write it.
func (t *Table) String() string { return t.Schema + "." + t.Name }

// LeafOIDs returns those of the leaves.
func (t *Table) LeafOIDs() []uint32 {
	oids := make([]uint32, len(t.Leaves))
	for i, leaf := range t.Leaves {
		oids[i] = leaf.OID
	}
	return oids
}

// IsStill reports whether a later listing has the same table under the same name, with the same partitions.
func (t *Table) IsStill(later *Table) bool {
	return t.OID == later.OID && t.SQL == later.SQL && slices.Equal(t.LeafOIDs(), later.LeafOIDs())
}

// obstacle says why the table is not to be published, if it is not.
func (t *Table) obstacle() string {
	for _, leaf := range t.Leaves {
		if leaf.Obstacle != "" && t.Partitioned {
			return "its partition " + leaf.SQL + " " + leaf.Obstacle
		} else if leaf.Obstacle != "" {
			return "it " + leaf.Obstacle
		}
	}
	if len(t.Leaves) == 0 {
		return "it has no partitions"
	}
	return ""
}

func (t *Table) logged() bool { return t.obstacle() == "" }

// detaching is SQL for whether the partition of the pg_inherits row i is half detached. Its parent then no longer shows its rows, so it
// counts as a table of its own. Releases before 14 lack the column.
const detaching = `(to_jsonb(i) ->> 'inhdetachpending' = 'true') IS TRUE`

// family is SQL for the table c and all of its partitions, each with the row version that attaches it.
const family = `family (oid, attached) AS (
	SELECT c.oid, '' UNION ALL SELECT inhrelid, i.xmin::text FROM family JOIN pg_inherits i ON inhparent = family.oid
		WHERE c.relkind = 'p' AND NOT ` + detaching + `)`

// usedTypes is SQL for the types in the columns of the table c, with all their parts.
const usedTypes = `WITH RECURSIVE used (oid) AS (
	SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
	UNION SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
		VALUES (t.typelem), (t.typbasetype) UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
		UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid) AS parts (part))`

// obstacleSQL is for the leaf l of the table c. From PostgreSQL 18 on, a published table can refuse updates if its replica identity
// has a generated column, and refuses a new expression for a virtual one. A policy can hide a row, and a rename can respell a
// regclass, without a change to the row.
const obstacleSQL = `CASE
	WHEN l.relkind <> 'r' OR l.relpersistence <> 'p' THEN 'is unlogged or foreign'
	WHEN row_security_active(c.oid) THEN 'is under row-level security'
	WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid = l.oid AND attgenerated = 'v') THEN 'has a virtual column'
	WHEN types.spells_names THEN 'has a type that spells the names of other objects'
	ELSE (SELECT CASE WHEN count(*) = 0 THEN 'has no replica identity' WHEN bool_or(attgenerated <> '') THEN 'has a generated column in its replica identity' END
		FROM pg_attribute WHERE attrelid = l.oid AND attnum > 0 AND NOT attisdropped
			AND (l.relreplident = 'f' OR EXISTS (SELECT FROM pg_index WHERE indrelid = l.oid AND indisvalid AND indimmediate
				AND attnum = ANY (indkey) AND (l.relreplident = 'd' AND indisprimary OR l.relreplident = 'i' AND indisreplident)))) END`

// Tables lists the tables by name, without those of the system and of extensions. It waits for no lock.
// A key has no float, since NaN differs from itself, and no array.
func Tables(ctx context.Context, conn *pgx.Conn) (tables []*Table, err error) {
	err = queryCatalog(ctx, conn, func(found pgx.Rows) (err error) {
		tables, err = pgx.CollectRows(found, pgx.RowToAddrOfStructByPos[Table])
		return err
	}, `
		SELECT c.oid, nspname::text, relname::text, format('%I.%I', nspname, relname), relkind = 'p',
			(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')) IS TRUE,
			(has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')) IS TRUE,
			ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
			ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
			(WITH RECURSIVE above (oid) AS (SELECT c.oid UNION SELECT inhparent FROM above JOIN pg_inherits ON inhrelid = above.oid)
				SELECT coalesce(json_agg(ARRAY[s.nspname, p.relname]), '[]') FROM above JOIN pg_class p USING (oid) JOIN pg_namespace s ON s.oid = p.relnamespace
				WHERE p.oid <> c.oid),
			(SELECT coalesce(json_agg(names ORDER BY indisreplident DESC, indisprimary DESC, indnkeyatts, indexrelid), '[]')
				FROM pg_index, LATERAL (
					SELECT array_agg(attname ORDER BY place) AS names, bool_and(attnotnull AND typcategory <> 'A'
						AND typoutput NOT IN ('float4out'::regproc, 'float8out'::regproc)
						AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey))) AS fits
					FROM unnest(indkey::int2[]) WITH ORDINALITY AS k (number, place) JOIN pg_attribute ON attrelid = c.oid AND attnum = number
						JOIN pg_type t ON t.oid = atttypid
					WHERE place <= indnkeyatts) AS columns
				WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND fits),
			(WITH RECURSIVE `+family+`
				SELECT coalesce(json_agg(json_build_object('oid', l.oid::bigint, 'sql', format('%s.%I', l.relnamespace::regnamespace, l.relname),
					'file', l.relfilenode::bigint, 'owned', pg_has_role(l.relowner, 'USAGE'),
					'obstacle', `+obstacleSQL+`)
					ORDER BY l.oid), '[]')
				FROM family JOIN pg_class l USING (oid) WHERE l.relkind <> 'p'),
			types.defined
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (`+usedTypes+`
			SELECT array_agg(t.oid) FILTER (WHERE typtype IN ('e', 'c')) AS defined,
				bool_or(typnamespace = 'pg_catalog'::regnamespace AND typname ~ '^(reg|aclitem)') AS spells_names
			FROM used JOIN pg_type t USING (oid)) AS types
		WHERE relkind IN ('r', 'p') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
			AND (NOT relispartition OR EXISTS (SELECT FROM pg_inherits i WHERE inhrelid = c.oid AND `+detaching+`))
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
		ORDER BY nspname, relname`)
	return tables, err
}

// queryCatalog has the server go by the catalog's indexes. It expects so many rows of a recursion that it would compile the query for
// seconds, and then read a whole catalog for each table. A batch is one transaction.
func queryCatalog(ctx context.Context, conn *pgx.Conn, read func(pgx.Rows) error, query string, args ...any) error {
	const settings = ` FROM pg_settings WHERE name IN ('jit', 'enable_hashjoin', 'enable_mergejoin', 'enable_seqscan')`
	var batch pgx.Batch
	batch.Queue(`SELECT set_config(name, 'off', true)` + settings)
	batch.Queue(query, args...).Query(read)
	batch.Queue(`SELECT set_config(name, reset_val, true)` + settings)
	return conn.SendBatch(ctx, &batch).Close()
}

// shapes returns, by OID, a digest of all that can change a table's rows without a change in the log: its columns, its files,
// its partitions, and the labels and fields of its types. What a key in the log is read by counts by its row version, since a
// rename that was undone has misled the log meanwhile.
func shapes(ctx context.Context, conn *pgx.Conn, oids []uint32) (map[uint32]string, error) {
	return textsByOID(ctx, conn, `
		SELECT c.oid, encode(sha256(convert_to(concat_ws('|', c.oid,
			(SELECT string_agg(format('%s %I %s %s %s', attnum, attname, atttypid, atttypmod,
					CASE WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND attnum = ANY (indkey)) THEN xmin END), ',' ORDER BY attnum)
				FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
			(WITH RECURSIVE `+family+`
				SELECT string_agg(concat_ws(' ', l.oid, attached, l.relfilenode), ',' ORDER BY l.oid) FROM family JOIN pg_class l USING (oid)),
			(`+usedTypes+`
				SELECT string_agg(concat(ARRAY(SELECT e.xmin FROM pg_enum e WHERE enumtypid = t.oid ORDER BY e.oid),
					ARRAY(SELECT a.xmin FROM pg_attribute a WHERE attrelid = t.typrelid AND attnum > 0 ORDER BY attnum)), ',' ORDER BY t.oid)
				FROM used JOIN pg_type t USING (oid) WHERE typtype IN ('e', 'c'))), 'UTF8')), 'hex')
		FROM pg_class c WHERE c.oid = ANY ($1)`, oids)
}

// Redefined reports whether one of the table's Types was altered after the snapshot that the connection is in. No lock on the table
// prevents that, and the server spells values by a type as it is now. It shows in who has replaced the catalog's rows.
func (t *Table) Redefined(ctx context.Context, conn *pgx.Conn, snapshot Snapshot) (redefined bool, err error) {
	found, _ := conn.Query(ctx, `
		SELECT xmax FROM pg_enum WHERE enumtypid = ANY ($1) UNION ALL SELECT xmax FROM pg_class WHERE reltype = ANY ($1)
		UNION ALL SELECT a.xmax FROM pg_attribute a JOIN pg_class c ON c.oid = attrelid WHERE reltype = ANY ($1)`, t.Types)
	replacers, err := pgx.CollectRows(found, pgx.RowTo[uint32])
	var later []uint64
	for _, id := range replacers {
		if id != 0 && !snapshot.sees(snapshot.widen(id)) {
			later = append(later, snapshot.widen(id))
		}
	}
	if len(later) > 0 && err == nil {
		err = conn.QueryRow(ctx, `SELECT bool_or(txid_status(id) = 'committed') IS TRUE FROM unnest($1::bigint[]) id`, later).Scan(&redefined)
	}
	return redefined, err
}

func textsByOID(ctx context.Context, conn *pgx.Conn, query string, argument any) (map[uint32]string, error) {
	texts := map[uint32]string{}
	var oid uint32
	var text string
	err := queryCatalog(ctx, conn, func(found pgx.Rows) error {
		_, err := pgx.ForEachRow(found, []any{&oid, &text}, func() error {
			texts[oid] = text
			return nil
		})
		return err
	}, query, argument)
	return texts, err
}
