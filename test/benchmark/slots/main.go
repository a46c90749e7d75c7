// Slots stages a stream of many slots and files, and commits it in a second run, so that the commit is measured alone:
//
//	slots stage LAKE STATE ROWS SLOTS
//	slots commit LAKE STATE
//
// Each slot writes one file to each of 100 partitions.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/lakeload/lakeload/bulkload"
)

const (
	partitions = 100
	// A file's cost in a commit grows with its columns, so there are as many as in orders.
	columns = 12
)

func main() {
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3], os.Args[4:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, step, lake, state string, sizes []string) error {
	client, err := bulkload.Open(ctx, bulkload.Config{Lake: lake, State: state})
	if err != nil {
		return err
	}
	defer client.Close()
	idFile := filepath.Join(lake, "stream")
	if step == "commit" {
		return commit(ctx, client, idFile)
	}
	rows, rowsErr := strconv.Atoi(sizes[0])
	slots, slotsErr := strconv.Atoi(sizes[1])
	if err := errors.Join(rowsErr, slotsErr); err != nil {
		return err
	}
	return stage(ctx, client, idFile, rows, slots)
}

func stage(ctx context.Context, client *bulkload.Client, idFile string, rows, slots int) error {
	schema := bulkload.Schema{{Name: "id", Type: "long"}, {Name: "part", Type: "long"}}
	for len(schema) < columns {
		schema = append(schema, bulkload.Column{Name: fmt.Sprint("c", len(schema)), Type: "long"})
	}
	stream, err := client.CreateStream(ctx, bulkload.StreamOptions{
		Table: "bench.t", Operation: bulkload.Append, Schema: schema, PartitionBy: "part", Writers: slots,
	})
	if err != nil {
		return err
	}
	defer stream.Close()
	var group errgroup.Group
	group.SetLimit(4)
	for slot := range slots {
		group.Go(func() error { return fill(ctx, stream, slot, rows*slot/slots, rows*(slot+1)/slots) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return os.WriteFile(idFile, []byte(stream.ID()), 0o600)
}

func fill(ctx context.Context, stream *bulkload.Stream, slot, from, to int) error {
	writer, err := stream.OpenWriter(ctx, slot)
	if err != nil {
		return err
	}
	defer writer.Abort()
	row, schema := map[string]any{}, stream.Schema()
	for id := from; id < to; id++ {
		for _, column := range schema {
			row[column.Name] = int64(id)
		}
		row["part"] = int64(id % partitions)
		if err := writer.WriteRow(ctx, row); err != nil {
			return err
		}
	}
	return writer.Finish(ctx)
}

func commit(ctx context.Context, client *bulkload.Client, idFile string) error {
	id, err := os.ReadFile(idFile)
	if err != nil {
		return err
	}
	stream, err := client.AttachStream(ctx, string(id))
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = stream.Commit(ctx, bulkload.CommitOptions{})
	return err
}
