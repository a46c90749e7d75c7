package engine

import (
	"context"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/data/schema"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// Result is where a stream stands and, once it has committed, what it did.
type Result struct {
	StreamID   string
	State      statemachine.State
	SnapshotID string
	// Read counts the rows given to the slots that are finished, the Rejected and the Filtered ones too.
	Read          int64
	Rejected      int64
	Filtered      int64
	Counts        commit.Counts
	Files         int
	SchemaChanges []schema.Change
	Notes         []string
	// Checkpoint is nil unless the stream moves one.
	Checkpoint *commit.CheckpointChange
}

func countsOf(slots []SlotStatus) (counts Result) {
	for _, slot := range slots {
		counts.Read += slot.Rows + slot.Rejected + slot.Filtered
		counts.Rejected += slot.Rejected
		counts.Filtered += slot.Filtered
	}
	return counts
}

// Staged returns the result as far as it is known before the commit.
func (s *Stream) Staged(ctx context.Context) (Result, error) {
	record, err := s.Record(ctx)
	if err != nil {
		return Result{StreamID: s.id}, err
	}
	return s.stagedResult(ctx, record)
}

// Outcome reports on a stream as Commit would once it has ended, and changes nothing.
func (s *Stream) Outcome(ctx context.Context) (Result, error) {
	record, err := s.Record(ctx)
	if err != nil {
		return Result{StreamID: s.id}, err
	}
	return s.result(ctx, record)
}

func (s *Stream) stagedResult(ctx context.Context, record statemachine.Stream) (Result, error) {
	slots, err := slotsOf(ctx, s.store, s.id)
	result := countsOf(slots)
	if result.StreamID, result.State = s.id, record.State; err != nil {
		return result, err
	}
	result.Checkpoint, err = decode[commit.CheckpointChange](s.id, record.Position)
	return result, err
}

// result reports on a stream, with an error if it has failed or been cancelled.
func (s *Stream) result(ctx context.Context, record statemachine.Stream) (Result, error) {
	result, err := s.stagedResult(ctx, record)
	switch {
	case record.State == statemachine.CommitFailed:
		return result, withRetryHint(record)
	case record.State == statemachine.Cancelled && record.CancelReason != "":
		return result, fault.New(fault.Cancelled, "%v (%s)", errCancelled(s.id), record.CancelReason)
	case record.State == statemachine.Cancelled:
		return result, errCancelled(s.id)
	case record.State != statemachine.CommitSuccess:
		return result, err
	case err != nil:
		return result, fault.New(fault.OutcomeUnknown, "stream %s has committed, but its counts cannot be read: %w", s.id, err).
			WithHint("get them with: loader stream commit %s", s.id)
	}
	applied, err := decode[commit.Result](s.id, record.Result)
	if err != nil {
		return result, err
	}
	result.SnapshotID, result.Counts, result.Files = applied.SnapshotID, applied.Counts, applied.Files
	result.SchemaChanges, result.Notes = applied.SchemaChanges, applied.Notes
	return result, nil
}

// withRetryHint returns a failed stream's error. If that knows no way out, it is told the one that every failure has.
func withRetryHint(record statemachine.Stream) *fault.Error {
	if record.Failure.Hint != "" {
		return record.Failure
	}
	return record.Failure.WithHint("%s", nextStep(record))
}
