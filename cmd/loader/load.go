package main

import (
	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/option"
)

func newLoad(a *app) *cobra.Command {
	var given *option.Set
	cmd := &cobra.Command{
		Use:   "load SOURCE... --table NS.NAME",
		Short: "Load files, a topic or a database table into a table, in one commit",
		Long: `Load files, a topic or a database table into a table, in one commit.

A SOURCE is a file, a folder, a pattern, - for standard input, or an s3:// address.
A topic, kafka://HOST:PORT/TOPIC or datahub://ENDPOINT/PROJECT/TOPIC, is read from
the table's checkpoint to its present end.
A database, postgres://…, gives --source-table or --query from one consistent snapshot.
Formats, compression and CSV dialects are told apart by content. A missing table is
created, from --schema or from the data. A load that fails changes nothing.`,
		Example: `  loader load orders.csv --table shop.orders
  loader load 'exports/*.jsonl.gz' --table shop.clicks --label clicks-2026-12-25
  loader load changes.csv --table shop.orders --mode upsert --key order_id --order-by updated_at
  loader load today/ --table shop.sales --mode overwrite --partition 'day(ts)=2026-12-25'
  loader load drop/ --table shop.prices --incremental --max-bad-rows 10 --rejects bad.jsonl
  loader load kafka://broker:9092/orders --table shop.orders --mode upsert --key id --envelope debezium
  loader load postgres://app@db/shop --source-table public.orders --table shop.orders --cursor updated_at`,
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			client, err := a.client()
			if err != nil {
				return a.printReport(load.Report{Status: load.Failed, Error: load.Explain(err)})
			}
			observer, stop := a.watch()
			report := load.Run(cmd.Context(), client, load.Options{Sources: args, Given: *given, Stdin: a.stdin}, observer)
			stop()
			return a.printReport(report)
		}),
	}
	given = addOptions(cmd.Flags(), option.Load|option.Run)
	return cmd
}
