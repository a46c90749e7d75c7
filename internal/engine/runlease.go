package engine

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/sys/lease"
	"github.com/lakeload/lakeload/internal/sys/retry"
	"github.com/lakeload/lakeload/statemachine"
)

// RunTTL is that of the lease on a run of a sync or a mirror. It outlasts a load's claim on its stream, so whoever takes a run
// over finds its streams free as well.
const (
	RunTTL     = 20 * time.Second
	runRenewal = 2 * time.Second
)

// AwaitRun calls begin until that has taken the run. While another process holds it, begin returns that run, and AwaitRun calls
// waiting and watches: it goes on if the lease expires, and returns the run if the lease is renewed.
func AwaitRun(ctx context.Context, begin func() (taken bool, other statemachine.SyncRun, err error), waiting func(statemachine.SyncRun)) (live *statemachine.SyncRun, err error) {
	var first statemachine.SyncRun
	for {
		taken, other, err := begin()
		switch {
		case taken || err != nil:
			return nil, err
		case first.ID == "":
			first = other
			waiting(other)
		case other.Live && other.LeaseUntil.After(first.LeaseUntil):
			return &other, nil
		}
		if err := retry.Sleep(ctx, runRenewal/10); err != nil {
			return nil, err
		}
	}
}

// KeepRun renews a run's lease until stop is called. It calls lost a little before the lease can expire, counted from when the last
// renewal was sent.
func KeepRun(ctx context.Context, store statemachine.Store, run statemachine.SyncRun, lost func(error)) (stop func()) {
	const trusted = RunTTL - runRenewal
	expiry := time.AfterFunc(trusted, func() {
		lost(fault.New(fault.Fenced, "run %s of %s stopped, since the state store did not answer", run.ID, run.Sync.Name))
	})
	stopRenewing := lease.Keep(context.WithoutCancel(ctx), runRenewal, func(ctx context.Context) error {
		sent := time.Now()
		err := store.SaveSyncRun(ctx, run, RunTTL)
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
