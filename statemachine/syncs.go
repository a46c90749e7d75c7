package statemachine

import (
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// SyncName tells a sync from those of the same name in other lakes that share the store.
type SyncName struct{ Lake, Name string }

// SyncRun is one run of a sync. Only the latest run of a sync can be one that has not ended.
type SyncRun struct {
	ID   string
	Sync SyncName
	// Owner holds the run's lease. It must be new for each try to take one.
	Owner string
	Ended bool
	// Detail is the caller's record of the run, which the store does not interpret.
	Detail []byte

	// LeaseUntil moves with each renewal, and Live says that it lies ahead. The store sets both.
	LeaseUntil time.Time
	Live       bool
}

func (s *sqlStore) ScheduleSync(ctx context.Context, sync SyncName, schedule string, now time.Time) (served time.Time, err error) {
	err = s.transact(ctx, durable, func(t *tx) error {
		until, err := t.lockSync(sync)
		if err != nil {
			return err
		}
		err = t.exec(`UPDATE lakeload_syncs SET schedule = $3, served_until = $4 WHERE lake = $1 AND name = $2 AND schedule <> $3`,
			sync.Lake, sync.Name, schedule, max(until, now.UnixMicro()))
		if err != nil {
			return err
		}
		until, err = t.lockSync(sync)
		served = fromMicros(until)
		return err
	})
	return served, err
}

// lockSync locks a sync's row, and creates it if it is missing. A sync of that name that was stored without a lake
// moves to this lake first, with its runs.
func (t *tx) lockSync(sync SyncName) (servedUntil int64, err error) {
	for _, statement := range []string{
		`UPDATE lakeload_syncs SET lake = $1 WHERE lake = '' AND name = $2`,
		`UPDATE lakeload_sync_runs SET lake = $1 WHERE lake = '' AND sync_name = $2`,
		`INSERT INTO lakeload_syncs (lake, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`,
	} {
		if err := t.exec(statement, sync.Lake, sync.Name); err != nil {
			return 0, err
		}
	}
	servedUntil, _, err = first(t, scanOne[int64], `SELECT served_until FROM lakeload_syncs WHERE lake = $1 AND name = $2`+t.dialect.forUpdate,
		sync.Lake, sync.Name)
	return servedUntil, err
}

func (s *sqlStore) BeginSyncRun(ctx context.Context, run SyncRun, scheduled time.Time, ttl time.Duration) (open SyncRun, err error) {
	err = s.transact(ctx, durable, func(t *tx) error {
		served, err := t.lockSync(run.Sync)
		if err != nil {
			return err
		}
		if open, err = t.openSyncRun(run.Sync); err != nil || open.Live {
			return err
		}
		switch {
		case open.ID != "":
			err = t.exec(`UPDATE lakeload_sync_runs SET lease_owner = $2, lease_until = `+t.dialect.clock()+` + $3 WHERE id = $1`,
				open.ID, run.Owner, ttl.Microseconds())
		case run.ID == "" || !scheduled.IsZero() && scheduled.UnixMicro() <= served:
			return nil
		default:
			err = t.insertSyncRun(run, max(served, scheduled.UnixMicro()), ttl)
		}
		if err == nil {
			open, err = t.openSyncRun(run.Sync)
		}
		return err
	})
	return open, err
}

func (t *tx) insertSyncRun(run SyncRun, servedUntil int64, ttl time.Duration) error {
	if err := t.exec(`UPDATE lakeload_syncs SET served_until = $3 WHERE lake = $1 AND name = $2`, run.Sync.Lake, run.Sync.Name, servedUntil); err != nil {
		return err
	}
	return t.exec(`INSERT INTO lakeload_sync_runs (id, lake, sync_name, lease_owner, detail, lease_until)
		VALUES ($1, $2, $3, $4, $5, `+t.dialect.clock()+` + $6)`, run.ID, run.Sync.Lake, run.Sync.Name, run.Owner, run.Detail, ttl.Microseconds())
}

// openSyncRun locks the run, so that its owner cannot renew or end it between this look and a takeover.
func (t *tx) openSyncRun(sync SyncName) (SyncRun, error) {
	latest, _, err := first(t, scanSyncRun, t.selectSyncRuns()+` WHERE lake = $1 AND sync_name = $2 ORDER BY number DESC LIMIT 1`+t.dialect.forUpdate,
		sync.Lake, sync.Name)
	if latest.Ended {
		return SyncRun{}, err
	}
	return latest, err
}

func (s *sqlStore) SaveSyncRun(ctx context.Context, run SyncRun, ttl time.Duration) error {
	level := durable
	if run.Detail == nil {
		level = volatile
	}
	return s.transact(ctx, level, func(t *tx) error {
		_, saved, err := first(t, scanOne[string], `UPDATE lakeload_sync_runs
			SET ended = $3, detail = coalesce($4, detail), lease_until = `+t.dialect.clock()+` + $5
			WHERE id = $1 AND lease_owner = $2 AND (NOT ended OR $3) RETURNING id`, run.ID, run.Owner, run.Ended, run.Detail, ttl.Microseconds())
		if err == nil && !saved {
			return fault.New(fault.Fenced, "another process took over run %s of sync %s", run.ID, run.Sync.Name)
		}
		return err
	})
}

func (s *sqlStore) SyncRuns(ctx context.Context, sync SyncName, id string, limit int) ([]SyncRun, error) {
	var args arguments
	conditions := ` WHERE lake IN ('', ` + args.add(sync.Lake) + `)`
	if sync.Name != "" {
		conditions += ` AND sync_name = ` + args.add(storable(sync.Name))
	}
	if id != "" {
		conditions += ` AND id = ` + args.add(storable(id))
	}
	if limit <= 0 {
		limit = math.MaxInt32
	}
	conditions += ` ORDER BY number DESC LIMIT ` + args.add(limit)
	return fetch(ctx, s, func(t *tx) ([]SyncRun, error) { return all(t, scanSyncRun, t.selectSyncRuns()+conditions, args...) })
}

func (s *sqlStore) PruneSyncRuns(ctx context.Context, sync SyncName, age time.Duration) error {
	return s.execVolatile(ctx, `DELETE FROM lakeload_sync_runs WHERE lake = $1 AND sync_name = $2 AND lease_until < (SELECT `+s.dialect.clock()+` - $3)
		AND number < (SELECT max(number) FROM lakeload_sync_runs WHERE lake = $1 AND sync_name = $2)`, sync.Lake, sync.Name, age.Microseconds())
}

func (t *tx) selectSyncRuns() string {
	return `SELECT id, lake, sync_name, lease_owner, ended, detail, lease_until, ` + t.dialect.clock() + ` FROM lakeload_sync_runs`
}

func scanSyncRun(row *sql.Rows) (run SyncRun, err error) {
	var until, now int64
	err = row.Scan(&run.ID, &run.Sync.Lake, &run.Sync.Name, &run.Owner, &run.Ended, &run.Detail, &until, &now)
	run.LeaseUntil, run.Live = fromMicros(until), !run.Ended && until > now
	return run, err
}
