package bulkload

import (
	"github.com/lakeload/lakeload/bulkload/internal/bridge"
	"github.com/lakeload/lakeload/internal/fault"
)

// The errors that callers act on, for errors.Is.
var (
	// ErrOutcomeUnknown means that a commit may have applied, or may yet. Commit or Wait, from any process, finds out.
	ErrOutcomeUnknown error = fault.OutcomeUnknown
	// ErrUntraceable means that the table was dropped, renamed or replaced during the commit, which may have applied
	// to it. The stream has failed, and no call can tell more.
	ErrUntraceable error = fault.Untraceable
	// ErrFenced means that the writer's slot was opened again. The newer attempt counts, and this one should stop.
	ErrFenced error = fault.Fenced
	// ErrSlotFinished means that the slot has its rows already. For a retried task that is success.
	ErrSlotFinished error = fault.SlotFinished
	// ErrSlotUnfinished means that a slot must be finished before the stream can be sealed.
	ErrSlotUnfinished error = fault.SlotUnfinished
	// ErrLabelConflict means that the label belongs to a load with other options or another fingerprint.
	ErrLabelConflict error = fault.LabelConflict
	// ErrAlreadyCommitted comes with the stream that has committed the label.
	ErrAlreadyCommitted error = fault.AlreadyCommitted
	// ErrBadRow means that a row does not fit the table, and that no more such rows are allowed.
	ErrBadRow error = fault.BadRow
	// ErrCheckpointMoved means that the checkpoint is not where the stream began, or belongs to another source.
	ErrCheckpointMoved error = fault.CheckpointMoved
	// ErrOvertaken means that an Upsert or Overwrite was resumed or retried after a later load had committed rows with
	// the same keys or in the same range. It changed nothing; see CommitOptions.Force.
	ErrOvertaken error = fault.Overtaken
	// ErrCancelled means that the stream was cancelled, or expired.
	ErrCancelled error = fault.Cancelled
	// ErrWrongState means that the stream's state forbids the call, or that the handle is closed.
	ErrWrongState error = fault.WrongState
	// ErrNotFound means that the lake, table, stream or label does not exist.
	ErrNotFound error = fault.NotFound
	// ErrUnavailable means that a server or a disk failed, and that trying again may help.
	ErrUnavailable error = fault.Unavailable
)

// Error explains a failure. It never holds a secret.
type Error struct {
	// Code is a stable name for the kind of failure, such as "bad_row".
	Code    string
	Message string
	// Location names the row and column, file or setting at fault, if there is one.
	Location string
	// Hint is the way out, if there is one.
	Hint string
	// Option is the field of the options that is wrong or missing, such as "RecordKeys", if one is.
	Option string

	cause error
}

func (e *Error) Error() string {
	return (&fault.Error{Message: e.Message, Location: e.Location, Hint: e.Hint}).Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.cause }

func public(err error) error {
	if err == nil {
		return nil
	}
	explained := bridge.Spelling.Error(fault.From(err))
	return &Error{Code: string(explained.Code), Message: explained.Message, Location: explained.Location, Hint: explained.Hint, Option: explained.Option, cause: err}
}
