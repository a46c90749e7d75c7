package bulkload

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lakeload/lakeload/bulkload/internal/bridge"
	"github.com/lakeload/lakeload/commit"
	"github.com/lakeload/lakeload/internal/engine"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/option"
)

// State is where a stream is in its life.
type State string

// The states. The last three are final.
const (
	// Created streams take rows.
	Created State = "CREATED"
	// Sealed streams have a frozen list of files.
	Sealed State = "SEALED"
	// CommitSubmitted streams have a COPY job, which some process runs or will run.
	CommitSubmitted State = "COMMIT_SUBMITTED"
	// CommitSuccess streams' rows are visible.
	CommitSuccess State = "COMMIT_SUCCESS"
	// CommitFailed streams did not apply. They keep their error, and their files for Retry.
	CommitFailed State = "COMMIT_FAILED"
	// Cancelled streams did not apply.
	Cancelled State = "CANCELLED"
)

// Stream is a handle on one load. It is safe for concurrent use, and any number of processes may hold one.
type Stream struct {
	engine    *engine.Stream
	logger    *slog.Logger
	timeLimit atomic.Int64
}

// ID identifies the stream, for AttachStream.
func (s *Stream) ID() string { return s.engine.ID() }

// Label returns the stream's label, if it has one.
func (s *Stream) Label() string { return s.engine.Label() }

// Operation returns what the stream does.
func (s *Stream) Operation() Operation { return Operation(s.engine.Spec().Operation) }

// Schema returns the columns that writers fill. It was fixed when the stream was created.
func (s *Stream) Schema() Schema { return publicSchema(s.engine.Spec().Schema) }

// Table returns the table as it was when the stream was created, or as the commit will create it.
func (s *Stream) Table() Table { return publicTable(&s.engine.Spec().Table) }

// PartitionSpecs returns those that the stream was created with.
func (s *Stream) PartitionSpecs() []string { return s.engine.PartitionSpecs() }

// RecordKeys returns those that the stream was created with.
func (s *Stream) RecordKeys() []string { return s.engine.RecordKeys() }

// State reads the stream's state from the store.
func (s *Stream) State(ctx context.Context) (State, error) {
	record, err := s.engine.Record(ctx)
	return State(record.State), public(err)
}

// SQLErrorMessage returns why the COPY job failed, in the server's words where a server refused it.
// It is empty unless the state is CommitFailed.
func (s *Stream) SQLErrorMessage(ctx context.Context) (string, error) {
	record, err := s.engine.Record(ctx)
	if err != nil || State(record.State) != CommitFailed {
		return "", public(err)
	}
	return bridge.Spelling.Error(record.Failure).Error(), nil
}

// Checkpoint returns the value that the stream's checkpoint had when the stream was created: where to go on reading.
// It is nil on the first load.
func (s *Stream) Checkpoint() json.RawMessage {
	if from := s.engine.StartingCheckpoint(); from != nil && from.Version != "" {
		return slices.Clone(from.Value)
	}
	return nil
}

// SetCheckpoint gives the small JSON value that the commit stores in the table together with the rows.
// A stream with a checkpoint cannot be sealed without one. The commit fails with ErrCheckpointMoved
// if another has changed the checkpoint since this stream was created.
func (s *Stream) SetCheckpoint(ctx context.Context, value json.RawMessage) error {
	if len(value) == 0 {
		return public(fault.New(fault.Usage, "a checkpoint's value cannot be empty"))
	}
	return public(s.engine.SetCheckpoint(ctx, commit.CheckpointChange{Value: value}))
}

// OpenWriter starts an attempt at a slot, from 0 to 99,999. A slot is one task's share of the rows, and has nothing to
// do with the table's partitions. An earlier attempt that is not finished is fenced; a finished one gives ErrSlotFinished.
// Once opened, a slot must be finished, even if empty, before the stream can be sealed.
// A stream that was created with options that shape or check rows, such as --hash or --where, takes no writer.
func (s *Stream) OpenWriter(ctx context.Context, slot int, options ...WriterOption) (*Writer, error) {
	if err := s.engine.CheckUnshaped(); err != nil {
		return nil, public(err)
	}
	opened, err := s.engine.OpenWriter(ctx, slot, engine.WriterOptions{
		Replace: slices.ContainsFunc(options, func(o WriterOption) bool { return o.replace }),
		Note:    func(text string) { s.logger.Info(text, "stream", s.ID(), "slot", slot) },
	})
	if err != nil {
		return nil, public(err)
	}
	return &Writer{engine: opened}, nil
}

// Commit is Seal, Submit and Wait. It can be repeated, from any process, and gives the same result.
// With an error the Result still has the stream's id and, if it is known, its state.
func (s *Stream) Commit(ctx context.Context, options CommitOptions) (Result, error) {
	s.timeLimit.Store(int64(options.TimeLimit))
	given, err := option.From(options)
	if err != nil {
		return Result{StreamID: s.ID()}, public(err)
	}
	result, err := s.engine.Commit(ctx, given, s.waitOptions())
	return s.ended(result), public(err)
}

// Seal freezes the list of files. It fails with ErrSlotUnfinished, naming the slot, while one is open or missing.
func (s *Stream) Seal(ctx context.Context) error { return public(s.engine.Seal(ctx)) }

// Submit records a sealed stream's COPY job and returns. Wait, or `loader serve`, runs it.
func (s *Stream) Submit(ctx context.Context, options CommitOptions) error {
	s.timeLimit.Store(int64(options.TimeLimit))
	given, err := option.From(options)
	if err != nil {
		return public(err)
	}
	return public(s.engine.Submit(ctx, given))
}

// Wait returns when the submitted COPY job has ended, and runs it if no other process does.
// If ctx ends first the error is ErrOutcomeUnknown, and the job stays submitted.
func (s *Stream) Wait(ctx context.Context) (Result, error) {
	result, err := s.engine.Wait(ctx, s.waitOptions())
	return s.ended(result), public(err)
}

func (s *Stream) ended(result engine.Result) Result {
	for _, note := range result.Notes {
		s.logger.Info(note, "stream", s.ID())
	}
	return publicResult(result)
}

func (s *Stream) waitOptions() engine.WaitOptions {
	return engine.WaitOptions{
		TimeLimit: time.Duration(s.timeLimit.Load()),
		Progress:  func(line string) { s.logger.Debug(line, "stream", s.ID()) },
	}
}

// Cancel forbids later writes and the commit, and returns the state that results. A submitted job is stopped if it
// still can be, so the result may be CommitSuccess. A stream in a final state stays as it is.
func (s *Stream) Cancel(ctx context.Context) (State, error) {
	state, err := s.engine.Cancel(ctx, "cancelled by its job")
	return State(state), public(err)
}

// Retry returns a new, sealed stream that adopts a failed one's files, label, options and starting checkpoint.
// Mend the cause, then Commit the new stream. It is refused if another stream now holds the label,
// or if the checkpoint has moved.
func (s *Stream) Retry(ctx context.Context) (*Stream, error) {
	retry, err := s.engine.Retry(ctx)
	if err != nil {
		return nil, public(err)
	}
	return &Stream{engine: retry, logger: s.logger}, nil
}

// Close frees this handle and abandons its unfinished writers. It never commits or cancels, and can be repeated.
func (s *Stream) Close() error {
	s.engine.Close()
	return nil
}
