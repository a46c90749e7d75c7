package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
)

func newGC(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "gc",
		Short: "Cancel idle streams, and delete staged files that no table uses",
		Long: `Cancel streams that have been idle for 48 hours, and delete staged files that no table uses.
A failed stream keeps its files for 48 hours, for 'stream retry'. It is safe beside running loads.`,
		Example: "  loader gc",
		Args:    takes(),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, _ []string) error {
			collected, err := client.GC(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(collected, func(out io.Writer) {
				fmt.Fprintf(out, "expired %s, deleted %s (%s)\n", count(collected.Expired, "stream"), count(collected.Files, "file"), size(collected.Bytes))
			})
		}),
	}
}
