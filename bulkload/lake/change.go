package lake

import (
	"context"

	"github.com/lakeload/lakeload/bulkload"
	"github.com/lakeload/lakeload/bulkload/internal/bridge"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/engine"
)

// AlterOptions are the flags of loader table alter. A nested field is named by its dotted path.
type AlterOptions struct {
	// AddColumns are like "note string", and DropColumns like "note".
	AddColumns, DropColumns []string
	// RenameColumns are like "old=new", and Retypes like "price=decimal(12,2)".
	RenameColumns, Retypes []string
	// PartitionBy, if set, is how later rows are partitioned. Empty means not at all.
	PartitionBy *string
	Properties  map[string]string
}

// AlterResult says what an alter did.
type AlterResult struct {
	// Changed is false if the table was so already.
	Changed       bool
	SchemaChanges []bulkload.SchemaChange
}

// Alter changes a table's columns, partitioning and properties in one commit. If a stored value would change, it names
// that value and changes nothing.
func Alter(ctx context.Context, client *bulkload.Client, table string, options AlterOptions) (AlterResult, error) {
	opened, _ := bridge.Client(client)
	altered, err := opened.AlterTable(ctx, table, engine.TableEdits{
		Columns:     schema.Edits{Add: options.AddColumns, Drop: options.DropColumns, Rename: options.RenameColumns, Retype: options.Retypes},
		PartitionBy: options.PartitionBy, Properties: options.Properties,
	})
	return AlterResult{Changed: altered.Changed, SchemaChanges: publicChanges(altered.SchemaChanges)}, bridge.Public(err)
}

func publicChanges(changes []schema.Change) (public []bulkload.SchemaChange) {
	for _, change := range changes {
		public = append(public, bulkload.SchemaChange(change))
	}
	return public
}

// Rename gives a table another name. Its labels and checkpoints go with it, and its open streams are cancelled.
func Rename(ctx context.Context, client *bulkload.Client, table, newName string) error {
	opened, _ := bridge.Client(client)
	return bridge.Public(opened.RenameTable(ctx, table, newName))
}

// DropOptions are the flags of loader table drop.
type DropOptions struct {
	// Purge also deletes the files that are an Iceberg table's alone.
	Purge bool
}

// DropResult says what a purge deleted.
type DropResult struct {
	FilesRemoved int
	BytesRemoved int64
}

// Drop removes a table with its labels and checkpoints, without asking. Its open streams are cancelled.
func Drop(ctx context.Context, client *bulkload.Client, table string, options DropOptions) (DropResult, error) {
	opened, _ := bridge.Client(client)
	found, err := opened.Table(ctx, table)
	if err != nil {
		return DropResult{}, bridge.Public(err)
	}
	purged, err := opened.DropTable(ctx, found, options.Purge)
	return DropResult{FilesRemoved: purged.Files, BytesRemoved: purged.Bytes}, bridge.Public(err)
}

// RollbackResult says what a rollback undid and redid.
type RollbackResult struct {
	// SnapshotID is the snapshot that the rollback made. A dry run makes none, nor does a table that is in that state already.
	SnapshotID string
	// Streams are the ids of the undone loads, and Others counts the undone commits of other engines.
	Streams []string
	Others  int
	// RedoneStreams and RedoneOthers are the same for the commits that came back.
	RedoneStreams []string
	RedoneOthers  int
	SchemaChanges []bulkload.SchemaChange
}

// Rollback undoes a load, named by its stream's id or its label, and every commit after it. The table's checkpoints go
// back with it, and the labels of the undone loads can be used again.
func Rollback(ctx context.Context, client *bulkload.Client, table, before string) (RollbackResult, error) {
	return RollbackWith(ctx, client, table, RollbackOptions{Before: before})
}

// RollbackOptions are the flags of loader table rollback. Set Before or To.
type RollbackOptions struct {
	// Before is the first commit to undo, by its stream's id, its label or its snapshot's id.
	Before string
	// To is the id of the snapshot to return to. One that was undone is redone, with its label and checkpoints.
	To     string
	DryRun bool
}

// RollbackWith is Rollback with all its options.
func RollbackWith(ctx context.Context, client *bulkload.Client, table string, options RollbackOptions) (RollbackResult, error) {
	opened, _ := bridge.Client(client)
	moved, err := opened.Rollback(ctx, table, commit.Rollback{Before: options.Before, Snapshot: options.To, DryRun: options.DryRun})
	return RollbackResult{
		SnapshotID: moved.SnapshotID, Streams: moved.Streams, Others: moved.Others,
		RedoneStreams: moved.RedoneStreams, RedoneOthers: moved.RedoneOthers, SchemaChanges: publicChanges(moved.SchemaChanges),
	}, bridge.Public(err)
}
