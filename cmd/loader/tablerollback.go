package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
)

func newTableRollback(a *app) *cobra.Command {
	var to commit.Rollback
	cmd := &cobra.Command{
		Use:   "rollback NS.NAME --before STREAM|LABEL|SNAPSHOT | --to SNAPSHOT",
		Short: "Undo a load and every commit after it, or redo them",
		Long: `Undo a load or an alter and every commit after it, other engines' too. The table's
checkpoints go back with it, as do columns that were retyped, renamed or dropped, and the
labels of the undone loads can be used again. --to a snapshot that was undone redoes it.`,
		Example: `  loader table rollback shop.orders --before orders-2026-12-25
  loader table rollback shop.orders --to 4127503958812214270 --dry-run`,
		Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			moved, err := client.Rollback(cmd.Context(), args[0], to)
			if err != nil {
				return err
			}
			return a.printDone(moved, func(out io.Writer) { printRollback(out, printable(args[0]), moved) })
		}),
	}
	cmd.Flags().StringVar(&to.Before, "before", "", "the first commit to undo, by its `STREAM` id, its label or its snapshot")
	cmd.Flags().StringVar(&to.Snapshot, "to", "", "the `SNAPSHOT` to return to, even one that was undone")
	cmd.Flags().BoolVar(&to.DryRun, "dry-run", false, "list what would be undone or redone, and change nothing")
	return cmd
}

func printRollback(out io.Writer, table string, moved commit.RolledBack) {
	var parts []string
	if len(moved.Undone) > 0 || len(moved.Redone) == 0 {
		parts = append(parts, "undoing "+countCommits(len(moved.Undone), len(moved.Streams), moved.Others))
	}
	direction := "back"
	if len(moved.Redone) > 0 {
		direction, parts = "forward", append(parts, "redoing "+countCommits(len(moved.Redone), len(moved.RedoneStreams), moved.RedoneOthers))
	}
	switch what := strings.Join(parts, ", and "); {
	case moved.SnapshotID != "":
		fmt.Fprintf(out, "rolled %s %s, %s (snapshot %s)\n", table, direction, what, moved.SnapshotID)
	case len(moved.Undone)+len(moved.Redone)+len(moved.SchemaChanges) == 0:
		fmt.Fprintf(out, "table %s is in that state already; nothing changed\n", table)
	default:
		fmt.Fprintf(out, "dry run: would roll %s %s, %s\n", table, direction, what)
		var commits grid
		for i, snapshots := range [][]commit.Snapshot{moved.Undone, moved.Redone} {
			for _, s := range snapshots {
				commits.add([]string{"  undo", "  redo"}[i], clock(s.Time), s.ID, s.Operation, s.StreamID, s.Label)
			}
		}
		commits.print(out)
	}
	printSchemaChanges(out, "  ", moved.SchemaChanges)
}

// countCommits takes those that are neither loads nor other engines' for alters.
func countCommits(all, loads, others int) string {
	var parts []string
	if loads > 0 || all == 0 {
		parts = append(parts, count(loads, "load"))
	}
	if alters := all - loads - others; alters > 0 {
		parts = append(parts, count(alters, "alter"))
	}
	if others > 0 {
		parts = append(parts, count(others, "other commit"))
	}
	return strings.Join(parts, " and ")
}
