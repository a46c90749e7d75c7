package datahub

import (
	"errors"
	"fmt"
	"strings"

	"github.com/lakeload/lakeload/datahub/internal/wire"
)

// The kinds of error, for [errors.Is]. Each covers several of the service's codes, which an [*Error] keeps.
var (
	// ErrInvalidParameter is a request that is wrong in itself, whether the service or this package found that out.
	ErrInvalidParameter = errors.New("invalid parameter")
	// ErrUnauthorized is a wrong credential, a wrong clock or a missing permission.
	ErrUnauthorized = errors.New("authorization failed")
	// ErrNotFound is a missing project, topic, shard, subscription, group member or schema version.
	ErrNotFound = errors.New("not found")
	// ErrAlreadyExists is a project, topic or schema that is there already.
	ErrAlreadyExists = errors.New("already exists")
	// ErrLimitExceeded is a rate or a quota that is used up. The request was not applied.
	ErrLimitExceeded = errors.New("limit exceeded")
	// ErrUnavailable is a failure of the network or the service. The request may have been applied.
	ErrUnavailable = errors.New("service unavailable")
	// ErrMalformedRecord is a record that does not fit the topic.
	ErrMalformedRecord = errors.New("malformed record")
	// ErrShardSealed is a write to a shard that was split or merged, or a read past its end.
	ErrShardSealed = errors.New("shard is sealed")
	// ErrInvalidCursor is a cursor or a position that is malformed, has expired or lies past the end.
	ErrInvalidCursor = errors.New("invalid cursor")
	// ErrOffsetChanged is a commit of an offset that was reset, or opened by another reader, since it was opened.
	ErrOffsetChanged = errors.New("offset was reset or opened again")
	// ErrDamaged is a response with a wrong checksum, a broken frame or a value that does not fit its field.
	ErrDamaged = wire.ErrDamaged
	// ErrClosed is a call on a closed Producer or Consumer.
	ErrClosed = errors.New("datahub: closed")
)

// Error is a failure that the service reported.
type Error struct {
	// Code is the service's own, such as "NoSuchTopic". It is empty if the response had none.
	Code    string
	Message string
	// RequestID identifies the request to the service's support.
	RequestID string
	// StatusCode is the HTTP status. It is below 400 for one record's failure in a write that succeeded.
	StatusCode int
}

func (e *Error) Error() string {
	text := "datahub: " + e.Code
	if e.Code == "" {
		text += fmt.Sprintf("HTTP status %d", e.StatusCode)
	}
	if e.Message != "" {
		text += ": " + e.Message
	}
	if e.RequestID != "" {
		text += " (request " + e.RequestID + ")"
	}
	return text
}

// Is reports whether the error is of one of this package's kinds.
func (e *Error) Is(target error) bool { return target != nil && e.kind() == target }

func (e *Error) kind() error {
	switch e.Code {
	case "InvalidParameter", "InvalidUriSpec", "InvalidSchema", "InvalidSubscription", "InvalidShardId", "ListSubscriptionOutofRange":
		return ErrInvalidParameter
	case "MalformedRecord":
		return ErrMalformedRecord
	case "InvalidShardOperation":
		return ErrShardSealed
	case "InvalidCursor", "SeekOutOfRange":
		return ErrInvalidCursor
	case "OffsetReseted", "OffsetSessionChanged", "OffsetSessionClosed":
		return ErrOffsetChanged
	case "Unauthorized", "NoPermission":
		return ErrUnauthorized
	case "LimitExceeded":
		return ErrLimitExceeded
	case "InternalServerError", "ConsumerGroupInProcess":
		return ErrUnavailable
	case "":
		// A gateway answered, so the status is all there is to go by.
		switch {
		case e.StatusCode >= 500:
			return ErrUnavailable
		case e.StatusCode == 429:
			return ErrLimitExceeded
		case e.StatusCode == 403:
			return ErrUnauthorized
		}
	}
	switch {
	case strings.HasPrefix(e.Code, "NoSuch"), e.Code == "ResourceNotFound":
		return ErrNotFound
	case strings.HasSuffix(e.Code, "AlreadyExist"):
		return ErrAlreadyExists
	}
	return nil
}

// PutError lists the records of a write that were not stored. All others were.
type PutError struct {
	Failed []FailedRecord
}

// FailedRecord is a record that the service refused.
type FailedRecord struct {
	// Index is the record's position in the call.
	Index int
	Err   *Error
}

func (e *PutError) Error() string {
	if len(e.Failed) == 0 {
		return "datahub: no record failed"
	}
	return fmt.Sprintf("%d of the records failed, first number %d: %v", len(e.Failed), e.Failed[0].Index, e.Failed[0].Err)
}

// Unwrap returns each record's error.
func (e *PutError) Unwrap() []error {
	causes := make([]error, len(e.Failed))
	for i, failed := range e.Failed {
		causes[i] = failed.Err
	}
	return causes
}

// GapError reports records that expired before they were read. Reading again goes on after them.
type GapError struct {
	Shard string
	// From is the first sequence that is lost, and Next the one at which reading goes on.
	From, Next int64
}

func (e *GapError) Error() string {
	return fmt.Sprintf("datahub: sequences %d to %d of shard %s expired before they were read", e.From, e.Next-1, e.Shard)
}

func failure(kind error, format string, args ...any) error {
	return fmt.Errorf("datahub: %w: %w", kind, fmt.Errorf(format, args...))
}

func hasCode(err error, code string) bool {
	reported, ok := errors.AsType[*Error](err)
	return ok && reported.Code == code
}
