package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/mirror"
	"github.com/lakeload/lakeload/internal/option"
)

func newMirror(a *app) *cobra.Command {
	var given *option.Set
	cmd := &cobra.Command{
		Use:   "mirror ADDRESS --into NAMESPACE",
		Short: "Make a namespace of tables equal to a whole PostgreSQL database",
		Long: `Make a namespace of tables equal to a whole PostgreSQL database, as of one moment.

public.orders becomes NAMESPACE.orders, and sales.leads becomes NAMESPACE.sales_leads. Each
run commits only what has changed, deletes and new columns included. A column is named as
TABLE.COLUMN, or as COLUMN for every table that has it.

One table's failure does not stop the others. Exit status: 0 all equal, 4 some tables failed,
3 another run is going or a commit's outcome is not yet known, 1 the run could not start or
--verify found a difference.`,
		Example: `  loader mirror postgres://app@db/shop --into shop
  loader mirror "$DB" --into shop --source-table 'public.*' --skip-table 'public.tmp_*' --exclude users.password_hash
  loader mirror "$DB" --into shop --capture log --verify
  loader mirror "$DB" --into shop --stop`,
		Args: takes("ADDRESS"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			observer, stop := a.watch()
			report := mirror.Run(cmd.Context(), client, mirror.Options{Address: args[0], Given: *given}, observer)
			stop()
			return a.printMirror(report)
		}),
	}
	given = addOptions(cmd.Flags(), option.Mirror|option.MirrorRun)
	return cmd
}

// printMirror prints a run's outcome, and returns its error.
func (a *app) printMirror(report mirror.Report) error {
	failures := report.Failures()
	a.printMirrorFailures(a.stderr, "", report)
	// A closed pipe must not turn commits into status 1.
	_ = a.print(report, func(out io.Writer) {
		printMirroredTables(out, "", report)
		if line := mirrorOutcome(report); line != "" {
			fmt.Fprintln(out, line)
		}
	})
	switch {
	case report.Error == nil:
		return nil
	case report.Status == mirror.Differs:
		return exitError{exitFailed, report.Error}
	case slices.ContainsFunc(failures, func(t mirror.TableReport) bool { return t.Status != load.Unknown }):
		return exitError{exitSomeFailed, fault.New(report.Error.Code, "%d of %s failed", len(failures), count(len(report.Tables), "table"))}
	default:
		return report.Error
	}
}

func (a *app) printMirrorFailures(out io.Writer, prefix string, report mirror.Report) {
	for _, table := range report.Failures() {
		fmt.Fprintf(out, "%s%s failed: %s\n", prefix, printable(table.Table), printableLines(a.explain(table.Error).Error()))
	}
}

func heldLog(slot *mirror.Slot) string {
	return "slot " + slot.Name + " keeps " + humanize.IBytes(uint64(slot.Held)) + " of log"
}

// printMirroredTables leaves out the tables of which there is nothing to say.
func printMirroredTables(out io.Writer, prefix string, report mirror.Report) {
	for _, table := range report.Tables {
		var line string
		switch {
		case table.Status == mirror.Dropped:
			line = "kept, although the source no longer has " + table.SourceTable
		case table.Status == mirror.Skipped:
			line = "kept as it was, since the options leave out " + table.SourceTable
		case table.Error != nil:
			continue
		case table.Status == load.Committed || table.Status == load.DryRun:
			line = map[mirror.Method]string{mirror.Copy: "copied", mirror.Compare: "compared", mirror.Follow: "from the log"}[table.Method] + ", " + changeCounts(table.Rows)
		case table.Reason != "":
			line = "compared, no changes"
		default:
			continue
		}
		if table.Reason != "" {
			line += " (" + table.Reason + ")"
		}
		fmt.Fprintln(out, printable(prefix+table.Table+": "+line))
		printSchemaChanges(out, prefix+"  ", table.SchemaChanges)
	}
}

func changeCounts(rows load.Rows) string {
	return fmt.Sprintf("%s inserted, %s updated, %s deleted", number(rows.Inserted), number(rows.Updated), number(rows.Deleted))
}

// mirrorOutcome is one line on a run that did not fail.
func mirrorOutcome(report mirror.Report) string {
	mirrored := slices.DeleteFunc(slices.Clone(report.Tables), func(t mirror.TableReport) bool { return t.Method == "" })
	tables, into := count(len(mirrored), "table"), printable(report.Into)
	if len(mirrored) > 0 && mirrored[0].Verified {
		tables += ", verified"
	}
	if slot := report.Slot; slot != nil && report.Capture == mirror.ByLog {
		tables += "; " + heldLog(slot)
	}
	switch removed := strings.Join(report.Removed, " and "); {
	case report.Error != nil:
		return ""
	case report.Status == load.DryRun && removed != "":
		return "dry run, so nothing was changed. It would remove " + removed
	case report.Status == load.DryRun:
		return fmt.Sprintf("dry run, so nothing was changed. For %s: %s in %s", into, changeCounts(report.Rows), tables)
	case report.Status == mirror.Stopped && removed == "":
		return "stopped: the mirror has nothing on the server, and its tables stay"
	case report.Status == mirror.Stopped:
		return "stopped: removed " + removed + "; the tables stay"
	case report.Status == load.NoChanges:
		return fmt.Sprintf("no changes: %s equals its source in %s", into, tables)
	default:
		return fmt.Sprintf("mirrored into %s: %s in %s", into, changeCounts(report.Rows), tables)
	}
}
