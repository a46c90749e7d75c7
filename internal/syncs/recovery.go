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

// labelSuffix returns the end of a table's label: the scheduled time, the label that was asked for, or else the run's id.
func (r Run) labelSuffix(result TableResult) string {
	suffix := strings.TrimPrefix(result.Label, labelOf(r.Sync, result.Source, ""))
	if r.FullRefresh {
		return strings.TrimSuffix(suffix, refreshSuffix)
	}
	return suffix
}

// labelled reports whether the run was asked for with a label.
func (r Run) labelled(result TableResult) bool {
	return r.Trigger == triggerManual && r.labelSuffix(result) != r.ID
}

// appendsEveryRun reports whether nothing but a label keeps two loads of the entry from doubling its rows.
func (e Entry) appendsEveryRun() bool {
	return e.operation() == commit.Append && !e.options.KeepsCheckpoint()
}

// againSuffix is added to a failed run's id to make a new label, for an entry whose own label cannot be used again.
const againSuffix = "-again"

// nextCommand returns the command that recovers a failed table. It reuses the run's labels where new labels could load rows
// twice: if another entry appends to the same table, if this entry appends on every run, or if the user may repeat the labelled
// run.
func (r *Runner) nextCommand(sync *Sync, run Run, result TableResult) string {
	words := []string{"sync", "run", sync.Name, "--table", result.Table}
	shared := slices.ContainsFunc(sync.Entries, func(e Entry) bool {
		return !result.isFor(e) && e.Table == result.Table && e.operation() == commit.Append
	})
	adds := slices.ContainsFunc(sync.Entries, func(e Entry) bool { return result.isFor(e) && e.appendsEveryRun() })
	// Under a label that is taken or overtaken, this entry would only fail again. An overtaken append keeps its label all the
	// same, since a new one would double rows.
	switch unusable := result.Error.Code == fault.LabelConflict || result.Error.Code == fault.Overtaken && !adds; {
	case run.FullRefresh:
		// A refresh doubles no rows, so it needs no label.
		if words = append(words, "--full-refresh"); run.Force {
			words = append(words, "--force")
		}
	case sync.needsRefresh(result):
		words = append(words, "--full-refresh")
	case shared, !unusable && (adds || run.labelled(result)):
		words = append(words, "--label", run.labelSuffix(result))
	case adds:
		words = append(words, "--label", run.ID+againSuffix)
	}
	if inDoubt(result.Report) {
		words = []string{"stream", "commit", result.StreamID}
	}
	return shell.Extend(sync.command(words...), r.Settings)
}

// command spells a command of the program that finds the sync's file.
func (s *Sync) command(words ...string) string {
	if absolute, err := filepath.Abs(s.file); err == nil && s.file != settings.DefaultFile {
		words = append(words, "--config", absolute)
	}
	return "loader " + shell.Join(words...)
}

// lastStream returns a result's stream or, if that was retried, the latest retry. It returns nil if the stream cannot be read.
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

// refreshFailure updates a failed result whose stream has since been committed, retried or cancelled outside any run.
func (r *Runner) refreshFailure(ctx context.Context, sync *Sync, run Run, result *TableResult) {
	stream, record := r.lastStream(ctx, *result)
	if !record.State.Final() || record.ID == result.StreamID && record.State == result.State {
		return
	}
	outcome, err := stream.Outcome(ctx)
	if result.Report, result.NextCommand = load.NewReport(result.Table, outcome, err), ""; err != nil {
		result.NextCommand = r.nextCommand(sync, run, *result)
	} else {
		result.LastSuccess = record.UpdatedAt
	}
}

// recovers reports whether a labelled run has loaded an entry that had failed.
func (e *execution) recovers(result TableResult) bool {
	return e.run.labelled(result) && slices.ContainsFunc(e.before, func(t TableStatus) bool {
		return t.Table == result.Table && t.Source == result.Source && t.Error != nil
	})
}

// overwrote reports whether this run has replaced rows of a result's table, so that what earlier runs added may be gone.
func (e *execution) overwrote(result TableResult) bool {
	return slices.ContainsFunc(e.run.Tables, func(t TableResult) bool {
		return t.Table == result.Table && t.Status == load.Committed && e.operationOf(t) == commit.Overwrite
	})
}

// equivalentCommit returns the label of a commit that has already appended what a manual run is about to append, or "". For a run
// without a label, that is a commit which recovered the last run within resumeWindow. For a run that repeats the label of a
// failed one, it is any commit of the entry after that failure.
func (e *execution) equivalentCommit(ctx context.Context, entry Entry, earlier TableStatus, result TableResult) (string, error) {
	labelled := e.run.labelled(result)
	if e.run.FullRefresh {
		return "", nil
	}
	if !entry.appendsEveryRun() || e.run.Trigger != triggerManual || e.overwrote(result) || inDoubt(earlier.Report) || !labelled && earlier.Error == nil && !earlier.Belated {
		return "", nil
	}
	last, err := e.runner.Client.LatestCommit(ctx, entry.Table, e.sync.series(entry))
	if err != nil {
		return "", err
	}
	// The ids of streams and of runs sort by time, and an empty id sorts first.
	if !labelled {
		if last.ID > earlier.RunID && last.ReadAt.Sub(last.UpdatedAt) < resumeWindow {
			return last.Label, nil
		}
		return "", nil
	}
	runs, err := e.runner.Runs(ctx, e.sync.Name, maxRunsSearched)
	for _, run := range runs {
		if last.ID > run.ID && slices.ContainsFunc(run.Failures(), func(t TableResult) bool {
			return t.isFor(entry) && (t.Label == result.Label || run.ID+againSuffix == e.run.labelSuffix(result))
		}) {
			return last.Label, nil
		}
	}
	return "", err
}

// series is what the labels of an entry's loads begin with.
func (s *Sync) series(entry Entry) string { return labelOf(s.Name, entry.Source, "") }
