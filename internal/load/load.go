// Package load moves a source into a table through one stream. The CLI, syncs and the service all run it.
package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/option/stored"
	"github.com/lakeload/lakeload/internal/source"
)

// attachment is what a load, or `stream create`, keeps with its stream, as this JSON.
type attachment struct {
	Read stored.Read `json:"read,omitzero"`
	// Plan and Request are a load's. With them another process reads the unfinished slots into the same columns.
	Plan    *storedPlan    `json:"plan,omitempty"`
	Request *storedRequest `json:"request,omitempty"`
}

func attachmentOf(stream *engine.Stream) (attached attachment, err error) {
	if len(stream.Attachment()) > 0 {
		err = json.Unmarshal(stream.Attachment(), &attached)
	}
	return attached, err
}

// run is one execution of a load.
type run struct {
	reader
	client  *engine.Client
	given   option.Set
	options engine.StreamOptions
	wait    engine.WaitOptions
	// named is --checkpoint.
	named string
	// replaced is the source's checkpoint that an overwrite of the whole table found, if any.
	replaced *commit.Checkpoint
	// plan is nil until the source has been planned, or has taken up a stored plan.
	plan *source.Plan
	// plannedFrom is the version of the checkpoint that plan starts from.
	plannedFrom string
	// refresh is nil for an ordinary load.
	refresh *Refresh
	// mirrored is nil too, and compared unless the load stages only a difference.
	mirrored *Mirrored
	compared *comparison
	// leftOut is source.Followed's.
	leftOut []string
	// whole says that a guess from a sample has proved wrong.
	whole bool
	// skips is --on-bad-file skip, and skipped what the load's stream leaves out.
	skips   bool
	skipped []source.SkippedFile
}

// errStartOver says that the load gave up a stream, or lost a race for its label, and must look at the table again.
var errStartOver = errors.New("start over")

// maxStarts is far more than a wrong guess and a takeover need, and stops two rival loads from replacing each other
// for ever.
const maxStarts = 8

// Run loads the options' sources. Whatever goes wrong is in the report.
func Run(ctx context.Context, client *engine.Client, options Options, observer *Observer) Report {
	report, err := open(ctx, client, &options, observer)
	if err != nil {
		report.Status, report.Error = StatusOf(err), Explain(err)
	}
	for _, note := range report.Notes {
		observer.note(note)
	}
	report.Table, report.Notes, report.Skipped = options.Given.Text("table"), slices.Clone(observer.notes), observer.Skipped()
	return report
}

// prepare opens the source, which the caller must close, and sums a labelled load up.
func prepare(ctx context.Context, client *engine.Client, options *Options, observer *Observer) (*run, error) {
	stream, err := options.streamOptions()
	if err != nil {
		return nil, err
	}
	// Nobody can resume a load without a label, but its claim still shows whether it is running.
	stream.Claimant = uuid.NewString()
	r := &run{client: client, given: options.forStream(), options: stream, named: stream.Checkpoint, refresh: options.refresh, wait: waitOptions(options.Given, observer)}
	r.skips, r.mirrored = options.skipsBadFiles(), options.Mirrored
	r.options.Mirrored = r.mirrored != nil && client.Capabilities().NativeTypes
	if r.reader, err = openReader(client, options, stream, observer); err != nil {
		return nil, err
	}
	if described := r.source.Describe(); described.Checkpoint != "" {
		r.options.Checkpoint, r.options.CheckpointSource = cmp.Or(stream.Checkpoint, described.Checkpoint), described.Address
	}
	if stream.Label != "" {
		if err := r.fingerprint(ctx); err != nil {
			r.source.Close()
			return nil, err
		}
	}
	return r, nil
}

func open(ctx context.Context, client *engine.Client, options *Options, observer *Observer) (Report, error) {
	r, err := prepare(ctx, client, options, observer)
	if err != nil {
		return Report{}, err
	}
	defer r.source.Close()
	defer r.dropComparison()
	attempt := r.dryRun
	if !options.Given.Has("dry-run") {
		attempt, err = r.load, r.checkRefresh(ctx, options)
		if err == nil && r.options.Label != "" && options.readsFixedInput() {
			r.options.RerunOf, err = r.earlierRun(ctx)
		}
		if err != nil {
			return Report{}, err
		}
	}
	report, err := r.withoutBadFiles(ctx, attempt)
	if observer.release(); err == nil {
		tellSkipped(&report, r.skipped, observer)
	}
	return report, err
}

func (r *run) load(ctx context.Context) (Report, error) {
	for range maxStarts {
		if report, err := r.start(ctx); !errors.Is(err, errStartOver) {
			return report, err
		}
	}
	return Report{}, fault.New(fault.Busy, "other loads keep taking label %q", r.options.Label).WithHint("run this one again when they have ended")
}

func (r *run) fingerprint(ctx context.Context) error {
	input, err := r.source.Fingerprint(ctx)
	if err != nil {
		return err
	}
	given, checkpointSource := r.given, ""
	if !r.source.Describe().Implicit {
		given, checkpointSource = given.With("checkpoint", r.options.Checkpoint), r.options.CheckpointSource
	}
	r.options.Fingerprint, err = stored.LoadFingerprint(given, checkpointSource, input)
	return err
}

// start looks at the table, and resumes the label's stream or makes a new one.
func (r *run) start(ctx context.Context) (Report, error) {
	found, err := r.tableState(ctx)
	if err == nil {
		err = r.dropOverwritten(ctx, found)
	}
	if err != nil {
		return Report{}, err
	}
	holder, err := r.client.LabelHolder(ctx, found, r.options)
	if holder != nil {
		return r.takeOver(ctx, found, holder, err)
	}
	if err != nil {
		return Report{}, err
	}
	stream, columns, err := r.create(ctx, r.client, found, r.options)
	if stream == nil {
		return noChanges(found), err
	}
	return r.drive(ctx, stream, func(context.Context) (schema.Schema, error) { return columns, nil })
}

func noChanges(found engine.TableState) Report {
	report := Report{Status: NoChanges}
	if at := found.Checkpoint; at != nil {
		report.Checkpoint = Checkpoint{Name: at.Name, Source: at.Source, Value: at.Value}
	}
	return report
}

// from returns the checkpoint to plan with. An OVERWRITE reads its whole source.
func (r *run) from(found engine.TableState) *commit.Checkpoint {
	if r.options.Operation == commit.Overwrite {
		return r.replaced
	}
	return found.Checkpoint
}

func versionOf(checkpoint *commit.Checkpoint) string {
	if checkpoint == nil {
		return ""
	}
	return checkpoint.Version
}

// create plans the input, finds its columns and stores a stream for it. With nothing to load it returns no stream.
func (r *run) create(ctx context.Context, client *engine.Client, found engine.TableState, options engine.StreamOptions) (*engine.Stream, schema.Schema, error) {
	if err := found.Check(options); err != nil {
		return nil, nil, err
	}
	r.rules.startChoice(found.Table)
	if err := r.expect(found); err != nil {
		return nil, nil, err
	}
	if r.skips {
		r.observer.hold()
	}
	if r.plan == nil || r.plannedFrom != versionOf(found.Checkpoint) {
		plan, err := r.source.Plan(ctx, r.from(found))
		if err != nil {
			return nil, nil, err
		}
		r.plan, r.plannedFrom = &plan, versionOf(found.Checkpoint)
	}
	r.skipped = r.plan.Skipped
	createsEmptyTable := found.Table == nil && options.Schema != nil
	if r.plan.Slots == 0 && !r.plan.Moved && options.Operation != commit.Overwrite && !createsEmptyTable {
		return nil, nil, nil
	}
	if err := r.checkReplaced(ctx, found.Table); err != nil {
		return nil, nil, err
	}
	request, err := r.followedRequest(ctx, found, &options)
	if table, exists := request.Table.(*tableValues); exists && err == nil {
		err = cmp.Or(r.rules.checkHashed(request.Known, table), r.rules.checkAddedKeys(options, table))
	}
	if err != nil {
		return nil, nil, err
	}
	supplied := watchSupplied(&request)
	columns, err := r.discover(ctx, request)
	switch {
	case errors.Is(err, source.ErrNoRows):
		return nil, nil, nil
	case err != nil:
		return nil, nil, r.afterWrongGuess(err)
	}
	if options.Schema, err = r.rules.stored(request, columns); err != nil {
		return nil, nil, err
	}
	options.Evolve, options.Writers, options.Resolved = options.Evolve || request.Grow, r.plan.Slots, true
	options.Seen = append(slices.Clip(options.Seen), r.rules.seen(columns)...)
	r.recordSupplied(&options, supplied)
	if r.mirrored != nil && r.mirrored.Compare && found.Table != nil {
		if commits, err := r.compare(ctx, found.Table, &options, columns, supplied); !commits || err != nil {
			return nil, nil, r.afterWrongGuess(err)
		}
	}
	options.ReplaceColumn, options.ReplaceValues = r.plan.ReplaceColumn, r.plan.ReplaceValues
	if options.Attachment, err = json.Marshal(attachment{Plan: (*storedPlan)(r.plan), Request: storeRequest(request)}); err != nil {
		return nil, nil, err
	}
	stream, created, err := client.CreateStream(ctx, found, options)
	switch {
	case stream != nil && !created:
		return nil, nil, errStartOver
	case err != nil && request.Grow && !request.Whole && options.PartitionBy != "" && isInputFault(err):
		// A partition column that is all NULL in the sample may have the right type in the whole input.
		r.whole = true
		return nil, nil, errStartOver
	}
	return stream, columns, err
}

// afterWrongGuess starts a load over once, if that is its error.
func (r *run) afterWrongGuess(err error) error {
	if errors.Is(err, source.ErrGuessWrong) && !r.whole {
		r.whole = true
		return errStartOver
	}
	return err
}

// request says which columns are settled: the table's, then those of --schema.
func (r *run) request(ctx context.Context, found engine.TableState) (source.Request, error) {
	known, grow := r.options.Schema, r.options.Evolve || r.options.Schema == nil
	if found.Table != nil {
		var err error
		grow = r.options.Evolve
		if known, err = (schema.Naming{Keep: true}).Merge(found.Table.Schema, found.Table.Writable(r.options.Schema), grow); err != nil {
			return source.Request{}, err
		}
	}
	request, err := r.rules.request(known, grow, r.options.TruncateNanos)
	request.Whole, request.Documents = r.whole, r.client.Capabilities().NativeTypes
	typeSoftDelete(&request, r.options.SoftDelete)
	if request = r.withTable(ctx, request, found); err != nil || found.Table == nil {
		return request, err
	}
	passGenerated(&request, found.Table.Generated)
	if request.Known, err = declareTypes(request, r.options.Schema); err != nil {
		return request, err
	}
	err = r.checkCompared(found.Table, request.Known)
	request.Known = r.forgetGuesses(request.Known)
	for _, given := range r.options.Schema {
		if index := request.Known.Index(given.Name); index >= 0 && request.Known[index].Type.Kind != given.Type.Kind {
			r.observer.note("the table's column " + given.Name + " is " + request.Known[index].Type.String() + ", which wins over --schema")
		}
	}
	return request, err
}
