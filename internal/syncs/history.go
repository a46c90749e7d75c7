package syncs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/mirror"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// RunStatus says how far a run is.
type RunStatus string

// The statuses of a run.
const (
	Running RunStatus = "running"
	// Interrupted is a run whose process has gone. The next scheduler or manual run finishes it.
	Interrupted RunStatus = "interrupted"
	Succeeded   RunStatus = "succeeded"
	Failed      RunStatus = "failed"
)

// What starts a run.
const (
	triggerSchedule = "schedule"
	triggerManual   = "manual"
)

// The statuses of a table whose load has not ended.
const (
	TablePending load.Status = "pending"
	TableRunning load.Status = "running"
)

// Run is one run of a sync. The state store keeps it as this JSON.
type Run struct {
	ID        string    `json:"id"`
	Sync      string    `json:"sync"`
	Status    RunStatus `json:"status"`
	Trigger   string    `json:"trigger"`
	Scheduled time.Time `json:"scheduled_at,omitzero"`
	Started   time.Time `json:"started_at"`
	Finished  time.Time `json:"finished_at,omitzero"`
	// FullRefresh and Force are as the run was asked for.
	FullRefresh bool `json:"full_refresh,omitempty"`
	Force       bool `json:"force,omitempty"`
	// Tables lacks those that a manual run left out.
	Tables       []TableResult `json:"tables"`
	WebhookError string        `json:"webhook_error,omitempty"`
}

// FormatVersion keeps the first release from finishing a full refresh as if it were an ordinary run.
func (r Run) FormatVersion() int {
	if r.FullRefresh && r.Finished.IsZero() {
		return 2
	}
	return 1
}

// TableResult is what a run did with one entry.
type TableResult struct {
	load.Report
	Source   string    `json:"source"`
	Label    string    `json:"label,omitempty"`
	Attempts int       `json:"attempts"`
	Started  time.Time `json:"started_at,omitzero"`
	Finished time.Time `json:"finished_at,omitzero"`
	// NextCommand is the command to run once the error's cause is gone.
	NextCommand string `json:"next_command,omitempty"`
	// UnknownSince is when a run first ended without knowing the outcome of this stream's commit.
	UnknownSince time.Time `json:"unknown_since,omitzero"`
	// Belated says that the table was loaded in place of a manual run that had failed or died, and that a user may still repeat.
	Belated bool `json:"belated,omitempty"`
	// LastSuccess is when this or an earlier run last found the table up to date. It outlives the retention.
	LastSuccess time.Time `json:"last_success,omitzero"`
	// Mirror is set for an entry that is one. It lists the tables that have changed, failed or been left alone.
	Mirror *mirror.Report `json:"mirror,omitempty"`
}

func (t TableResult) isFor(entry Entry) bool {
	return t.Table == entry.Table && t.Source == entry.Source
}
func (t TableResult) ended() bool { return t.Status != TablePending && t.Status != TableRunning }

// Failures returns the tables whose load failed or has no known outcome.
func (r Run) Failures() (failed []TableResult) {
	for _, table := range r.Tables {
		if table.Error != nil && table.ended() {
			failed = append(failed, table)
		}
	}
	return failed
}

// The states of a sync.
const (
	StateOK       = "ok"
	StateFailing  = "failing"
	StateRunning  = "running"
	StateNeverRun = "never_run"
)

// Status is the current state of a sync.
type Status struct {
	Name     string    `json:"name"`
	State    string    `json:"state"`
	Schedule string    `json:"schedule,omitempty"`
	Timezone string    `json:"timezone"`
	Next     time.Time `json:"next_run,omitzero"`
	Last     *Run      `json:"last_run"`
	// Tables has each entry's latest result, from whichever run gave one. An entry without any is pending.
	Tables []TableStatus `json:"tables"`
}

// TableStatus is an entry's latest result.
type TableStatus struct {
	TableResult
	RunID string `json:"run_id,omitempty"`
	// Slot is a mirror's as it is now, unless SlotError says why the source could not be asked.
	Slot      *mirror.Slot `json:"slot,omitempty"`
	SlotError string       `json:"slot_error,omitempty"`
}

// Status returns the state of each sync. It does not create the state store.
func (r *Runner) Status(ctx context.Context, all []*Sync) ([]Status, error) {
	statuses := make([]Status, len(all))
	for i, sync := range all {
		runs, err := r.recent(ctx, sync)
		if err != nil {
			return nil, err
		}
		status := Status{
			Name: sync.Name, State: StateNeverRun, Schedule: sync.Schedule, Timezone: sync.Timezone,
			Next: sync.Next(r.now()), Tables: latestResults(sync, runs),
		}
		for i := range status.Tables {
			if table := &status.Tables[i]; table.Error != nil {
				r.refreshFailure(ctx, sync, runs[slices.IndexFunc(runs, func(run Run) bool { return run.ID == table.RunID })], &table.TableResult)
			}
		}
		r.readSlots(ctx, sync.Entries, status.Tables)
		if len(runs) > 0 {
			status.Last, status.State = &runs[0], StateOK
			if runs[0].Status == Running {
				status.State = StateRunning
			} else if runs[0].Status == Interrupted || failing(status.Tables) {
				status.State = StateFailing
			}
		}
		statuses[i] = status
	}
	return statuses, nil
}

// maxRunsSearched is how far back the history is searched for an entry's results.
const maxRunsSearched = 100

// recent returns enough of a sync's runs to hold a result of each entry: mostly the last two.
func (r *Runner) recent(ctx context.Context, sync *Sync) ([]Run, error) {
	const few = 2
	runs, err := r.Runs(ctx, sync.Name, few)
	if len(runs) == few && slices.ContainsFunc(latestResults(sync, runs), func(t TableStatus) bool { return !t.ended() }) {
		runs, err = r.Runs(ctx, sync.Name, maxRunsSearched)
	}
	if errors.Is(err, fault.NotFound) {
		return nil, nil
	}
	return runs, err
}

func latestResults(sync *Sync, newestFirst []Run) []TableStatus {
	tables := make([]TableStatus, len(sync.Entries))
	for i, entry := range sync.Entries {
		tables[i].TableResult = TableResult{Report: load.Report{Status: TablePending, Table: entry.Table}, Source: entry.Source}
		for _, run := range newestFirst {
			if at := slices.IndexFunc(run.Tables, func(t TableResult) bool { return t.isFor(entry) && t.ended() }); at >= 0 {
				tables[i] = TableStatus{TableResult: run.Tables[at], RunID: run.ID}
				break
			}
		}
	}
	return tables
}

func failing(tables []TableStatus) bool {
	return slices.ContainsFunc(tables, func(t TableStatus) bool { return t.Error != nil })
}

// Runs returns the latest runs of a sync, or of all syncs if name is empty, the newest first. A limit of 0 means no limit.
func (r *Runner) Runs(ctx context.Context, name string, limit int) ([]Run, error) {
	return r.read(ctx, name, "", limit)
}

// FindRun returns the run with that id.
func (r *Runner) FindRun(ctx context.Context, id string) (Run, error) {
	runs, err := r.read(ctx, "", id, 1)
	if err != nil {
		return Run{}, err
	}
	if len(runs) == 0 || id == "" {
		return Run{}, fault.New(fault.NotFound, "there is no run %q", id).WithHint("list them with: loader sync runs")
	}
	return runs[0], nil
}

func (r *Runner) read(ctx context.Context, name, id string, limit int) ([]Run, error) {
	store, err := r.Client.Store(ctx, false)
	if err != nil {
		return nil, err
	}
	records, err := store.SyncRuns(ctx, r.stored(name), id, limit)
	runs := make([]Run, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		runs[i], err = decodeRun(records[i])
	}
	return runs, err
}

func decodeRun(record statemachine.SyncRun) (run Run, err error) {
	if err := versioned.Unmarshal(record.Detail, &run, "the state store's record of run "+record.ID); err != nil {
		return run, err
	}
	if !record.Ended && !record.Live {
		run.Status = Interrupted
	}
	return run, nil
}
