package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
)

func newTableAlter(a *app) *cobra.Command {
	var edits engine.TableEdits
	var partitionBy, pairs []string
	cmd := &cobra.Command{
		Use:   "alter NS.NAME",
		Short: "Change a table's columns, partitioning or properties",
		Long: `Change a table's columns, partitioning or properties, all in one commit. If a stored value
would change, it names that value and changes nothing. Each flag can be repeated, and a
nested field is named by its dotted path.`,
		Example: `  loader table alter shop.orders --add-column 'note string' --retype 'amount=decimal(14,4)'
  loader table alter shop.orders --rename-column address.zip=postcode --partition-by 'month(ts)'`,
		Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) (err error) {
			if edits.Properties, err = parseProperties(pairs); err != nil {
				return err
			}
			if cmd.Flags().Changed("partition-by") {
				edits.PartitionBy = new(strings.Join(partitionBy, ","))
			}
			altered, err := client.AlterTable(cmd.Context(), args[0], edits)
			if err != nil {
				return err
			}
			result := alteredTable{Table: args[0], Altered: altered, Properties: slices.Sorted(maps.Keys(altered.Properties))}
			return a.printDone(result, result.print)
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&edits.Columns.Add, "add-column", nil, "add a `COLUMN`, like 'note string'")
	flags.StringArrayVar(&edits.Columns.Drop, "drop-column", nil, "drop a `COLUMN` with its values")
	flags.StringArrayVar(&edits.Columns.Rename, "rename-column", nil, "give a column another name: `OLD=NEW`")
	flags.StringArrayVar(&edits.Columns.Retype, "retype", nil, "give a column another type, if every value converts exactly: `COLUMN=TYPE`")
	flags.StringArrayVar(&partitionBy, "partition-by", nil, "`FIELDS` that partition later rows, like 'day(ts),region', or '' for none")
	flags.StringArrayVar(&pairs, "property", nil, "set an Iceberg table property: `KEY=VALUE`")
	_ = flags.SetAnnotation("partition-by", mayBeEmptyKey, []string{"true"})
	return cmd
}

func parseProperties(pairs []string) (map[string]string, error) {
	properties := map[string]string{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, fault.New(fault.Usage, "--property takes KEY=VALUE")
		}
		properties[key] = value
	}
	return properties, nil
}

// alteredTable is what table alter prints. It only names the properties, since a value may be a secret.
type alteredTable struct {
	Table string `json:"table"`
	engine.Altered
	Properties []string `json:"properties,omitempty"`
}

func (t alteredTable) print(out io.Writer) {
	if !t.Changed {
		fmt.Fprintf(out, "table %s is so already; nothing changed\n", printable(t.Table))
		return
	}
	fmt.Fprintln(out, "altered table", printable(t.Table))
	printSchemaChanges(out, "  ", t.SchemaChanges)
	if t.PartitionBy != nil && *t.PartitionBy == "" {
		fmt.Fprintln(out, "  later rows are not partitioned")
	} else if t.PartitionBy != nil {
		fmt.Fprintln(out, "  later rows are partitioned by", printable(*t.PartitionBy))
	}
	for _, key := range t.Properties {
		fmt.Fprintln(out, "  set property", printable(key))
	}
}
