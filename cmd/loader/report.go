package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/load"
)

// printReport prints the outcome of a load or a commit, and returns its error.
func (a *app) printReport(report load.Report) error {
	report.Error = a.explain(report.Err())
	// A closed pipe must not turn a commit into status 1, which says that nothing changed.
	_ = a.print(report, func(out io.Writer) {
		if report.Columns != nil {
			printColumns(out, report.Columns)
			printBadRows(out, report)
		}
		if line := outcome(report); line != "" {
			if skipped := len(report.SkippedFiles); skipped > 0 {
				line += "; " + count(int64(skipped), "broken file") + " skipped"
			}
			fmt.Fprintln(out, line)
			printSchemaChanges(out, "  ", report.SchemaChanges)
		}
	})
	return report.Err()
}

// outcome is one line on a load that did not fail.
func outcome(report load.Report) string {
	table, where := printable(report.Table), "stream "+report.StreamID
	if report.SnapshotID != "" {
		where = "snapshot " + report.SnapshotID + ", " + where
	}
	switch report.Status {
	case load.Committed:
		return fmt.Sprintf("committed to %s: %s (%s)", table, rowCounts(report.Rows), where)
	case load.AlreadyCommitted:
		return fmt.Sprintf("already committed to %s: %s (%s)", table, rowCounts(report.Rows), where)
	case load.NoChanges:
		return fmt.Sprintf("no changes: there is nothing new for %s", table)
	case load.DryRun:
		return fmt.Sprintf("dry run, so nothing was changed. For %s: %s", table, rowCounts(report.Rows))
	default:
		return ""
	}
}

func printSchemaChanges(out io.Writer, prefix string, changes []schema.Change) {
	for _, change := range changes {
		fmt.Fprintln(out, printable(prefix+change.String()))
	}
}

func rowCounts(rows load.Rows) string {
	parts := []string{count(rows.Read, "row") + " read", number(rows.Inserted) + " inserted"}
	for _, part := range []struct {
		n    int64
		what string
	}{{rows.Updated, "updated"}, {rows.Deletes, "marked as deletes"}, {rows.Superseded, "superseded"}, {rows.Rejected, "rejected"}, {rows.Filtered, "filtered"}} {
		if part.n > 0 {
			parts = append(parts, number(part.n)+" "+part.what)
		}
	}
	text := strings.Join(parts, ", ")
	if rows.Deleted > 0 {
		text += "; " + number(rows.Deleted) + " deleted from the table"
	}
	return text
}

func printColumns(out io.Writer, columns []load.Column) {
	table := grid{{"COLUMN", "TYPE"}}
	for _, column := range columns {
		spelled := column.Type
		if column.Required {
			spelled += " not null"
		}
		if len(column.Hashed) > 0 {
			spelled += " (" + strings.TrimSuffix("hashed: "+strings.Join(column.Hashed, ", "), ": "+column.Name) + ")"
		}
		table.add(column.Name, spelled, column.Change, column.Doc)
	}
	table.print(out)
	fmt.Fprintln(out)
}

func printBadRows(out io.Writer, report load.Report) {
	for _, bad := range report.BadRows {
		place := bad.Location
		if bad.Column != "" {
			place += ", column " + bad.Column
		}
		fmt.Fprintf(out, "bad row: %s: %s\n", printable(place), printable(bad.Reason))
	}
	if more := report.Rows.Rejected - int64(len(report.BadRows)); more > 0 {
		fmt.Fprintf(out, "and %s\n", count(more, "more bad row"))
	}
}
