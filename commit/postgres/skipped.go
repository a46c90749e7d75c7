package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/lakeload/lakeload/internal/fault"
)

// A trigger or a rule can skip a row without a word. These checks fail the commit instead.

const skippedHint = "look for a trigger or a rule that skips or redirects rows"

func (l *load) expect(verb string, got, want int64) error {
	if got == want {
		return nil
	}
	return fault.New(fault.Refused, "%d rows were to be %s in %s, but the server counted %d", want, verb, l.table.name, got).WithHint(skippedHint)
}

// maySkip reports whether the table has a trigger or a rule. Only then do the checks read it again.
func (l *load) maySkip(ctx context.Context) (may bool, err error) {
	err = l.tx.QueryRow(ctx, withFamily+`
		SELECT EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (TABLE family) AND NOT tgisinternal)
			OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class IN (TABLE family))`, l.table.oid).Scan(&may)
	return may, err
}

// checkDeleted looks for rows that outlived their DELETE, beside which the new rows would be doubles.
func (l *load) checkDeleted(ctx context.Context, removal string) error {
	if may, err := l.maySkip(ctx); err != nil || !may {
		return err
	}
	var left int64
	if err := l.query(ctx, "SELECT count(*) FROM "+l.table.name.sql()+" AS t WHERE "+removal, &left); err != nil || left == 0 {
		return err
	}
	return fault.New(fault.Refused, "%d rows that were to be deleted are still in %s", left, l.table.name).WithHint(skippedHint)
}

// checkUpdated looks for rows that an UPDATE skipped. Skipping one that has the new values already loses nothing.
func (l *load) checkUpdated(ctx context.Context, set []assignment, where string, updated int64) error {
	if may, err := l.maySkip(ctx); err != nil || !may {
		return err
	}
	given := slices.DeleteFunc(slices.Clone(set), func(a assignment) bool { return a.value == toDefault })
	stored := join(given, ", ", func(a assignment) string { return "t." + a.name() })
	wanted := join(given, ", ", func(a assignment) string { return "(" + a.value + ")::" + a.column.Type.Declared })
	// Rows are compared as text, since not every type has an equality.
	var matched, stale int64
	err := l.query(ctx, fmt.Sprintf(`SELECT count(*), count(*) FILTER (WHERE NOT t.xmin = pg_current_xact_id()::xid AND ROW(%s)::text <> ROW(%s)::text)
		FROM %s AS t, %s AS w%s`, stored, wanted, l.table.name.sql(), decidedTable, where), &matched, &stale)
	if err != nil || stale == 0 {
		return err
	}
	return l.expect("updated", updated, matched)
}
