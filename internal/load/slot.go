package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/stored"
	"github.com/lakeload/lakeload/internal/source"
)

// CreateStream creates a stream whose slots are filled by WriteSlot, or returns the one that holds the label, as
// engine.Client's CreateStream does. The options about reading are kept with it, as each slot's defaults.
func CreateStream(ctx context.Context, client *engine.Client, given option.Set) (*engine.Stream, error) {
	rules, err := rulesOf(given, (&Options{Given: given}).Operation())
	if err != nil {
		return nil, err
	}
	attached, err := json.Marshal(attachment{Read: option.Into[stored.Read](given)})
	if err != nil {
		return nil, err
	}
	added, err := rules.prepareShared(ctx, client, given)
	if err != nil {
		return nil, err
	}
	return client.CreateShared(ctx, given, engine.StreamOptions{
		Mapping: schema.Mapping{Naming: rules.naming, Types: rules.chosenTypes(nil)}, MarkHashed: rules.markHashed, Schema: added, Attachment: attached,
	})
}

// prepareShared refuses a --hash that the table's rows contradict, and returns the added columns that are new.
func (r columnRules) prepareShared(ctx context.Context, client *engine.Client, given option.Set) (schema.Schema, error) {
	options, err := engine.OptionsOf(given)
	if err != nil || len(r.hashed)+len(r.added) == 0 {
		return nil, err
	}
	found, err := client.TableState(ctx, options.Table, "")
	if err != nil || found.Table == nil && options.Schema == nil {
		return nil, err
	}
	known := options.Schema
	if found.Table != nil {
		values := reader{observer: &Observer{}}.valuesOf(ctx, client, found.Table, (&Options{Given: given}).replacesTable())
		if err := cmp.Or(r.checkHashed(found.Table.Schema, values), r.checkAddedKeys(options, values)); err != nil {
			return nil, err
		}
		known = slices.Concat(found.Table.Schema, known)
	}
	all, err := r.withAdded(known, options.Evolve || found.Table == nil)
	if err != nil {
		return nil, err
	}
	return all[len(known):], nil
}

// Slot is a slot that is held for input that has begun. Its stream cannot commit until it, or a later try, is filled.
type Slot struct {
	client   *engine.Client
	stream   *engine.Stream
	defaults option.Set
	observer *Observer
	writer   *engine.Writer
}

// HoldSlot opens a slot, before anything is known of its input. For a finished one it returns SlotFinished, unless
// replace is set.
func HoldSlot(ctx context.Context, client *engine.Client, stream *engine.Stream, slot int, replace bool, observer *Observer) (*Slot, error) {
	attached, err := attachmentOf(stream)
	if err != nil {
		return nil, err
	}
	if attached.Plan != nil {
		return nil, fault.New(fault.WrongState, "the slots of stream %s are planned by its load", stream.ID()).WithHint("run that load again to resume it")
	}
	defaults, err := option.From(attached.Read)
	if err != nil {
		return nil, err
	}
	writer, err := stream.OpenWriter(ctx, slot, engine.WriterOptions{Replace: replace, Note: observer.note})
	if err != nil {
		return nil, err
	}
	return &Slot{client: client, stream: stream, defaults: defaults.Over(stream.Defaults()), observer: observer, writer: writer}, nil
}

// Close leaves the slot unfinished, unless it has been filled.
func (s *Slot) Close() { s.writer.Abort() }

// WriteSlot holds a slot and fills it.
func WriteSlot(ctx context.Context, client *engine.Client, stream *engine.Stream, slot int, options Options, observer *Observer) error {
	held, err := HoldSlot(ctx, client, stream, slot, options.Given.Has("replace"), observer)
	if err != nil {
		return err
	}
	defer held.Close()
	return held.Fill(ctx, options)
}

// Fill stages the options' sources, and finishes the slot. The stream's options about reading are the defaults.
func (s *Slot) Fill(ctx context.Context, options Options) error {
	err := s.fill(ctx, options)
	if refusal, is := errors.AsType[*fault.Error](err); is {
		// A slot cannot add a column, whatever its stream was given.
		if rest, found := strings.CutPrefix(refusal.Hint, "add it with --evolve"); found {
			return refusal.WithHint("add it when the stream is created, with --schema and --evolve%s", rest)
		}
	}
	return err
}

func (s *Slot) fill(ctx context.Context, options Options) error {
	stream, ownRenames := s.stream, options.Given.Has("rename")
	options.sharedRecords = !options.Given.Has("records")
	options.Given = options.Given.Over(s.defaults)
	spec := stream.Spec()
	r, err := openReader(s.client, &options, engine.StreamOptions{Operation: spec.Operation, RecordKeys: stream.RecordKeys()}, s.observer)
	if err != nil {
		return err
	}
	defer r.source.Close()
	r.ownRenames = ownRenames
	if r.source.Describe().Checkpoint != "" {
		return fault.New(fault.Usage, "a source with a checkpoint cannot fill a single slot").WithHint("use: loader load")
	}
	if err := r.rules.checkHashed(spec.Schema, nil); err != nil {
		return err
	}
	r.rules.startChoice(&spec.Table)
	request, err := r.rules.request(spec.Schema, false, stream.TruncatesNanos())
	if err != nil {
		return err
	}
	plan, err := r.planSlot(ctx, request)
	if err != nil {
		return err
	}
	passGenerated(&request, spec.Table.Generated)
	request.Documents = s.client.Capabilities().NativeTypes
	if request.Known, err = declareTypes(request, nil); err != nil {
		return err
	}
	if !spec.Create {
		request.Table = r.valuesOf(ctx, s.client, &spec.Table, false)
	}
	if err := r.fillWithAll(ctx, stream, s.writer, plan, request); !errors.Is(err, source.ErrGuessWrong) {
		return err
	}
	again, err := s.writer.Reopen(ctx, engine.WriterOptions{Note: s.observer.note})
	if err != nil {
		return err
	}
	s.writer, request.Whole = again, true
	return r.fillWithAll(ctx, stream, s.writer, plan, request)
}

func (r reader) fillWithAll(ctx context.Context, stream *engine.Stream, w *engine.Writer, plan source.Plan, request source.Request) error {
	columns, err := r.discover(ctx, request)
	if errors.Is(err, errStartOver) {
		return fault.New(fault.SchemaMismatch, "the table's columns have changed since stream %s was created", stream.ID()).WithHint("cancel it, and create another")
	}
	if err == nil {
		err = checkNoFirstTypes(request, columns)
	}
	if err == nil {
		_, err = r.rules.stored(request, columns)
	}
	if err != nil {
		return err
	}
	projected, err := r.rules.project(columns, stream.Spec(), createdAt(stream))
	if err != nil {
		return err
	}
	if projected.misfits.fixed = stream.Spec().Table.Name; r.ownRenames {
		projected.renames = watchRenames(r.rules.naming, columns, plan.Slots)
	}
	if err := w.ClaimNames(ctx, r.rules.newClaims(request.Known, columns)); err != nil {
		return err
	}
	if err := cmp.Or(w.Spelled(ctx, request.Known, columns), w.Saw(ctx, r.rules.seen(columns))); err != nil {
		return err
	}
	all := make([]int, plan.Slots)
	for i := range all {
		all[i] = i
	}
	r.observer.restart(plan.Size)
	r.observer.step("")
	return r.fill(ctx, w, projected, all...)
}

// Commit commits a stream that others have written.
func Commit(ctx context.Context, stream *engine.Stream, given option.Set, observer *Observer) Report {
	// If the store cannot be read, the commit says what that means for the outcome.
	before, _ := stream.Staged(ctx)
	observer.step("committing")
	result, err := stream.Commit(ctx, given, waitOptions(given, observer))
	report := NewReport(stream.Spec().Table.Name, result, err)
	for _, note := range report.Notes {
		observer.note(note)
	}
	if skipped := skippedBy(stream); err == nil && len(skipped) > 0 {
		tellSkipped(&report, skipped, observer)
		report.Notes, report.Skipped = slices.Clone(observer.notes), observer.Skipped()
	}
	if err == nil && before.State == result.State {
		report.Status = AlreadyCommitted
	}
	return report
}

func waitOptions(given option.Set, observer *Observer) engine.WaitOptions {
	wait := engine.WaitOptions{Progress: observer.step}
	given.Fill(&wait)
	return wait
}
