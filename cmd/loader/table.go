package main

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/load"
)

func newTable(a *app) *cobra.Command {
	return parent("table", "Create, inspect, change, roll back and maintain tables",
		`  loader table list
  loader table history shop.orders
  loader table rollback shop.orders --before orders-2026-12-25`,
		newTableCreate(a), newTableList(a), newTableShow(a), newTableHistory(a),
		newTableAlter(a), newTableRename(a), newTableDrop(a), newTableRollback(a), newTableMaintain(a))
}

func newTableCreate(a *app) *cobra.Command {
	var columns, partitionBy string
	var pairs []string
	cmd := &cobra.Command{
		Use:   "create NS.NAME --schema COLUMNS",
		Short: "Create an empty table",
		Example: `  loader table create shop.orders --schema 'id long not null, amount decimal(12,2), ts timestamptz'
  loader table create shop.clicks --schema 'id long, ts timestamptz' --partition-by 'day(ts)' \
      --property write.merge.mode=merge-on-read`,
		Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			parsed, err := schema.Parse(columns)
			if err != nil {
				return err
			}
			properties, err := parseProperties(pairs)
			if err != nil {
				return err
			}
			table, err := client.CreateTable(cmd.Context(), args[0], parsed, partitionBy, properties)
			if err != nil {
				return err
			}
			return a.printDone(describe(table), func(out io.Writer) { fmt.Fprintln(out, "created table", printable(table.Name)) })
		}),
	}
	cmd.Flags().StringVar(&columns, "schema", "", "the `COLUMNS`, like 'id long not null, amount decimal(12,2)'")
	cmd.Flags().StringVar(&partitionBy, "partition-by", "", "`FIELDS` that partition the table, like 'day(ts),bucket(16,id),region'")
	cmd.Flags().StringArrayVar(&pairs, "property", nil, "an Iceberg table property, as `KEY=VALUE` (repeatable)")
	_ = cmd.MarkFlagRequired("schema")
	return cmd
}

func newTableList(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the tables", Example: "  loader table list --lake /data/lake", Args: takes(),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, _ []string) error {
			names, err := client.Tables(cmd.Context())
			if err != nil {
				return err
			}
			return a.print(map[string]any{"tables": append([]string{}, names...)}, func(out io.Writer) {
				for _, name := range names {
					fmt.Fprintln(out, printable(name))
				}
			})
		}),
	}
}

// tableFacts is a table as --json prints it.
type tableFacts struct {
	Table       string            `json:"table"`
	UUID        string            `json:"uuid"`
	Location    string            `json:"location,omitempty"`
	Columns     []load.Column     `json:"columns"`
	PartitionBy string            `json:"partition_by,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
	Snapshot    *commit.Snapshot  `json:"snapshot,omitempty"`
}

func describe(table *commit.Table) tableFacts {
	return tableFacts{
		Table: table.Name, UUID: table.UUID, Location: table.Location, Columns: load.Columns(table.Schema, table.Schema),
		PartitionBy: table.Partition.Text(table.Schema), Properties: table.Properties, Snapshot: table.Head,
	}
}

func newTableShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show NS.NAME", Short: "Show a table's columns, partitioning and size", Example: "  loader table show shop.orders", Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			table, err := client.Table(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			facts := describe(table)
			return a.print(facts, facts.print)
		}),
	}
}

func (t tableFacts) print(out io.Writer) {
	printColumns(out, t.Columns)
	facts := grid{{"table", t.Table}}
	if t.Location != "" {
		facts.add("location", t.Location)
	}
	if t.PartitionBy != "" {
		facts.add("partitioned by", t.PartitionBy)
	}
	if head := t.Snapshot; head != nil && head.ID != "" {
		facts.add("snapshot", head.ID+", of "+clock(head.Time))
		facts.add("holds", count(head.Rows, "row")+" in "+count(head.Files, "file")+", "+size(head.Bytes))
	}
	for _, key := range slices.Sorted(maps.Keys(t.Properties)) {
		facts.add("property", key+" = "+t.Properties[key])
	}
	facts.print(out)
}

func newTableHistory(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "history NS.NAME", Short: "List a table's commits, oldest first", Example: "  loader table history shop.orders", Args: takes("NS.NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, client *engine.Client, args []string) error {
			history, err := client.History(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			result := map[string]any{"table": args[0], "snapshots": append([]commit.Snapshot{}, history...)}
			return a.print(result, func(out io.Writer) { printHistory(out, history) })
		}),
	}
}

func printHistory(out io.Writer, history []commit.Snapshot) {
	table := grid{{"TIME", "SNAPSHOT", "OPERATION", "INSERTED", "UPDATED", "DELETED", "TOTAL", "STREAM", "LABEL"}}
	for _, snapshot := range history {
		operation, counts := snapshot.Operation, []string{"", "", ""}
		if snapshot.Undone {
			operation += " (undone)"
		}
		if c := snapshot.Counts; c != nil {
			counts = []string{number(c.Inserted), number(c.Updated), number(c.Deleted)}
		}
		table.add(clock(snapshot.Time), snapshot.ID, operation, counts[0], counts[1], counts[2], number(snapshot.Rows), snapshot.StreamID, snapshot.Label)
	}
	table.print(out)
	for _, snapshot := range history {
		printSchemaChanges(out, clock(snapshot.Time)+"  ", snapshot.SchemaChanges)
	}
}
