package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
)

func newTableMaintain(a *app) *cobra.Command {
	var given *option.Set
	cmd := &cobra.Command{
		Use:   "maintain NS.NAME",
		Short: "Compact small files, fold in deletes, expire snapshots and remove orphans",
		Long: `Compact small files, fold in delete files, expire old snapshots and remove files that no
snapshot lists. It changes no row, keeps checkpoints, and is safe beside running loads.
A load whose snapshot has expired can no longer be rolled back.`,
		Example: `  loader table maintain shop.orders
  loader table maintain shop.orders --keep-for 720h --keep-last 10`,
		Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			done, err := client.Maintain(cmd.Context(), args[0], engine.MaintenanceOf(*given))
			if err != nil {
				return err
			}
			return a.printDone(done, func(out io.Writer) {
				fmt.Fprintf(out, "compacted %s into %s, folded in %s, expired %s, removed %s (%s)\n",
					count(done.FilesCompacted, "file"), number(done.FilesWritten), count(done.DeleteFilesGone, "delete file"),
					count(done.SnapshotsExpired, "snapshot"), count(done.Removed.Files, "unused file"), size(done.Removed.Bytes))
			})
		}),
	}
	given = addOptions(cmd.Flags(), option.Maintain)
	return cmd
}
