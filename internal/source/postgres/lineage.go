package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
)

// lineage says where a cursor's values came from, so that a later load can tell whether they have started again.
type lineage struct {
	// Server is the address under which the OIDs and the transaction id below hold.
	Server   string `json:"server"`
	Relation uint32 `json:"relation,omitempty"`
	// Transaction is above the id of every transaction whose rows the load had seen.
	Transaction uint32    `json:"transaction,omitempty"`
	Counters    []counter `json:"counters,omitempty"`
	// Tables are those that were read, also through views.
	Tables []uint32 `json:"tables,omitempty"`
	Filter filter   `json:"filter,omitzero"`
	// Gaps and Sample describe the rows of the searchable counter.
	Gaps   []gap      `json:"gaps,omitempty"`
	Sample *rowSample `json:"witnesses,omitempty"`
}

// counter is a table's column that a cursor of numbers comes from, or may come from, and its sequence if it has one.
type counter struct {
	Table    string `json:"table"`
	TableOID uint32 `json:"table_oid"`
	// TableFile and SequenceFile are relfilenodes. TRUNCATE and RESTART change them, but so do VACUUM FULL and many forms of
	// ALTER.
	TableFile    uint32 `json:"table_file,omitempty"`
	SequenceOID  uint32 `json:"sequence_oid,omitempty"`
	SequenceFile uint32 `json:"sequence_file,omitempty"`
	// LastValue is a value that the sequence has given out or passed. It is nil if this user may not read the sequence.
	LastValue *int64 `json:"drawn,omitempty"`

	column, sequence string
	cache, step      int64
	// wrapsAfter is the middle of a sequence that has CYCLE, and else nil.
	wrapsAfter *int64
	isInteger  bool
	// isCursor says that the cursor is known to be this column. defaultIsNextval says that the column's default is a bare
	// nextval(), or that it is an identity column.
	isCursor, defaultIsNextval bool
	// These are this user's privileges. The system columns need readsTable.
	readsSequence, readsColumn, readsTable bool
}

func readsLocks(ctx context.Context, conn *pgx.Conn) (may bool, err error) {
	err = conn.QueryRow(ctx, `SELECT has_table_privilege('pg_locks', 'SELECT') AND has_function_privilege('pg_lock_status()', 'EXECUTE')`).Scan(&may)
	return may, err
}

// lockedRelations are those that the statements of this transaction have read, also through views.
func lockedRelations(ctx context.Context, conn *pgx.Conn) (oids []uint32, err error) {
	err = conn.QueryRow(ctx, `
		SELECT array(SELECT c.oid FROM pg_locks JOIN pg_class c ON c.oid = relation
			WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p', 'm', 'f') AND relnamespace <> 'pg_catalog'::regnamespace)`).Scan(&oids)
	return oids, err
}

// findCounters looks for the cursor's column among the tables that are read. For a table, or a query of a table, the server names
// the column. For a view or an expression, the candidates are the columns of the same name, or else all columns that have a
// sequence.
//
// A sequence belongs to a column by its identity, its default, its domain's default, or a trigger that assigns it.
func findCounters(ctx context.Context, conn *pgx.Conn, c *cursor, tables []uint32) ([]counter, error) {
	found, _ := conn.Query(ctx, `
		WITH columns AS (
			SELECT t.oid, format('%I.%I', nspname, relname) AS name, t.relfilenode, a.attname, a.attnum, a.atttypid, a.attidentity,
				CASE WHEN t.oid = $2 AND attnum = $3 THEN 2 WHEN attname = $4 THEN 1 ELSE 0 END AS likeness
			FROM pg_class t JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute a ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
			WHERE t.oid = ANY ($1) AND (t.oid = $2 OR NOT relispartition))
		SELECT c.name, c.oid, c.relfilenode, quote_ident(attname), coalesce(s.oid, 0), coalesce(s.relfilenode, 0), coalesce(s.oid::regclass::text, ''),
			(SELECT seqmin / 2 + seqmax / 2 FROM pg_sequence WHERE seqrelid = s.oid AND seqcycle), atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype),
			coalesce(seqcache, 1), coalesce(seqincrement, 1), likeness > 0 AND count(*) OVER () = 1, coalesce(plain, false),
			coalesce(has_table_privilege(s.oid, 'SELECT') AND has_schema_privilege(s.relnamespace, 'USAGE'), false),
			has_column_privilege(c.oid, attnum, 'SELECT') AND has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = c.oid), 'USAGE')
				AND NOT row_security_active(c.oid), has_table_privilege(c.oid, 'SELECT')
		FROM columns c LEFT JOIN LATERAL (
			SELECT seqrelid, seqcache, seqincrement, bool_and(plain) AS plain FROM (
				SELECT objid, true FROM pg_depend
				WHERE attidentity <> '' AND classid = 'pg_class'::regclass AND refobjid = c.oid AND refobjsubid = attnum AND deptype = 'i'
				UNION SELECT refobjid, pg_get_expr(adbin, adrelid) ~ '^nextval[(][^()]*[)]$'
				FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid WHERE adrelid = c.oid AND adnum = attnum
				UNION SELECT refobjid, false FROM pg_depend WHERE classid = 'pg_type'::regclass AND objid = atttypid
				UNION SELECT named.oid, false FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid,
					regexp_matches(prosrc, '(\w+)"?\s*:?=\s*nextval\s*[(]\s*''(?:[^'']*[.])?"?([^''"]+)', 'gi') assigned, pg_class named
				WHERE tgrelid = c.oid AND lower(assigned[1]) = lower(attname) AND named.relname IN (assigned[2], lower(assigned[2]))
			) used (oid, plain) JOIN pg_sequence ON seqrelid = used.oid GROUP BY 1, 2, 3
		) q ON true LEFT JOIN pg_class s ON s.oid = seqrelid
		WHERE likeness = (SELECT max(likeness) FROM columns) AND (likeness > 0 OR s.oid IS NOT NULL) ORDER BY 1, 4, 5`,
		tables, c.from.table, c.from.column, c.name)
	counters, err := pgx.CollectRows(found, func(row pgx.CollectableRow) (n counter, err error) {
		err = row.Scan(&n.Table, &n.TableOID, &n.TableFile, &n.column, &n.SequenceOID, &n.SequenceFile, &n.sequence,
			&n.wrapsAfter, &n.isInteger, &n.cache, &n.step, &n.isCursor, &n.defaultIsNextval, &n.readsSequence, &n.readsColumn, &n.readsTable)
		n.readsTable = n.readsTable && n.readsColumn
		return n, err
	})
	for i, n := range counters {
		if n.readsSequence && err == nil {
			err = conn.QueryRow(ctx, `SELECT greatest(last_value::numeric - (NOT is_called)::int, -9223372036854775808)::bigint FROM `+n.sequence).Scan(&counters[i].LastValue)
		}
	}
	return counters, err
}

// serial returns the counter if the cursor is a serial or identity column, whose values come straight from a sequence. Otherwise
// it returns nil.
func (l *lineage) serial() *counter {
	if len(l.Counters) == 1 && l.Counters[0].isCursor && l.Counters[0].defaultIsNextval {
		return &l.Counters[0]
	}
	return nil
}

// searchable returns the counter if this user can search its table for rows below the checkpoint, and otherwise nil.
func (l *lineage) searchable(c *cursor) *counter {
	if len(l.Counters) != 1 || c.cast != "bigint" {
		return nil
	}
	if n := &l.Counters[0]; n.isCursor && n.isInteger && n.readsColumn && n.SequenceOID != 0 {
		return n
	}
	return nil
}

// checkRows refuses to go on if rows have come where no load would read them. It carries old's gaps over.
func (l *lineage) checkRows(ctx context.Context, conn *pgx.Conn, old *lineage, c *cursor) (err error) {
	n := l.searchable(c)
	if n == nil || old.Server != l.Server {
		return nil
	}
	if err := n.checkGaps(ctx, conn, c, old.Gaps); err != nil {
		return err
	}
	var again bool
	if n.wrapsAfter != nil && n.readsTable {
		err = conn.QueryRow(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT FROM %[1]s WHERE %[2]s = (SELECT min(%[2]s) FROM %[1]s) AND %[2]s < %[3]s AND %[4]s)
			AND greatest((SELECT max(%[2]s) FROM %[1]s), %[3]s) > $1`, n.Table, n.column, c.value(c.low), writtenSince(old.Transaction)), *n.wrapsAfter).Scan(&again)
	}
	if err == nil && !again && old.Sample != nil && n.readsTable {
		again, err = old.Sample.replaced(ctx, conn, *n, old.Transaction, c)
	}
	if again {
		return errRestarted(c, "sequence %s seems to have given out its values again", n.sequence)
	}
	l.Gaps = old.Gaps
	return err
}

// writtenSince is the condition for a row that was written by the given transaction or a later one.
func writtenSince(transaction uint32) string {
	return fmt.Sprintf("age(xmin) BETWEEN 0 AND age('%d'::xid)", transaction)
}

func errRestarted(c *cursor, format string, args ...any) error {
	return fault.New(fault.BadInput, "%s, so new rows may lie below the checkpoint's %s %s", fmt.Sprintf(format, args...), c.name, *c.last).
		WithHint(startAgain)
}

// checkAgainst refuses to go on if the cursor's values have started again since the load that stored old.
func (l *lineage) checkAgainst(ctx context.Context, conn *pgx.Conn, old *lineage, c *cursor) error {
	// If the user has moved the checkpoint to another address, the tables may be a restored copy with other OIDs.
	moved, matched := old.Server != l.Server, false
	for _, was := range old.Counters {
		at := slices.IndexFunc(l.Counters, func(n counter) bool { return n.SequenceOID == was.SequenceOID && n.TableOID == was.TableOID && !moved })
		if at < 0 {
			at = slices.IndexFunc(l.Counters, func(n counter) bool { return n.Table == was.Table || n.TableOID == was.TableOID && !moved })
		}
		if at < 0 {
			continue
		}
		now := l.Counters[at]
		switch matched = true; {
		case !moved && now.TableOID != was.TableOID:
			return errRestarted(c, "table %s was made again", now.Table)
		case now.LastValue != nil && was.LastValue != nil && *now.LastValue < *was.LastValue:
			return errRestarted(c, "sequence %s was restarted", now.sequence)
		case moved || now.SequenceOID == 0 || was.SequenceOID == 0:
		default:
			if again, err := now.restarted(ctx, conn, was, old.Transaction, c); err != nil {
				return err
			} else if again {
				return errRestarted(c, "sequence %s seems to have been restarted", now.sequence)
			}
		}
	}
	if !matched && !moved && len(old.Counters) > 0 && len(l.Counters) > 0 {
		return errRestarted(c, "the cursor now comes from table %s, and not from %s", l.Counters[0].Table, old.Counters[0].Table)
	}
	if err := l.Filter.checkAgainst(old.Filter, c); err != nil && !moved {
		return err
	}
	return l.checkRows(ctx, conn, old, c)
}

// restarted detects a restart that the sequence's last value does not show, because this user may not read it or because it has
// passed the checkpoint again. The evidence is rows at or below the checkpoint that were written after the last load. An UPDATE
// makes such rows too, so they count only if a relfilenode has changed or the loaded rows are gone.
func (n counter) restarted(ctx context.Context, conn *pgx.Conn, was counter, since uint32, c *cursor) (bool, error) {
	sequenceChanged, tableChanged, hidden := n.SequenceFile != was.SequenceFile, n.TableFile != was.TableFile, n.LastValue == nil
	if !sequenceChanged && !tableChanged && !hidden {
		return false, nil
	}
	written := writtenSince(since)
	// A change of a column's type rewrites the sequence and every row, and keeps their values.
	var altered bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND `+written+`)`, n.TableOID).Scan(&altered)
	switch {
	case err != nil || altered && tableChanged:
		return false, err
	case !n.readsTable || !n.isCursor || sequenceChanged && hidden:
		return sequenceChanged, nil
	}
	end := func(what, order string) string {
		return fmt.Sprintf("(SELECT %s FROM %s WHERE %s <= %s ORDER BY %[3]s %[5]s LIMIT 1)", what, n.Table, n.column, c.value(c.last), order)
	}
	evidence := end(written, "DESC")
	if !sequenceChanged {
		evidence += " AND " + end(written, "ASC")
	}
	if !sequenceChanged && !tableChanged {
		// No row is left of those that were loaded, and the newest is lower than any that could have come late.
		evidence = fmt.Sprintf("CASE WHEN EXISTS (SELECT FROM %s WHERE %s >= %s) THEN false ELSE %s END", n.Table, n.column, c.value(cmp.Or(c.low, c.last)), evidence)
	}
	var again bool
	err = conn.QueryRow(ctx, "SELECT coalesce("+evidence+", false)").Scan(&again)
	return again, err
}
