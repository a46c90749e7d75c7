package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/internal/source/files"
	"github.com/lakeload/lakeload/statemachine"
	"github.com/lakeload/lakeload/writer"
)

// maxSiftings bounds the time of a load whose files keep breaking. Each sifting finds all that have one kind of fault.
const maxSiftings = 16

func (o *Options) skipsBadFiles() bool { return o.Given.Text("on-bad-file") == files.Skip }

// whyNotSkip returns what speaks against loading some of the files now, and the others later.
func (o *Options) whyNotSkip() error {
	switch upsert := o.Operation() == commit.Upsert; {
	case o.Operation() == commit.Overwrite || o.becomesOverwrite():
		return fault.New(fault.Usage, "--on-bad-file skip does not go with an overwrite, which would remove the rows that a skipped file stands for").
			WithHint("mend the broken files, or leave them out for good with --exclude-files PATTERN")
	case upsert && !o.Given.Has("order-by"):
		return fault.New(fault.Usage, "--on-bad-file skip needs --order-by in an upsert, or a file that loads late would undo newer rows").
			WithHint("name a column that grows with each change of a row, such as its time")
	case upsert && o.Given.Has("delete-when") && !o.Given.Has("soft-delete"):
		return fault.New(fault.Usage, "--on-bad-file skip needs --soft-delete beside --delete-when, or a file that loads late would bring back deleted rows").
			WithHint("keep the deletes as marked rows with --soft-delete deleted --evolve")
	}
	return nil
}

// withoutBadFiles makes attempts at a load, and after each that fails has the source look for broken files. So input
// that has none is read no more often than it would be anyway.
func (r *run) withoutBadFiles(ctx context.Context, attempt func(context.Context) (Report, error)) (Report, error) {
	sifter, sifts := r.source.(source.Sifter)
	for siftings := 0; ; siftings++ {
		report, err := r.checkMinRows(attempt(ctx))
		ended := report.State == "" || report.State == statemachine.Cancelled
		if !sifts || !r.skips || !ended || !isInputFault(err) || errors.Is(err, fault.Usage) || r.plan == nil || siftings == maxSiftings {
			return report, err
		}
		r.observer.restart(r.plan.Size)
		r.observer.step("looking for broken files")
		if found, siftErr := r.sift(ctx, sifter, err); siftErr != nil {
			return report, r.rules.concealError(siftErr)
		} else if !found {
			return report, err
		}
		r.plan, r.whole = nil, false
		r.observer.dropHeld()
	}
}

// sift has the source try its files by themselves. If that finds nothing, a stream that stages nothing judges their rows.
func (r *run) sift(ctx context.Context, sifter source.Sifter, failure error) (bool, error) {
	found, err := r.tableState(ctx)
	if err != nil {
		return false, err
	}
	request, err := r.request(ctx, found)
	if err != nil {
		return false, err
	}
	request = r.rules.prepared(request)
	// A share is a number of rows once it has failed a load. Until then, bad rows break no file.
	allowed := r.options.MaxBadRows
	if exceeded, is := errors.AsType[engine.BadShareError](failure); is {
		allowed = exceeded.Allowed
	} else if r.options.MaxBadShare > 0 {
		allowed = math.MaxInt64
	}
	if sifted, err := sifter.Sift(ctx, request, allowed, failure); sifted || err != nil {
		return sifted, err
	}
	scratch, err := r.client.DryRun(ctx)
	if err != nil {
		return false, err
	}
	defer scratch.Close()
	options := r.options
	options.Label, options.Claimant, options.Rejects, r.whole = "", "", "", true
	options.MaxBadRows, options.MaxBadShare = allowed, 0
	stream, columns, err := r.create(ctx, scratch, found, options)
	if isInputFault(err) || errors.Is(err, errStartOver) {
		return sifter.Sift(ctx, request, allowed, err)
	} else if stream == nil || r.plan.Slots == 0 {
		return false, err
	}
	defer stream.Close()
	projected, err := r.projection(stream, columns)
	if err != nil {
		return false, err
	}
	w, err := stream.OpenWriter(ctx, 0, engine.WriterOptions{})
	if err != nil {
		return false, err
	}
	defer w.Abort()
	r.observer.restart(r.plan.Size)
	return sifter.Try(ctx, allowed, func(batch *rows.Batch, tolerated int64) (bad int64, verdict error) {
		if batch, verdict = projected.apply(batch, new(rows.Filter)); verdict != nil {
			return 0, verdict
		}
		excuseNew(batch, stream.Spec())
		err := w.Write(ctx, func(slot *writer.Slot) error {
			bad, verdict = slot.Judge(ctx, batch, tolerated)
			return nil
		})
		return bad, cmp.Or(err, verdict)
	})
}

// excuseNew fills the columns that other files bring to the table. To lack those is no fault of a file.
func excuseNew(batch *rows.Batch, spec *commit.Spec) {
	for i, field := range spec.Schema {
		isNew := spec.Create || spec.Table.Schema.IndexOfID(field.ID) < 0
		_, fixed := spec.Filter.Constant(field.ID)
		if batch.Columns[i] == nil && isNew && !fixed && !field.Required && field.ID != spec.OrderBy && !slices.Contains(spec.Keys, field.ID) {
			batch.Columns[i] = rows.Nulls(field.Type, batch.Len)
		}
	}
}

// tellSkipped adds the files that a plan leaves out to the report of a load that has not failed.
func tellSkipped(report *Report, skipped []source.SkippedFile, observer *Observer) {
	untold := len(skipped)
	for _, f := range skipped {
		if report.SkippedFiles = append(report.SkippedFiles, f.Name); f.Cause != "" {
			observer.note("skipped as broken: " + f.Cause)
			untold--
		}
	}
	if untold > 0 {
		observer.note(fmt.Sprintf("%d more files are skipped as broken; skipped_files in the JSON report names them all", untold))
	}
	observer.skip("broken files", int64(len(skipped)))
}

// skippedBy returns the files that the load of a stream left out.
func skippedBy(stream *engine.Stream) []source.SkippedFile {
	if attached, err := attachmentOf(stream); err == nil && attached.Plan != nil {
		return attached.Plan.Skipped
	}
	return nil
}

// explainSkipped keeps one who has mended a skipped file from loading the others again under a new label.
func (r *run) explainSkipped(conflict error, holder statemachine.Stream) error {
	if len(r.skipped) == 0 || !errors.Is(conflict, fault.LabelConflict) || r.options.Checkpoint != "" || !holder.State.AppliedOrPending() {
		return conflict
	}
	hint := fmt.Sprintf("it skipped %d of its files, the first being %s; if you have mended any, load only those, under another label", len(r.skipped), r.skipped[0].Name)
	if holder.State == statemachine.CommitSubmitted {
		hint += "; to finish its own commit, run: loader stream commit " + holder.ID
	}
	return fault.From(conflict).WithHint("%s", hint)
}
