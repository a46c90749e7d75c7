package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/retry"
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

// rowSample is a table's newest and oldest rows at a load. It detects a sequence that setval has put back and that has passed the
// checkpoint again. The sequence keeps no trace of that, but other rows now have the sampled values.
//
// An UPDATE also makes a new row version. The server links the old version to the new until it prunes the old, and it counts the
// update in the table's statistics. Only rows that neither the link nor the count explains are evidence.
type rowSample struct {
	// Table is the partition of the newest row, or the table itself. File, Updated and Deleted are its relfilenode and its
	// statistics.
	Table   uint32       `json:"table"`
	File    uint32       `json:"file"`
	Updated int64        `json:"updated"`
	Deleted int64        `json:"deleted"`
	Rows    []sampledRow `json:"rows"`
}

type sampledRow struct {
	Value int64  `json:"value"`
	Ctid  string `json:"ctid"`
}

const sampledAtEachEnd = 4

// statisticsDelay is how long an idle session may keep its counts to itself. Tests shorten it.
var statisticsDelay = 11 * time.Second

// sampleRows returns nil for an empty table, and for a server that keeps no statistics of its writes.
func (n counter) sampleRows(ctx context.Context, conn *pgx.Conn, c *cursor) (*rowSample, error) {
	end := fmt.Sprintf("SELECT tableoid, %[2]s, ctid::text FROM %[1]s WHERE %[2]s <= %[3]s ORDER BY 2", n.Table, n.column, c.value(c.high))
	var w rowSample
	err := conn.QueryRow(ctx, fmt.Sprintf(`
		WITH ends (oid, value, ctid) AS ((%[1]s DESC LIMIT %[2]d) UNION (%[1]s LIMIT %[2]d))
		SELECT oid, coalesce(pg_relation_filenode(oid), 0), pg_stat_get_tuples_updated(oid), pg_stat_get_tuples_deleted(oid), json_agg(ends ORDER BY value)
		FROM ends WHERE current_setting('track_counts')::bool AND NOT pg_is_in_recovery() GROUP BY oid ORDER BY max(value) DESC LIMIT 1`,
		end, sampledAtEachEnd)).Scan(&w.Table, &w.File, &w.Updated, &w.Deleted, &w.Rows)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &w, err
}

// replaced reports whether sampled rows were deleted, and other rows were inserted with their values.
func (w *rowSample) replaced(ctx context.Context, conn *pgx.Conn, n counter, since uint32, c *cursor) (bool, error) {
	var values []int64
	for _, row := range w.Rows {
		values = append(values, row.Value)
	}
	// together says that one statement wrote both a row with a sampled value and the first row past the checkpoint. The test of
	// xmax leaves out the rows that ON CONFLICT has updated.
	var unexplained int64
	var together bool
	err := conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT count(DISTINCT w.value), coalesce(bool_or(t.xmax = '0' AND (t.xmin::text, t.cmin::text) =
			(SELECT xmin::text, cmin::text FROM %[1]s WHERE %[2]s > %[3]s ORDER BY %[2]s LIMIT 1)), false)
		FROM %[1]s t, json_to_recordset($1) w (value bigint, ctid tid)
		WHERE w.value = t.%[2]s AND t.%[2]s = ANY ($2::bigint[]) AND t.tableoid = $3 AND pg_relation_filenode($3::oid) = $4
			AND %[4]s
			AND CASE WHEN NOT has_table_privilege(t.tableoid, 'SELECT') THEN true
				WHEN (w.ctid::text::point)[0] >= pg_relation_size(t.tableoid) / current_setting('block_size')::int THEN true
				ELSE currtid2(t.tableoid::regclass::text, w.ctid) = w.ctid END`,
		n.Table, n.column, c.value(c.last), writtenSince(since)), w.Rows, values, w.Table, w.File).Scan(&unexplained, &together)
	if err != nil || unexplained == 0 {
		return false, err
	}
	// If updates are the cause, the statistics count one for each old row that has been written since the last load.
	var written int64
	err = conn.QueryRow(ctx, fmt.Sprintf(`
		SELECT count(*) FROM (SELECT %[4]s AND tableoid = $2 FROM %[1]s WHERE %[2]s <= %[3]s AND (%[2]s < %[5]s OR %[2]s = ANY ($1::bigint[]))
			ORDER BY %[2]s DESC LIMIT %[6]d) top (written) WHERE written`,
		n.Table, n.column, c.value(c.last), writtenSince(since), c.value(c.low), searchedRows), values, w.Table).Scan(&written)
	if err != nil {
		return false, err
	}
	return w.notUpdated(ctx, conn, unexplained, max(written, unexplained), together)
}

// notUpdated reports whether the statistics have deletes, and too few updates for the rows that were written.
func (w *rowSample) notUpdated(ctx context.Context, conn *pgx.Conn, unexplained, written int64, together bool) (bool, error) {
	for deadline := time.Now().Add(statisticsDelay); ; {
		var updated, deleted int64
		var alone bool
		if _, err := conn.Exec(ctx, "SELECT pg_stat_clear_snapshot()"); err != nil {
			return false, err
		}
		err := conn.QueryRow(ctx, `
			SELECT NOT EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE pid <> pg_backend_pid() AND usesysid IS NOT NULL
					AND datid = (SELECT oid FROM pg_database WHERE datname = current_database())),
				pg_stat_get_tuples_updated($1) - $2, pg_stat_get_tuples_deleted($1) - $3`, w.Table, w.Updated, w.Deleted).Scan(&alone, &updated, &deleted)
		switch {
		case err != nil || updated < 0: // The statistics were reset.
			return false, err
		case together && deleted >= unexplained:
			return true, nil
		case updated >= written:
			return false, nil
		case alone || time.Now().After(deadline):
			return deleted > 0, nil
		}
		if err := retry.Sleep(ctx, pollEvery); err != nil {
			return false, err
		}
	}
}
