package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// takeOver is takeEntry, after ending an earlier attempt that the server still keeps open for a client that has
// frozen or was cut off. That is always safe, since the ledger then shows whether the attempt had committed.
func (s session) takeOver(ctx context.Context, tx pgx.Tx, outcome string, attempt int64) (taken bool, err error) {
	// The lock is how a stream's transaction is found.
	_, err = tx.Exec(ctx, `SELECT CASE WHEN pg_try_advisory_xact_lock(key) THEN 0 ELSE (
			SELECT count(pg_terminate_backend(pid)) FROM pg_locks JOIN pg_stat_activity USING (pid)
			WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = key
				AND database = datid AND datname = current_database() AND usename = current_user AND wait_event_type = 'Client') END,
			pg_advisory_xact_lock(key)
		FROM hashtextextended($1, 0) AS key`, "lakeload stream "+s.job.StreamID)
	if err != nil {
		return false, err
	}
	return takeEntry(ctx, tx, s.job.StreamID, outcome, attempt)
}
