package commit

import (
	"context"
	"iter"

	"github.com/lakeload/lakeload/internal/data/datafile"
	"github.com/lakeload/lakeload/internal/fault"
)

// Job is a sealed stream to be committed.
type Job struct {
	// StreamID is the token that the commit leaves in the target.
	StreamID string
	Label    string
	// Term is that of the lease under which the job runs. It is greater for each process that takes over.
	Term    int64
	Spec    *Spec
	Options Options
	// Files yields the staged files in slot order, afresh on each call. There may be 100,000: do not collect them
	// without need.
	Files func(ctx context.Context) iter.Seq2[datafile.File, error]
	// Checkpoint is nil if the commit leaves checkpoints alone.
	Checkpoint *CheckpointChange
	// Recorded returns those of the streams whose outcome the state store has, and whose tokens can therefore go.
	// It may be nil.
	Recorded func(ctx context.Context, streamIDs []string) ([]string, error)
	// Open returns the origins of the table's streams that may yet commit, or be retried. It may be nil.
	Open func(ctx context.Context) ([]string, error)
	// Guard has already passed for the View that Load returned. A target that commits on a later state of the table must
	// call it again, once it has read or locked that state. It may be nil.
	Guard func(ctx context.Context) error
	// Progress takes a line about a long step. It may be nil.
	Progress func(line string)
}

// Intent announces a commit before it is sent. The state store keeps the latest as this JSON.
type Intent struct {
	TableUUID string `json:"table_uuid"`
	// Create says that the commit creates the table.
	Create bool `json:"create,omitempty"`
	// Head is the snapshot that the commit requires, and Sequence the number that it would get.
	Head     string `json:"head,omitempty"`
	Sequence int64  `json:"sequence,omitempty"`
}

// Session is one process's work on a job, over any number of rounds. It keeps what later rounds can use again.
// Files that it writes have names that no other session can choose.
type Session interface {
	// Load reads the table, once. A missing table is no error. The error is Untraceable if the table can no longer tell
	// whether the job applied.
	Load(ctx context.Context) (View, error)
	// Close frees what the session holds. It never deletes a file that a sent commit could refer to.
	Close()
}

// View is the table as one round found it. Everything in that round is decided from this one reading.
type View interface {
	// Applied returns the result of the job's commit if the table holds its token, or else nil.
	Applied() *Result
	// Fate says whether the commit that an intent announced can still land, given that Applied is nil.
	Fate(intent Intent) Fate
	// Fence tries to make the intent's Fate Dead, without changing a row. The next View tells whether it did.
	// Where it cannot be done, as for a table that does not exist yet, the error is OutcomeUnknown.
	Fence(ctx context.Context, intent Intent) error
	// Plan checks the job against the table and prepares its commit. An Unavailable error means try again;
	// any other fails the stream.
	Plan(ctx context.Context) (Plan, error)
}

// Fate is what a View can prove of a commit that it does not hold.
type Fate int

// The fates.
const (
	// Pending means that the commit may still land.
	Pending Fate = iota
	// Dead means that it has not landed and never can.
	Dead
	// Untraceable means that the table is gone or is another one, so that nobody can tell.
	Untraceable
)

// Plan is a commit that is ready to be sent.
type Plan interface {
	Intent() Intent
	// Send sends the commit, once. After any error the commit may have applied, or may yet. An Unavailable error
	// (a conflict, a time-out, an unclear answer) means try again; any other fails the stream once that is safe.
	Send(ctx context.Context) (*Result, error)
}

// CheckShrink applies MaxDelete to a commit that takes a table from before rows to after.
func (o Options) CheckShrink(before, after int64) error {
	if o.MaxDelete == nil || after >= before {
		return nil
	}
	share := float64(before-after) / float64(before)
	if share <= *o.MaxDelete {
		return nil
	}
	return fault.New(fault.Refused, "the table would shrink from %d rows to %d, by %.4g%%, which is more than the %.4g%% allowed",
		before, after, 100*share, 100**o.MaxDelete).WithHint("check that the input is whole, or raise --max-delete").About("max-delete")
}

// ErrEmptyOverwrite refuses an OVERWRITE that has no rows and would remove some.
var ErrEmptyOverwrite = fault.New(fault.Refused, "the load has no rows, so the OVERWRITE would only delete").
	WithHint("check the input, or pass --allow-empty")

// MovesOn returns the job's change to a checkpoint if that builds on the checkpoint's earlier value, or else nil.
// An OVERWRITE of the whole table that starts the checkpoint afresh leaves the two in step, whatever came between.
func (j *Job) MovesOn() *CheckpointChange {
	if j.Checkpoint != nil && j.Checkpoint.ClearLog && j.Spec.ReplacesTable() {
		return nil
	}
	return j.Checkpoint
}

// CheckFrom refuses the change unless the checkpoint, nil if there is none, is the one that the load began with.
func (c *CheckpointChange) CheckFrom(current *Checkpoint) error {
	version := ""
	if current != nil {
		version = current.Version
	}
	if version == c.From {
		return nil
	}
	return fault.New(fault.CheckpointMoved, "checkpoint %q changed since this load began", c.Name).
		WithHint("run the load again: it will start from the new position")
}

// ErrLabelCommitted refuses a label that the table's own records show to be committed.
func ErrLabelCommitted(table, label, streamID string) error {
	return fault.New(fault.LabelConflict, "label %q was committed already, by stream %s, for which this state store does not hold it", label, streamID).
		At("table " + table).WithHint("if this is the same input, its rows are in the table; if not, give it another label")
}
