// Package source is the contract between the load pipeline and the things that it reads.
package source

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/rows"
	"github.com/lakeload/lakeload/internal/data/scalar"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/sys/resource"
)

// Source is one load's input. The pipeline calls Plan, or Restore when it resumes a stream; then Discover and Bind,
// through Resolve; then Read for each slot that is not finished; then Position. After ErrGuessWrong it resolves the
// columns and reads everything again.
type Source interface {
	// Describe does no I/O.
	Describe() Description
	// Fingerprint sums up the input and the options that decide its rows: addresses and contents for files, only the
	// address for a topic or a database. It is called only for a labelled load, before Plan, and must not depend on
	// the checkpoint.
	Fingerprint(ctx context.Context) (string, error)
	// Plan fixes what the load reads, after the checkpoint, or from the start if that is nil.
	// With Env.Overwrite it reads everything. The checkpoint, which may be stale, is then the one that it replaces.
	Plan(ctx context.Context, from *commit.Checkpoint) (Plan, error)
	// Restore takes up a plan that an earlier process made from the same checkpoint. Only a Resumable source gets it.
	Restore(ctx context.Context, from *commit.Checkpoint, plan Plan) error
	// Discover returns the input's own columns, for each part of it that may differ. Text has no types of its own, so
	// it takes those that the request has, and guesses the others.
	Discover(ctx context.Context, request Request) ([]schema.Input, error)
	// Bind says which columns Read must fill, and where those of the latest Discover go.
	Bind(ctx context.Context, request Request, to schema.Merged) error
	// Read hands over one slot's rows in input order, one batch at a time, in the columns of the latest Bind.
	// Plan.Parallel slots may be read at once.
	Read(ctx context.Context, slot int, emit func(*rows.Batch) error) error
	// Position returns the checkpoint's Value, ClearLog and Entry once all slots are staged.
	// It is called only if Description.Checkpoint is set.
	Position(ctx context.Context) (commit.CheckpointChange, error)
	Close() error
}

// Description says what kind of input a source is.
type Description struct {
	// Address identifies the source in a checkpoint. It holds no secret.
	Address string
	// Checkpoint is the default name of the checkpoint, or empty if the load keeps none.
	Checkpoint string
	// Implicit says that no option asks for the checkpoint: it is kept only because of Env.Overwrite.
	Implicit bool
	// Resumable says that the slots that an earlier process finished still hold.
	Resumable bool
}

// Plan divides the input into slots. It does not depend on the number of workers, and is stored with the stream.
type Plan struct {
	// Slots is 0 if there is nothing to read.
	Slots int
	// Moved says that the checkpoint must be stored even if no row comes.
	Moved bool
	// Parallel is how many slots are worth reading at once. 0 means one: a source that uses every worker on one slot.
	Parallel int
	// Size is the sum of what Env.Advance will be told, or 0 if that is not known.
	Size int64
	// ReplaceColumn and ReplaceValues select the table's rows that this input replaces.
	ReplaceColumn string
	ReplaceValues []string
	// Skipped has the files that a Sifter has left out. Restore leaves them out again.
	Skipped []SkippedFile
	// Detail is the source's own.
	Detail json.RawMessage
}

// Env is what the pipeline lends a source when it opens it. The functions are safe for concurrent use.
type Env struct {
	Limits *resource.Limits
	// Note tells the user of a guess or a skip that could surprise. A repeated text is shown once.
	Note func(text string)
	// Advance reports progress, in the unit of Plan.Size.
	Advance func(n int64)
	// Skip counts files or messages that an option let the load pass over. What is told again counts once.
	Skip func(what string, n int64)
	// Checkpoints returns all of the table's checkpoints. It is nil for a single slot.
	Checkpoints func(ctx context.Context) ([]commit.Checkpoint, error)
	// Table is the name of the table that is loaded, for hints. Only a PostgreSQL source gets it.
	Table string
	// Lake has the files and folders that the load's own lake writes to.
	Lake []string
	// Keys are the names of the load's record keys, if it has any.
	Keys []string
	// Upsert says that the load takes deletes.
	Upsert bool
	// Overwrite says that the load replaces the whole table, so its checkpoint must count all that it reads.
	Overwrite bool
	// Replaces says that the load is an overwrite of any kind, also of some partitions.
	Replaces bool
	// Private says that the input has values which nothing may keep or show: those that the request's Choice withholds.
	Private bool
	// Conceal takes the input's text out of an error that such a source keeps in its plan. The load does that to all others.
	Conceal func(error) error
	// Zone is --timezone, for the formats that have no options of their own. The files source sets it.
	Zone *scalar.Zone
}

// ErrGuessWrong is what Read returns, perhaps wrapped, when the input disagrees with what Discover saw in a sample.
// After a Discover of the whole input it is never returned.
var ErrGuessWrong = errors.New("the input disagrees with the types guessed from its start")

// ErrNoRows is what Discover returns when no column is known and the slots turn out to hold no row to learn any from.
var ErrNoRows = errors.New("the input has no rows")
