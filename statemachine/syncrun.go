package statemachine

import (
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/statestore"
)

func (s *sqlStore) ScheduleSync(ctx context.Context, name, schedule string, now time.Time) (served time.Time, err error) {
	err = s.transact(ctx, durable, func(t *tx) error {
		until, err := t.lockSync(name)
		if err != nil {
			return err
		}
		err = t.exec(`UPDATE lakeload_syncs SET schedule = $2, served_until = $3 WHERE name = $1 AND schedule <> $2`,
			name, schedule, max(until, now.UnixMicro()))
		if err != nil {
			return err
		}
		until, err = t.lockSync(name)
		served = time.UnixMicro(until).UTC()
		return err
	})
	return served, err
}

func (t *tx) lockSync(name string) (servedUntil int64, err error) {
	if err := t.exec(`INSERT INTO lakeload_syncs (name) VALUES ($1) ON CONFLICT DO NOTHING`, name); err != nil {
		return 0, err
	}
	servedUntil, _, err = first(t, scanOne[int64], `SELECT served_until FROM lakeload_syncs WHERE name = $1`+t.dialect.forUpdate, name)
	return servedUntil, err
}

func (s *sqlStore) BeginSyncRun(ctx context.Context, run statestore.SyncRun, scheduled time.Time, ttl time.Duration) (open statestore.SyncRun, err error) {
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
			err = t.exec(`UPDATE lakeload_sync_runs SET lease_owner = $2, lease_until = `+t.clock()+` + $3 WHERE id = $1`,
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

func (t *tx) insertSyncRun(run statestore.SyncRun, servedUntil int64, ttl time.Duration) error {
	if err := t.exec(`UPDATE lakeload_syncs SET served_until = $2 WHERE name = $1`, run.Sync, servedUntil); err != nil {
		return err
	}
	return t.exec(`INSERT INTO lakeload_sync_runs (id, sync_name, lease_owner, detail, lease_until) VALUES ($1, $2, $3, $4, `+t.clock()+` + $5)`,
		run.ID, run.Sync, run.Owner, run.Detail, ttl.Microseconds())
}

// openSyncRun locks the run, so that its owner cannot renew or end it between this look and a takeover.
func (t *tx) openSyncRun(name string) (statestore.SyncRun, error) {
	latest, _, err := first(t, scanSyncRun, t.selectSyncRuns()+` WHERE sync_name = $1 ORDER BY number DESC LIMIT 1`+t.dialect.forUpdate, name)
	if latest.Ended {
		return statestore.SyncRun{}, err
	}
	return latest, err
}

func (s *sqlStore) SaveSyncRun(ctx context.Context, run statestore.SyncRun, ttl time.Duration) error {
	level := durable
	if run.Detail == nil {
		level = volatile
	}
	return s.transact(ctx, level, func(t *tx) error {
		_, saved, err := first(t, scanOne[string], `UPDATE lakeload_sync_runs
			SET ended = $3, detail = coalesce($4, detail), lease_until = `+t.clock()+` + $5
			WHERE id = $1 AND lease_owner = $2 AND (NOT ended OR $3) RETURNING id`, run.ID, run.Owner, run.Ended, run.Detail, ttl.Microseconds())
		if err == nil && !saved {
			return fault.New(fault.Fenced, "another process took over run %s of sync %s", run.ID, run.Sync)
		}
		return err
	})
}

func (s *sqlStore) SyncRuns(ctx context.Context, name, id string, limit int) (runs []statestore.SyncRun, err error) {
	var args arguments
	conditions := ` WHERE TRUE`
	if name != "" {
		conditions += ` AND sync_name = ` + args.add(storable(name))
	}
	if id != "" {
		conditions += ` AND id = ` + args.add(storable(id))
	}
	if limit <= 0 {
		limit = math.MaxInt32
	}
	conditions += ` ORDER BY number DESC LIMIT ` + args.add(limit)
	err = s.read(ctx, func(t *tx) error {
		runs, err = all(t, scanSyncRun, t.selectSyncRuns()+conditions, args...)
		return err
	})
	return runs, err
}

func (s *sqlStore) PruneSyncRuns(ctx context.Context, name string, age time.Duration) error {
	return s.transact(ctx, volatile, func(t *tx) error {
		return t.exec(`DELETE FROM lakeload_sync_runs WHERE sync_name = $1 AND lease_until < (SELECT `+t.clock()+` - $2)
			AND number < (SELECT max(number) FROM lakeload_sync_runs WHERE sync_name = $1)`, name, age.Microseconds())
	})
}

func (t *tx) selectSyncRuns() string {
	return `SELECT id, sync_name, lease_owner, ended, detail, lease_until, ` + t.clock() + ` FROM lakeload_sync_runs`
}

func scanSyncRun(row *sql.Rows) (run statestore.SyncRun, err error) {
	var until, now int64
	err = row.Scan(&run.ID, &run.Sync, &run.Owner, &run.Ended, &run.Detail, &until, &now)
	run.LeaseUntil, run.Live = time.UnixMicro(until).UTC(), !run.Ended && until > now
	return run, err
}
