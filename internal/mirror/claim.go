package mirror

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// claim keeps other runs off the namespace until release is called. The context that it returns ends if the claim is lost.
// No row depends on it: a table's checkpoint refuses the later of two commits.
func (r *run) claim(ctx context.Context) (_ context.Context, release func(), err error) {
	store, err := r.client.Store(ctx, true)
	if err != nil {
		return nil, nil, err
	}
	// Under a lake of its own, it is no run of a sync.
	claim := statemachine.SyncRun{
		ID: r.id, Sync: statemachine.SyncName{Lake: "mirrors of " + r.client.LakeID(), Name: r.series()}, Owner: uuid.NewString(), Detail: []byte("{}"),
	}
	live, err := engine.AwaitRun(ctx, func() (bool, statemachine.SyncRun, error) {
		open, err := store.BeginSyncRun(ctx, claim, time.Time{}, engine.RunTTL)
		if open.Owner == claim.Owner {
			claim.ID, claim.Detail = open.ID, nil
		}
		return open.Owner == claim.Owner, open, err
	}, func(statemachine.SyncRun) { r.note("waiting to see whether another run of this mirror is still going") })
	if live != nil {
		err = fault.New(fault.Busy, "another run is mirroring into %s", r.Into).WithHint("run this one again when that has ended")
	}
	if err != nil {
		return nil, nil, err
	}
	held, cancel := context.WithCancelCause(ctx)
	stop := engine.KeepRun(held, store, claim, func(cause error) { cancel(fault.New(fault.Busy, "this run has lost its claim: %w", cause)) })
	return held, func() {
		stop()
		cancel(nil)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.RunTTL)
		defer cancel()
		// A claim that cannot be given up lapses, and a later run prunes.
		if claim.Ended = true; store.SaveSyncRun(ctx, claim, 0) == nil {
			_ = store.PruneSyncRuns(ctx, claim.Sync, 0)
		}
	}, nil
}

// series is that of the mirror's streams.
func (r *run) series() string { return "the mirror into " + r.Into }

// endLeftovers settles the streams of dead runs, so that none lands after this run has looked at its table.
func (r *run) endLeftovers(ctx context.Context) error {
	store, err := r.client.Store(ctx, true)
	if err != nil {
		return err
	}
	open := []statemachine.State{statemachine.Created, statemachine.Sealed, statemachine.CommitSubmitted}
	left, err := store.List(ctx, statemachine.Filter{Series: r.series(), States: open})
	for _, record := range left {
		r.dismiss(ctx, record.ID, "its run of the mirror had ended")
	}
	return err
}

// dismiss cancels a stream, unless that is past stopping. If it fails, the table's checkpoint still guards against the stream.
func (r *run) dismiss(ctx context.Context, streamID, reason string) {
	stream, err := r.client.AttachStream(ctx, streamID)
	if err != nil {
		return // Another lake shares the state store.
	}
	defer stream.Close()
	if state, err := stream.Cancel(ctx, reason); err == nil && state == statemachine.Cancelled {
		_ = stream.Collect(ctx) // gc takes what is left.
	}
}
