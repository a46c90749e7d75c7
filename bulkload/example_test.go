package bulkload_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"
	"github.com/apache/arrow/go/v15/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/bulkload"
)

func must[T any](value T, err error) T {
	exitOn(err)
	return value
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Load an Arrow record into a table that the commit creates.
func Example() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(folder)

	client := must(bulkload.Open(ctx, bulkload.Config{Lake: folder}))
	defer client.Close()
	stream := must(client.CreateStream(ctx, bulkload.StreamOptions{
		Table:  "shop.orders",
		Schema: must(bulkload.ParseSchema("order_id long not null, item string")),
	}))
	defer stream.Close()

	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "order_id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "item", Type: arrow.BinaryTypes.String},
	}, nil))
	defer builder.Release()
	builder.Field(0).(*array.Int64Builder).AppendValues([]int64{1, 2}, nil)
	builder.Field(1).(*array.StringBuilder).AppendValues([]string{"nut", "bolt"}, nil)
	record := builder.NewRecord()
	defer record.Release()

	w := must(stream.OpenWriter(ctx, 0))
	defer w.Abort()
	exitOn(w.WriteRecord(ctx, record))
	exitOn(w.Finish(ctx))

	result := must(stream.Commit(ctx, bulkload.CommitOptions{}))
	fmt.Println(result.State, result.Rows.Inserted)
	// Output: COMMIT_SUCCESS 2
}

// Merge changes by key: the greatest version wins, and a delete needs only its key and version.
func Example_upsert() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(folder)
	client := must(bulkload.Open(ctx, bulkload.Config{Lake: folder}))
	defer client.Close()

	type Price struct {
		SKU     string
		Amount  string `lakeload:"price"`
		Version int
	}
	merge := func(write func(*bulkload.Writer)) {
		stream := must(client.CreateStream(ctx, bulkload.StreamOptions{
			Table: "shop.prices", Schema: must(bulkload.ParseSchema("sku string not null, price decimal(9,2), version int")),
			Operation: bulkload.Upsert, RecordKeys: []string{"sku"}, OrderBy: "version",
		}))
		defer stream.Close()
		w := must(stream.OpenWriter(ctx, 0))
		defer w.Abort()
		write(w)
		exitOn(w.Finish(ctx))
		fmt.Printf("%+v\n", must(stream.Commit(ctx, bulkload.CommitOptions{})).Rows)
	}
	merge(func(w *bulkload.Writer) {
		exitOn(bulkload.WriteStructs(ctx, w, []Price{{"nut", "0.10", 5}, {"bolt", "0.25", 5}, {"cog", "3.00", 5}}))
	})
	merge(func(w *bulkload.Writer) {
		exitOn(bulkload.WriteStructs(ctx, w, []Price{{"nut", "0.12", 6}, {"bolt", "0.20", 4}}))
		exitOn(w.DeleteRow(ctx, map[string]any{"sku": "cog", "version": 6}))
	})
	// Output:
	// {Read:3 Inserted:3 Updated:0 Deletes:0 Superseded:0 Rejected:0 Filtered:0 Deleted:0}
	// {Read:3 Inserted:0 Updated:1 Deletes:1 Superseded:1 Rejected:0 Filtered:0 Deleted:1}
}

// A labelled job with several tasks can be run any number of times, and its tasks retried, and loads once.
func ExampleClient_AttachLabel() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(folder)

	task := func(slot int) error { // Each task could be a process on another machine.
		client := must(bulkload.Open(ctx, bulkload.Config{Lake: folder}))
		defer client.Close()
		stream := must(client.AttachLabel(ctx, "shop.clicks", "2026-12-25"))
		w, err := stream.OpenWriter(ctx, slot)
		if errors.Is(err, bulkload.ErrSlotFinished) {
			return nil // An earlier try got through.
		} else if err != nil {
			return err
		}
		defer w.Abort()
		if err := w.WriteRow(ctx, map[string]any{"shard": slot}); err != nil {
			return err
		}
		return w.Finish(ctx)
	}
	job := func() {
		client := must(bulkload.Open(ctx, bulkload.Config{Lake: folder}))
		defer client.Close()
		stream, err := client.CreateStream(ctx, bulkload.StreamOptions{
			Table: "shop.clicks", Schema: bulkload.Schema{{Name: "shard", Type: "int"}}, Label: "2026-12-25", Writers: 3,
		})
		if errors.Is(err, bulkload.ErrAlreadyCommitted) {
			fmt.Println("already loaded")
			return
		}
		exitOn(err)
		var tasks errgroup.Group
		for slot := range 3 {
			tasks.Go(func() error { return task(slot) })
		}
		exitOn(tasks.Wait())
		fmt.Println("loaded", must(stream.Commit(ctx, bulkload.CommitOptions{})).Rows.Inserted)
	}
	job()
	job()
	// Output:
	// loaded 3
	// already loaded
}

// An incremental job keeps its position in the table, in the same commit as the rows.
func ExampleStream_SetCheckpoint() {
	ctx := context.Background()
	folder := must(os.MkdirTemp("", "lake"))
	defer os.RemoveAll(folder)
	client := must(bulkload.Open(ctx, bulkload.Config{Lake: folder}))
	defer client.Close()

	catchUp := func(feed []string) {
		stream := must(client.CreateStream(ctx, bulkload.StreamOptions{
			Table: "shop.events", Schema: bulkload.Schema{{Name: "event", Type: "string"}}, Checkpoint: "feed",
		}))
		defer stream.Close()
		next := 0
		if stored := stream.Checkpoint(); stored != nil {
			exitOn(json.Unmarshal(stored, &next))
		}
		w := must(stream.OpenWriter(ctx, 0))
		defer w.Abort()
		for _, event := range feed[next:] {
			exitOn(w.WriteRow(ctx, map[string]any{"event": event}))
		}
		exitOn(w.Finish(ctx))
		exitOn(stream.SetCheckpoint(ctx, must(json.Marshal(len(feed)))))
		result := must(stream.Commit(ctx, bulkload.CommitOptions{}))
		fmt.Printf("%d new, now at %s\n", result.Rows.Inserted, result.Checkpoint)
	}
	catchUp([]string{"opened", "paid"})
	catchUp([]string{"opened", "paid", "shipped"})
	// Output:
	// 2 new, now at 2
	// 1 new, now at 3
}
