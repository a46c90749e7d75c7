// Package statemachine holds the states of a stream, the legal transitions between them, and the state store that
// keeps them in SQLite or PostgreSQL.
//
// Store is the contract. Each change is one transaction, on the database's clock, so any number of processes can share
// a store. A call may run twice after a lost connection, so each is safe to repeat.
//
// It is a part of Lakeload's engine. Jobs that load data use package bulkload.
package statemachine

import (
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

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

// transitions lists the states that can follow each state.
var transitions = map[State][]State{
	Created:         {Sealed, Cancelled},
	Sealed:          {CommitSubmitted, Cancelled},
	CommitSubmitted: {CommitSuccess, CommitFailed, Cancelled},
	CommitSuccess:   nil,
	CommitFailed:    nil,
	Cancelled:       nil,
}

// Transition is one step in a stream's history. The first has no From.
type Transition struct {
	From, To State
	Reason   string
	At       time.Time
}

// move makes a transition of a locked stream, and adds it to the history. Only Correct changes a state otherwise.
func (t *tx) move(stream *Stream, next State, reason string) error {
	if !slices.Contains(transitions[stream.State], next) {
		return forbidden(stream, "become "+string(next))
	}
	return t.enter(stream, next, reason)
}

func (t *tx) enter(stream *Stream, next State, reason string) error {
	statement := `UPDATE lakeload_streams SET state = $3, updated_at = $4`
	if next.Final() {
		statement += `, holds_by_name = NULL, lease_until = 0`
	}
	if next == CommitFailed || next == Cancelled {
		statement += `, holds_by_uuid = NULL`
	}
	from := stream.State
	if err := t.exec(statement+` WHERE id = $1 AND state = $2`, stream.ID, string(from), string(next), readAt(stream)); err != nil {
		return err
	}
	stream.State = next
	return t.record(stream.ID, from, next, reason, readAt(stream))
}

func (t *tx) record(id string, from, to State, reason string, now int64) error {
	return t.exec(`INSERT INTO lakeload_history (stream_id, step, from_state, to_state, reason, made_at)
		VALUES ($1, (SELECT count(*) FROM lakeload_history WHERE stream_id = $1), $2, $3, $4, $5)`,
		id, string(from), string(to), storable(reason), now)
}

// forbidden is the error for a call that the stream's state rules out.
func forbidden(stream *Stream, action string) *fault.Error {
	if stream.State != Cancelled {
		return fault.New(fault.WrongState, "stream %s is %s, so it cannot %s", stream.ID, stream.State, action)
	}
	reason := ""
	if stream.CancelReason != "" {
		reason = " (" + stream.CancelReason + ")"
	}
	return fault.New(fault.Cancelled, "stream %s was cancelled%s, so it cannot %s", stream.ID, reason, action).
		WithHint("start a new stream")
}
