package statemachine

import (
	"context"
	"time"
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
	// Detail is the caller's own.
	Detail []byte

	// LeaseUntil moves with each renewal, and Live says that it lies ahead. Both are only read.
	LeaseUntil time.Time
	Live       bool
}

// Syncs keeps the schedules and runs of syncs.
type Syncs interface {
	// ScheduleSync returns the time up to which a sync's schedule has been served. A schedule that is new, or has changed,
	// counts as served up to now.
	ScheduleSync(ctx context.Context, sync SyncName, schedule string, now time.Time) (served time.Time, err error)
	// BeginSyncRun returns the sync's run that has not ended, or the zero value. It is the caller's if it has run's Owner.
	//
	// If there is such a run already, the caller takes it over if its lease has run out. Otherwise run is begun, unless it
	// has no ID, or is for a scheduled time that has been served. A run with a zero time is not a scheduled one.
	BeginSyncRun(ctx context.Context, run SyncRun, scheduled time.Time, ttl time.Duration) (open SyncRun, err error)
	// SaveSyncRun stores a run's Ended and, unless it is nil, its Detail, and makes its lease last for ttl from now.
	// A ttl of 0 frees it for another owner. It reports Fenced if the run is another's, or has ended and is to go on.
	SaveSyncRun(ctx context.Context, run SyncRun, ttl time.Duration) error
	// SyncRuns returns a lake's runs, the newest first. A name, an id and a limit each narrow the list unless they are zero.
	SyncRuns(ctx context.Context, sync SyncName, id string, limit int) (runs []SyncRun, err error)
	// PruneSyncRuns deletes a sync's runs that ended longer ago than age, but never its latest.
	PruneSyncRuns(ctx context.Context, sync SyncName, age time.Duration) error
}
