package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
)

// gap is an inclusive range of numbers below the window that no row had. If a row was inserted ahead of the sequence, or the
// sequence wraps, the next values fall into a gap. Even a user who may not read the sequence can see that.
type gap [2]int64

const (
	// keptGaps is how many gaps are stored, widest first. Narrow gaps are many, and mostly left by rollbacks.
	keptGaps = 16
	// searchedRows bounds the rows that one load searches for evidence, from the greatest down.
	searchedRows = 100_000
)

// findGaps adds the gaps among the rows that leave the window to the earlier gaps. It must run in the load's snapshot.
func (n counter) findGaps(ctx context.Context, conn *pgx.Conn, c *cursor, earlier []gap) ([]gap, error) {
	if c.floor == nil {
		return earlier, nil
	}
	floor, leaving := c.value(c.floor), "true"
	if c.low != nil {
		leaving = n.column + " >= " + c.value(c.low)
	}
	// The first gap lies below all rows, and the second at the start of the last window.
	found, _ := conn.Query(ctx, fmt.Sprintf(`
		SELECT ARRAY[first, last]::bigint[] FROM (
			SELECT %[6]d::numeric, least((SELECT min(%[2]s) FROM %[1]s), %[3]s)::numeric - 1
			UNION ALL SELECT %[4]s, least((SELECT min(%[2]s) FROM %[1]s WHERE %[2]s >= %[4]s), %[3]s)::numeric - 1
			UNION ALL SELECT v + 1, above::numeric - 1 FROM (
				SELECT v, lag(v, 1, %[3]s) OVER (ORDER BY v DESC)
				FROM (SELECT %[2]s::bigint FROM %[1]s t WHERE %[2]s < %[3]s AND %[5]s ORDER BY t.%[2]s DESC LIMIT %[7]d) top (v)
			) pairs (v, above) WHERE v + 1 < above
		) gaps (first, last) WHERE first <= last ORDER BY last - first DESC LIMIT %[8]d`,
		n.Table, n.column, floor, c.value(c.low), leaving, int64(math.MinInt64+1), searchedRows, keptGaps))
	gaps, err := pgx.CollectRows(found, pgx.RowTo[gap])
	gaps = append(gaps, earlier...)
	slices.SortStableFunc(gaps, func(a, b gap) int { return cmp.Compare(uint64(b[1]-b[0]), uint64(a[1]-a[0])) })
	var kept []gap
	for _, g := range gaps {
		if len(kept) < keptGaps && !slices.ContainsFunc(kept, func(wider gap) bool { return wider[0] <= g[0] && g[1] <= wider[1] }) {
			kept = append(kept, g)
		}
	}
	return kept, err
}

// checkGaps refuses to go on if a row has come into a gap, since no load would read it.
func (n counter) checkGaps(ctx context.Context, conn *pgx.Conn, c *cursor, gaps []gap) error {
	conditions := []string{"false"}
	for _, g := range gaps {
		conditions = append(conditions, fmt.Sprintf("%s BETWEEN %d AND %d", n.column, g[0], g[1]))
	}
	// A count keeps the server from walking the whole index for a least value.
	var count int64
	var least *int64
	err := conn.QueryRow(ctx, "SELECT count(*), min("+n.column+")::bigint FROM "+n.Table+" WHERE "+strings.Join(conditions, " OR ")).Scan(&count, &least)
	if err != nil || count == 0 {
		return err
	}
	hint := startAgain
	if !n.readsSequence {
		hint = fmt.Sprintf("if rows were put in ahead of the sequence, let loads follow it with GRANT SELECT ON SEQUENCE %s TO %s; then %s",
			n.sequence, pgx.Identifier{conn.Config().User}.Sanitize(), hint)
	}
	return fault.New(fault.BadInput, "a new row of %s has %s %d, which is below the checkpoint's %s %s", n.Table, n.column, *least, c.name, *c.last).
		WithHint("%s", hint)
}
