package syncs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
)

// Why a run's context ends, besides a lost lease and its caller.
var (
	errTimeout  = errors.New("the sync's timeout has passed")
	errShutdown = fault.New(fault.Interrupted, "the scheduler has stopped, and the next one will finish the run")
)

// execution is a run whose lease this process holds.
type execution struct {
	runner *Runner
	sync   *Sync
	run    Run
	lease  runLease
	log    *slog.Logger
	// before has each entry's result from earlier runs.
	before []TableStatus
}

// execute loads the tables that have no result yet, and ends the run. After an error the run has not ended, and another process
// can take it over. If the caller cancels ctx, the run ends as failed, so that no scheduler resumes what a user has stopped.
func (e *execution) execute(ctx context.Context) (Run, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopRenewing := engine.KeepRun(ctx, e.lease.store, e.lease.record(), cancel)
	e.enforceTimeout(ctx, cancel)
	e.log.Info("sync started", "trigger", e.run.Trigger)
	err := e.loadTables(ctx)
	if err == nil {
		e.conclude(ctx)
	}
	stopRenewing()
	if saveErr := e.lease.save(ctx, e.run, 0); err == nil {
		err = saveErr
	}
	if err != nil {
		e.run.Status = Interrupted
		return e.run, err
	}
	e.log.Info("sync ended", "status", e.run.Status, "failed_tables", len(e.run.Failures()))
	if err := e.lease.store.PruneSyncRuns(ctx, e.lease.sync, e.sync.Retention); err != nil && ctx.Err() == nil {
		e.log.Warn("old runs could not be deleted", "error", err)
	}
	if e.runner.OnRun != nil {
		e.runner.OnRun(e.run)
	}
	return e.run, nil
}

// enforceTimeout counts from the run's start, whichever process began it.
func (e *execution) enforceTimeout(ctx context.Context, cancel context.CancelCauseFunc) {
	deadline := e.run.Started.Add(e.sync.Timeout)
	switch {
	case e.sync.Timeout == 0:
	case !e.runner.now().Before(deadline):
		cancel(errTimeout)
	default:
		passed := e.runner.clock().At(deadline)
		go func() {
			select {
			case <-passed:
				cancel(errTimeout)
			case <-ctx.Done():
			}
		}()
	}
}

// handoverCause returns why this process must stop and leave the run to another, or nil.
func handoverCause(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, errShutdown) || errors.Is(cause, fault.Fenced) {
		return cause
	}
	return nil
}

// loadTables keeps to the file's order, also in retries, since a later entry may build on an earlier one.
func (e *execution) loadTables(ctx context.Context) error {
	// The read ignores ctx, so that a run that is taken over after its timeout can still be ended.
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.RunTTL)
	defer cancel()
	runs, err := e.runner.recent(reading, e.sync)
	if err != nil {
		return err
	}
	e.before = latestResults(e.sync, slices.DeleteFunc(runs, func(run Run) bool { return run.ID == e.run.ID }))
	for i := range e.run.Tables {
		result := &e.run.Tables[i]
		if result.ended() {
			continue
		}
		if err := e.loadTable(ctx, result); err != nil {
			return err
		}
		if result.Finished = e.runner.now(); result.Error == nil {
			result.LastSuccess, result.Belated = result.Finished, result.Belated || e.recovers(*result)
			e.log.Info("table loaded", "table", result.Table, "status", result.Status, "rows", result.Rows.Read)
		} else {
			result.NextCommand, result.UnknownSince = e.runner.nextCommand(e.sync, e.run, *result), e.unknownSince(*result)
			e.log.Error("table failed", "table", result.Table, "status", result.Status, "error", result.Error.Error())
		}
		if e.runner.OnTable != nil {
			e.runner.OnTable(e.run, *result)
		}
	}
	return nil
}

// unknownSince returns when a commit's outcome first became unknown. Later runs keep that time until it is known.
func (e *execution) unknownSince(result TableResult) time.Time {
	if !inDoubt(result.Report) {
		return time.Time{}
	}
	for _, earlier := range e.before {
		if earlier.StreamID == result.StreamID && inDoubt(earlier.Report) {
			return earlier.UnknownSince
		}
	}
	return result.Finished
}

// conclude calls the webhook before the end is stored, so a crash between the two repeats the call and never drops it.
func (e *execution) conclude(ctx context.Context) {
	e.run.Finished, e.run.Status = e.runner.now(), Succeeded
	event := ""
	if len(e.run.Failures()) > 0 {
		e.run.Status, event = Failed, eventFailure
	} else if failing(e.before) && !e.othersFailing() {
		event = eventRecovery
	} else if len(schemaChanges(e.run)) > 0 {
		event = eventSchemaChange
	}
	if event == "" || e.sync.webhook == "" {
		return
	}
	if err := callWebhook(ctx, e.sync.webhook, event, e.run); err != nil {
		e.run.WebhookError = err.Error()
		e.log.Warn("the webhook failed", "error", e.run.WebhookError)
	}
}

// othersFailing reports whether an entry that this run left out still has an error.
func (e *execution) othersFailing() bool {
	for i, entry := range e.sync.Entries {
		if e.before[i].Error != nil && !slices.ContainsFunc(e.run.Tables, func(t TableResult) bool { return t.isFor(entry) }) {
			return true
		}
	}
	return false
}
