package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
)

func newTableRollback(a *app) *cobra.Command {
	var before string
	cmd := &cobra.Command{
		Use:   "rollback NS.NAME --before STREAM|LABEL",
		Short: "Undo a load and every commit after it",
		Long: `Undo a load and every commit after it, other engines' too. The table's checkpoints go
back with it, and the labels of the undone loads can be used again.`,
		Example: "  loader table rollback shop.orders --before orders-2026-12-25",
		Args:    takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			undone, err := client.Rollback(cmd.Context(), args[0], before)
			if err != nil {
				return err
			}
			return a.printDone(undone, func(out io.Writer) {
				what := count(len(undone.Streams), "load")
				if undone.Others > 0 {
					what += " and " + count(undone.Others, "other commit")
				}
				fmt.Fprintf(out, "rolled %s back, undoing %s (snapshot %s)\n", printable(args[0]), what, undone.SnapshotID)
			})
		}),
	}
	cmd.Flags().StringVar(&before, "before", "", "the first load to undo, by its `STREAM` id or its label")
	_ = cmd.MarkFlagRequired("before")
	return cmd
}
