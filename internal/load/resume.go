package load

import (
	"context"
	"errors"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/statemachine"
)

// takeOver deals with the stream that holds the load's label. verdict is the error that LabelHolder gave with it.
func (r *run) takeOver(ctx context.Context, found engine.TableState, holder *engine.Stream, verdict error) (Report, error) {
	if errors.Is(verdict, fault.AlreadyCommitted) {
		return r.repeat(ctx, holder)
	}
	attached, err := attachmentOf(holder)
	if err != nil {
		return Report{}, err
	}
	r.skipped = skippedBy(holder)
	record, err := holder.Record(ctx)
	if err != nil {
		return Report{}, err
	}
	report := Report{StreamID: holder.ID(), State: record.State}
	switch {
	case verdict != nil && (attached.Plan == nil || !unsubmitted(record.State)):
		return report, r.explainSkipped(verdict, record)
	case record.State == statemachine.CommitSubmitted:
		r.observer.note("stream " + holder.ID() + " has this label and was submitted already; finishing its commit")
		return r.commit(ctx, holder)
	}
	holder.ForgetCommitOptions()
	state, err := holder.Claim(ctx, r.options.Claimant, func() {
		r.observer.note("stream " + holder.ID() + " has this label; waiting to see whether its load is still running")
	})
	switch {
	case errors.Is(err, fault.Busy) && verdict != nil:
		return report, verdict
	case err != nil:
		return report, err
	case !unsubmitted(state):
		return report, errStartOver
	case verdict != nil:
		r.observer.note("replacing the abandoned stream " + holder.ID() + ", which had this label and other input")
		r.discard(ctx, holder, "replaced by a load of other input")
		return report, errStartOver
	case !holder.RejectsGoTo(r.options.Rejects):
		r.observer.note("replacing the abandoned stream " + holder.ID() + ", which had this label and another --rejects")
		r.discard(ctx, holder, "replaced by a load with another --rejects")
		return report, errStartOver
	case state == statemachine.Sealed:
		ctx, release := holder.KeepClaim(ctx, r.options.Claimant)
		defer release()
		return r.commit(ctx, holder)
	}
	return r.drive(ctx, holder, func(ctx context.Context) (schema.Schema, error) { return r.restore(ctx, found, holder, attached) })
}

// earlierRun returns the stream of an earlier run that had this label and this very input, and has not committed.
func (r *run) earlierRun(ctx context.Context) (string, error) {
	last, err := r.client.AttachLabel(ctx, r.options.Table, r.options.Label)
	if errors.Is(err, fault.NotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	record, err := last.Record(ctx)
	if err != nil || record.State == statemachine.CommitSuccess || record.Fingerprint != r.options.Fingerprint {
		return "", err
	}
	return record.ID, nil
}

func unsubmitted(state statemachine.State) bool {
	return state == statemachine.Created || state == statemachine.Sealed
}

// repeat reports a commit that an earlier run made.
func (r *run) repeat(ctx context.Context, committed *engine.Stream) (Report, error) {
	r.skipped = skippedBy(committed)
	result, err := committed.Wait(ctx, r.wait)
	report := NewReport(r.options.Table, result, err)
	report.Status = AlreadyCommitted
	return report, err
}

// restore sets the source to where the stream's creator had it, or starts over if the finished slots no longer hold.
func (r *run) restore(ctx context.Context, found engine.TableState, stream *engine.Stream, attached attachment) (schema.Schema, error) {
	// What an overwrite reads does not depend on its checkpoint.
	if !r.source.Describe().Resumable || !r.overwrite && versionOf(stream.StartingCheckpoint()) != versionOf(found.Checkpoint) {
		return nil, errStartOver
	}
	if err := found.Check(r.options); err != nil {
		return nil, err
	}
	r.rules.startChoice(found.Table)
	plan, request := source.Plan(*attached.Plan), r.withTable(ctx, attached.Request.request(), found)
	if err := r.source.Restore(ctx, r.from(found), plan); err != nil {
		return nil, err
	}
	r.plan, r.plannedFrom, r.whole = &plan, versionOf(found.Checkpoint), request.Whole
	columns, err := r.discover(ctx, request)
	if err != nil {
		return nil, err
	}
	stored, err := r.rules.stored(request, columns)
	if err != nil {
		return nil, err
	}
	// Another release may guess otherwise, and a topic's sample may have been compacted since.
	staged := stream.Spec().Schema
	for _, field := range stored {
		if index := staged.Index(field.Name); index < 0 || staged[index].Type.String() != field.Type.String() || staged[index].Origin.Hashed != field.Origin.Hashed {
			return nil, errStartOver
		}
	}
	r.observer.note("resuming stream " + stream.ID())
	return columns, nil
}
