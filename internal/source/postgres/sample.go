package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeload/lakeload/internal/sys/retry"

	"github.com/jackc/pgx/v5"
)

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
