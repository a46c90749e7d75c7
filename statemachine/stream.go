package statemachine

import (
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// MaxLabel is the greatest length of a label, in bytes.
const MaxLabel = 1024

// MaxSlots is how many slots a stream may have. They are numbered from 0.
const MaxSlots = 100_000

// State is where a stream stands. Its text is stored and printed.
type State string

// The states.
const (
	Created         State = "CREATED"
	Sealed          State = "SEALED"
	CommitSubmitted State = "COMMIT_SUBMITTED"
	CommitSuccess   State = "COMMIT_SUCCESS"
	CommitFailed    State = "COMMIT_FAILED"
	Cancelled       State = "CANCELLED"
)

// Final reports whether a stream stays in this state for good.
func (s State) Final() bool { return s == CommitSuccess || s == CommitFailed || s == Cancelled }

// AppliedOrPending reports whether a stream's commit has applied or still may, so that loading its rows again could double them.
func (s State) AppliedOrPending() bool { return s == CommitSubmitted || s == CommitSuccess }

// FileState says who has a stream's staged files.
type FileState string

// The states of staged files.
const (
	FilesKept       FileState = "kept"
	FilesAdopted    FileState = "adopted"
	FilesCollecting FileState = "collecting"
	FilesCollected  FileState = "collected"
)

// Stream is a stream's record at one moment. The store does not interpret its byte slices.
type Stream struct {
	ID string
	// Target names the catalog or database, without secrets.
	Target string
	Table  string
	// TableUUID is empty for a stream that creates its table, until an intent binds it.
	TableUUID string
	// TableMissing says that it began so. It is only read.
	TableMissing bool
	Label        string
	Fingerprint  string
	// Series, if set, is shared by the runs of one load: a sync's entry, a label, or a command that has none.
	Series string
	// RerunOf is an earlier stream that staged the very same input and did not commit.
	RerunOf string
	// Writers is the number of slots that sealing needs, or 0 for any.
	Writers int

	// Definition is what the stream fixed at its start, and Position the checkpoint change that it commits.
	Definition, Position []byte
	// CommitOptions come from Submit, Intent from the latest RecordIntent, and Result from Succeed.
	CommitOptions, Intent, Result []byte

	State State
	// Failure is set in the state COMMIT_FAILED. MayHaveApplied says that nobody could tell the outcome.
	Failure         *fault.Error
	MayHaveApplied  bool
	CancelRequested bool
	CancelReason    string
	HoldsLabel      bool

	Files              FileState
	RetryOf, AdoptedBy string

	Lease Lease
	Claim Claim

	// UpdatedAt is the time of the last activity, or in a final state that of the last transition.
	// ReadAt is the store's time when this record was read.
	CreatedAt, UpdatedAt, ReadAt time.Time
}

// Finding is what a table says of a stream's commit.
type Finding struct {
	// TableUUID and Result are those of a commit that applied.
	TableUUID string
	Result    []byte
	// Doubt is set instead if the table can no longer tell. A stream that could still commit, or be retried, then fails
	// as one that may have applied.
	Doubt error
}

// Correctable reports whether Correct may change the stream.
func (s *Stream) Correctable() bool {
	return s.State != CommitSubmitted && s.State != CommitSuccess && !s.MayHaveApplied && s.Files != FilesAdopted
}

// Lease is the right to run a submitted stream's COPY job. Expiry only lets another process take it:
// what fences the old holder is that each of its writes names its term.
type Lease struct {
	Owner string
	// Term grows each time that the lease is taken.
	Term int64
	Live bool
}

// Claim says that one load is at work on a stream, so that a second does not fence its writers.
// It saves work; nothing that must be right depends on it.
type Claim struct {
	Owner string
	// Renewals grows whenever the claim is taken or renewed, which shows a waiting rival that its owner is alive.
	Renewals int64
	Live     bool
	// TTL is how long the claim lasts that Create takes. It is not read back.
	TTL time.Duration
}

// Slot is the latest attempt at a writer slot.
type Slot struct {
	Number int
	// Attempt counts from 1.
	Attempt  int
	Finished bool
	// Files counts the files that the attempt finished with, and Summary is what it said of them.
	Files                int
	Summary              []byte
	OpenedAt, FinishedAt time.Time
}

// Transition is one step in a stream's history. The first has no From.
type Transition struct {
	From, To State
	Reason   string
	At       time.Time
}

// Filter selects streams. A zero field selects all.
type Filter struct {
	Target string
	Table  string
	States []State
	Series string
	// After selects the streams that were created after the one with this id.
	After string
	// Uncollected leaves out streams whose files were collected or adopted.
	Uncollected bool
	Limit       int
}
