package main

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/sys/shell"
)

func newStreamStatus(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status ID",
		Short: "Show a stream's state, slots, history and error",
		Example: `  loader stream status "$id"
  loader stream status --table shop.orders --label orders-2026-12-25 --json`,
	}
	return a.onStream(cmd, false, func(ctx context.Context, stream *engine.Stream, _ []string) error {
		status, err := stream.Status(ctx)
		if err != nil {
			return err
		}
		if status.Error != nil {
			status.Error = a.explain(status.Error)
		}
		status.Next = shell.ExtendAll(status.Next, a.flagArguments())
		return a.print(status, func(out io.Writer) { printStreamStatus(out, status) })
	})
}

func printStreamStatus(out io.Writer, status engine.Status) {
	facts := grid{{"stream", status.StreamID}, {"state", string(status.State)}, {"table", status.Table}, {"operation", string(status.Operation)}}
	failure := ""
	if status.Error != nil {
		failure = status.Error.Error()
	}
	for _, fact := range [][]string{
		{"label", status.Label}, {"snapshot", status.SnapshotID}, {"retry of", status.RetryOf}, {"error", failure}, {"next", status.Next},
	} {
		if fact[1] != "" {
			facts.add(fact...)
		}
	}
	facts.print(out)

	if len(status.Slots) > 0 {
		slots := grid{{"SLOT", "ATTEMPT", "STATE", "ROWS", "REJECTED", "FILTERED", "FILES", "SIZE"}}
		for _, slot := range status.Slots {
			cells := []string{strconv.Itoa(slot.Slot), strconv.Itoa(slot.Attempt), "unfinished", "", "", "", "", ""}
			if slot.Finished {
				cells = append(cells[:2], "finished", number(slot.Rows), number(slot.Rejected), number(slot.Filtered), number(slot.Files), size(slot.Bytes))
			}
			slots.add(cells...)
		}
		fmt.Fprintln(out)
		slots.withoutZeros("FILTERED").print(out)
	}
	history := grid{{"TIME", "STATE"}}
	for _, event := range status.History {
		history.add(clock(event.Time), string(event.State), event.Reason)
	}
	fmt.Fprintln(out)
	history.print(out)
}

func newStreamList(a *app) *cobra.Command {
	var filter engine.StreamFilter
	var states []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List streams, newest first",
		Example: `  loader stream list
  loader stream list --table shop.orders --only commit_submitted,commit_failed`,
		Args: takes(),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, _ []string) (err error) {
			if filter.States, err = engine.ParseStates(states); err != nil {
				return err
			}
			streams, err := client.Streams(cmd.Context(), filter)
			if err != nil {
				return err
			}
			if len(streams) == filter.Limit && !cmd.Flags().Changed("limit") {
				a.note("these are the newest %d; --limit 0 lists all", filter.Limit)
			}
			return a.print(map[string]any{"streams": streams}, func(out io.Writer) {
				table := grid{{"STREAM", "STATE", "TABLE", "UPDATED", "LABEL"}}
				for _, stream := range streams {
					table.add(stream.StreamID, string(stream.State), stream.Table, clock(stream.UpdatedAt), stream.Label)
				}
				table.print(out)
			})
		}),
	}
	cmd.Flags().StringVarP(&filter.Table, "table", "t", "", "list only the streams of `NS.NAME`")
	cmd.Flags().StringSliceVar(&states, "only", nil, "list only streams in these `STATES`")
	cmd.Flags().IntVar(&filter.Limit, "limit", 100, "list at most `N`, or with 0 all")
	return cmd
}
