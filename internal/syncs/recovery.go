package syncs

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option/settings"
	"github.com/lakeload/lakeload/internal/sys/shell"
	"github.com/lakeload/lakeload/statemachine"
)

// occasion returns the end of a table's label: the scheduled time, the label that was asked for, or else the run's id.
func (r Run) occasion(result TableResult) string {
	return strings.TrimPrefix(result.Label, labelOf(r.Sync, result.Source, ""))
}

// labelled reports whether the run was asked for with a label.
func (r Run) labelled(result TableResult) bool {
	return r.Trigger == byHand && r.occasion(result) != r.ID
}

// addsEachTime reports whether nothing but a label keeps two loads of the entry from doubling its rows.
func (e Entry) addsEachTime() bool {
	return e.operation() == commit.Append && !e.options.KeepsCheckpoint()
}

// againSuffix makes from a run's id the label under which an entry whose own label is spent loads once.
const againSuffix = "-again"

// mend returns the command that sets a failed table right. It keeps the run's labels where new ones could load rows
// twice: those that an entry appends to the table, or this entry's once a labelled command is repeated.
func (r *Runner) mend(sync *Sync, run Run, result TableResult) string {
	words := []string{"loader", "sync", "run", sync.Name, "--table", result.Table}
	shared := slices.ContainsFunc(sync.Entries, func(e Entry) bool {
		return !result.isFor(e) && e.Table == result.Table && e.operation() == commit.Append
	})
	adds := slices.ContainsFunc(sync.Entries, func(e Entry) bool { return result.isFor(e) && e.addsEachTime() })
	// Under a label that is taken or overtaken, this entry would only fail again. But an overtaken append would double rows.
	switch spent := result.Error.Code == fault.LabelConflict || result.Error.Code == fault.Overtaken && !adds; {
	case shared, !spent && (adds || run.labelled(result)):
		words = append(words, "--label", run.occasion(result))
	case adds:
		words = append(words, "--label", run.ID+againSuffix)
	}
	if inDoubt(result.Report) {
		words = []string{"loader", "stream", "commit", result.StreamID}
	}
	if absolute, err := filepath.Abs(sync.file); err == nil && sync.file != settings.DefaultFile {
		words = append(words, "--config", absolute)
	}
	return shell.Extend(shell.Join(words...), r.Settings)
}

// lastStream returns a result's stream or, if that was retried, the latest retry. It is nil if there is none to be had.
func (r *Runner) lastStream(ctx context.Context, result TableResult) (*engine.Stream, statemachine.Stream) {
	for id := result.StreamID; id != "" && (result.Error == nil || result.Error.Code != fault.LabelConflict); {
		stream, err := r.Client.AttachStream(ctx, id)
		if err != nil {
			break
		}
		record, err := stream.Record(ctx)
		if err != nil {
			break
		}
		if id = record.AdoptedBy; id == "" {
			return stream, record
		}
	}
	return nil, statemachine.Stream{}
}

// update brings a failure up to date whose stream has been committed, retried or cancelled outside of any run.
func (r *Runner) update(ctx context.Context, sync *Sync, run Run, result *TableResult) {
	stream, record := r.lastStream(ctx, *result)
	if !record.State.Final() || record.ID == result.StreamID && record.State == result.State {
		return
	}
	outcome, err := stream.Outcome(ctx)
	if result.Report, result.Mend = load.NewReport(result.Table, outcome, err), ""; err != nil {
		result.Mend = r.mend(sync, run, *result)
	} else {
		result.LastSuccess = record.UpdatedAt
	}
}

// mends reports whether a labelled run has loaded an entry that had failed.
func (e *execution) mends(result TableResult) bool {
	return e.run.labelled(result) && slices.ContainsFunc(e.before, func(t TableStatus) bool {
		return t.Table == result.Table && t.Source == result.Source && t.Error != nil
	})
}

// overwrote reports whether this run has replaced rows of a result's table, so that what earlier runs added may be gone.
func (e *execution) overwrote(result TableResult) bool {
	return slices.ContainsFunc(e.run.Tables, func(t TableResult) bool {
		return t.Table == result.Table && t.Status == load.Committed && e.sync.operationOf(t) == commit.Overwrite
	})
}

// loadedOtherwise returns the label of a commit that has done already what a manual run is about to do: one that made up
// for the last run a moment ago, or the run that came after the failure whose label this one repeats.
func (e *execution) loadedOtherwise(ctx context.Context, entry Entry, earlier TableStatus, result TableResult) (string, error) {
	labelled := e.run.labelled(result)
	if !entry.addsEachTime() || e.run.Trigger != byHand || e.overwrote(result) || inDoubt(earlier.Report) || !labelled && earlier.Error == nil && !earlier.Belated {
		return "", nil
	}
	last, err := e.runner.Client.LatestCommit(ctx, entry.Table, e.sync.series(entry))
	if err != nil {
		return "", err
	}
	// The ids of streams and of runs sort by age, and no id is before them all.
	if !labelled {
		if last.ID > earlier.RunID && last.ReadAt.Sub(last.UpdatedAt) < resumeWindow {
			return last.Label, nil
		}
		return "", nil
	}
	runs, err := e.runner.Runs(ctx, e.sync.Name, manyRuns)
	for _, run := range runs {
		if last.ID > run.ID && slices.ContainsFunc(run.Failures(), func(t TableResult) bool {
			return t.isFor(entry) && (t.Label == result.Label || run.ID+againSuffix == e.run.occasion(result))
		}) {
			return last.Label, nil
		}
	}
	return "", err
}

// series is what the labels of an entry's loads begin with.
func (s *Sync) series(entry Entry) string { return labelOf(s.Name, entry.Source, "") }
