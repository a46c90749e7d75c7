package simulation

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/statemachine"
)

// memoryStore stands in for SQLite, which would take most of a schedule's time. It knows one slot a stream.
// TestTheRealStoreGivesTheSameSchedules holds it to the real one's answers. Only the scheduler's goroutine calls it.
type memoryStore struct {
	statemachine.Store
	shift   time.Duration
	streams []*storedStream
}

type storedStream struct {
	statemachine.Stream
	leaseUntil time.Time
	files      [][]byte
}

var (
	errWrongState = fault.New(fault.WrongState, "the stream's state forbids this")
	errFenced     = fault.New(fault.Fenced, "the term has ended")
)

func (*memoryStore) Close() error { return nil }

func (m *memoryStore) now() time.Time { return time.Now().Add(m.shift) }

func (m *memoryStore) ShiftClock(_ context.Context, by time.Duration) error {
	m.shift += by
	return nil
}

func (m *memoryStore) backUp() (copies []storedStream) {
	for _, s := range m.streams {
		copies = append(copies, *s)
	}
	return copies
}

func (m *memoryStore) restore(backup []storedStream) {
	m.streams = nil
	for _, s := range backup {
		m.streams = append(m.streams, &s)
	}
}

func (m *memoryStore) find(id string) *storedStream {
	return m.streams[slices.IndexFunc(m.streams, func(s *storedStream) bool { return s.ID == id })]
}

func (m *memoryStore) read(s *storedStream) statemachine.Stream {
	stream := s.Stream
	stream.ReadAt, stream.Lease.Live = m.now(), s.leaseUntil.After(m.now())
	stream.HoldsLabel = s.Label != "" && s.State != statemachine.CommitFailed && s.State != statemachine.Cancelled
	return stream
}

func (m *memoryStore) Get(_ context.Context, id string) (statemachine.Stream, error) {
	return m.read(m.find(id)), nil
}

func (m *memoryStore) Peek(ctx context.Context, id string) (statemachine.Stream, error) {
	return m.Get(ctx, id)
}

func (m *memoryStore) List(_ context.Context, filter statemachine.Filter) (streams []statemachine.Stream, _ error) {
	for _, s := range slices.Backward(m.streams) {
		uncollected := s.Files == statemachine.FilesKept || s.Files == statemachine.FilesCollecting
		if (filter.States == nil || slices.Contains(filter.States, s.State)) && (uncollected || !filter.Uncollected) {
			streams = append(streams, m.read(s))
		}
	}
	return streams, nil
}

func (m *memoryStore) Recorded(_ context.Context, ids []string) ([]string, error) {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return !slices.ContainsFunc(m.streams, func(s *storedStream) bool { return s.ID == id && s.State.Final() })
	}), nil
}

func (m *memoryStore) Create(_ context.Context, stream statemachine.Stream) (statemachine.Stream, bool, error) {
	stream.State, stream.Files, stream.CreatedAt = statemachine.Created, statemachine.FilesKept, m.now()
	m.streams = append(m.streams, &storedStream{Stream: stream})
	return stream, true, nil
}

func (*memoryStore) OpenSlot(context.Context, string, int, bool) (int, error) { return 1, nil }

func (m *memoryStore) FinishSlot(_ context.Context, id string, _, _ int, _ []byte, files [][]byte) error {
	m.find(id).files = files
	return nil
}

func (m *memoryStore) StagedSince(_ context.Context, id string) (time.Time, error) {
	return m.find(id).CreatedAt, nil
}

func (m *memoryStore) Files(_ context.Context, id string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		s := m.find(id)
		if s.Files == statemachine.FilesAdopted || s.Files == statemachine.FilesCollected {
			yield(nil, errWrongState)
			return
		}
		for _, file := range s.files {
			if !yield(file, nil) {
				return
			}
		}
	}
}

func (m *memoryStore) Seal(_ context.Context, id string, _ func(statemachine.Stream, []statemachine.Slot) error) error {
	m.find(id).State = statemachine.Sealed
	return nil
}

func (m *memoryStore) Submit(_ context.Context, id string, _ []byte) error {
	s := m.find(id)
	if s.State == statemachine.Cancelled {
		return fault.New(fault.Cancelled, "the stream was cancelled")
	}
	if s.State == statemachine.Sealed {
		s.State = statemachine.CommitSubmitted
	}
	return nil
}

func (m *memoryStore) Cancel(_ context.Context, id, _ string) (statemachine.State, error) {
	s := m.find(id)
	if s.CancelRequested = s.CancelRequested || !s.State.Final(); s.State == statemachine.Sealed {
		s.State = statemachine.Cancelled
	}
	return s.State, nil
}

// Expire takes every stream for idle.
func (m *memoryStore) Expire(context.Context, string, time.Duration) (expired []string, _ error) {
	for _, s := range m.streams {
		if s.State == statemachine.Sealed {
			s.State, s.CancelRequested, expired = statemachine.Cancelled, true, append(expired, s.ID)
		}
	}
	return expired, nil
}

func (m *memoryStore) AcquireLease(_ context.Context, id, owner string, ttl time.Duration) (statemachine.Stream, bool, error) {
	s := m.find(id)
	if s.State == statemachine.Sealed {
		return statemachine.Stream{}, false, errWrongState
	}
	acquired := s.State == statemachine.CommitSubmitted && (!m.read(s).Lease.Live || s.Lease.Owner == owner)
	if acquired {
		s.Lease.Owner, s.Lease.Term, s.leaseUntil = owner, s.Lease.Term+1, m.now().Add(ttl)
	}
	return m.read(s), acquired, nil
}

func (m *memoryStore) underLease(id string, term int64, change func(*storedStream) error) error {
	s := m.find(id)
	if s.State != statemachine.CommitSubmitted || s.Lease.Term != term || s.Lease.Owner == "" {
		return errFenced
	}
	return change(s)
}

func (m *memoryStore) RenewLease(_ context.Context, id string, term int64, ttl time.Duration) error {
	return m.underLease(id, term, func(s *storedStream) error {
		s.leaseUntil = m.now().Add(ttl)
		return nil
	})
}

func (m *memoryStore) ReleaseLease(_ context.Context, id string, term int64) error {
	if s := m.find(id); s.State == statemachine.CommitSubmitted && s.Lease.Term == term {
		s.Lease.Owner, s.leaseUntil = "", time.Time{}
	}
	return nil
}

func (m *memoryStore) RecordIntent(_ context.Context, id string, term int64, _ string, intent []byte) error {
	return m.underLease(id, term, func(s *storedStream) error {
		if s.CancelRequested {
			return fault.New(fault.Cancelled, "the stream is being cancelled")
		}
		s.Intent = intent
		return nil
	})
}

func (m *memoryStore) end(id string, term int64, final statemachine.State, change func(*storedStream)) error {
	return m.underLease(id, term, func(s *storedStream) error {
		s.State, s.leaseUntil = final, time.Time{}
		change(s)
		return nil
	})
}

func (m *memoryStore) Succeed(_ context.Context, id string, term int64, _ string, result []byte) error {
	return m.end(id, term, statemachine.CommitSuccess, func(s *storedStream) { s.Result = result })
}

func (m *memoryStore) Fail(_ context.Context, id string, term int64, failure error, mayHaveApplied bool) error {
	return m.end(id, term, statemachine.CommitFailed, func(s *storedStream) { s.Failure, s.MayHaveApplied = fault.From(failure), mayHaveApplied })
}

func (m *memoryStore) ConfirmCancel(_ context.Context, id string, term int64) error {
	return m.end(id, term, statemachine.Cancelled, func(*storedStream) {})
}

func (m *memoryStore) Correct(_ context.Context, id string, finding statemachine.Finding) error {
	switch s := m.find(id); {
	case !s.Correctable():
	case finding.Doubt == nil:
		s.State, s.Result = statemachine.CommitSuccess, finding.Result
	case s.State != statemachine.Cancelled && s.Files == statemachine.FilesKept:
		s.State, s.Failure, s.MayHaveApplied = statemachine.CommitFailed, fault.From(finding.Doubt), true
	}
	return nil
}

func (m *memoryStore) Retry(_ context.Context, failedID, newID string) (statemachine.Stream, error) {
	failed := m.find(failedID)
	if failed.AdoptedBy == newID {
		return m.read(m.find(newID)), nil
	}
	if failed.State != statemachine.CommitFailed || failed.MayHaveApplied || failed.Files != statemachine.FilesKept {
		return statemachine.Stream{}, errWrongState
	}
	if slices.ContainsFunc(m.streams, func(s *storedStream) bool { return s.Label == failed.Label && m.read(s).HoldsLabel }) {
		return statemachine.Stream{}, fault.New(fault.LabelConflict, "another stream holds the label")
	}
	retry := statemachine.Stream{
		Label: failed.Label, Position: failed.Position, RetryOf: failedID,
		ID: newID, Target: failed.Target, Table: failed.Table, State: statemachine.Sealed, Files: statemachine.FilesKept, CreatedAt: failed.CreatedAt,
	}
	failed.Files, failed.AdoptedBy = statemachine.FilesAdopted, newID
	m.streams = append(m.streams, &storedStream{Stream: retry, files: failed.files})
	return retry, nil
}

// BeginCollect takes every failure for old.
func (m *memoryStore) BeginCollect(_ context.Context, id string, _ time.Duration) (bool, error) {
	s := m.find(id)
	if s.Files == statemachine.FilesKept && s.State.Final() && !s.MayHaveApplied {
		s.Files = statemachine.FilesCollecting
	}
	return s.Files == statemachine.FilesCollecting, nil
}

func (m *memoryStore) FinishCollect(_ context.Context, id string) error {
	m.find(id).Files = statemachine.FilesCollected
	return nil
}
