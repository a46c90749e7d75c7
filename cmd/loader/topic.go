package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/datahub"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/datahub/topicadmin"
)

const exampleTopic = "datahub://dh-cn-hangzhou.aliyuncs.com/shop/orders"

func newTopic(a *app) *cobra.Command {
	cmd := parent("topic", "Manage DataHub topics",
		"  loader topic create "+exampleTopic+" --from-table shop.orders\n  loader topic show "+exampleTopic,
		newTopicCreate(a), newTopicList(a), newTopicShow(a), newTopicDelete(a), newTopicAddField(a), newTopicUpdate(a),
		newTopicSplit(a), newTopicMerge(a), newTopicExtend(a), newTopicPut(a), newTopicServe(a))
	cmd.Long = `Manage DataHub topics.

An ADDRESS is datahub://ENDPOINT/PROJECT/TOPIC, with ?tls=false for a local server.
Credentials come from DATAHUB_ACCESS_ID and DATAHUB_ACCESS_KEY.`
	return cmd
}

func (a *app) noteText(text string) { a.note("%s", text) }

// withTopic is action for a command whose first argument is a topic's address. run gets the others.
func (a *app) withTopic(run func(ctx context.Context, topic *topicadmin.Topic, args []string) error) func(*cobra.Command, []string) error {
	return a.action(func(cmd *cobra.Command, args []string) error {
		topic, err := topicadmin.Open(args[0], a.noteText)
		if err != nil {
			return err
		}
		return topic.Address.Explain(run(cmd.Context(), topic, args[1:]))
	})
}

// changed reports a change with a line of text, or with --json as the topic now is.
func (a *app) changed(ctx context.Context, topic *topicadmin.Topic, format string, args ...any) error {
	var result any = map[string]string{"topic": topic.Address.Name()}
	if a.json {
		// The change is made, and must not be reported as a failure.
		if facts, err := topic.Describe(ctx); err == nil {
			result = facts
		}
	}
	return a.print(result, func(out io.Writer) { fmt.Fprintln(out, printable(fmt.Sprintf(format, args...))) })
}

func newTopicList(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list datahub://ENDPOINT[/PROJECT]", Short: "List the topics of a project, or of all projects", Args: takes("ADDRESS"),
		Example: "  loader topic list datahub://dh-cn-hangzhou.aliyuncs.com/shop",
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			names, err := topicadmin.List(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(map[string]any{"topics": names}, func(out io.Writer) {
				for _, name := range names {
					fmt.Fprintln(out, printable(name))
				}
			})
		}),
	}
}

func newTopicShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ADDRESS", Short: "Show a topic's fields, shards and settings", Example: "  loader topic show " + exampleTopic, Args: takes("ADDRESS"),
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, _ []string) error {
			facts, err := topic.Describe(ctx)
			if err != nil {
				return err
			}
			return a.print(facts, func(out io.Writer) { printTopic(out, facts) })
		}),
	}
}

func printTopic(out io.Writer, t topicadmin.Facts) {
	facts := grid{{"topic", t.Topic}, {"type", t.Type}, {"created", clock(t.Created)}, {"ttl", count(t.TTLDays, "day")}}
	if t.Comment != "" {
		facts.add("comment", t.Comment)
	}
	if t.ExtendMode {
		facts.add("mode", "extension: shards can only be added")
		facts.add("kafka", t.Kafka)
	} else {
		facts.add("mode", "shards can be split and merged")
	}
	facts.print(out)
	fields := grid{{}, {"FIELD", "TYPE", "DESCRIPTION"}}
	for _, field := range t.Fields {
		spelled := string(field.Type)
		if field.NotNull {
			spelled += " not null"
		}
		fields.add(field.Name, spelled, field.Comment)
	}
	if len(t.Fields) > 0 {
		fields.print(out)
	}
	shards := grid{{}, {"SHARD", "STATE", "PARENTS", "FROM HASH KEY", "TO HASH KEY"}}
	for _, shard := range t.Shards {
		shards.add(shard.ID, string(shard.State), strings.Join(shard.Parents, ","), shard.BeginHashKey, shard.EndHashKey)
	}
	shards.print(out)
}

func newTopicDelete(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "delete ADDRESS", Short: "Delete a topic with its records", Example: "  loader topic delete " + exampleTopic + " --yes", Args: takes("ADDRESS"),
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, _ []string) error {
			if _, err := topic.Handle.Info(ctx); err != nil {
				return err
			}
			name := topic.Address.Name()
			if !yes && !a.confirm(ctx, "Delete topic "+name+" with all its records and subscriptions?") {
				return fault.New(fault.Cancelled, "topic %s was not deleted", name).WithHint("answer yes, or give --yes")
			}
			if err := topic.Handle.Delete(ctx); err != nil {
				return err
			}
			return a.print(map[string]any{"topic": name, "deleted": true}, func(out io.Writer) { fmt.Fprintln(out, "deleted topic", name) })
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

// confirm asks a question. No answer is no.
func (a *app) confirm(ctx context.Context, question string) bool {
	fmt.Fprintf(a.stderr, "%s [y/N] ", printable(question))
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(a.stderr)
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func newTopicUpdate(a *app) *cobra.Command {
	var ttl, comment string
	cmd := &cobra.Command{
		Use: "update ADDRESS", Short: "Change a topic's TTL or comment", Example: "  loader topic update " + exampleTopic + " --ttl 7d", Args: takes("ADDRESS"),
	}
	cmd.RunE = a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, _ []string) error {
		var update datahub.TopicUpdate
		if cmd.Flags().Changed("comment") {
			update.Comment = &comment
		}
		if cmd.Flags().Changed("ttl") {
			days, err := topicadmin.ParseTTL(ttl)
			if err != nil {
				return err
			}
			update.TTLDays = &days
		}
		if err := topic.Handle.Update(ctx, update); err != nil {
			return err
		}
		return a.changed(ctx, topic, "updated topic %s", topic.Address.Name())
	})
	cmd.Flags().StringVar(&ttl, "ttl", "", "how many `DAYS` records are kept, from 1 to 7")
	cmd.Flags().StringVar(&comment, "comment", "", "a `TEXT` that describes the topic")
	cmd.MarkFlagsOneRequired("ttl", "comment")
	return cmd
}

func newTopicSplit(a *app) *cobra.Command {
	var at string
	cmd := &cobra.Command{
		Use: "split ADDRESS SHARD", Short: "Split a shard in two", Example: "  loader topic split " + exampleTopic + " 0", Args: takes("ADDRESS", "SHARD"),
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, args []string) error {
			var children []string
			if err := topic.Reshard(ctx, func() (err error) {
				children, err = topic.Handle.SplitShard(ctx, args[0], at)
				return err
			}); err != nil {
				return err
			}
			return a.changed(ctx, topic, "split shard %s into %s", args[0], strings.Join(children, " and "))
		}),
	}
	cmd.Flags().StringVar(&at, "at", "", "the hash `KEY` to split at, of 32 hex digits (default: the middle)")
	return cmd
}

func newTopicMerge(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "merge ADDRESS SHARD SHARD", Short: "Merge two adjacent shards", Example: "  loader topic merge " + exampleTopic + " 1 2",
		Args: takes("ADDRESS", "SHARD", "SHARD"),
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, args []string) error {
			var child string
			if err := topic.Reshard(ctx, func() (err error) {
				child, err = topic.Handle.MergeShards(ctx, args[0], args[1])
				return err
			}); err != nil {
				return err
			}
			return a.changed(ctx, topic, "merged shards %s and %s into %s", args[0], args[1], child)
		}),
	}
}

func newTopicExtend(a *app) *cobra.Command {
	var total int
	cmd := &cobra.Command{
		Use: "extend ADDRESS --shards N", Short: "Add shards to a topic in extension mode", Example: "  loader topic extend " + exampleTopic + " --shards 8",
		Args: takes("ADDRESS"),
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, _ []string) error {
			if err := topic.Handle.ExtendShards(ctx, total); err != nil {
				return err
			}
			return a.changed(ctx, topic, "topic %s now has %s", topic.Address.Name(), count(total, "shard"))
		}),
	}
	cmd.Flags().IntVar(&total, "shards", 0, "the new total, `N`")
	_ = cmd.MarkFlagRequired("shards")
	return cmd
}
