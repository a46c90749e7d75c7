package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/source/datahub/topicadmin"
)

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
