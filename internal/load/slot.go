package load

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
)

// CreateStream creates a stream whose slots are filled by WriteSlot, or returns the one that holds the label, as
// engine.Client's CreateStream does. The options about reading are kept with it, as each slot's defaults.
func CreateStream(ctx context.Context, client *engine.Client, options Options) (*engine.Stream, error) {
	resolved, err := options.streamOptions()
	if err != nil {
		return nil, err
	}
	if resolved.Fingerprint, err = resolved.Digest("stream", options.Read); err != nil {
		return nil, err
	}
	if resolved.Attachment, err = json.Marshal(attachment{Read: options.Read}); err != nil {
		return nil, err
	}
	basis, err := client.Survey(ctx, resolved.Table, "")
	if err != nil {
		return nil, err
	}
	stream, _, err := client.CreateStream(ctx, basis, resolved)
	return stream, err
}

// WriteSlot stages the options' sources as one slot of a stream. Of the options it takes the input and Read.
// For a finished slot it returns SlotFinished, before reading anything, unless replace is set.
func WriteSlot(ctx context.Context, client *engine.Client, stream *engine.Stream, slot int, replace bool, options Options, observer *Observer) error {
	attached, err := attachmentOf(stream)
	if err != nil {
		return err
	}
	if attached.Plan != nil {
		return fault.New(fault.WrongState, "the slots of stream %s are planned by its load", stream.ID()).WithHint("run that load again to resume it")
	}
	ownRenames := len(options.Read.Renames) > 0
	if options.Read, err = options.Read.overlay(attached.Read); err != nil {
		return err
	}
	if !replace {
		if err := stream.CheckUnfinished(ctx, slot); err != nil {
			return err
		}
	}
	spec := stream.Spec()
	r, err := openReader(client, &options, engine.StreamOptions{Operation: spec.Operation, RecordKeys: stream.RecordKeys()}, observer)
	if err != nil {
		return err
	}
	defer r.source.Close()
	r.ownRenames = ownRenames
	if r.source.Describe().Checkpoint != "" {
		return fault.New(fault.Usage, "a source with a checkpoint cannot fill a single slot").WithHint("use: loader load")
	}
	plan, err := r.source.Plan(ctx, nil)
	if err != nil {
		return err
	}
	request, err := r.rules.request(spec.Schema, false, stream.TruncatesNanos())
	if err != nil {
		return err
	}
	err = r.fillWithAll(ctx, stream, slot, replace, plan, request)
	if errors.Is(err, source.ErrGuessWrong) {
		request.Whole = true
		return r.fillWithAll(ctx, stream, slot, replace, plan, request)
	}
	return err
}

func (r reader) fillWithAll(ctx context.Context, stream *engine.Stream, slot int, replace bool, plan source.Plan, request source.Request) error {
	columns, err := r.discover(ctx, request)
	if err != nil {
		return err
	}
	projected, err := r.rules.project(columns, stream.Spec().Schema)
	if err != nil {
		return err
	}
	if r.ownRenames {
		projected.renames = watchRenames(r.rules.naming, columns, plan.Slots)
	}
	all := make([]int, plan.Slots)
	for i := range all {
		all[i] = i
	}
	r.observer.restart(plan.Size)
	r.observer.step("")
	return r.fill(ctx, stream, slot, engine.WriterOptions{Replace: replace}, projected, all...)
}

// Commit commits a stream that others have written.
func Commit(ctx context.Context, stream *engine.Stream, options CommitOptions, observer *Observer) Report {
	table := stream.Spec().Table.Name
	resolved, err := options.Resolve()
	if err != nil {
		return NewReport(table, engine.Result{StreamID: stream.ID()}, err)
	}
	// If the store cannot be read, the commit says what that means for the outcome.
	before, _ := stream.Staged(ctx)
	observer.step("committing")
	result, err := stream.Commit(ctx, resolved, engine.WaitOptions{TimeLimit: options.TimeLimit, Progress: observer.step})
	report := NewReport(table, result, err)
	if err == nil && before.State == result.State {
		report.Status = AlreadyCommitted
	}
	return report
}
