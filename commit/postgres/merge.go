package postgres

import (
	"context"
	"fmt"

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
	return join(l.keys(), " AND ", func(b *binding) string { return l.equal(b, l.stored(b), "w."+b.alias()) })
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
	if l.fold != nil {
		return l.fold.Winners(l.source)
	}
	sameKey := join(l.keys(), " AND ", func(b *binding) string { return l.equal(b, "s."+b.alias(), "cut."+b.alias()) })
	order := ""
	if b := l.byID(l.job.Spec.OrderBy); b != nil {
		order = "s." + b.alias() + byteOrder(b) + " DESC,"
	}
	return fmt.Sprintf(`
		SELECT DISTINCT ON (%[1]s) s.*, cut.mark IS NOT NULL AS voids
		FROM %[2]s AS s LEFT JOIN (
			SELECT DISTINCT ON (%[1]s) %[1]s, %[3]s FROM %[2]s AS s WHERE mark = 2 ORDER BY %[1]s, sequence DESC, slot DESC, position DESC
		) AS cut ON %[4]s
		WHERE cut.mark IS NULL OR (s.sequence, s.slot, s.position) >= (cut.sequence, cut.slot, cut.position)
		ORDER BY %[1]s, s.mark = 2, %[5]s s.sequence DESC, s.slot DESC, s.position DESC`,
		l.keyList("s"), l.source, keyingColumns, sameKey, order)
}

// matches reports whether the winners meet rows of the table.
func (l *load) matches() bool { return l.job.Spec.Operation == commit.Upsert && !l.missing }

// loses is true, and never NULL, if the table's row t beats an order value.
func (l *load) loses(value string) string {
	spec := l.job.Spec
	b := l.byID(spec.OrderBy)
	if b == nil || !l.matches() {
		return "false"
	}
	condition := l.stored(b) + " > " + value + byteOrder(b)
	if kind := b.field.Type.Kind; kind == schema.Float || kind == schema.Double || b.column.Type.Base == pgtype.NumericOID {
		condition += " AND " + l.stored(b) + " <> 'NaN'"
	}
	if spec.OnlyTombstones {
		condition += " AND " + l.stored(l.byID(spec.SoftDelete)) + " IS NOT TRUE"
	}
	return "((" + condition + ") IS TRUE)"
}

// decide leaves in l.source each key's winner, with what the table has for that key, and counts what they will do.
// A winner is fresh if nothing of the table's row is to stay.
func (l *load) decide(ctx context.Context) error {
	if err := l.inspectKeys(ctx); err != nil {
		return err
	}
	spec := l.job.Spec
	matched, loses, flagged, fresh, match := "false", "false", "false", "w.voids", ""
	if l.matches() {
		matched, match = "t.ctid IS NOT NULL", " LEFT JOIN "+l.table.name.sql()+" AS t ON "+l.sameKey()
		if l.removal != "" {
			match += " AND (" + l.removal + ") IS NOT TRUE"
		}
		if b := l.byID(spec.OrderBy); b != nil {
			loses = "NOT w.voids AND " + l.loses("w."+b.alias())
		}
		if b := l.byID(spec.SoftDelete); b != nil {
			flagged = l.stored(b)
		}
	}
	if l.fold != nil {
		fresh = l.fold.Fresh("w")
	}
	l.report("matching %d rows on their keys", l.staged)
	_, err := l.exec(ctx, fmt.Sprintf(`ANALYZE %[1]s (%[2]s, mark);
		CREATE TEMP TABLE %[3]s ON COMMIT DROP AS
		SELECT w.*, %[4]s AS matched, %[5]s AS loses, (%[6]s) IS TRUE AS flagged, %[9]s AS fresh FROM (%[7]s) AS w%[8]s;
		DROP TABLE %[1]s; ANALYZE %[3]s (%[2]s, mark, shape, fresh, matched, loses)`,
		l.source, join(l.keys(), ", ", (*binding).alias), decidedTable, matched, loses, flagged, l.winners(), match, fresh))
	if err != nil {
		return err
	}
	l.source = decidedTable
	if err := l.checkUnique(ctx); err != nil {
		return err
	}
	if l.fold != nil {
		if err := l.reshape(ctx); err != nil {
			return err
		}
	}
	return l.count(ctx)
}

func (l *load) checkUnique(ctx context.Context) error {
	describe := join(l.keys(), " || ', ' || ", func(b *binding) string {
		return pgclient.Literal(b.column.Name+"=") + " || coalesce(left(to_json(w." + b.alias() + ")::text, 200), 'null')"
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
