package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
)

func newTableRename(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "rename NS.NAME NS.NEW",
		Short: "Give a table another name",
		Long: `Give a table another name. Its rows, history, labels and checkpoints go with it, and its
open streams are cancelled. A later load to the old name makes a new table.`,
		Example: "  loader table rename shop.orders archive.orders_2026",
		Args:    takes("NS.NAME", "NS.NEW"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			if err := client.RenameTable(cmd.Context(), args[0], args[1]); err != nil {
				return err
			}
			return a.printDone(map[string]any{"table": args[1], "renamed_from": args[0]}, func(out io.Writer) {
				fmt.Fprintf(out, "renamed table %s to %s\n", printable(args[0]), printable(args[1]))
			})
		}),
	}
}

// droppedTable is what table drop prints with --json.
type droppedTable struct {
	Table    string        `json:"table"`
	Location string        `json:"location,omitempty"`
	Purged   *commit.Swept `json:"purged,omitempty"`
}

func newTableDrop(a *app) *cobra.Command {
	var purge, yes bool
	cmd := &cobra.Command{
		Use:   "drop NS.NAME",
		Short: "Remove a table, with its labels and checkpoints",
		Long: `Remove a table, with its labels and checkpoints. It asks first, and without a terminal it
needs --yes. An Iceberg table's files stay unless you add --purge. A PostgreSQL table's
rows always go, and one that a view or a foreign key depends on is refused.`,
		Example: "  loader table drop shop.scratch --purge --yes",
		Args:    takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			table, err := client.Table(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			hasFiles := client.Capabilities().AdoptsFiles
			question := "Drop table " + table.Name + " and delete its rows for good?"
			if hasFiles && !purge {
				question = "Drop table " + table.Name + ", leaving its files in " + table.Location + "?"
			}
			switch {
			case yes:
			case !a.onTerminal():
				return fault.New(fault.Usage, "table %s was not dropped, since there is no terminal on which to ask first", table.Name).WithHint("to drop it, add --yes")
			case !a.confirm(cmd.Context(), question):
				return fault.New(fault.Cancelled, "table %s was not dropped", table.Name).WithHint("answer yes, or give --yes")
			}
			swept, err := client.DropTable(cmd.Context(), table, purge)
			if err != nil {
				return err
			}
			result, files := droppedTable{Table: table.Name, Location: table.Location}, ""
			if hasFiles && purge {
				result.Purged, files = &swept, " and deleted "+count(swept.Files, "file")+" ("+size(swept.Bytes)+")"
			} else if hasFiles {
				files = "; its files stay in " + table.Location
			}
			return a.printDone(result, func(out io.Writer) { fmt.Fprintln(out, printable("dropped table "+table.Name+files)) })
		}),
	}
	cmd.Flags().BoolVar(&purge, "purge", false, "also delete the files that are this table's alone")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (a *app) onTerminal() bool {
	file, ok := a.stdin.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
