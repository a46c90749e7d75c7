package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/syncs"
)

func newSync(a *app) *cobra.Command {
	return parent("sync", "Check, run and watch the syncs of lakeload.yaml", "  loader sync check\n  loader sync run nightly",
		newSyncCheck(a), newSyncRun(a), newSyncStatus(a), newSyncRuns(a))
}

// chosenSyncs returns the named sync, or with no name all that the file has.
func (a *app) chosenSyncs(names []string) ([]*syncs.Sync, error) {
	file, err := a.configFile()
	if err != nil {
		return nil, err
	}
	all, err := syncs.Parse(file)
	switch {
	case err != nil:
		return nil, err
	case !file.Found:
		return nil, fault.New(fault.Usage, "there is no %s in this folder", file.Path).WithHint("name the file of syncs with --config")
	case len(all) == 0:
		return nil, fault.New(fault.Usage, "it has no syncs").At(file.Path).WithHint("see an example with: loader sync check --help")
	case len(names) == 0:
		return all, nil
	}
	sync, err := syncs.Find(all, names[0])
	if err != nil {
		mistyped := *fault.From(err)
		mistyped.Code = fault.Usage
		return nil, &mistyped
	}
	return []*syncs.Sync{sync}, nil
}

// withSyncs is withClient for a command that takes the name of a sync, or none for all.
func (a *app) withSyncs(run func(cmd *cobra.Command, client *engine.Client, chosen []*syncs.Sync) error) func(*cobra.Command, []string) error {
	return a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
		chosen, err := a.chosenSyncs(args)
		if err != nil {
			return err
		}
		return run(cmd, client, chosen)
	})
}

type checkedSync struct {
	Name     string        `json:"name"`
	Schedule string        `json:"schedule,omitempty"`
	Timezone string        `json:"timezone"`
	Next     time.Time     `json:"next_run,omitzero"`
	Tables   []syncs.Entry `json:"tables"`
}

func newSyncCheck(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check [NAME]",
		Short: "Report every mistake in the file, and show when each sync runs next",
		Long: `Report every mistake in the file, and show when each sync runs next. It reads no source or table.

  syncs:
    nightly:
      schedule: "30 2 * * *"
      timezone: Europe/Berlin
      retries: 3
      timeout: 2h
      webhook: ${ALERT_URL}
      defaults: {mode: upsert, evolve: true}
      tables:   # keys are source and the flags of 'loader load'
        - {table: shop.orders, source: "${SHOP_DB}", source-table: public.orders, key: [order_id], cursor: updated_at}
        - {table: shop.prices, source: "drop/*.csv", incremental: true, key: [sku]}
        - {mirror: "${CRM_DB}", into: crm}   # and the flags of 'loader mirror'`,
		Example: "  loader sync check --config /etc/lakeload.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withSyncs(func(_ *cobra.Command, _ *engine.Client, chosen []*syncs.Sync) error {
			var checked []checkedSync
			for _, sync := range chosen {
				checked = append(checked, checkedSync{sync.Name, sync.Schedule, sync.Timezone, sync.Next(time.Now()), sync.Entries})
			}
			return a.print(map[string]any{"status": "ok", "syncs": checked}, func(out io.Writer) {
				for _, sync := range checked {
					fmt.Fprintf(out, "%s: ok, %s\n", sync.Name, nextRun(sync.Next, sync.Timezone))
					var table grid
					for _, entry := range sync.Tables {
						table.add("", entry.Table, "from "+entry.Source)
					}
					table.print(out)
				}
			})
		}),
	}
}

func nextRun(next time.Time, timezone string) string {
	zone, err := time.LoadLocation(timezone)
	if next.IsZero() || err != nil {
		return "no schedule"
	}
	return "next run " + next.In(zone).Format(time.DateTime) + " " + timezone
}

func newSyncRun(a *app) *cobra.Command {
	var request syncs.Request
	cmd := &cobra.Command{
		Use:   "run [NAME]",
		Short: "Run a sync now, or all of them",
		Long: `Run a sync now, or all of them, as from cron or Airflow. 'loader serve' keeps the schedules.

One table's failure does not stop the others. Exit status: 0 all loaded, 4 some tables
failed, 3 the sync is running already or a commit's outcome is not yet known.`,
		Example: `  loader sync run nightly
  loader sync run nightly --table shop.orders
  loader sync run nightly --label 2026-12-25 --json
  loader sync run nightly --table shop.orders --full-refresh`,
		Args: cobra.MaximumNArgs(1),
		RunE: a.withSyncs(func(cmd *cobra.Command, client *engine.Client, chosen []*syncs.Sync) error {
			if len(request.Tables) > 0 && len(chosen) > 1 {
				return fault.New(fault.Usage, "--table needs the name of its sync")
			}
			runner := &syncs.Runner{Client: client, Log: slog.New(syncNotes{a: a}), Watch: a.watch, OnTable: a.printSyncedTable, Settings: a.flagArguments()}
			// Each run checks its own sync, which for the later ones would come after changes to other tables.
			for _, sync := range chosen[1:] {
				if err := runner.Check(cmd.Context(), sync, request); err != nil {
					return a.printSyncVerdict([]syncs.Run{}, err)
				}
			}
			runs := []syncs.Run{}
			var stopped error
			for _, sync := range chosen {
				run, err := runner.Run(cmd.Context(), sync, request)
				if stopped = cmp.Or(stopped, err); run.ID != "" {
					runs = append(runs, run)
				}
				if len(runs) == 0 && errors.Is(err, fault.Refused) {
					break
				}
				if cmd.Context().Err() != nil {
					stopped = cmp.Or(stopped, cmd.Context().Err())
					break
				}
			}
			return a.printSyncVerdict(runs, stopped)
		}),
	}
	cmd.Flags().StringArrayVarP(&request.Tables, "table", "t", nil, "load only the sync's table of this `NAME` (repeatable)")
	cmd.Flags().StringVar(&request.Label, "label", "", "`TEXT` that makes the run happen once: run again, it loads only the tables that failed")
	cmd.Flags().BoolVar(&request.FullRefresh, "full-refresh", false, "overwrite each table from its whole source, and set its checkpoint")
	cmd.Flags().BoolVar(&request.Force, "force", false, "let a full refresh remove the rows of other entries, or of messages that a topic has lost")
	return cmd
}

func (a *app) printSyncedTable(run syncs.Run, table syncs.TableResult) {
	if table.Mirror != nil {
		a.printMirrorFailures(a.stderr, run.Sync+": ", *table.Mirror)
	}
	if table.Mirror != nil && !a.json {
		printMirroredTables(a.stdout, run.Sync+": ", *table.Mirror)
	}
	switch {
	case table.Error != nil:
		fmt.Fprintf(a.stderr, "%s: %s %s: %s\n  then run: %s\n", run.Sync, printable(table.Table), table.Status, printableLines(a.explain(table.Error).Error()), printable(table.NextCommand))
	case !a.json && table.Mirror != nil:
		fmt.Fprintf(a.stdout, "%s: mirrored into %s: %s\n", run.Sync, printable(table.Table), changeCounts(table.Rows))
	case !a.json:
		fmt.Fprintf(a.stdout, "%s: %s\n", run.Sync, outcome(table.Report))
		printSchemaChanges(a.stdout, "  ", table.SchemaChanges)
	}
}

// printSyncVerdict sums up runs. stopped is the first error that kept a sync from starting or ending.
func (a *app) printSyncVerdict(runs []syncs.Run, stopped error) error {
	var failures []syncs.TableResult
	tables := 0
	for _, run := range runs {
		failures, tables = append(failures, run.Failures()...), tables+len(run.Tables)
	}
	verdict := stopped
	switch {
	case slices.ContainsFunc(failures, func(t syncs.TableResult) bool { return t.Status == load.Failed }):
		if stopped != nil {
			a.note("%s", load.Explain(stopped))
		}
		verdict = exitError{exitSomeFailed, fault.New(failures[0].Error.Code, "%d of %s failed", len(failures), count(tables, "table"))}
	case len(failures) > 0:
		verdict = fault.New(fault.OutcomeUnknown, "the outcome for %s is not yet known", count(len(failures), "table")).WithHint("%s", failures[0].NextCommand)
	case stopped != nil && len(runs) > 0 && !errors.Is(stopped, fault.Busy):
		// Status 1 would say that nothing has changed.
		verdict = fault.New(fault.OutcomeUnknown, "%w", load.Explain(stopped)).WithHint("see how far it got with: loader sync status")
	}
	result := map[string]any{"status": syncs.Succeeded, "runs": runs}
	if verdict != nil {
		result["status"], result["error"] = load.StatusOf(verdict), load.Explain(verdict)
		if exitStatus(verdict) == exitSomeFailed {
			result["status"] = syncs.Failed
		}
	}
	_ = a.print(result, func(io.Writer) {}) // The exit status tells of the loads, not of a closed pipe.
	return verdict
}
