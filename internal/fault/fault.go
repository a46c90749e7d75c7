// Package fault is the error that reaches users: a stable code, the place, the cause and the way out.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Code classifies an error for programs. Codes appear in JSON output and in stored streams, so they never change.
type Code string

// The codes.
const (
	Usage            Code = "usage"             // an option is wrong, whatever the data
	BadInput         Code = "bad_input"         // the input as a whole cannot be read
	BadRow           Code = "bad_row"           // one row does not fit the table
	Ambiguous        Code = "ambiguous_input"   // the input has two readings
	Limit            Code = "limit_exceeded"    // the input is past a stated limit
	SchemaMismatch   Code = "schema_mismatch"   // the columns do not fit the table
	NotFound         Code = "not_found"         // a lake, table, stream, file or topic is missing
	AlreadyExists    Code = "already_exists"    // the thing to create is there already
	Unsupported      Code = "unsupported"       // the table or store is of a kind that we do not handle
	Unavailable      Code = "unavailable"       // a server or disk failed; trying again may help
	Denied           Code = "access_denied"     // a server refused the credentials
	Refused          Code = "commit_refused"    // a guard or a constraint stopped the commit
	CheckpointMoved  Code = "checkpoint_moved"  // the checkpoint changed since the load began
	Overtaken        Code = "overtaken"         // a later load has committed, and this one would put older data over it
	WrongState       Code = "wrong_state"       // the stream's state forbids the call
	Cancelled        Code = "cancelled"         // the stream was cancelled
	Interrupted      Code = "interrupted"       // the caller stopped waiting; nothing was changed
	Fenced           Code = "fenced"            // a newer attempt took over
	SlotFinished     Code = "slot_finished"     // the slot has its rows already
	SlotUnfinished   Code = "slot_unfinished"   // a slot stands in the way of sealing
	LabelConflict    Code = "label_conflict"    // the label belongs to another load
	AlreadyCommitted Code = "already_committed" // the label's load is done
	Busy             Code = "busy"              // another process is at work on the stream
	OutcomeUnknown   Code = "outcome_unknown"   // the commit may or may not have applied
	Untraceable      Code = "untraceable"       // the same, for good: the table went away during the commit
	Internal         Code = "internal"          // anything else
)

// Error is a failure explained. None of its texts may hold a secret.
type Error struct {
	Code     Code   `json:"code"`
	Message  string `json:"message"`
	Location string `json:"location,omitempty"`
	Hint     string `json:"hint,omitempty"`
	// Option is the option at fault, if one is, named as its flag without the dashes.
	Option string `json:"option,omitempty"`

	cause error
}

// New formats the message as fmt.Errorf does, so %w keeps a cause.
// The error is about the first flag in the format, or else about its cause's option.
func New(code Code, format string, args ...any) *Error {
	cause := fmt.Errorf(format, args...)
	e := &Error{Code: code, Message: cause.Error(), cause: cause}
	// The arguments of a Usage error are our own words too, apart from what stands in quotes.
	if code == Usage {
		format, _, _ = strings.Cut(e.Message, `"`)
	}
	_, flag, _ := strings.Cut(format, "--")
	e.Option = strings.TrimSuffix(flag, strings.TrimLeft(flag, "abcdefghijklmnopqrstuvwxyz-"))
	if inner, wraps := errors.AsType[*Error](cause); wraps && e.Option == "" {
		e.Option = inner.Option
	}
	return e
}

// About returns a copy that names the option at fault.
func (e *Error) About(option string) *Error {
	named := *e
	named.Option = option
	return &named
}

// At returns a copy that names the place.
func (e *Error) At(location string) *Error {
	placed := *e
	placed.Location = location
	return &placed
}

// WithHint returns a copy that names the way out.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

func (e *Error) Error() string {
	text := e.Message
	if e.Location != "" {
		text = e.Location + ": " + text
	}
	if e.Hint != "" {
		text += "; " + e.Hint
	}
	return text
}

func (e *Error) Unwrap() error { return e.cause }

// Is makes errors.Is(err, code) true for an error of that code, also after it was stored and read back.
func (e *Error) Is(target error) bool {
	code, ok := target.(Code)
	return ok && code == e.Code
}

// Error lets a code stand as the target of errors.Is.
func (c Code) Error() string { return string(c) }

// From returns the outermost Error in err's chain, with the context that later wrapping added.
// Any other error becomes an Internal one.
func From(err error) *Error {
	found, ok := errors.AsType[*Error](err)
	if !ok {
		return New(Internal, "%w", err)
	}
	whole, inner := err.Error(), found.Error()
	if cut := len(whole) - len(inner); cut > 0 && whole[cut:] == inner {
		wrapped := *found
		wrapped.Message = whole[:cut] + found.Message
		return &wrapped
	}
	return found
}
