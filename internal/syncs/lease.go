package syncs

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/lease"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// A lease outlasts a load's claim on its stream, so whoever takes a run over finds its stream free as well.
const (
	leaseTTL     = 20 * time.Second
	leaseRenewal = 2 * time.Second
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

// keep renews the lease until stop is called. It calls lost a little before the lease can expire, counted from when the last
// renewal was sent.
func (l runLease) keep(ctx context.Context, lost func(error)) (stop func()) {
	const trusted = leaseTTL - leaseRenewal
	expiry := time.AfterFunc(trusted, func() {
		lost(fault.New(fault.Fenced, "run %s of sync %s stopped, since the state store did not answer", l.id, l.sync.Name))
	})
	stopRenewing := lease.Keep(context.WithoutCancel(ctx), leaseRenewal, func(ctx context.Context) error {
		sent := time.Now()
		err := l.store.SaveSyncRun(ctx, l.record(), leaseTTL)
		if err == nil {
			expiry.Reset(trusted - time.Since(sent))
		}
		return err
	}, lost)
	return func() {
		stopRenewing()
		expiry.Stop()
	}
}

// save stores the run, also after ctx has ended. A ttl of 0 gives the lease up.
func (l runLease) save(ctx context.Context, run Run, ttl time.Duration) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTTL)
	defer cancel()
	record := l.record()
	record.Ended = !run.Finished.IsZero()
	if record.Detail, err = versioned.Marshal(run); err != nil {
		return err
	}
	return l.store.SaveSyncRun(ctx, record, ttl)
}
