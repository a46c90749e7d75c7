package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/pgclient"
)

// Conditions on a winner w. The numbers are those of rows.Mark.
const (
	isPut    = "w.mark = 0"
	isDelete = "w.mark <> 0"
	changes  = "w.matched AND NOT w.loses"
)

func (l *load) keys() []*binding {
	keys := make([]*binding, len(l.job.Spec.Keys))
	for i, id := range l.job.Spec.Keys {
		keys[i] = l.byID(id)
	}
	return keys
}

func (l *load) keyList(row string) string {
	return join(l.keys(), ", ", func(b *binding) string { return row + "." + b.alias() })
}

// sameKey joins the table's row t to a winner w.
func (l *load) sameKey() string {
	return join(l.keys(), " AND ", func(b *binding) string { return l.stored(b) + " = w." + b.alias() })
}

// byteOrder makes strings compare as they do on every other target, whatever the column's collation.
func byteOrder(b *binding) string {
	if b.column.Collation != "" || b.column.Type.Base == pgtype.TextOID {
		return ` COLLATE "C"`
	}
	return ""
}

// winners is the query for one row of each key. A key's last tombstone voids the rows before it and the table's,
// and wins only if nothing follows it.
func (l *load) winners() string {
	order := ""
	if b := l.byID(l.job.Spec.OrderBy); b != nil {
		order = "s." + b.alias() + byteOrder(b) + " DESC,"
	}
	return fmt.Sprintf(`
		SELECT DISTINCT ON (%[1]s) s.*, cut.mark IS NOT NULL AS voids
		FROM %[2]s AS s LEFT JOIN (
			SELECT DISTINCT ON (%[1]s) %[1]s, %[3]s FROM %[2]s AS s WHERE mark = 2 ORDER BY %[1]s, sequence DESC, slot DESC, position DESC
		) AS cut ON (%[1]s) = (%[4]s)
		WHERE cut.mark IS NULL OR (s.sequence, s.slot, s.position) >= (cut.sequence, cut.slot, cut.position)
		ORDER BY %[1]s, s.mark = 2, %[5]s s.sequence DESC, s.slot DESC, s.position DESC`,
		l.keyList("s"), l.source, keyingColumns, l.keyList("cut"), order)
}

// decide leaves in l.source each key's winner, with what the table has for that key, and counts what they will do.
func (l *load) decide(ctx context.Context) error {
	spec := l.job.Spec
	matched, loses, flagged, match := "false", "false", "false", ""
	if spec.Operation == commit.Upsert && !l.missing {
		matched, match = "t.ctid IS NOT NULL", " LEFT JOIN "+l.table.name.sql()+" AS t ON "+l.sameKey()
		if l.removal != "" {
			match += " AND (" + l.removal + ") IS NOT TRUE"
		}
		if b := l.byID(spec.OrderBy); b != nil {
			loses = "NOT w.voids AND " + l.stored(b) + " > w." + b.alias() + byteOrder(b)
			if kind := b.field.Type.Kind; kind == schema.Float || kind == schema.Double || b.column.Type.Base == pgtype.NumericOID {
				loses += " AND " + l.stored(b) + " <> 'NaN'"
			}
		}
		if b := l.byID(spec.SoftDelete); b != nil {
			flagged = l.stored(b)
		}
	}
	l.report("matching %d rows on their keys", l.staged)
	_, err := l.exec(ctx, fmt.Sprintf(`ANALYZE %[1]s (%[2]s, mark);
		CREATE TEMP TABLE %[3]s ON COMMIT DROP AS
		SELECT w.*, %[4]s AS matched, (%[5]s) IS TRUE AS loses, (%[6]s) IS TRUE AS flagged FROM (%[7]s) AS w%[8]s;
		DROP TABLE %[1]s; ANALYZE %[3]s (%[2]s, mark, shape, voids, matched, loses)`,
		l.source, join(l.keys(), ", ", (*binding).alias), decidedTable, matched, loses, flagged, l.winners(), match))
	if err != nil {
		return err
	}
	l.source = decidedTable
	if err := l.checkUnique(ctx); err != nil {
		return err
	}
	return l.count(ctx)
}

func (l *load) checkUnique(ctx context.Context) error {
	describe := join(l.keys(), " || ', ' || ", func(b *binding) string {
		return pgclient.Literal(b.column.Name+"=") + " || left(to_json(w." + b.alias() + ")::text, 200)"
	})
	var key string
	err := l.query(ctx, "SELECT "+describe+" FROM "+decidedTable+" AS w WHERE matched GROUP BY "+l.keyList("w")+" HAVING count(*) > 1 LIMIT 1", &key)
	if err != nil {
		return ignoreNoRows(err)
	}
	return fault.New(fault.Refused, "the table has several rows with the key %s", key).At("table " + l.table.name.String()).
		WithHint("choose key columns that tell the rows apart, or remove the duplicates with an OVERWRITE that has --key")
}

func (l *load) count(ctx context.Context) error {
	var deletesMatched int64
	c := &l.counts
	err := l.query(ctx, fmt.Sprintf(`SELECT count(*) FILTER (WHERE %[1]s AND NOT matched), count(*) FILTER (WHERE %[1]s AND %[3]s),
			count(*) FILTER (WHERE %[2]s AND NOT loses), count(*) FILTER (WHERE %[2]s AND %[3]s),
			count(*) FILTER (WHERE %[2]s AND %[3]s AND NOT flagged)
		FROM %[4]s AS w`, isPut, isDelete, changes, decidedTable), &c.Inserted, &c.Updated, &c.Deletes, &deletesMatched, &c.Deleted)
	c.Superseded = l.staged - c.Inserted - c.Updated - c.Deletes
	if l.job.Spec.SoftDelete != 0 {
		l.growth = c.Inserted + c.Deletes - deletesMatched
	} else {
		l.growth, l.purged = c.Inserted-deletesMatched, deletesMatched
	}
	return err
}

// apply changes the table from l.source. Deletes go first and inserts last, which frees unique values before they are reused.
func (l *load) apply(ctx context.Context) error {
	if l.counts.Deletes > 0 {
		if err := l.applyDeletes(ctx); err != nil {
			return err
		}
	}
	var inserted int64
	for shape := 0; shape < len(l.shapes) && l.counts.Updated > 0; shape++ {
		if err := l.applyUpdates(ctx, shape); err != nil {
			return err
		}
	}
	for shape := range l.shapes {
		count, err := l.exec(ctx, l.insert(shape))
		if err != nil {
			return err
		}
		inserted += count
	}
	return l.expect("inserted", inserted, l.growth+l.purged)
}

func (l *load) applyDeletes(ctx context.Context) error {
	where := " WHERE " + l.sameKey() + " AND " + isDelete + " AND " + changes
	flag := l.byID(l.job.Spec.SoftDelete)
	if flag == nil {
		deleted, err := l.exec(ctx, "DELETE FROM "+l.table.name.sql()+" AS t USING "+decidedTable+" AS w"+where)
		if err != nil {
			return err
		}
		return l.expect("deleted", deleted, l.purged)
	}
	set := []assignment{{flag, "true"}}
	if b := l.byID(l.job.Spec.OrderBy); b != nil {
		set = append(set, assignment{b, fmt.Sprintf("coalesce(w.%s, t.%s)", b.alias(), b.name())})
	}
	return l.update(ctx, set, where)
}

// assignment is a column and the SQL for its new value.
type assignment struct {
	*binding
	value string
}

const toDefault = "DEFAULT"

func (l *load) update(ctx context.Context, set []assignment, where string) error {
	if len(set) == 0 {
		return nil
	}
	list := join(set, ", ", func(a assignment) string { return a.name() + " = " + a.value })
	updated, err := l.exec(ctx, "UPDATE "+l.table.name.sql()+" AS t SET "+list+" FROM "+decidedTable+" AS w"+where)
	if err != nil {
		return err
	}
	return l.checkUpdated(ctx, set, where, updated)
}

// value is the SQL for what a winner w stores in a column.
func (l *load) value(b *binding) string {
	if b.field.ID == l.job.Spec.SoftDelete {
		return isDelete
	}
	return "w." + b.alias()
}

// applyUpdates changes the columns that a put gives and the stream updates. After a tombstone nothing of the old
// row stays, save its identity.
func (l *load) applyUpdates(ctx context.Context, shape int) error {
	spec := l.job.Spec
	where := fmt.Sprintf(" WHERE %s AND %s AND %s AND w.shape = %d", l.sameKey(), isPut, changes, shape)
	var some, all []assignment
	for _, b := range l.bindings {
		id := b.field.ID
		absent := slices.Contains(l.shapes[shape], id)
		updated := len(spec.UpdateColumns) == 0 || slices.Contains(spec.UpdateColumns, id) || id == spec.SoftDelete || id == spec.OrderBy
		switch put := (assignment{b, l.value(b)}); {
		case slices.Contains(spec.Keys, id), absent && b.column.Identity != "":
		case absent:
			all = append(all, assignment{b, toDefault})
		case b.column.Identity == "a" && updated:
			if err := l.checkIdentity(ctx, b, where); err != nil {
				return err
			}
		case b.column.Identity == "a":
		case updated:
			some, all = append(some, put), append(all, put)
		default:
			all = append(all, put)
		}
	}
	if len(some) == len(all) {
		return l.update(ctx, all, where)
	}
	if err := l.update(ctx, some, where+" AND NOT w.voids"); err != nil {
		return err
	}
	return l.update(ctx, all, where+" AND w.voids")
}

// checkIdentity refuses a new value for a column that is GENERATED ALWAYS AS IDENTITY, which no UPDATE can set.
func (l *load) checkIdentity(ctx context.Context, b *binding, where string) error {
	var stored, staged string
	err := l.query(ctx, fmt.Sprintf("SELECT t.%[1]s::text, quote_nullable(w.%[2]s) FROM %[3]s AS t, %[4]s AS w%[5]s AND t.%[1]s IS DISTINCT FROM w.%[2]s LIMIT 1",
		b.name(), b.alias(), l.table.name.sql(), decidedTable, where), &stored, &staged)
	if err != nil {
		return ignoreNoRows(err)
	}
	return fault.New(fault.Refused, "column %q is GENERATED ALWAYS AS IDENTITY, so a row's %s cannot become %s", b.column.Name, stored, staged).
		WithHint("leave the column out of the input, or make it the key")
}

func (l *load) insert(shape int) string {
	given := l.given(shape)
	statement := "INSERT INTO " + l.table.name.sql()
	if len(given) > 0 {
		statement += " (" + join(given, ", ", (*binding).name) + ") OVERRIDING SYSTEM VALUE"
	}
	statement += fmt.Sprintf(" SELECT %s FROM %s AS w WHERE w.shape = %d", join(given, ", ", l.value), l.source, shape)
	if !l.keyed() {
		return statement
	}
	if statement += " AND NOT w.matched"; l.job.Spec.SoftDelete == 0 {
		statement += " AND " + isPut
	}
	// Where the table numbers the rows, it does so in input order.
	if len(given) < len(l.bindings) {
		statement += " ORDER BY w.sequence, w.slot, w.position"
	}
	return statement
}
