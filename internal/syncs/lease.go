package syncs

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// runLease is one process's hold on a run.
type runLease struct {
	store     statemachine.Store
	sync      statemachine.SyncName
	id, owner string
}

func (l runLease) record() statemachine.SyncRun {
	return statemachine.SyncRun{ID: l.id, Sync: l.sync, Owner: l.owner}
}

// save stores the run, also after ctx has ended. A ttl of 0 gives the lease up.
func (l runLease) save(ctx context.Context, run Run, ttl time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.RunTTL)
	defer cancel()
	record := l.record()
	record.Ended = !run.Finished.IsZero()
	if record.Detail, err = versioned.Marshal(run); err != nil {
		return err
	}
	return l.store.SaveSyncRun(ctx, record, ttl)
}
