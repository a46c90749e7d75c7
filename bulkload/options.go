package bulkload

import (
	"time"

	"github.com/lakeload/lakeload/internal/option"
)

// Operation is what a stream does to its table.
type Operation string

// The operations.
const (
	// Append adds the rows.
	Append Operation = "APPEND"
	// Upsert replaces or deletes the table's rows that have the same record keys, and adds the others.
	Upsert Operation = "UPSERT"
	// Overwrite replaces the table's rows, or those of some partitions.
	Overwrite Operation = "OVERWRITE"
)

// MergeMode is how an Upsert changes an Iceberg table's files.
type MergeMode string

// The merge modes.
const (
	// CopyOnWrite writes each touched file again. Every engine can read the result.
	CopyOnWrite MergeMode = "copy-on-write"
	// MergeOnRead writes position deletes, which is quicker to commit and slower to read.
	MergeOnRead MergeMode = "merge-on-read"
)

// Missing is what an Upsert does with a column that its rows lack.
type Missing string

// The ways to treat a missing column.
const (
	// MissingFail refuses the rows.
	MissingFail Missing = "fail"
	// MissingNull stores NULL.
	MissingNull Missing = "null"
	// MissingKeep leaves the value that the key had.
	MissingKeep Missing = "keep"
)

// NullKeys is what becomes of a row whose record key holds NULL.
type NullKeys string

// The ways to treat NULL in a key.
const (
	// NullKeysFail makes it a bad row.
	NullKeysFail NullKeys = "fail"
	// NullKeysMatch makes NULL equal NULL, and no value.
	NullKeysMatch NullKeys = "match"
)

// growable keeps callers from comparing a struct or listing its values without names, so that it can gain any field.
type growable [0]func()

// StreamOptions describe a stream. Only Table is always needed.
type StreamOptions struct {
	// Table is NAMESPACE.NAME.
	Table string `option:"table"`
	// Operation is Append if it is empty.
	Operation Operation `option:"mode"`

	// Schema lets the commit create the table if it is missing. An existing table's own types win over it.
	Schema Schema
	// Evolve lets the commit add Schema's new columns to an existing table, and make Iceberg's safe widenings.
	Evolve bool `option:"evolve"`
	// PartitionBy partitions a new table: "day(ts),bucket(16,id),region".
	PartitionBy string `option:"partition-by"`

	// PartitionSpecs fix partition values: "region=eu", "day(ts)=2026-12-24". A row outside them is a bad row,
	// and an Overwrite replaces only what is inside them.
	PartitionSpecs []string `option:"partition"`
	// Dynamic makes an Overwrite replace the partitions that get rows.
	Dynamic bool `option:"dynamic"`

	// RecordKeys identify a row. An Upsert needs them; with them an Overwrite keeps one row per key.
	RecordKeys []string `option:"key"`
	// OrderBy is the column whose greatest value wins among the rows of one key, the table's row included.
	// Without it, and in a tie, the last row wins: by slot, and then in the order of writing.
	OrderBy string `option:"order-by"`
	// UpdateColumns are the only columns that an Upsert changes in a matched row, and that its rows need have.
	// With Evolve, a column that such a stream adds or has added changes too, in the rows that have it.
	UpdateColumns []string `option:"update-columns"`
	// Missing says what an Upsert does with a column that its rows lack: a map's entry, a struct's field or a record's
	// column. A nil value is NULL, and not missing. The default is MissingFail.
	Missing Missing `option:"missing"`
	// NullKeys says whether a record key may hold NULL. The default is NullKeysFail.
	NullKeys NullKeys `option:"null-keys"`
	// SoftDelete is a boolean column that a delete sets, in place of removing the row, and that a later row clears.
	// The row keeps the last values that its key had.
	SoftDelete string `option:"soft-delete"`
	// MergeMode overrides the table's write.merge.mode for this stream.
	MergeMode MergeMode `option:"merge-mode"`
	// Engine runs the join elsewhere: trino://USER@HOST:PORT/CATALOG. The default is in the process that commits.
	// An engine that is unreachable, or cannot see the table, is refused when the stream is created.
	Engine string `option:"engine"`

	// Writers, if not 0, makes the stream need exactly the slots 0 to Writers-1, so that it cannot be committed
	// before every task has run.
	Writers int `option:"writers"`

	// Label makes the load idempotent: the table takes one commit with this label.
	Label string `option:"label"`
	// Fingerprint sums up the input. The same label with another fingerprint, or other options, is ErrLabelConflict.
	Fingerprint string `option:"fingerprint"`

	// MaxBadRows is how many bad rows the whole stream may skip. At 0 the first one is an error.
	MaxBadRows int64 `option:"max-bad-rows"`
	// MaxBadShare takes the place of MaxBadRows, as a fraction of all slots' rows: 0.01 is 1%. Seal judges it.
	MaxBadShare float64 `option:"max-bad-rows"`
	// MinRows is the default of CommitOptions.MinRows, for whichever process commits.
	MinRows int64 `option:"min-rows"`
	// Rejects is a file or s3://… that gets the skipped rows as JSON Lines, durably before the commit.
	Rejects string `option:"rejects"`
	// TruncateNanos cuts times to microseconds. Without it a time with more digits makes a bad row.
	TruncateNanos bool `option:"truncate-nanos"`

	// Checkpoint names a position that the commit stores in the table; see Stream.SetCheckpoint.
	Checkpoint string `option:"checkpoint"`
	// CheckpointSource names what the position is in. A checkpoint is refused to a stream with another source.
	CheckpointSource string

	_ growable
}

func (o StreamOptions) given() (option.Set, error) {
	given, err := option.From(o)
	if err != nil {
		return given, err
	}
	columns, err := o.Schema.resolve()
	if err == nil {
		err = given.Put(option.Named("schema"), columns)
	}
	return given, err
}

// CommitOptions go with a stream's COPY job. Except for TimeLimit, those of the call that submits it count.
type CommitOptions struct {
	// TimeLimit bounds retrying after conflicts and unclear answers. It does not cut short work that is going well;
	// a context does that. It holds for this handle, also in a later Wait. The default is 5 minutes.
	TimeLimit time.Duration `option:"commit-timeout"`
	// Engine, if set, takes the place of StreamOptions.Engine. It is checked before the job is submitted.
	Engine string `option:"engine"`
	// AllowEmpty lets an Overwrite that has no rows empty the table or the partition.
	AllowEmpty bool `option:"allow-empty"`
	// MinRows fails a commit that brings fewer rows. Deletes count, and bad rows do not.
	MinRows int64 `option:"min-rows"`
	// MaxDelete, if set, fails a commit that would shrink the table by more than this share: new(0.1) is 10%.
	MaxDelete *float64 `option:"max-delete"`
	// KeepSequences leaves a PostgreSQL table's sequences alone. Otherwise they are advanced past the loaded ids.
	KeepSequences bool `option:"keep-sequences"`
	// Force lets a stream that Retry returned commit although later loads have overtaken it.
	Force bool `option:"force"`

	_ growable
}

// WriterOption changes how a slot is opened.
type WriterOption struct {
	replace bool

	_ growable
}

// ReplaceFinished opens a slot even if it is finished, and discards the rows that it has.
func ReplaceFinished() WriterOption { return WriterOption{replace: true} }
