package commit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/lakeload/lakeload/internal/data/partition"
	"github.com/lakeload/lakeload/internal/data/schema"
)

// Operation is what a stream does to its table.
type Operation string

// The operations.
const (
	Append    Operation = "APPEND"
	Upsert    Operation = "UPSERT"
	Overwrite Operation = "OVERWRITE"
)

// MergeMode is how an UPSERT changes an Iceberg table's files.
type MergeMode string

// The merge modes, spelled as in the table property write.merge.mode.
const (
	CopyOnWrite MergeMode = "copy-on-write"
	MergeOnRead MergeMode = "merge-on-read"
)

// Table is a table as it was at one moment, or as it will be once a commit has created it.
type Table struct {
	// Name is NS.NAME.
	Name string `json:"name"`
	// UUID tells this table from an earlier or later one of the same name.
	UUID string `json:"uuid"`
	// Location is the table's folder; a PostgreSQL table has none.
	Location string `json:"location,omitempty"`
	// DataLocation is the folder below which streams stage their files.
	DataLocation string `json:"data_location"`
	// Schema leaves out the columns that cannot be written: virtual, hidden and generated ones.
	Schema      schema.Schema `json:"schema"`
	LastFieldID int           `json:"last_field_id"`
	// Generated are the columns that the table computes itself. Input may have them, and its values are left out.
	Generated schema.Schema `json:"generated,omitempty"`
	// CreatedKey has the ids of a primary key that an upsert gave the table, and that later upserts may move. Their columns are
	// required only for its sake.
	CreatedKey []int `json:"created_key,omitempty"`
	// Seen is what loads have noted of inputs that no column stands for, such as an excluded one. It is a sorted set, and only grows.
	Seen []string `json:"seen,omitempty"`
	// Partition is how writers must split their files. A PostgreSQL table has none, even if it is partitioned.
	Partition partition.Spec `json:"partition"`
	// Partitioned says whether the table has partitions that a dynamic OVERWRITE could replace.
	Partitioned bool `json:"partitioned,omitempty"`
	// Properties leaves out Lakeload's own, and any that may hold a secret.
	Properties map[string]string `json:"properties,omitempty"`
	// Head is the current snapshot, if there is one.
	Head *Snapshot `json:"head,omitempty"`
}

// Union returns the strings of two lists as a sorted set, and changes neither.
func Union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// Spec is all that a stream fixed when it was created. The state store keeps it as this JSON.
// Columns are given by field id in Schema.
type Spec struct {
	Operation Operation `json:"operation"`
	// Table is the table as the stream found it, or with Create as it would make it.
	Table  Table `json:"table"`
	Create bool  `json:"create,omitempty"`
	// Schema is that of the staged rows. Where a field is new, or has another name, type or origin than the one with its id
	// in Table.Schema, the commit changes the table. It fails if a stored value would not convert exactly.
	Schema schema.Schema `json:"schema"`
	// Folder holds the staged files and whatever the COPY job writes for this stream, and nothing else.
	// A retry shares the folder of the stream that it adopts.
	Folder string `json:"folder"`
	// Seen is what the commit adds to the table's Seen.
	Seen []string `json:"seen,omitempty"`

	// Keys make the staged files keyed ones (see datafile.KeyedSchema), which are neither partitioned nor committed.
	Keys    []int `json:"keys,omitempty"`
	OrderBy int   `json:"order_by,omitempty"`
	// NullKeys lets a key hold NULL, which then equals NULL and no value.
	NullKeys bool `json:"null_keys,omitempty"`
	// UpdateColumns, if not empty, are the only columns that change in a matched row. OrderBy is among them.
	UpdateColumns []int `json:"update_columns,omitempty"`
	// A put may lack the columns that are Kept, which leaves the value that its key had, or Nulled, which stores NULL.
	Kept   []int `json:"kept,omitempty"`
	Nulled []int `json:"nulled,omitempty"`
	// SoftDelete is a boolean column that a delete sets and a put clears. Its staged values mean nothing.
	SoftDelete int `json:"soft_delete,omitempty"`
	// OnlyTombstones says that the source has no other deletes. A soft-deleted row's order value then beats no staged row.
	OnlyTombstones bool      `json:"only_tombstones,omitempty"`
	MergeMode      MergeMode `json:"merge_mode,omitempty"`

	// AsUpsert makes an OVERWRITE leave what an UPSERT would leave in an empty table.
	AsUpsert bool `json:"as_upsert,omitempty"`
	// Mirrored says that the rows are those of one PostgreSQL table, for another. The greatest and the least date or timestamp then
	// stand for the infinities, and a matched row takes the spelling of its key too, as 1.00 for 1.0.
	Mirrored bool `json:"mirrored,omitempty"`

	Filter  partition.Filter `json:"filter,omitempty"`
	Dynamic bool             `json:"dynamic,omitempty"`
	// Replace removes some of the table's rows before an APPEND or UPSERT applies.
	Replace *Replace `json:"replace,omitempty"`
}

// Origin returns the id of the stream that staged the files. Of it and all its retries, at most one applies.
func (s *Spec) Origin() string { return s.Folder[strings.LastIndexAny(s.Folder, `/\`)+1:] }

// Upserts reports whether the stream's rows are puts and deletes of their keys.
func (s *Spec) Upserts() bool { return s.Operation == Upsert || s.AsUpsert }

// ReplacesTable reports whether the stream is an OVERWRITE of the whole table.
func (s *Spec) ReplacesTable() bool {
	return s.Operation == Overwrite && !s.Dynamic && len(s.Filter) == 0
}

// Replace selects the rows whose value in a string column is one of some.
type Replace struct {
	Column int      `json:"column"`
	Values []string `json:"values"`
}

// Options are what the committer adds to a stream. The state store keeps them as this JSON.
type Options struct {
	AllowEmpty bool `json:"allow_empty,omitempty" option:"allow-empty"`
	// MinRows is the least number of staged rows. The job's Guard sees to it.
	MinRows int64 `json:"min_rows,omitempty" option:"min-rows"`
	// MaxDelete, if set, is the greatest share of its rows, from 0 to 1, by which the table may shrink.
	MaxDelete *float64 `json:"max_delete,omitempty" option:"max-delete"`
	// Engine is the address, without secrets, of the engine that runs the UPSERT join. Empty means the built-in one.
	Engine string `json:"engine,omitempty" option:"engine"`
	// KeepSequences leaves the sequences of a PostgreSQL table's columns where they are.
	KeepSequences bool `json:"keep_sequences,omitempty" option:"keep-sequences"`
	// Force makes a retry count as a new load, which those created before it cannot overtake.
	Force bool `json:"force,omitempty" option:"force"`
}

// FormatVersion keeps the first release from a job whose guard it would ignore.
func (o Options) FormatVersion() int {
	if o.MinRows > 0 {
		return 2
	}
	return 1
}

// Checkpoint is a position in a source, which the target keeps with the table.
type Checkpoint struct {
	Name string `json:"name"`
	// Source is the address, without secrets, of what the position is in.
	Source string `json:"source"`
	// Value is small JSON, such as a topic's offsets.
	Value json.RawMessage `json:"value"`
	// Log is the bulky part, such as the list of loaded files: entries that commits add and never change.
	Log [][]byte `json:"-"`
	// Version changes with every change to the checkpoint, and comes back with a rollback.
	// On Iceberg it is the id of the snapshot that stored it.
	Version string `json:"version"`
	// Stale says that it no longer tells what the table holds: another engine rolled the table back past that snapshot
	// or, with Overwritten, a load from elsewhere replaced all the rows.
	Stale       bool `json:"stale,omitempty"`
	Overwritten bool `json:"overwritten,omitempty"`
}

// CheckpointChange is what one commit does to a checkpoint.
type CheckpointChange struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// From is the Version that the checkpoint must still have. Empty means that there must be none.
	From string `json:"from,omitempty"`
	// Value is the new value. Nil removes the checkpoint.
	Value json.RawMessage `json:"value,omitempty"`
	// ClearLog empties the log, before Entry, if there is one, is added to it.
	ClearLog bool   `json:"clear_log,omitempty"`
	Entry    []byte `json:"entry,omitempty"`
}

// Counts say what a commit did. Inserted + Updated + Deletes + Superseded is the number of staged rows.
type Counts struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	// Deletes are the staged deletes that won their key, whether or not the table had it.
	Deletes int64 `json:"deletes"`
	// Superseded are the staged rows that lost to another staged row or to the table's.
	Superseded int64 `json:"superseded"`
	// Deleted are the table's rows that were removed, or newly marked by a soft delete.
	Deleted int64 `json:"deleted"`
}

// Result is a commit that applied. It is kept with the token, so that any process reports the same.
type Result struct {
	// TableUUID is that of the table that took the commit: a rival's, if it won the race to create it.
	TableUUID string `json:"table_uuid"`
	// SnapshotID is empty on a target without snapshots.
	SnapshotID string `json:"snapshot_id,omitempty"`
	Sequence   int64  `json:"sequence,omitempty"`
	Counts     Counts `json:"counts"`
	// Files is how many files the commit added to the table, or on PostgreSQL copied into it.
	Files int `json:"files"`
	// Rewritten says that the table holds none of the staged files themselves.
	Rewritten bool `json:"rewritten,omitempty"`
	// No other stream has a commit with a sequence number from Since to Sequence, so two commits whose ranges overlap
	// cannot both be in the table's past. Since is 0 if it is not known.
	Since int64 `json:"since,omitempty"`
	// CommittedBy is set if the commit is that of another stream with the same origin, as a restored store may find.
	CommittedBy string `json:"committed_by,omitempty"`
	// SchemaChanges is empty for a commit that created the table.
	SchemaChanges []schema.Change `json:"schema_changes,omitempty"`
	// Notes say what could surprise about the commit.
	Notes []string `json:"notes,omitempty"`
}

// Committer returns the id under which the table knows the commit of the stream that has this result.
func (r *Result) Committer(streamID string) string { return cmp.Or(r.CommittedBy, streamID) }
