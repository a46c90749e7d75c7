package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/datahub/topicadmin"
)

func newTopicCreate(a *app) *cobra.Command {
	var config datahub.TopicConfig
	var columns, table, ttl string
	var descriptions, nullable []string
	cmd := &cobra.Command{
		Use:   "create ADDRESS [--schema FIELDS | --from-table NS.NAME]",
		Short: "Create a topic, and its project if that is missing",
		Long: `Create a topic, and its project if that is missing.

With --schema or --from-table it is a TUPLE topic, whose records have fields.
Without them it is a BLOB topic, whose records are bytes.`,
		Example: "  loader topic create " + exampleTopic + " --schema 'id long not null, amount decimal' --shards 4\n" +
			"  loader topic create " + exampleTopic + " --from-table shop.orders --describe id='order number'",
		Args: takes("ADDRESS"),
	}
	flags := cmd.Flags()
	cmd.RunE = a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, _ []string) (err error) {
		if config.TTLDays, err = topicadmin.ParseTTL(ttl); err != nil {
			return err
		}
		kind := "TUPLE"
		switch {
		case flags.Changed("schema"):
			config.Schema, err = topicadmin.ParseFields(columns, a.noteText)
		case flags.Changed("from-table"):
			config.Schema, err = a.fieldsOfTable(ctx, table)
		default:
			kind = "BLOB"
		}
		if err == nil {
			err = topicadmin.Adjust(config.Schema, descriptions, nullable)
		}
		if err == nil {
			err = topic.Create(ctx, config)
		}
		if err != nil {
			return err
		}
		return a.changed(ctx, topic, "created %s topic %s with %s", kind, topic.Address.Name(), count(config.Shards, "shard"))
	})
	flags.SortFlags = false
	flags.StringVar(&columns, "schema", "", "the `FIELDS`, like 'id long not null, amount decimal, extra json'")
	flags.StringVar(&table, "from-table", "", "take the fields, with their descriptions and nullability, from the table `NS.NAME`")
	flags.StringArrayVar(&descriptions, "describe", nil, "a field's description, as `COL=TEXT` (repeatable)")
	flags.StringSliceVar(&nullable, "nullable", nil, "let the field `COL` be NULL (repeatable)")
	flags.IntVar(&config.Shards, "shards", 1, "start with `N` shards")
	flags.StringVar(&ttl, "ttl", "3", "how many `DAYS` records are kept, from 1 to 7")
	flags.BoolVar(&config.ExtendMode, "extend-mode", false, "let shards be added, and never split or merged; Kafka clients need this")
	flags.StringVar(&config.Comment, "comment", "", "a `TEXT` that describes the topic")
	cmd.MarkFlagsMutuallyExclusive("schema", "from-table")
	return cmd
}

func (a *app) fieldsOfTable(ctx context.Context, name string) (datahub.Schema, error) {
	client, err := a.client()
	if err != nil {
		return nil, fault.From(err)
	}
	table, err := client.Table(ctx, name)
	if err != nil {
		return nil, fault.From(err)
	}
	return topicadmin.FieldsOf(table.Schema, a.noteText), nil
}

func newTopicAddField(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "add-field ADDRESS NAME TYPE", Short: "Append a field, which is NULL in older records",
		Example: "  loader topic add-field " + exampleTopic + " coupon string",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && strings.Contains(args[1], " ") {
				return nil
			}
			return takes("ADDRESS", "NAME", "TYPE")(cmd, args)
		},
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, args []string) error {
			fields, err := topicadmin.ParseFields(strings.Join(args, " "), a.noteText)
			if err != nil {
				return err
			}
			if len(fields) != 1 || fields[0].NotNull || fields[0].Comment != "" {
				return fault.New(fault.Usage, "add-field takes one name and one type: the field is nullable, and has no description")
			}
			if err := topic.Handle.AppendField(ctx, fields[0].Name, fields[0].Type); err != nil {
				return err
			}
			return a.changed(ctx, topic, "added field %s %s to topic %s", fields[0].Name, fields[0].Type, topic.Address.Name())
		}),
	}
}
