package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
)

func newTableMaintain(a *app) *cobra.Command {
	var options commit.Maintenance
	var keepFor time.Duration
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
			if keepFor < 0 || options.KeepLast < 0 || options.OrphanAge < 0 {
				return fault.New(fault.Usage, "--keep-for, --keep-last and --orphan-age cannot be negative")
			}
			if cmd.Flags().Changed("keep-for") {
				options.KeepFor = &keepFor
			}
			done, err := client.Maintain(cmd.Context(), args[0], options)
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
	cmd.Flags().DurationVar(&keepFor, "keep-for", 0, "keep snapshots younger than this `DURATION` (default: the table's setting, or 120h)")
	cmd.Flags().IntVar(&options.KeepLast, "keep-last", 0, "keep at least the newest `N` snapshots (default: the table's setting, or 1)")
	cmd.Flags().DurationVar(&options.OrphanAge, "orphan-age", 72*time.Hour,
		"remove unlisted files only past this `DURATION`; it must outlast any write by another engine or state store")
	return cmd
}
