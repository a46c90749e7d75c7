package writer

import (
	"context"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	arrow15 "github.com/apache/arrow/go/v15/arrow"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/sys/resource"
	"github.com/lakeload/lakeload/staging"
)

// SlotConfig describes one attempt at one slot of a stream.
type SlotConfig struct {
	Storage       staging.Storage
	Target        commit.Capabilities
	Spec          *commit.Spec
	Slot, Attempt int
	Limits        *resource.Limits
	// MaxBadRows is how many bad rows are skipped before one fails the slot.
	MaxBadRows int64
	// BadRows, if not nil, is the count that MaxBadRows limits, shared with other slots.
	// An attempt that fails or is aborted takes its own rows off it again.
	BadRows *atomic.Int64
	// TruncateNanos cuts times to microseconds. Without it a value with more digits is a bad row.
	TruncateNanos bool
	// Note and OnBadRow, if not nil, are told of each missing column once, and of each bad row that is skipped.
	Note     func(text string)
	OnBadRow func(Reject)
}

// Slot checks rows against their stream and stages the good ones. It keeps nothing that a call was given.
// After an error every call returns that error. A Slot is not safe for concurrent use.
type Slot interface {
	// WriteRecord stages an Arrow v15 record, matching its columns by name.
	WriteRecord(ctx context.Context, record arrow15.Record, how Rows) error
	// WriteBatch stages an Arrow v18 record batch, matching its columns by name.
	WriteBatch(ctx context.Context, record arrow.RecordBatch, how Rows) error
	// WriteRow stages one row, given by column name. A nil value is NULL; a column without a key is missing.
	WriteRow(ctx context.Context, row map[string]any, how Rows) error
	// WriteValues stages the rows that a function makes of Go values.
	WriteValues(ctx context.Context, values Values, how Rows) error
	// Write stages a batch whose columns have the order and the types of the stream's schema.
	Write(ctx context.Context, batch *rows.Batch) error
	// Finish makes the slot's files and rejects durable. After it has succeeded, it gives the same result again.
	Finish(ctx context.Context) (Staged, error)
	// Abort gives the attempt up. It does nothing after Finish has succeeded, so it can be deferred.
	Abort()
}

// Rows says what the rows of one call do. The zero value stores them.
type Rows struct {
	// Mark is that of every row. Only an UPSERT takes deletes.
	Mark rows.Mark
}

// Staged is what a finished slot has made durable.
type Staged struct {
	Files []datafile.File
	// Rows are in the files; Rejected rows were skipped.
	Rows, Rejected int64
	// Rejects is the location of the skipped rows, a Reject in JSON on each line. It is empty if there are none.
	Rejects string
}

// Reject is a bad row that was skipped.
type Reject struct {
	Location string `json:"location"`
	// Column is the dotted path of the value at fault, or empty if the row as a whole is.
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Text is the row as it was in the input, or as JSON if the input is not text.
	Text string `json:"text"`
	// Bytes repeats a Text that is not UTF-8, which a JSON string cannot hold.
	Bytes []byte `json:"text_base64,omitempty"`
}
