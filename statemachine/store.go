package statemachine

import (
	"context"
	"iter"
	"time"
)

// Store keeps streams and sync runs. It is safe for concurrent use.
type Store interface {
	// A stream up to its submission, and ways to find one.

	// Create stores a new stream in the state CREATED, from the fields ID to Position. If Claim has an Owner, it takes
	// that claim for Claim.TTL. If another stream holds the label, Create changes nothing and returns that one.
	Create(ctx context.Context, stream Stream) (stored Stream, created bool, err error)
	// SetPosition stores the checkpoint change that the stream will commit. The stream must be CREATED.
	SetPosition(ctx context.Context, id string, position []byte) error
	// Seal freezes the stream's files. It refuses while a slot is unfinished or missing, or if check, which may be nil,
	// returns an error. check runs inside the transaction, perhaps more than once, and must not call the store.
	// A stream that is sealed already, or further on, is left as it is, unless it was cancelled.
	Seal(ctx context.Context, id string, check func(Stream, []Slot) error) error
	// Submit records the COPY job of a sealed stream. Calling it again changes nothing: the first options win.
	Submit(ctx context.Context, id string, options []byte) error
	// Cancel cancels a stream that is not yet submitted, and returns the resulting state. On a submitted one it only
	// sets a flag, since it takes the COPY job to tell whether the commit can still be stopped. On a failed one the flag
	// says that nobody wants it any more.
	Cancel(ctx context.Context, id, reason string) (state State, err error)
	// Get returns a stream.
	Get(ctx context.Context, id string) (stream Stream, err error)
	// Peek is Get without Definition and Position, for callers that poll.
	Peek(ctx context.Context, id string) (stream Stream, err error)
	// List returns streams, newest first, without their Definition and Position.
	List(ctx context.Context, filter Filter) (streams []Stream, err error)
	// History returns a stream's transitions, oldest first.
	History(ctx context.Context, id string) (history []Transition, err error)
	// Recorded returns those of the streams that the store knows to be in a final state.
	Recorded(ctx context.Context, ids []string) ([]string, error)
	// FindLabel returns the stream that holds a label, or else the latest that had it on a table of this name or UUID.
	//
	// A stream holds its label until it fails, is cancelled or has it released. It holds it on the table's UUID and,
	// if it was created for a missing table, also on the table's name until it has succeeded.
	FindLabel(ctx context.Context, target, table, tableUUID, label string) (stream Stream, err error)
	// Correct ends a stream as its table says that it did, which a store that was restored from a backup does not know.
	// It leaves alone a stream that is submitted, has succeeded, may have applied, or whose files a retry adopted.
	Correct(ctx context.Context, id string, finding Finding) error
	// ReleaseLabel frees the label of a finished stream, as when a rollback has undone its commit.
	ReleaseLabel(ctx context.Context, id string) error

	// The writers' attempts and their files.

	// Slots returns the slots that were ever opened, in order.
	Slots(ctx context.Context, id string) (slots []Slot, err error)
	// OpenSlot starts a new attempt at a slot, which fences any earlier one. A finished slot gives SlotFinished,
	// also once the stream is sealed, unless replace asks to discard its files.
	OpenSlot(ctx context.Context, id string, slot int, replace bool) (attempt int, err error)
	// FinishSlot records an attempt's files, which must be durable already. Repeating it changes nothing.
	FinishSlot(ctx context.Context, id string, slot, attempt int, summary []byte, files [][]byte) error
	// Touch is a writer's heartbeat, which keeps the stream from expiring. It reports Fenced or Cancelled
	// when the writer's work has become useless.
	Touch(ctx context.Context, id string, slot, attempt int) error
	// Files yields the files of the finished slots, in slot order. It reads a page at a time and holds no connection
	// in between. If a retry or gc has taken the list away, it ends with an error, never with a short list.
	Files(ctx context.Context, id string) iter.Seq2[[]byte, error]
	// StagedSince returns when the oldest finished slot that has files was opened, which no staged file can predate.
	// A retry keeps it. It is the zero time for a stream without files.
	StagedSince(ctx context.Context, id string) (since time.Time, err error)

	// The COPY job.

	// AcquireLease takes the lease of a submitted stream if it is free or has expired, and returns the stream as it is
	// under that lease. owner must be unique to the caller. A stream that has ended is returned without an error.
	AcquireLease(ctx context.Context, id, owner string, ttl time.Duration) (stream Stream, acquired bool, err error)
	// RenewLease extends a lease, or reports Fenced.
	RenewLease(ctx context.Context, id string, term int64, ttl time.Duration) error
	// ReleaseLease lets the next process take over at once. It does nothing if the term has ended.
	ReleaseLease(ctx context.Context, id string, term int64) error
	// RecordIntent announces a commit to the table with this UUID, which may be sent only after a nil error.
	// It reports Fenced if the lease is lost, Cancelled if a cancel was asked for, and LabelConflict if another stream
	// holds the label on that table.
	RecordIntent(ctx context.Context, id string, term int64, tableUUID string, intent []byte) error
	// Succeed ends a stream whose commit the table with this UUID holds.
	Succeed(ctx context.Context, id string, term int64, tableUUID string, result []byte) error
	// Fail ends a stream whose commit can never apply or, with mayHaveApplied, whose outcome nobody can learn.
	Fail(ctx context.Context, id string, term int64, failure error, mayHaveApplied bool) error
	// ConfirmCancel ends a stream whose cancel was asked for and whose commit can never apply.
	ConfirmCancel(ctx context.Context, id string, term int64) error

	// Claims keep two loads off one stream.

	// Claim takes a stream's claim if it is free, has expired or is the owner's already. It returns the claim as it then is.
	Claim(ctx context.Context, id, owner string, ttl time.Duration) (claim Claim, taken bool, err error)
	// RenewClaim extends a claim, or reports Fenced if it is no longer the owner's.
	RenewClaim(ctx context.Context, id, owner string, ttl time.Duration) error
	// ReleaseClaim gives a claim up. It does nothing if the claim is another's.
	ReleaseClaim(ctx context.Context, id, owner string) error

	// Expiry, retry and gc.

	// Expire cancels the target's CREATED and SEALED streams that have been idle for so long, and returns their ids.
	Expire(ctx context.Context, target string, idle time.Duration) ([]string, error)
	// Retry makes a SEALED stream that adopts a failed one's slots, files, definition, position and label.
	// It is refused if gc or another retry has the files, or another stream now holds the label.
	Retry(ctx context.Context, failedID, newID string) (retry Stream, err error)
	// BeginCollect claims a finished stream's files for gc, and reports whether the caller may now delete those that no
	// table holds. It refuses files that a retry adopted or that may be in a table unseen, and those of a stream that
	// failed less than failedAge ago. A collection that was begun and not finished can be begun again.
	BeginCollect(ctx context.Context, id string, failedAge time.Duration) (begun bool, err error)
	// FinishCollect forgets the list of files. The stream, its slots' summaries and its label stay.
	FinishCollect(ctx context.Context, id string) error

	// The schedules and runs of syncs.

	// ScheduleSync returns the time up to which a sync's schedule has been served. A schedule that is new, or has changed,
	// counts as served up to now.
	ScheduleSync(ctx context.Context, sync SyncName, schedule string, now time.Time) (served time.Time, err error)
	// BeginSyncRun returns the sync's run that has not ended, or the zero value. It is the caller's if it has run's Owner.
	//
	// If there is such a run already, the caller takes it over if its lease has run out. Otherwise run is begun, unless it
	// has no ID, or is for a scheduled time that has been served. A run with a zero time is not a scheduled one.
	BeginSyncRun(ctx context.Context, run SyncRun, scheduled time.Time, ttl time.Duration) (open SyncRun, err error)
	// SaveSyncRun stores a run's Ended and, unless it is nil, its Detail, and makes its lease last for ttl from now.
	// A ttl of 0 frees it for another owner. It reports Fenced if the run is another's, or has ended and is to go on.
	SaveSyncRun(ctx context.Context, run SyncRun, ttl time.Duration) error
	// SyncRuns returns a lake's runs, the newest first. A name, an id and a limit each narrow the list unless they are zero.
	SyncRuns(ctx context.Context, sync SyncName, id string, limit int) (runs []SyncRun, err error)
	// PruneSyncRuns deletes a sync's runs that ended longer ago than age, but never its latest.
	PruneSyncRuns(ctx context.Context, sync SyncName, age time.Duration) error

	// Close frees the store's connections.
	Close() error
	// ShiftClock moves the store's clock for every process that shares it. It is for tests of expiry.
	ShiftClock(ctx context.Context, by time.Duration) error
}
