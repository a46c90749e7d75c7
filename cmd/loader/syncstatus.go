package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/syncs"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

func newSyncStatus(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "status [NAME]",
		Short:   "Show each sync's last and next run, and each table's result",
		Example: "  loader sync status\n  loader sync status nightly --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withSyncs(func(cmd *cobra.Command, client *engine.Client, chosen []*syncs.Sync) error {
			statuses, err := (&syncs.Runner{Client: client, Settings: a.flagArguments()}).Status(cmd.Context(), chosen)
			if err != nil {
				return err
			}
			return a.print(map[string]any{"syncs": statuses}, func(out io.Writer) {
				for i, status := range statuses {
					if i > 0 {
						fmt.Fprintln(out)
					}
					a.printSyncStatus(out, status)
				}
			})
		}),
	}
}

func (a *app) printSyncStatus(out io.Writer, status syncs.Status) {
	fmt.Fprintf(out, "%s: %s, %s\n", status.Name, strings.ReplaceAll(status.State, "_", " "), nextRun(status.Next, status.Timezone))
	if last := status.Last; last != nil {
		fmt.Fprintf(out, "  last run %s (%s): %s\n", clock(last.Started), trigger(*last), last.Status)
		if last.Status == syncs.Interrupted {
			fmt.Fprintf(out, "  its process has gone; a server finishes it, and so does: %s\n", shell.Extend("loader sync run "+status.Name, a.flagArguments()))
		}
		if last.WebhookError != "" {
			fmt.Fprintf(out, "  %s\n", last.WebhookError)
		}
	}
	table := grid{{"", "TABLE", "RESULT", "ROWS", "REJECTED", "FILTERED", "SKIPPED", "LAST SUCCESS", "SOURCE"}}
	for _, result := range status.Tables {
		success := "never"
		if !result.LastSuccess.IsZero() {
			success = clock(result.LastSuccess)
		}
		table.add("", result.Table, string(result.Status), number(result.Rows.Read), number(result.Rows.Rejected), number(result.Rows.Filtered),
			number(result.Skipped), success, result.Source)
	}
	table.withoutZeros("FILTERED").print(out)
	for _, result := range status.Tables {
		printSchemaChanges(out, "  "+result.Table+": ", result.SchemaChanges)
		if result.Slot != nil {
			fmt.Fprintf(out, "  %s: %s on the source\n", printable(result.Table), heldLog(result.Slot))
		} else if result.SlotError != "" {
			fmt.Fprintf(out, "  %s: the log that its slot keeps is not known: %s\n", printable(result.Table), printable(result.SlotError))
		}
		if result.Mirror != nil {
			a.printMirrorFailures(out, "  ", *result.Mirror)
		}
	}
	for _, result := range status.Tables {
		if result.Error != nil {
			fmt.Fprintf(out, "\n  %s: %s\n    then run: %s\n", printable(result.Table), printableLines(a.explain(result.Error).Error()), printable(result.NextCommand))
		}
	}
}

func trigger(run syncs.Run) string {
	if run.FullRefresh {
		return "full refresh"
	}
	return run.Trigger
}

func newSyncRuns(a *app) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "runs [NAME]",
		Short:   "List past runs, the newest first",
		Example: "  loader sync runs\n  loader sync runs nightly --limit 100 --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			if limit < 0 {
				return fault.New(fault.Usage, "--limit must not be negative")
			}
			runs, err := (&syncs.Runner{Client: client}).Runs(cmd.Context(), strings.Join(args, ""), limit)
			// History outlives a sync's place in the file, so the file is asked only about a name that has none.
			if err == nil && len(runs) == 0 && len(args) > 0 {
				_, err = a.chosenSyncs(args)
			}
			if err != nil {
				return err
			}
			return a.print(map[string]any{"runs": runs}, func(out io.Writer) { printSyncRuns(out, runs) })
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 20, "show at most `N` runs, or all with 0")
	return cmd
}

func printSyncRuns(out io.Writer, runs []syncs.Run) {
	table := grid{{"RUN", "SYNC", "STARTED", "TOOK", "TRIGGER", "STATUS", "ROWS", "FAILED"}}
	for _, run := range runs {
		took, rows := "", int64(0)
		if !run.Finished.IsZero() {
			took = run.Finished.Sub(run.Started).Round(100 * time.Millisecond).String()
		}
		var failed []string
		for _, result := range run.Tables {
			if result.Error != nil {
				failed = append(failed, result.Table)
			} else {
				rows += result.Rows.Read
			}
		}
		table.add(run.ID, run.Sync, clock(run.Started), took, trigger(run), string(run.Status), number(rows), strings.Join(failed, ", "))
	}
	table.print(out)
	for _, run := range runs {
		for _, result := range run.Tables {
			printSchemaChanges(out, "run "+run.ID+", "+result.Table+": ", result.SchemaChanges)
		}
	}
}
