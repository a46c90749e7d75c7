package engine

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
	"github.com/lakeload/lakeload/internal/sys/versioned"
	"github.com/lakeload/lakeload/statemachine"
)

// Stream is a handle on a stream. It holds only what never changes; the state is read from the store each time.
// It is safe for concurrent use.
type Stream struct {
	backend
	client *Client
	id     string
	label  string
	def    *definition
	closed atomic.Bool
	// current says that the store's record of this stream is known to agree with the table.
	current atomic.Bool
	// ownOptions says that this handle's commit takes no option from the stream's creator.
	ownOptions atomic.Bool
	// created and submitted say that this handle created the stream, and submitted its job.
	created   bool
	submitted atomic.Bool

	checkOnce sync.Once
	check     commit.ValueCheck
}

// AttachStream returns a handle on an existing stream.
func (c *Client) AttachStream(ctx context.Context, id string) (*Stream, error) {
	back, err := c.open(ctx, read)
	if err != nil {
		return nil, err
	}
	record, err := back.store.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.newStream(back, record)
}

func (c *Client) newStream(back backend, record statemachine.Stream) (*Stream, error) {
	if record.Target != back.target.Identity() {
		return nil, fault.New(fault.WrongState, "stream %s loads into %s, but this process is set to %s", record.ID, record.Target, back.target.Identity()).
			WithHint("use the --catalog or --target that created it")
	}
	def, err := decodeDefinition(record.ID, record.Definition)
	if err != nil {
		return nil, err
	}
	return &Stream{backend: back, client: c, id: record.ID, label: record.Label, def: def}, nil
}

// ID returns the stream's id.
func (s *Stream) ID() string { return s.id }

// Label returns the stream's label, if it has one.
func (s *Stream) Label() string { return s.label }

// Spec returns what the stream does. The caller must not change it.
func (s *Stream) Spec() *commit.Spec { return s.def.Spec }

// RecordKeys returns the keys as the creator wrote them.
func (s *Stream) RecordKeys() []string { return slices.Clone(s.def.RecordKeys) }

// PartitionSpecs returns the specs as the creator wrote them.
func (s *Stream) PartitionSpecs() []string { return slices.Clone(s.def.PartitionSpecs) }

// TruncatesNanos reports whether the stream cuts times to microseconds.
func (s *Stream) TruncatesNanos() bool { return s.def.TruncateNanos }

// Attachment returns what the creator attached.
func (s *Stream) Attachment() json.RawMessage { return s.def.Attachment }

// Defaults returns the creator's options that are stored by name.
func (s *Stream) Defaults() option.Set { return s.def.Defaults }

// StartingCheckpoint returns the checkpoint that the stream moves, without its log, or nil if it moves none.
// Its Version is empty if the table had none of that name.
func (s *Stream) StartingCheckpoint() *commit.Checkpoint { return s.def.Checkpoint }

// Record reads the stream's record from the store.
func (s *Stream) Record(ctx context.Context) (statemachine.Stream, error) {
	if s.closed.Load() {
		return statemachine.Stream{}, errClosed
	}
	return s.store.Get(ctx, s.id)
}

// checkMayChange guards every call that changes the stream.
func (s *Stream) checkMayChange() error {
	if s.closed.Load() {
		return errClosed
	}
	return s.client.checkNotMoved()
}

// SetCheckpoint says where the commit leaves the checkpoint. Of the change it takes Value, ClearLog and Entry.
func (s *Stream) SetCheckpoint(ctx context.Context, change commit.CheckpointChange) error {
	if err := s.checkMayChange(); err != nil {
		return err
	}
	from := s.def.Checkpoint
	if from == nil {
		return fault.New(fault.Usage, "stream %s was created without a checkpoint's name", s.id)
	}
	if change.Value != nil && !json.Valid(change.Value) {
		return fault.New(fault.Usage, "a checkpoint's value must be JSON")
	}
	change.Name, change.Source, change.From = from.Name, from.Source, from.Version
	position, err := versioned.Marshal(change)
	if err != nil {
		return err
	}
	return s.store.SetPosition(ctx, s.id, position)
}

// Cancel asks that the stream never commit, and returns the state that it then has. If a COPY job was submitted,
// it waits for the job's end, or runs that end itself, since the job may be past stopping.
func (s *Stream) Cancel(ctx context.Context, reason string) (statemachine.State, error) {
	if err := s.checkMayChange(); err != nil {
		return "", err
	}
	// The stream is stopped even if its table cannot be asked.
	unconfirmed := s.catchUp(ctx)
	state, err := s.store.Cancel(ctx, s.id, reason)
	if err != nil {
		return state, err
	}
	s.client.writers.stop(ctx, func(w *Writer) bool { return w.stream.id == s.id }, errCancelled(s.id))
	if state != statemachine.CommitSubmitted {
		return state, s.explainCancel(state, unconfirmed)
	}
	record, err := s.runJob(ctx, commit.Submission{Cancelling: true})
	if err != nil {
		return state, err
	}
	if record.State == statemachine.Cancelled && !s.current.Load() {
		// A job without an intent ends even if it cannot read the table.
		record, unconfirmed = reconcile(ctx, s.backend, record, s.def.Spec)
		return record.State, s.explainCancel(record.State, unconfirmed)
	}
	return record.State, nil
}

func errCancelled(streamID string) error {
	return fault.New(fault.Cancelled, "stream %s was cancelled, and changed nothing", streamID)
}

// Close abandons this handle's unfinished writers. It commits and cancels nothing.
func (s *Stream) Close() {
	s.closed.Store(true)
	s.client.writers.stop(context.Background(), func(w *Writer) bool { return w.stream == s }, errClosed)
}
