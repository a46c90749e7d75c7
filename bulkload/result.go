package bulkload

import (
	"encoding/json"

	"github.com/lakeload/lakeload/internal/engine"
)

// Result says what a commit did.
type Result struct {
	StreamID string
	State    State
	// SnapshotID is the Iceberg snapshot that the commit made. A PostgreSQL table has none.
	SnapshotID string
	Rows       Counts
	// Files is how many files the commit added to the table, or on PostgreSQL copied into it.
	Files int
	// Checkpoint is the value that the commit stored, if it stored one.
	Checkpoint json.RawMessage
	// SchemaChanges is what the commit did to an existing table's columns.
	SchemaChanges []SchemaChange
}

// SchemaChange is one change to a table's columns.
type SchemaChange struct {
	// Kind is "added", "dropped", "renamed" or "retyped".
	Kind string
	// Column is the field's dotted path.
	Column string
	// From and To are types, or for a rename names.
	From, To string
}

// Counts account for every row: Read = Inserted + Updated + Deletes + Superseded + Rejected + Filtered.
type Counts struct {
	// Read is the number of rows that the writers were given.
	Read     int64
	Inserted int64
	Updated  int64
	// Deletes are the written deletes that won their key, whether or not the table had it. Compare Deleted.
	Deletes int64
	// Superseded rows lost to another row of the same key.
	Superseded int64
	// Rejected rows were bad ones, skipped under MaxBadRows.
	Rejected int64
	// Filtered rows were left out by a load's Where. Those that a source database dropped itself were never read.
	Filtered int64

	// Deleted is how many of the table's rows the commit removed.
	Deleted int64
}

func publicResult(result engine.Result) Result {
	counts := result.Counts
	converted := Result{
		StreamID: result.StreamID, State: State(result.State), SnapshotID: result.SnapshotID, Files: result.Files,
		Rows: Counts{
			Read: result.Read, Inserted: counts.Inserted, Updated: counts.Updated, Deletes: counts.Deletes,
			Superseded: counts.Superseded, Rejected: result.Rejected, Filtered: result.Filtered, Deleted: counts.Deleted,
		},
	}
	for _, change := range result.SchemaChanges {
		converted.SchemaChanges = append(converted.SchemaChanges, SchemaChange(change))
	}
	if result.Checkpoint != nil && converted.State == CommitSuccess {
		converted.Checkpoint = result.Checkpoint.Value
	}
	return converted
}
