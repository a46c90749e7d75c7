package load

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source"
	"github.com/lakeload/lakeload/writer"
)

// shownBadRows is how many bad rows a dry run lists. It counts them all.
const shownBadRows = 20

// dryRun does all of a load but its commit, in a temporary folder.
func (r *run) dryRun(ctx context.Context) (Report, error) {
	found, err := r.tableState(ctx)
	if err != nil {
		return Report{}, err
	}
	holder, err := r.client.LabelHolder(ctx, found, r.options)
	if errors.Is(err, fault.AlreadyCommitted) {
		return r.repeat(ctx, holder)
	}
	if err != nil {
		return Report{}, err
	}
	scratch, err := r.client.DryRun(ctx)
	if err != nil {
		return Report{}, err
	}
	defer scratch.Close()
	report, err := r.preview(ctx, scratch, found)
	if errors.Is(err, source.ErrGuessWrong) || errors.Is(err, errStartOver) {
		r.whole = true
		return r.preview(ctx, scratch, found)
	}
	return report, err
}

func (r *run) preview(ctx context.Context, scratch *engine.Client, found engine.TableState) (Report, error) {
	options := r.options
	options.Label, options.Claimant, options.Rejects, options.MaxBadRows, options.MaxBadShare = "", "", "", math.MaxInt64, 0
	stream, columns, err := r.create(ctx, scratch, found, options)
	if stream == nil {
		return noChanges(found), err
	}
	defer stream.Close()

	var mu sync.Mutex
	var badRows []writer.Reject
	err = r.stage(ctx, stream, columns, func(reject writer.Reject) {
		mu.Lock()
		defer mu.Unlock()
		if len(badRows) < shownBadRows {
			badRows = append(badRows, reject)
		}
	})
	var result engine.Result
	if err == nil {
		_, err = r.position(ctx, stream)
	}
	if err == nil {
		result, err = stream.Preview(ctx)
	}
	report := NewReport(options.Table, result, err)
	report.Status, report.StreamID, report.State, report.BadRows = DryRun, "", "", badRows
	if spec := stream.Spec(); spec.Create {
		report.Columns = Columns(spec.Schema, nil)
	} else {
		report.Columns, report.SchemaChanges = Columns(spec.Schema, spec.Table.Schema), schema.Diff(spec.Table.Schema, spec.Schema)
	}
	if err == nil {
		err = cmp.Or(r.checkBadRows(result, badRows), result.CheckMinRows(r.options.Commit.MinRows))
	}
	return report, err
}

func (r *run) checkBadRows(result engine.Result, badRows []writer.Reject) error {
	switch {
	case result.Rejected <= r.options.MaxBadRows:
		return nil
	case r.options.MaxBadShare > 0:
		return result.CheckBadShare(r.options.MaxBadShare, badRows[0].Fault())
	}
	return fault.New(fault.BadRow, "%s; the load would fail, with %d bad of %d rows", badRows[0].Reason, result.Rejected, result.Read).
		At(badRows[0].Location).WithHint("%s", engine.BadRowsHint(badRows[0].Hint, result.Rejected))
}
