package commit

import (
	"context"
	"time"

	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/staging"
)

// Target is a catalog of Iceberg tables or a PostgreSQL database. It is safe for concurrent use.
// Its errors are fault.Errors: NotFound for a missing table, and Unavailable where trying again may help.
// Callers ask it only for what its Capabilities allow.
type Target interface {
	// Identity names the target in the same way in every process, without secrets.
	Identity() string
	// Storage returns the storage that reaches a table's DataLocation, and local paths too.
	// The table may be one that PlanTable returned.
	Storage(ctx context.Context, table *Table) (staging.Storage, error)

	Tables(ctx context.Context) ([]string, error)
	Describe(ctx context.Context, name string) (*Table, error)
	// PlanTable returns the table that a commit would create, with its UUID, field ids and partition field ids.
	// It changes nothing. partitionBy is like "day(ts),bucket(16,id),region".
	PlanTable(ctx context.Context, name string, columns schema.Schema, partitionBy string) (*Table, error)
	// CreateTable creates a planned table, empty, and its namespace if need be.
	CreateTable(ctx context.Context, table *Table) error
	// Alter changes a table in one commit, which its History shows, and returns what that did to the columns. It fails,
	// and changes nothing, if a stored value would not convert exactly or the table is no longer the one that was found.
	Alter(ctx context.Context, change Alteration) ([]schema.Change, error)
	// Rename gives a table a name that is free, creating its namespace if need be. It keeps its UUID, and so its labels and checkpoints.
	Rename(ctx context.Context, table *Table, to string) error
	// Drop removes a table, unless another has taken its name. With purge it also deletes the files that are the table's alone.
	Drop(ctx context.Context, table *Table, purge bool) (Swept, error)
	// Check refuses a stream that could never commit here, before any row is staged.
	Check(ctx context.Context, spec *Spec, options Options) error

	// Begin starts a COPY job. It does no I/O.
	Begin(job *Job) Session
	// Preview counts what a job would do, and leaves the target unchanged.
	Preview(ctx context.Context, job *Job) (Counts, error)
	// Trace returns the result of the commit that took a stream's files, or nil if there is none so far. That commit may
	// be a retry's. If the table can no longer tell, the error is Untraceable.
	Trace(ctx context.Context, streamID string, spec *Spec) (*Result, error)
	// CommitStatus says what became of a stream's commit since it applied.
	CommitStatus(ctx context.Context, table, streamID string, result Result) (Status, error)
	// Sweep deletes what a finished stream left behind that the table does not use.
	Sweep(ctx context.Context, leftovers Leftovers) (Swept, error)

	// Checkpoints returns all of a table's checkpoints, by name. A missing part of one is an error.
	Checkpoints(ctx context.Context, table string) ([]Checkpoint, error)
	// History returns the table's commits, oldest first.
	History(ctx context.Context, table string) ([]Snapshot, error)
	// LoadsAfter returns the streams whose changes to rows are part of the table, and whose ids are greater than one.
	// Unlike History it also knows those whose snapshots have expired.
	LoadsAfter(ctx context.Context, table, streamID string) ([]string, error)
	// Scan reads a table. It calls start once, with the schema, and then emit for each batch, one at a time.
	Scan(ctx context.Context, table string, part rows.Selection, start func(schema.Schema) error, emit func(*rows.Batch) error) error
	// Rollback returns the table and its checkpoints to what they were at another time.
	Rollback(ctx context.Context, table string, to Rollback) (RolledBack, error)
	Maintain(ctx context.Context, table string, options Maintenance) (Maintained, error)

	Close() error
}

// Alteration is a change to a table that loads no row.
type Alteration struct {
	// Table is the table as the caller found it.
	Table Table
	// Schema is the columns afterwards. They relate to the table's as a Spec's do, and a field that is left out is dropped.
	Schema schema.Schema
	// PartitionBy, if set, is how later rows are partitioned. Empty means not at all.
	PartitionBy *string
	Properties  map[string]string
}

// Snapshot is one commit of a table.
type Snapshot struct {
	ID        string    `json:"snapshot_id,omitempty"`
	Sequence  int64     `json:"sequence"`
	Time      time.Time `json:"time"`
	Operation string    `json:"operation"`
	// StreamID, Label and Counts are those of the stream that made it, if one did.
	StreamID string  `json:"stream_id,omitempty"`
	Label    string  `json:"label,omitempty"`
	Counts   *Counts `json:"counts,omitempty"`
	// SchemaChanges is what it did to the columns, as far as Lakeload made it.
	SchemaChanges []schema.Change `json:"schema_changes,omitempty"`
	// Rows, Files and Bytes are the table's totals after it, or -1 where they are not known.
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// Undone says that the table's current state does not include this commit.
	Undone bool `json:"undone,omitempty"`
}

// KeepsRows reports whether a commit of its kind changes no row: a compaction, by any engine, or the empty one of a fence.
func (s Snapshot) KeepsRows() bool {
	return s.Operation == "compact" || s.Operation == "replace" || s.Operation == "fence"
}

// Status is what became of a commit.
type Status int

// The statuses.
const (
	// InEffect means that nothing shows the commit to be undone.
	InEffect Status = iota
	// Undone means that our own rollback undid it, which frees its label.
	Undone
	// Lost means that another engine, or the restore of a backup, took the table back past it.
	Lost
	// Expired means that it is older than the table's records.
	Expired
)

// Leftovers describes a finished stream to Sweep.
type Leftovers struct {
	StreamID string
	Spec     *Spec
	// Result is nil if the store says that the stream did not apply.
	Result *Result
	// Staged are the locations of the sealed files.
	Staged []string
}

// Swept is what a clean-up deleted.
type Swept struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Rollback names a state of a table, in one of two ways.
type Rollback struct {
	// Before is the first commit to undo, by the id of its stream or its snapshot.
	Before string
	// Snapshot is the id of the one to return to, which may itself have been undone.
	Snapshot string
	// DryRun changes nothing.
	DryRun bool
}

// RolledBack is the outcome of a rollback.
type RolledBack struct {
	// SnapshotID is empty after a dry run, and if the table was in that state already.
	SnapshotID string `json:"snapshot_id"`
	DryRun     bool   `json:"dry_run,omitempty"`
	// Streams are those that it undid, and Others counts the undone commits of other engines.
	Streams []string `json:"undone_streams"`
	Others  int      `json:"undone_others"`
	// RedoneStreams and RedoneOthers are the same for the commits that it brought back.
	RedoneStreams []string `json:"redone_streams"`
	RedoneOthers  int      `json:"redone_others"`
	// Undone and Redone are all those commits and the alters among them, oldest first.
	Undone        []Snapshot      `json:"undone,omitempty"`
	Redone        []Snapshot      `json:"redone,omitempty"`
	SchemaChanges []schema.Change `json:"schema_changes,omitempty"`
}

// Maintenance says what Maintain may remove.
type Maintenance struct {
	// KeepFor and KeepLast protect snapshots from expiry: those younger than the one, and the newest so many.
	// Nil and 0 mean what the table's properties say, or else Iceberg's defaults.
	KeepFor  *time.Duration `option:"keep-for"`
	KeepLast int            `option:"keep-last"`
	// OrphanAge is how old a file that the table does not list must be before it is removed.
	OrphanAge time.Duration `option:"orphan-age"`
	// Protected returns the streams whose files must stay whatever their age, as folders by stream id.
	// Call it after listing the files and before loading the table that they are compared with.
	Protected func(ctx context.Context) (map[string]string, error)
}

// Maintained is the outcome of maintenance.
type Maintained struct {
	FilesCompacted   int   `json:"files_compacted"`
	FilesWritten     int   `json:"files_written"`
	DeleteFilesGone  int   `json:"delete_files_folded"`
	SnapshotsExpired int   `json:"snapshots_expired"`
	Removed          Swept `json:"removed"`
}
