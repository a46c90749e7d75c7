package load

import (
	"cmp"
	"context"
	"errors"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/writer"
)

// reader moves a source's rows into a stream's slots.
type reader struct {
	source source.Source
	// rules is shared by the reader's copies, and by the notes of its source.
	rules    *columnRules
	observer *Observer
	// overwrite says that the source replaces the whole table.
	overwrite bool
	// ownRenames says that a slot was given its renames. Those of its stream may be meant for other slots.
	ownRenames bool
	unrelated  *unrelatedInput
}

// openReader is given the options of a load, or for a single slot only the operation and the keys.
func openReader(client *engine.Client, options *Options, stream engine.StreamOptions, observer *Observer) (reader, error) {
	operation := stream.Operation
	if stream.AsUpsert {
		operation = commit.Upsert
	}
	rules, err := rulesOf(options.Given, operation)
	if err == nil {
		_, err = rules.hashKey()
	}
	if err != nil {
		return reader{}, err
	}
	env := source.Env{
		Limits: cmp.Or(options.ReadLimits, client.Limits()), Skip: observer.skip, Advance: func(n int64) { observer.Done.Add(n) },
		Note: func(text string) { observer.note(rules.conceal(text)) },
		Keys: inputKeys(options.Given, stream.RecordKeys), Upsert: operation == commit.Upsert, Lake: client.Places(),
		Private: rules.private, Conceal: func(err error) error { return rules.concealError(err) },
	}
	env.Replaces = operation == commit.Overwrite || options.becomesOverwrite()
	if stream.Table != "" {
		env.Overwrite = options.replacesTable() || options.becomesOverwrite()
		env.Checkpoints = func(ctx context.Context) ([]commit.Checkpoint, error) {
			if found, err := client.TableState(ctx, stream.Table, ""); err != nil || found.Table == nil {
				return nil, err
			}
			return client.Checkpoints(ctx, stream.Table)
		}
	}
	opened, err := options.openSource(env)
	return reader{source: opened, rules: &rules, observer: observer, overwrite: env.Overwrite, unrelated: &unrelatedInput{anyWillDo: options.Mirrored != nil}}, err
}

func (r reader) discover(ctx context.Context, request source.Request) (schema.Schema, error) {
	if request.Whole {
		r.observer.step("scanning the whole input for its types")
	}
	columns, err := r.resolve(ctx, r.unrelated.watch(request))
	if err == nil {
		columns, err = r.rules.withAdded(columns, request.Grow || request.Known.MaxID() == 0)
	}
	if err == nil {
		_, err = r.rules.bindTests(columns)
	}
	if err != nil {
		return nil, err
	}
	return columns, r.rules.checkUsed(columns, r.observer.note)
}

// fill stages some of the source's slots, in order, as one slot of a stream.
func (r reader) fill(ctx context.Context, w *engine.Writer, columns projection, sourceSlots ...int) error {
	for _, sourceSlot := range sourceSlots {
		err := r.read(ctx, columns, sourceSlot, func(batch *rows.Batch) error {
			return w.Write(ctx, func(staging *writer.Slot) error { return staging.Write(ctx, batch) })
		})
		if err != nil {
			return err
		}
	}
	return w.Finish(ctx)
}

// read hands over one of the source's slots, in the stream's columns.
func (r reader) read(ctx context.Context, columns projection, slot int, emit func(*rows.Batch) error) error {
	var filter rows.Filter
	project := func(batch *rows.Batch) error {
		if err := r.unrelated.check(batch); err != nil {
			return r.rules.concealError(err)
		}
		projected, err := columns.apply(batch, &filter)
		if err != nil {
			return err
		}
		r.observer.Rows.Add(int64(batch.Len))
		return emit(projected)
	}
	var ours error
	err := r.source.Read(ctx, slot, func(batch *rows.Batch) error {
		ours = project(batch)
		return ours
	})
	if ours == nil || !errors.Is(err, ours) {
		err = r.rules.concealError(err)
	}
	if err != nil {
		return err
	}
	return cmp.Or(columns.renames.slotRead(), columns.markers.slotRead())
}

// isInputFault reports whether the same load would fail in the same way again.
func isInputFault(err error) bool {
	for _, code := range []fault.Code{fault.BadInput, fault.BadRow, fault.Ambiguous, fault.Limit, fault.SchemaMismatch, fault.Usage, fault.Unsupported} {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}
