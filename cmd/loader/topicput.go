package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/source/datahub/topicadmin"
)

func newTopicPut(a *app) *cobra.Command {
	var options topicadmin.PutOptions
	cmd := &cobra.Command{
		Use:   "put ADDRESS [FILE]",
		Short: "Write the lines of a file, or of standard input, as records",
		Long: `Write the lines of a file, or of standard input, as records.

A TUPLE topic takes a JSON object on each line, and a BLOB topic any line as it is.
Nothing is sent unless every line fits. A retry can store a record twice.`,
		Example: "  loader topic put " + exampleTopic + " orders.jsonl --key id",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				return nil
			}
			return takes("ADDRESS")(cmd, args)
		},
		RunE: a.withTopic(func(ctx context.Context, topic *topicadmin.Topic, args []string) error {
			name, input := "standard input", a.stdin
			if len(args) > 0 && args[0] != "-" {
				file, err := os.Open(args[0])
				if err != nil {
					return fault.New(fault.NotFound, "%w", err)
				}
				defer file.Close()
				name, input = args[0], file
			}
			stored, err := topic.Put(ctx, name, input, options)
			if err != nil {
				return err
			}
			return a.print(map[string]any{"topic": topic.Address.Name(), "records": stored}, func(out io.Writer) {
				fmt.Fprintf(out, "put %s into topic %s\n", count(stored, "record"), topic.Address.Name())
			})
		}),
	}
	cmd.Flags().StringSliceVar(&options.Keys, "key", nil, "`FIELDS` whose values choose the shard, so that records with the same ones keep their order")
	cmd.Flags().StringVar(&options.Shard, "shard", "", "write all records, in order, to the shard `ID`")
	return cmd
}
