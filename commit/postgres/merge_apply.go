package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// apply changes the table from l.source. Deletes go first and inserts last, which frees unique values before they are reused.
func (l *load) apply(ctx context.Context) error {
	if l.counts.Deletes > 0 {
		if err := l.applyDeletes(ctx); err != nil {
			return err
		}
	}
	var inserted int64
	for shape := 0; shape < len(l.shapes) && l.counts.Updated > 0; shape++ {
		if err := l.applyUpdates(ctx, shape, isPut); err != nil {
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
	if l.job.Spec.SoftDelete != 0 {
		return l.applyUpdates(ctx, 0, isDelete)
	}
	deleted, err := l.exec(ctx, "DELETE FROM "+l.table.name.sql()+" AS t USING "+decidedTable+" AS w WHERE "+l.sameKey()+" AND "+isDelete+" AND "+changes)
	if err != nil {
		return err
	}
	return l.expect("deleted", deleted, l.purged)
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

// applyUpdates changes the columns that the winners of a kind give and the stream updates. If a winner is fresh, nothing of
// the old row stays, save its identity.
func (l *load) applyUpdates(ctx context.Context, shape int, kind string) error {
	spec := l.job.Spec
	where := fmt.Sprintf(" WHERE %s AND %s AND %s AND w.shape = %d", l.sameKey(), kind, changes, shape)
	var some, all []assignment
	for _, b := range l.bindings {
		id, put, takes := b.field.ID, assignment{b, l.value(b)}, "true"
		absent, updated := slices.Contains(l.shapes[shape], id), spec.Updates(id)
		if l.fold != nil && updated && id != spec.SoftDelete {
			takes = "(w.fresh OR " + l.fold.Replaces("w", id) + ")"
			put.value = fmt.Sprintf("CASE WHEN %s THEN %s ELSE t.%s END", takes, put.value, b.name())
		}
		switch {
		case slices.Contains(spec.Keys, id) && spec.Mirrored && kind == isPut && b.column.Identity == "":
			put.value = l.value(b)
			some, all = append(some, put), append(all, put)
		case slices.Contains(spec.Keys, id), absent && b.column.Identity != "":
		case kind == isDelete && id != spec.SoftDelete && id != spec.OrderBy && (!updated || !l.fold.Repeats):
		case absent:
			all = append(all, assignment{b, toDefault})
		case b.column.Identity == "a" && updated:
			if err := l.checkIdentity(ctx, b, where+" AND "+takes); err != nil {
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
	if err := l.update(ctx, some, where+" AND NOT w.fresh"); err != nil {
		return err
	}
	return l.update(ctx, all, where+" AND w.fresh")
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
