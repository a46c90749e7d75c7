package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

// cleanupTime bounds what a load still does for its stream after it has failed or been interrupted.
const cleanupTime = 10 * time.Second

// drive stages and commits a stream that is ours: new, or claimed. prepare gives the source's columns.
func (r *run) drive(ctx context.Context, stream *engine.Stream, prepare func(context.Context) (schema.Schema, error)) (Report, error) {
	defer stream.Close()
	ctx, release := stream.KeepClaim(ctx, r.options.Claimant)
	defer release()

	columns, err := prepare(ctx)
	if errors.Is(err, fault.LabelConflict) {
		err = errStartOver // The source is as the fingerprint says, but would now be planned otherwise.
	}
	if err == nil {
		err = r.stage(ctx, stream, columns, nil)
	}
	changes := false
	if err == nil {
		changes, err = r.position(ctx, stream)
	}
	if err == nil && !changes {
		r.discard(ctx, stream, "there was nothing to load")
		return noChanges(engine.TableState{Checkpoint: stream.StartingCheckpoint()}), nil
	}
	if err != nil {
		return r.abandon(ctx, stream, err)
	}
	return r.commit(ctx, stream)
}

func (r *run) projection(stream *engine.Stream, columns schema.Schema) (projection, error) {
	spec := stream.Spec()
	projected, err := r.rules.project(columns, spec, createdAt(stream))
	_, measures := r.source.(source.Measurer)
	projected.misfits.grows, projected.misfits.remeasures = r.options.Evolve, measures && r.options.Evolve && !r.whole
	if !spec.Create {
		projected.misfits.notAsText = r.notAsText(&spec.Table)
	}
	return projected, err
}

// stage fills the slots that are not finished.
func (r *run) stage(ctx context.Context, stream *engine.Stream, columns schema.Schema, onBadRow func(writer.Reject)) error {
	var badRows atomic.Int64
	options := engine.WriterOptions{BadRows: &badRows, OnBadRow: onBadRow, Note: r.observer.note}
	if r.compared != nil {
		return r.compared.stage(ctx, stream, options)
	}
	projected, err := r.projection(stream, columns)
	if err != nil {
		return err
	}
	projected.order = r.watchOrder(ctx, stream.Spec(), columns)
	// What is new since a checkpoint may well lack an optional column, and a sync must not stop at that.
	if r.overwrite || versionOf(stream.StartingCheckpoint()) == "" {
		projected.renames = watchRenames(r.rules.naming, columns, r.plan.Slots)
	} else {
		projected.markerOptional = r.readsTopic()
	}
	if !r.readsTopic() {
		projected.markers = r.rules.watchMarker(projected, columns, r.plan.Slots)
	}
	r.observer.restart(r.plan.Size)
	r.observer.step("")
	return r.eachSlot(ctx, func(ctx context.Context, slot int) error {
		w, err := stream.OpenWriter(ctx, slot, options)
		if err == nil {
			defer w.Abort()
			err = r.fill(ctx, w, projected, slot)
		}
		if errors.Is(err, fault.SlotFinished) {
			return nil
		}
		return err
	})
}

// eachSlot goes through the plan's slots, as many at a time as it allows. A cancel is an error, since a slot may not have started.
func (r *run) eachSlot(ctx context.Context, do func(ctx context.Context, slot int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(max(r.plan.Parallel, 1))
	for slot := 0; slot < r.plan.Slots && groupCtx.Err() == nil; slot++ {
		group.Go(func() error { return do(groupCtx, slot) })
	}
	err := group.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// position gives the stream its new checkpoint, and reports whether its commit would change anything.
func (r *run) position(ctx context.Context, stream *engine.Stream) (changes bool, err error) {
	staged, err := stream.Staged(ctx)
	if err != nil {
		return false, err
	}
	spec := stream.Spec()
	changes = staged.Read > 0 || spec.Create || spec.Operation == commit.Overwrite || spec.Replace != nil || evolves(spec)
	from := stream.StartingCheckpoint()
	if from == nil {
		return changes, nil
	}
	to, err := r.source.Position(ctx)
	if err != nil {
		return false, err
	}
	to.ClearLog = to.ClearLog || spec.Operation == commit.Overwrite
	stillNone := from.Version == "" && to.Value == nil
	moves := r.plan.Moved || !stillNone && !sameJSON(from.Value, to.Value) || to.Entry != nil
	if !changes && !moves {
		return false, nil
	}
	return true, stream.SetCheckpoint(ctx, to)
}

// evolves reports whether a stream changes its table's columns.
func evolves(spec *commit.Spec) bool {
	sameNative := func(a, b schema.Field) bool { return a.Native == b.Native }
	return !spec.Schema.Equal(spec.Table.Schema) || !slices.EqualFunc(spec.Schema, spec.Table.Schema, sameNative)
}

func sameJSON(a, b json.RawMessage) bool {
	var first, second bytes.Buffer
	return json.Compact(&first, a) == nil && json.Compact(&second, b) == nil && bytes.Equal(first.Bytes(), second.Bytes())
}

func (r *run) commit(ctx context.Context, stream *engine.Stream) (Report, error) {
	r.observer.release()
	r.observer.step("committing")
	result, err := stream.Commit(ctx, r.given, r.wait)
	if err != nil && (result.State == statemachine.Created || result.State == statemachine.Sealed) {
		return r.abandon(ctx, stream, err)
	}
	if err == nil {
		r.noteLeftovers(stream.DeleteStaged(ctx))
	}
	return NewReport(r.options.Table, result, err), err
}

// abandon ends a load whose stream was not submitted. The stream stays only if running the load again could finish it.
func (r *run) abandon(ctx context.Context, stream *engine.Stream, cause error) (Report, error) {
	report := Report{StreamID: stream.ID(), State: lastKnownState(ctx, stream)}
	report.Rows.Read = r.observer.Rows.Load()
	interrupted := ctx.Err() != nil
	switch {
	case report.State.AppliedOrPending():
		return report, errSubmitted(stream)
	case errors.Is(cause, fault.Busy), errors.Is(cause, fault.Fenced), errors.Is(context.Cause(ctx), fault.Busy):
		return report, fault.New(fault.Busy, "another load has taken stream %s over", stream.ID()).WithHint("run this one again to learn how it ends")
	case errors.Is(cause, source.ErrGuessWrong) && !r.whole:
		r.whole, cause = true, errStartOver
	case errors.Is(cause, errStartOver), errors.Is(cause, fault.Cancelled):
	case r.options.Label != "" && interrupted:
		return report, fault.New(fault.Interrupted, "interrupted before the commit, so the table is unchanged; stream %s keeps its finished slots", stream.ID()).
			WithHint("run the same command again to resume")
	case r.options.Label != "" && !isInputFault(cause):
		return report, cause
	case interrupted:
		cause = fault.New(fault.Interrupted, "interrupted before the commit, so the table is unchanged")
	}
	reason := "the load started again"
	if !errors.Is(cause, errStartOver) {
		reason = fault.From(cause).Error()
	}
	if report.State = cmp.Or(r.discard(ctx, stream, reason), report.State); report.State.AppliedOrPending() {
		return report, errSubmitted(stream)
	}
	return report, cause
}

// lastKnownState asks the store, since a load that stalled may find that a rival has finished its stream.
func lastKnownState(ctx context.Context, stream *engine.Stream) statemachine.State {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	record, err := stream.Record(ctx)
	if err != nil {
		return statemachine.Created
	}
	return record.State
}

func errSubmitted(stream *engine.Stream) error {
	return fault.New(fault.OutcomeUnknown, "another process has submitted stream %s", stream.ID()).
		WithHint("see how it ends with: loader stream commit %s", stream.ID())
}

// discard cancels a stream and deletes its files. If that fails, the stream expires and gc takes it.
// The state is empty if the store did not say.
func (r *run) discard(ctx context.Context, stream *engine.Stream, reason string) statemachine.State {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	state, err := stream.Cancel(ctx, reason)
	if err != nil {
		r.observer.note("stream " + stream.ID() + " could not be cancelled: " + err.Error())
		return state
	}
	r.noteLeftovers(stream.Collect(ctx))
	return state
}

func (r *run) noteLeftovers(err error) {
	if err != nil {
		r.observer.note("some staged files are left for `loader gc`: " + err.Error())
	}
}
