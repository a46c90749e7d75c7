package lake

import (
	"context"
	"errors"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/internal/bridge"
	"github.com/lakeload/lakeload/internal/data/convert"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/option"
)

var errStopped = errors.New("the caller has left its loop")

// Scan yields a table's rows, in no set order. An error ends it, and an empty table yields nothing.
// A batch is the caller's to keep, and needs no Release.
func Scan(ctx context.Context, client *bulkload.Client, table string, options ScanOptions) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		given, err := option.From(options)
		if err != nil {
			yield(nil, bridge.Public(err))
			return
		}
		opened, _ := bridge.Client(client)
		// Readers may emit from other goroutines, but a loop's body must run on the caller's.
		ctx, cancel := context.WithCancelCause(ctx)
		records := make(chan arrow.RecordBatch)
		defer func() {
			cancel(errStopped)
			for range records {
			}
		}()
		go func() {
			defer close(records)
			var to *arrow.Schema
			err = opened.Query(ctx, table, given, func(columns schema.Schema) error {
				to = convert.SchemaToArrow(columns)
				return nil
			}, func(batch *rows.Batch) error {
				records <- convert.ToArrow(to, batch)
				return context.Cause(ctx)
			})
		}()
		for record := range records {
			if !yield(record, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, bridge.Public(err))
		}
	}
}

// MaintainResult says what maintenance did.
type MaintainResult struct {
	// FilesCompacted were replaced by FilesWritten.
	FilesCompacted    int
	FilesWritten      int
	DeleteFilesFolded int
	SnapshotsExpired  int
	// FilesRemoved, of BytesRemoved, were listed by no snapshot.
	FilesRemoved int
	BytesRemoved int64
}

// Maintain compacts small files, folds in delete files, expires old snapshots and removes files that no snapshot lists.
// It changes no row, keeps checkpoints, and is safe beside running loads.
func Maintain(ctx context.Context, client *bulkload.Client, table string, options MaintainOptions) (MaintainResult, error) {
	given, err := option.From(options)
	if err != nil {
		return MaintainResult{}, bridge.Public(err)
	}
	opened, _ := bridge.Client(client)
	done, err := opened.Maintain(ctx, table, engine.MaintenanceOf(given))
	return MaintainResult{
		FilesCompacted: done.FilesCompacted, FilesWritten: done.FilesWritten, DeleteFilesFolded: done.DeleteFilesGone,
		SnapshotsExpired: done.SnapshotsExpired, FilesRemoved: done.Removed.Files, BytesRemoved: done.Removed.Bytes,
	}, bridge.Public(err)
}
