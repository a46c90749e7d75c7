package engine

import (
	"context"
	"slices"
	"time"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// Summary is a stream as lists show it.
type Summary struct {
	StreamID  string             `json:"stream_id"`
	State     statemachine.State `json:"state"`
	Table     string             `json:"table"`
	Label     string             `json:"label,omitempty"`
	CreatedAt time.Time          `json:"created_at"`
	UpdatedAt time.Time          `json:"updated_at"`
	Error     *fault.Error       `json:"error,omitempty"`
	// CancelReason is the error that made a load give its stream up, or says who else did.
	CancelReason string `json:"cancel_reason,omitempty"`
	// Next tells an operator what moves the stream on, if anything has to.
	Next string `json:"next,omitempty"`
}

// Status is all that is known of a stream.
type Status struct {
	Summary
	Operation  commit.Operation `json:"operation"`
	Writers    int              `json:"writers,omitempty"`
	SnapshotID string           `json:"snapshot_id,omitempty"`
	Counts     *commit.Counts   `json:"counts,omitempty"`
	RetryOf    string           `json:"retry_of,omitempty"`
	Slots      []SlotStatus     `json:"slots"`
	History    []Event          `json:"history"`
}

// SlotStatus is the latest attempt at a slot.
type SlotStatus struct {
	Slot     int   `json:"slot"`
	Attempt  int   `json:"attempt"`
	Finished bool  `json:"finished"`
	Rows     int64 `json:"rows"`
	Rejected int64 `json:"rejected"`
	Filtered int64 `json:"filtered,omitempty"`
	Files    int   `json:"files"`
	Bytes    int64 `json:"bytes"`

	firstBad *fault.Error
}

// Event is a change of state.
type Event struct {
	Time   time.Time          `json:"time"`
	State  statemachine.State `json:"state"`
	Reason string             `json:"reason,omitempty"`
}

func summarize(record statemachine.Stream) Summary {
	return Summary{
		StreamID: record.ID, State: record.State, Table: record.Table, Label: record.Label,
		CreatedAt: record.CreatedAt, UpdatedAt: record.UpdatedAt, Error: record.Failure, CancelReason: record.CancelReason, Next: nextStep(record),
	}
}

// beyondRetry are the failures that a retry would only repeat.
var beyondRetry = []fault.Code{fault.Overtaken, fault.Interrupted, fault.CheckpointMoved, fault.LabelConflict}

func nextStep(record statemachine.Stream) string {
	switch state := record.State; {
	case state == statemachine.Created && record.Claim.Live:
		return "its load is running"
	case state == statemachine.Created && record.Claim.Renewals > 0 && record.Label == "":
		return "its load has stopped, and without a label cannot be resumed; load again, and give this one up with: loader stream cancel " + record.ID
	case state == statemachine.Created && record.Claim.Renewals > 0:
		return "its load has stopped; run the same command again to resume it"
	case state == statemachine.Created:
		return "finish its slots, then: loader stream commit " + record.ID
	case state == statemachine.CommitSubmitted && record.Lease.Live:
		return "a process is committing it"
	case state == statemachine.Sealed && record.Claim.Live:
		return "its load is running"
	case state == statemachine.Sealed, state == statemachine.CommitSubmitted:
		return "loader stream commit " + record.ID
	case state != statemachine.CommitFailed:
		return ""
	case record.MayHaveApplied && !record.CancelRequested:
		return "its rows may be in the table that had this name; check that before loading them again, then dismiss it with: loader stream cancel " + record.ID
	case record.AdoptedBy != "":
		return "it was retried as stream " + record.AdoptedBy
	case record.CancelRequested:
		return ""
	case record.Files == statemachine.FilesKept && slices.Contains(beyondRetry, record.Failure.Code):
		return "if the table lacks anything, load the source as it is now, and dismiss this one with: loader stream cancel " + record.ID
	case record.Files == statemachine.FilesKept:
		return "mend the cause, then: loader stream retry " + record.ID
	default:
		return "its files are gone; mend the cause and load again"
	}
}

// Status reads the stream's state, slots and history.
func (s *Stream) Status(ctx context.Context) (Status, error) {
	record, err := s.Record(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Summary: summarize(record), Operation: s.def.Spec.Operation, Writers: record.Writers, RetryOf: record.RetryOf}
	if successor, err := s.client.successor(ctx, s.store, record); err != nil {
		return status, err
	} else if successor != "" {
		status.Next = "nothing: stream " + successor + " has taken its place"
	}
	applied, err := decode[commit.Result](s.id, record.Result)
	if err != nil {
		return status, err
	}
	if applied != nil {
		status.SnapshotID, status.Counts = applied.SnapshotID, &applied.Counts
	}
	if status.Slots, err = slotsOf(ctx, s.store, s.id); err != nil {
		return status, err
	}
	history, err := s.store.History(ctx, s.id)
	for _, step := range history {
		status.History = append(status.History, Event{Time: step.At, State: step.To, Reason: step.Reason})
	}
	return status, err
}

func slotsOf(ctx context.Context, store statemachine.Store, id string) ([]SlotStatus, error) {
	slots, err := store.Slots(ctx, id)
	if err != nil {
		return nil, err
	}
	return describeSlots(id, slots)
}

func describeSlots(streamID string, slots []statemachine.Slot) ([]SlotStatus, error) {
	described := make([]SlotStatus, len(slots))
	for i, slot := range slots {
		described[i] = SlotStatus{Slot: slot.Number, Attempt: slot.Attempt, Finished: slot.Finished, Files: slot.Files}
		summary, err := decode[slotSummary](streamID, slot.Summary)
		if err != nil {
			return nil, err
		}
		if slot.Finished && summary != nil {
			described[i].Rows, described[i].Rejected, described[i].Bytes = summary.Rows, summary.Rejected, summary.Bytes
			described[i].Filtered, described[i].firstBad = summary.Filtered, summary.FirstBad
		}
	}
	return described, nil
}

// Slot returns one slot, or nil if it was never opened.
func (s *Stream) Slot(ctx context.Context, number int) (*SlotStatus, error) {
	slots, err := slotsOf(ctx, s.store, s.id)
	index := slices.IndexFunc(slots, func(slot SlotStatus) bool { return slot.Slot == number })
	if index < 0 {
		return nil, err
	}
	return &slots[index], nil
}
