// Goapi loads a stream of Arrow batches through Lakeload's Go API: goapi LAKE FILE.
package main

import (
	"cmp"
	"context"
	"log"
	"os"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/lakeload/lakeload/bulkload"
)

func main() {
	if err := load(context.Background(), os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func load(ctx context.Context, lake, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	batches, err := ipc.NewReader(file)
	if err != nil {
		return err
	}
	schema, err := bulkload.SchemaFromArrow(batches.Schema())
	if err != nil {
		return err
	}
	client, err := bulkload.Open(ctx, bulkload.Config{Lake: lake})
	if err != nil {
		return err
	}
	defer client.Close()
	stream, err := client.CreateStream(ctx, bulkload.StreamOptions{Table: "bench.t", Operation: bulkload.Append, Schema: schema})
	if err != nil {
		return err
	}
	defer stream.Close()
	writer, err := stream.OpenWriter(ctx, 0)
	for err == nil && batches.Next() {
		err = writer.WriteBatch(ctx, batches.RecordBatch())
	}
	if err := cmp.Or(err, batches.Err()); err != nil {
		return err
	}
	if err := writer.Finish(ctx); err != nil {
		return err
	}
	_, err = stream.Commit(ctx, bulkload.CommitOptions{})
	return err
}
