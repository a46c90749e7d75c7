package syncs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/statemachine"
)

const (
	firstPause, longestPause = 2 * time.Second, 5 * time.Minute
	// maxTakeovers stops a load that kills its process from killing every scheduler in turn, for ever.
	maxTakeovers = 5
	tidyTime     = 5 * time.Second
	// recentStreams is how far back among a table's streams that of a load that has just ended can be.
	recentStreams = 100
)

// passing are the errors that a later try may not meet.
var passing = []fault.Code{fault.Unavailable, fault.Busy, fault.OutcomeUnknown, fault.CheckpointMoved, fault.Fenced, fault.Internal}

// loadTable gives a table its result. It returns an error only if the run cannot go on in this process.
func (e *execution) loadTable(ctx context.Context, result *TableResult) error {
	index := slices.IndexFunc(e.sync.Entries, result.isFor)
	switch {
	case index < 0:
		result.Report = e.giveUp(ctx, failure(result.Table, fault.New(fault.NotFound, "the entry was changed or removed while its run was interrupted")), *result)
		return nil
	case result.Attempts > e.sync.Retries+maxTakeovers:
		result.LastSuccess = e.before[index].LastSuccess
		result.Report = e.giveUp(ctx, failure(result.Table, fault.New(fault.Interrupted, "the process ended during this load again and again").
			WithHint("check that the machine has the memory that --memory allows")), *result)
		return nil
	}
	result.LastSuccess = e.before[index].LastSuccess
	report := failure(result.Table, fault.New(fault.Interrupted, "the run was stopped before this table's turn"))
	held := result.Attempts == 0 && e.heldBack(result)
	if held {
		report = failure(result.Table, fault.New(fault.Refused, "not loaded, since an earlier entry for this table has yet to apply"))
	}
	if earlier := e.before[index]; result.Attempts == 0 && inDoubt(earlier.Report) {
		// The next run looks only at the latest result, so a commit that is still to be settled must stay in it.
		report = earlier.Report
	}
	for pause := firstPause; !held && ctx.Err() == nil; pause = min(4*pause, longestPause) {
		result.Status, result.Started = TableRunning, e.runner.now()
		result.Attempts++
		if err := e.lease.save(ctx, e.run, engine.RunTTL); err != nil {
			return err
		}
		report = e.attempt(ctx, e.sync.Entries[index], e.before[index], result)
		if report.Error == nil || result.Attempts > e.sync.Retries || !slices.Contains(passing, report.Error.Code) || ctx.Err() != nil {
			break
		}
		e.log.Warn("table will be tried again", "table", result.Table, "pause", pause.String(), "error", report.Error.Error())
		select {
		case <-e.runner.clock().At(e.runner.now().Add(pause)):
		case <-ctx.Done():
		}
	}
	if report.Error != nil {
		if err := handoverCause(ctx); err != nil {
			return err
		}
		report = e.giveUp(ctx, report, *result)
	}
	result.Report, result.Error = report, e.sync.explain(e.sync.Entries[index], report.Error)
	return nil
}

// heldBack reports whether an earlier entry for the same table may still apply after this one, and undo it: an overwrite
// that failed, a commit in doubt, or any failure whose next command keeps the labels and so would not load this entry again.
func (e *execution) heldBack(result *TableResult) bool {
	for i := 0; &e.run.Tables[i] != result; i++ {
		earlier := e.run.Tables[i]
		if earlier.Table != result.Table || earlier.Error == nil {
			continue
		}
		operation := e.operationOf(earlier)
		inOrder := operation != commit.Append || e.operationOf(*result) != commit.Append
		if operation == commit.Overwrite || inDoubt(earlier.Report) || inOrder && strings.Contains(earlier.NextCommand, " --label ") {
			return true
		}
	}
	return false
}

func failure(table string, err error) load.Report { return load.NewReport(table, engine.Result{}, err) }

// inDoubt reports whether a load left a stream whose commit may yet apply.
func inDoubt(report load.Report) bool {
	return report.Status == load.Unknown && report.StreamID != "" && !errors.Is(report.Err(), fault.Untraceable)
}

// attempt is one try at a table. A commit that was sent comes first, since it needs no source and must not be overtaken.
func (e *execution) attempt(ctx context.Context, entry Entry, earlier TableStatus, kept *TableResult) (report load.Report) {
	client, options := e.runner.Client, e.run.optionsOf(e.sync, entry)
	observer, stop := &load.Observer{}, func() {}
	if e.runner.Watch != nil {
		observer, stop = e.runner.Watch()
	}
	defer stop()
	if entry.mirror != nil {
		report, kept.Mirror = e.runMirror(ctx, entry, observer)
		return report
	}
	result := *kept
	finish := func(stream *engine.Stream, err error) (report load.Report, sent bool) {
		if sent, err = wasSubmitted(ctx, stream, err); err != nil {
			return failure(entry.Table, err), true
		}
		if sent {
			report = load.Commit(ctx, stream, options.Given, observer)
		}
		return report, sent
	}
	if inDoubt(earlier.Report) {
		report, sent := finish(client.AttachStream(ctx, earlier.StreamID))
		if sent && !report.State.Final() {
			return earlier.Report
		}
		// A command that is run again at once asks how its load ended, and not for the same rows a second time.
		// One with a label of its own says for itself whether it is a repeat.
		repeats := e.run.labelSuffix(result) == e.run.ID && e.run.Started.Sub(earlier.UnknownSince) < resumeWindow && !e.overwrote(result)
		repeats = repeats && !e.run.FullRefresh
		if sent && report.Error == nil && repeats {
			return report
		}
	}
	if result.Attempts > 1 {
		if report, sent := finish(client.AttachLabel(ctx, entry.Table, result.Label)); sent {
			return report
		}
	}
	label, err := e.equivalentCommit(ctx, entry, earlier, result)
	if err != nil {
		return failure(entry.Table, err)
	}
	options.Series = e.sync.series(entry)
	if options.Given = options.Given.With("label", label); label != "" {
		// The label's fingerprint tells whether the input is still the one that was loaded.
		if report := load.Run(ctx, client, options, observer); !errors.Is(report.Err(), fault.LabelConflict) {
			return report
		}
	}
	options.Given = options.Given.With("label", result.Label)
	report = load.Run(ctx, client, options, observer)
	// The commit found the label in the table, so the store was lost or restored since this very run loaded the entry.
	if report.State == statemachine.CommitFailed && errors.Is(report.Err(), fault.LabelConflict) {
		_, _ = e.lease.store.Cancel(ctx, report.StreamID, "the table has its label") // If this fails, it stays a problem to dismiss.
		return load.Report{Status: load.AlreadyCommitted, Table: report.Table, Notes: []string{report.Error.Message}}
	}
	return report
}

// wasSubmitted takes what attaching to a stream gave, and reports whether its commit has applied or still may.
func wasSubmitted(ctx context.Context, stream *engine.Stream, err error) (bool, error) {
	if errors.Is(err, fault.NotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	record, err := stream.Record(ctx)
	return record.State.AppliedOrPending(), err
}

// giveUp words a table's last failure, and makes sure that "failed" means that nothing was changed or will be.
func (e *execution) giveUp(ctx context.Context, report load.Report, result TableResult) load.Report {
	if report.Status == load.Failed && ctx.Err() != nil && (report.Error.Code == fault.Interrupted || report.Error.Code == fault.Internal) {
		report.Error = fault.New(fault.Interrupted, "the run was stopped before this table was loaded")
		if errors.Is(context.Cause(ctx), errTimeout) {
			report.Error = fault.New(fault.Interrupted, "the sync's timeout of %s passed before this table was loaded", e.sync.Timeout).
				WithHint("look for what is slow, or raise timeout")
		}
	}
	if report.Status != load.Failed || result.Attempts == 0 || report.State.Final() || report.Error.Code == fault.LabelConflict {
		return report
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	store := e.lease.store
	streams, _ := store.List(ctx, statemachine.Filter{Table: result.Table, Limit: recentStreams})
	index := slices.IndexFunc(streams, func(s statemachine.Stream) bool { return s.Label == result.Label })
	if index < 0 {
		return e.keepEarlierDoubt(report, result, streams)
	}
	switch last := streams[index]; {
	case last.State.AppliedOrPending():
		// An earlier attempt sent it, and the last could not get as far as asking.
		report.Status, report.StreamID, report.State = load.Unknown, last.ID, last.State
	case !last.State.Final():
		// No later run has this label, so none would resume the stream. If this fails, it expires.
		if state, err := store.Cancel(ctx, last.ID, report.Error.Error()); err == nil {
			report.StreamID, report.State = last.ID, state
		}
	}
	return report
}

// keepEarlierDoubt gives an earlier run's report in place of this one, if that run's commit is still to be settled.
func (e *execution) keepEarlierDoubt(report load.Report, result TableResult, streams []statemachine.Stream) load.Report {
	index := slices.IndexFunc(e.sync.Entries, result.isFor)
	if index < 0 || !inDoubt(e.before[index].Report) {
		return report
	}
	earlier := e.before[index].Report
	if slices.ContainsFunc(streams, func(s statemachine.Stream) bool {
		return s.ID == earlier.StreamID && s.State == statemachine.CommitSubmitted
	}) {
		return earlier
	}
	return report
}
