package main

import (
	"bufio"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

var errEnoughRows = errors.New("the limit is reached")

func newScan(a *app) *cobra.Command {
	var given *option.Set
	var format string
	var limit int
	var spreadsheet bool
	cmd := &cobra.Command{
		Use:   "scan NS.NAME",
		Short: "Print a table's rows",
		Long: `Print a table's rows. What jsonl prints loads again as the same values into a table
with the same columns. In CSV a NULL is an empty field and the empty string is "".
So that no row of it is taken for a blank line, a header or a total, load it with
  --keep-empty-rows --skip-rows 0 --header-rows 1 --skip-footer 0 --repeated-header keep --quote '"'`,
		Example: `  loader scan shop.orders --limit 10
  loader scan shop.orders --select id,amount --where "region = 'eu' and amount > 100"
  loader scan shop.orders --format jsonl --snapshot 4213550816339262231 > then.jsonl`,
		Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			out := bufio.NewWriterSize(a.stdout, 64<<10)
			printer, err := newRowPrinter(out, format, a.json, spreadsheet)
			if err != nil {
				return err
			}
			if limit < 0 {
				return fault.New(fault.Usage, "--limit cannot be negative")
			}
			limited, started := cmd.Flags().Changed("limit"), false
			err = client.Query(cmd.Context(), args[0], *given, func(columns schema.Schema) error {
				started, a.printed = true, true
				if err := printer.start(columns); err != nil || !limited || limit > 0 {
					return err
				}
				return errEnoughRows
			}, func(batch *rows.Batch) error {
				for row := range batch.Len {
					limit--
					if err := printer.row(batch, row); err != nil {
						return err
					}
					// Under --where the next row may be far off.
					if limited && limit == 0 {
						return errEnoughRows
					}
				}
				return nil
			})
			if errors.Is(err, errEnoughRows) {
				err = nil
			}
			if started {
				printer.end(err)
			}
			return errors.Join(err, out.Flush())
		}),
	}
	cmd.Flags().StringVar(&format, "format", "table", "`FORMAT`: table, csv or jsonl")
	cmd.Flags().IntVar(&limit, "limit", 0, "print at most `N` rows")
	cmd.Flags().BoolVar(&spreadsheet, "spreadsheet", false, "in CSV, put an apostrophe before text that a spreadsheet would run as a formula")
	given = addOptions(cmd.Flags(), option.Scan)
	return cmd
}
