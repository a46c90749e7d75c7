package syncs

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

const (
	// resumeWindow is how soon after a kill or an unknown outcome the same command counts as a retry, and not as a new run.
	resumeWindow = 15 * time.Minute
	maxRunLabel  = 200
)

// Runner runs syncs and reads their history. Only Client must be set. It is safe for concurrent use.
type Runner struct {
	Client *engine.Client
	Clock  Clock
	Log    *slog.Logger
	// Settings are pairs of a flag and its value, without secrets, which complete each NextCommand.
	Settings []string
	// Watch returns the observer for one load, and a function to call when the load has ended.
	Watch func() (observer *load.Observer, stop func())
	// OnTable is called after each table's last attempt, and OnRun at the end of each run.
	OnTable func(Run, TableResult)
	OnRun   func(Run)
}

// Request shapes a manual run.
type Request struct {
	// Tables, unless empty, are the only ones to load.
	Tables []string `json:"tables,omitempty" option:"tables"`
	// Label stands in the loads' labels for the run's id, so that two runs with the same one load once.
	Label string `json:"label,omitempty" option:"label"`
	// FullRefresh overwrites each table from its whole source. Force lets it remove rows that the source cannot bring back.
	FullRefresh bool `json:"full_refresh,omitempty" option:"full-refresh"`
	Force       bool `json:"force,omitempty" option:"force"`
}

func (r *Runner) clock() Clock {
	if r.Clock == nil {
		return realClock{}
	}
	return r.Clock
}

// stored returns the name by which the store knows a sync of this lake.
func (r *Runner) stored(name string) statemachine.SyncName {
	return statemachine.SyncName{Lake: r.Client.LakeID(), Name: name}
}

func (r *Runner) now() time.Time { return r.clock().Now().UTC() }

func (r *Runner) log() *slog.Logger {
	if r.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return r.Log
}

// Run runs a sync now. Tables that fail are in the result, and are no error. It gives Busy if another process is running the
// sync. It first finishes a run whose process has died. If that run was the same request, made within resumeWindow, Run returns
// it and starts no other.
func (r *Runner) Run(ctx context.Context, sync *Sync, request Request) (Run, error) {
	if err := r.Check(ctx, sync, request); err != nil {
		return Run{}, err
	}
	wanted, err := r.newRun(sync, request, time.Time{})
	if err != nil {
		return Run{}, err
	}
	for {
		taken, err := r.beginWhenFree(ctx, sync, wanted)
		if err != nil {
			return Run{}, err
		}
		resumes := taken.run.ID == wanted.ID || request.Label == "" && sameWork(taken.run, wanted) && startedRecently(taken.run, r.now())
		if run, err := taken.execute(ctx); err != nil || resumes {
			return run, err
		}
	}
}

func sameWork(a, b Run) bool {
	return a.Trigger == b.Trigger && a.FullRefresh == b.FullRefresh && a.Force == b.Force &&
		slices.EqualFunc(a.Tables, b.Tables, func(x, y TableResult) bool { return x.Table == y.Table && x.Source == y.Source })
}

func startedRecently(run Run, now time.Time) bool {
	return now.Sub(run.Started) < resumeWindow || slices.ContainsFunc(run.Tables, func(t TableResult) bool { return now.Sub(t.Started) < resumeWindow })
}

// beginWhenFree waits while another process holds the lease. It begins if the lease expires, and gives Busy if it is renewed.
func (r *Runner) beginWhenFree(ctx context.Context, sync *Sync, wanted Run) (taken *execution, err error) {
	live, err := engine.AwaitRun(ctx, func() (_ bool, other statemachine.SyncRun, err error) {
		taken, other, err = r.begin(ctx, sync, wanted)
		return taken != nil, other, err
	}, func(other statemachine.SyncRun) {
		r.log().Warn("waiting to see whether another run is still going", "sync", sync.Name, "run", other.ID)
	})
	if live != nil {
		return nil, errBusy(sync.Name, live.ID)
	}
	return taken, err
}

func errBusy(name, runID string) error {
	return fault.New(fault.Busy, "sync %s is running already, as run %s", name, runID).WithHint("see how it ends with: loader sync status")
}

// begin starts the wanted run, if it has an ID, or takes over an abandoned one in its place. If it does neither, other
// is the run that is in the way, or the zero value.
func (r *Runner) begin(ctx context.Context, sync *Sync, wanted Run) (taken *execution, other statemachine.SyncRun, err error) {
	store, err := r.Client.Store(ctx, true)
	if err != nil {
		return nil, other, err
	}
	wanted.Started = r.now()
	record := statemachine.SyncRun{ID: wanted.ID, Sync: r.stored(sync.Name), Owner: uuid.NewString()}
	if record.Detail, err = versioned.Marshal(wanted); err != nil {
		return nil, other, err
	}
	open, err := store.BeginSyncRun(ctx, record, wanted.Scheduled, engine.RunTTL)
	if err != nil || open.Owner != record.Owner {
		return nil, open, err
	}
	run, err := decodeRun(open)
	if err != nil {
		return nil, other, err
	}
	log := r.log().With("sync", sync.Name, "run", run.ID)
	if run.ID != wanted.ID {
		log.Warn("taking over a run whose process has gone")
	}
	run.Status = Running
	return &execution{runner: r, sync: sync, run: run, log: log, lease: runLease{store: store, id: run.ID, sync: record.Sync, owner: record.Owner}}, other, nil
}

// newRun fixes a run's tables and their labels, so that a process that takes the run over uses the same ones.
func (r *Runner) newRun(sync *Sync, request Request, scheduled time.Time) (Run, error) {
	if len(request.Label) > maxRunLabel || strings.ContainsFunc(request.Label, unicode.IsControl) {
		return Run{}, fault.New(fault.Usage, "a run's label is at most %d bytes of text, without control characters", maxRunLabel)
	}
	if request.Force && !request.FullRefresh {
		return Run{}, fault.New(fault.Usage, "--force goes with --full-refresh")
	}
	for _, table := range request.Tables {
		if !slices.ContainsFunc(sync.Entries, func(e Entry) bool { return e.Table == table }) {
			return Run{}, fault.New(fault.Usage, "sync %s has no table %q", sync.Name, table).WithHint("list its tables with: loader sync check")
		}
	}
	id, err := uuid.NewV7()
	if err != nil {
		return Run{}, err
	}
	run := Run{ID: id.String(), Sync: sync.Name, Status: Running, Trigger: triggerManual, Scheduled: scheduled, FullRefresh: request.FullRefresh, Force: request.Force}
	suffix := cmp.Or(request.Label, run.ID)
	if !scheduled.IsZero() {
		run.Trigger, suffix = triggerSchedule, scheduled.UTC().Format(time.RFC3339)
	}
	if run.FullRefresh {
		suffix += refreshSuffix
	}
	for _, entry := range sync.Entries {
		if len(request.Tables) == 0 || slices.Contains(request.Tables, entry.Table) {
			run.Tables = append(run.Tables, TableResult{
				Report: load.Report{Status: TablePending, Table: entry.Table},
				Source: entry.Source, Label: labelOf(sync.Name, entry.Source, suffix),
			})
		}
	}
	return run, nil
}

func labelOf(sync, source, suffix string) string { return sync + " " + source + " " + suffix }
